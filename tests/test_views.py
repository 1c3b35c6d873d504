"""The commands that look at a mirror, and what the terminal shows."""

import http.client
import json
import os
import pty
import re
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import spider
from spider.frontier.crawldb import CrawlDb
from spider.views import indexing
from spider.views.serve import MirrorServer
from tests.support.mirrors import files, run, start
from tests.support.web import Reply, page, redirect, web_of


@contextmanager
def served(out, missing=None):
    with CrawlDb(str(out)) as db:
        server = MirrorServer(db, None, 0, ([] if missing is None else missing).append)
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def get(server, target, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("GET", target, headers=headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def test_export_and_status(serve, crawl, out):
    site = serve(web_of(4))
    crawl(site)
    lines = {line["url"]: line for line in map(json.loads, run("export", out).stdout.splitlines())}
    image = lines[site.url("/i.png")]
    assert (
        image.items()
        >= {"state": "saved", "status": 200, "type": "image/png", "size": 400, "depth": 1}.items()
    )
    assert (image["path"], image["referrer"]) == (f"{site.folder}/i.png", site.url("/s.css"))
    assert image["fetched_at"] < image["due_at"]
    status = json.loads(run("status", out, "--json").stdout)
    assert (
        status["finished"],
        status["hosts"][site.host]["saved"],
        status["totals"]["redirect"],
    ) == (True, 7, 1)
    assert [(cause["reason"], cause["count"]) for cause in status["failures"]] == [("HTTP 404", 1)]
    assert len((out / ".spider/crawl.log").read_text().splitlines()) == len(site.log)


def test_why(serve, crawl, out):
    site = serve({"/": page("/a"), "/a": '<a href="/dead"><b>Old</b> &amp; gone</a>'})
    crawl(site)
    said = run("why", out, site.url("/dead#part")).stdout
    assert "gone: HTTP 404" in said
    assert f"{site.url()} (a seed)\n  -> {site.url('/a')}\n  -> {site.url('/dead')}" in said
    assert f'{site.url("/a")}  "Old & gone"' in said
    assert run("why", out, site.url("/unheard")).returncode == 1


def test_check(serve, crawl, out):
    site = serve(web_of(4))
    crawl(site)
    assert run("check", out).returncode == 0
    (out / site.folder / "i.png").unlink()
    (out / site.folder / "index.html").write_text('<a href="/top">')
    done = run("check", out)
    assert (done.returncode, done.stdout.replace(f"{site.folder}/", "").splitlines()) == (
        1,
        [
            "altered: index.html",
            "dead link: index.html -> /top, outside the mirror",
            "missing: i.png",
            "dead link: s.css -> i.png",
        ],
    )


def test_serve(serve, crawl, out):
    other = serve({"/x.png": b"x"}, "127.0.0.2")
    site = serve(
        {
            "/old": redirect("/a?b=1", 301),
            "/a?b=1": Reply("a", type="text/x-odd"),
            "/f.bin": b"0123456789",
            "/s.html": "s",
        }
    )
    site.routes["/"] = page(
        "old",
        site.url("/f.bin"),
        "/s.html",
        text=f'<base href="{site.url()}"><img src="{other.url("/x.png")}">',
    )
    crawl(site, external_assets=True)
    with served(out, missing := []) as server:
        image = f"/_spider/from/http/{other.host}/x.png"
        assert get(server, "/").body.decode() == page(
            "old", "/f.bin", "/s.html", text=f'<base href="/"><img src="{image}">'
        )
        assert (get(server, image).body, get(server, "/s.html?q=1").body) == (b"x", b"s")
        assert ((moved := get(server, "/old")).status, moved.headers["Location"]) == (301, "/a?b=1")
        assert get(server, "/a?b=1").headers["Content-Type"] == "text/x-odd"
        ranges = [
            get(server, "/f.bin", Range=f"bytes={span}") for span in ("2-3", "-2", "8-", "10-")
        ]
        assert [(r.status, r.body) for r in ranges] == [
            (206, b"23"),
            (206, b"89"),
            (206, b"89"),
            (416, b""),
        ]
        assert get(server, "/", Host="evil.example").status == 403
        assert b"<script>" not in get(server, "/_spider/search?q=%3Cscript%3E").body
        assert missing == []
        for target in (
            "/.spider/crawl.db",
            "/../.spider/crawl.db",
            "/_spider/from/http/x/../../",
            "/lazy.js",
        ):
            assert get(server, target).status == 404
    site.routes["/lazy.js"] = "late"
    crawl(seeds=server.missing_file)
    assert files(out)[f"{site.folder}/lazy.js"] == b"late"


TWICE = "<title>Other</title><p>vacuum vacuum <script>hidden</script>e-mail and C++, 内核的软件包"
PAGES = {
    "/vacuum": "<title>VACUUM</title><p>Reclaims storage.",
    "/other": TWICE,
    "/copy": TWICE,
    "/c": "<title>C</title><p>plain c, mail, 核内",
}


def test_search(serve, crawl, out, monkeypatch):
    site = serve({"/": page(*PAGES, text='<a href="/c">nickname</a>')} | PAGES)
    crawl(site)

    def found(words):
        with spider.Mirror(out) as mirror:
            return [hit.url.removeprefix(site.url("")) for hit in mirror.search(words)]

    assert found("vacuuming") == ["/vacuum", "/copy"]
    assert [found(words) for words in ("内核", "c++", "e-mail", "hidden")] == [["/copy"]] * 3 + [[]]
    assert "/c" in found("nickname")
    hit = json.loads(run("search", out, "软件包", "--json").stdout)
    assert [hit["snippet"][start:end] for start, end in hit["highlights"]] == ["软件包"]
    assert hit["snippet"].endswith("C++, 内核的软件包")

    site.routes["/vacuum"] = "<p>renamed"
    crawl(site)
    read = []
    monkeypatch.setattr(indexing, "text_of", lambda page: read.append(page) or page)
    assert (found("renamed"), found("reclaims"), read) == (["/vacuum"], [], ["<p>renamed"])

    @given(
        st.text()
        | st.lists(
            st.sampled_from(['"', "AND", "NEAR(", "*", "-", "title:", "^", " ", "vacuum"])
        ).map("".join)
    )
    def no_query_is_an_error(words):
        assert set(found(words)) <= {"/", *PAGES}

    no_query_is_an_error()


def test_the_trace_agrees_with_the_servers_log(serve, crawl):
    together = threading.Barrier(3)
    pages = {f"/{n}": lambda _: together.wait(30) is None or "ok" for n in range(6)}
    site = serve({"/": page(*pages)} | pages)
    crawl(site, trace="trace.json", per_host=3)
    events = json.loads(Path("trace.json").read_text())
    waits = [event for event in events if event["name"] == "RECEIVING"]
    assert sorted(event["args"]["url"] for event in waits) == sorted(
        site.url(r.path) for r in site.log
    )
    assert (
        max(sum(e["ts"] <= at["ts"] < e["ts"] + e["dur"] for e in waits) for at in waits)
        == site.peak
        == 3
    )
    assert len({event["tid"] for event in waits}) == site.connections
    assert {"epoll_wait", "CONNECTING", "hand-off", "job"} <= {event["name"] for event in events}
    assert [event["args"]["pending"] for event in events if event["ph"] == "C"][-1] == 0


@pytest.mark.parametrize("no_color", ["", "1"])
def test_the_live_display_fits_and_passes_on_no_control_characters(serve, out, no_color):
    drawn = threading.Event()
    Path("hooks.py").write_text(
        "def find_links(page): assert page.body != b'bad', '\\x1b]0;owned\\x07'"
    )
    site = serve(
        {
            "/": page("/" + "long" * 40, "/bad", "/slow"),
            "/bad": "bad",
            "/slow": lambda _: drawn.wait(30) and "ok",
        }
    )
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80", "NO_COLOR": no_color}
    screen = b""
    with (
        start(site.url(), "--out", out, "--plugin", "hooks.py", stderr=theirs, env=environment),
        suppress(OSError),
    ):
        os.close(theirs)
        while True:
            screen += os.read(ours, 4096)
            if re.search(b"workers busy.*HTTP 404", screen, re.S):
                drawn.set()
    os.close(ours)
    live = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", screen.decode().partition("Fetched")[0])
    assert drawn.is_set()
    assert max(map(len, re.split("[\r\n]", live))) <= 80
    assert b"\x1b]" not in screen
    assert bool(re.search(rb"\x1b\[3\dm", screen)) is not bool(no_color)


def test_the_demo_can_be_repeated_into_one_folder(out):
    assert run("demo", "--out", out).returncode == 0
    first = files(out)
    assert "nothing has changed" in run("crawl", "--or-demo", "--out", out).stderr
    assert (files(out), len(first), run("check", out).returncode) == (first, 22, 0)


def test_quiet_prints_only_what_went_wrong(serve, out):
    site = serve({"/": page("/dead")})
    assert run(site.url(), "--out", out, "--quiet").stderr == ""
    site.routes["/dead"] = Reply("", 500)
    assert "HTTP 500" in run(site.url(), "--out", out, "--quiet", "--retries", 0).stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("stauts", "nearest is 'status'"),
        ("a.example --max-page 1", "nearest is --max-pages"),
        ("a.example --cookies none", "cannot read none"),
        ("a.example --plugin no.such", "cannot load plug-in"),
        ("crawl", "no URL"),
        ("status nowhere", "holds no mirror"),
        ("fetch nowhere", "not a segment"),
    ],
)
def test_bad_usage_is_explained_and_leaves_nothing(arguments, said):
    done = run(*arguments.split())
    assert (done.returncode, said in done.stderr, os.listdir()) == (2, True, [])


def test_a_closed_stderr_does_not_hide_the_exit_status(serve, out):
    site = serve({"/": Reply("", 500)})
    with start(site.url(), "--out", out, "--retries", 0) as crawler:
        crawler.stderr.close()
    assert crawler.returncode == 1


@pytest.mark.parametrize("charset", ["utf-8", "utf-16le"])
def test_serve_gives_back_the_bytes_from_before_relinking(serve, crawl, out, charset):
    home = page("/a", "/b#é", text="é").encode(charset)
    site = serve({"/": Reply(home, type=f"text/html; charset={charset}"), "/a": "a", "/b": "b"})
    crawl(site)
    assert "a.html".encode(charset) in (out / site.folder / "index.html").read_bytes()
    with served(out) as server:
        assert get(server, "/").body == home


def test_a_page_is_not_stored_twice_for_the_sake_of_one_link(serve, crawl, out):
    crawl(serve({"/": page("/a", text="word " * 200_000), "/a": "a"}))
    assert (out / ".spider/crawl.db").stat().st_size < 200_000


def test_search_forgets_a_damaged_file_once_it_is_restored(serve, crawl, out):
    site = serve({"/": page("/a", text="walrus "), "/a": "a"})
    crawl(site)
    (out / site.folder / "index.html").write_text("damaged")
    with spider.Mirror(out) as mirror:
        assert len(mirror.search("damaged")) == 1
    crawl(site)
    with spider.Mirror(out) as mirror:
        assert (len(mirror.search("damaged")), len(mirror.search("walrus"))) == (0, 1)
