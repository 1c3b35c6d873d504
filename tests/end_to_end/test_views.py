"""The commands that look at a mirror."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import spider
from spider.db.crawldb import CrawlDb
from spider.mirror import relink
from spider.views import indexing
from spider.views.search import Index
from tests.support.mirrors import files, run
from tests.support.serving import get, served
from tests.support.web import Reply, page, redirect, web_of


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
        own_origin = f"http://{other.folder}.localhost:{server.port}/x.png"
        assert get(server, "/").body.decode() == page(
            "old", "/f.bin", "/s.html", text=f'<base href="/"><img src="{own_origin}">'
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
    crawl(seeds=server.missing.file)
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
    view_of = indexing.view_of
    monkeypatch.setattr(
        indexing, "view_of", lambda db, row: read.append(row.url) or view_of(db, row)
    )
    assert (found("renamed"), found("reclaims"), {*read}) == (
        ["/vacuum"],
        [],
        {site.url("/vacuum")},
    )

    @given(
        st.text()
        | st.lists(
            st.sampled_from(['"', "AND", "NEAR(", "*", "-", "title:", "^", " ", "vacuum"])
        ).map("".join)
    )
    def no_query_is_an_error(words):
        assert set(found(words)) <= {"/", *PAGES}

    no_query_is_an_error()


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
    assert (out / ".spider/crawl.db").stat().st_size < 300_000


def test_editing_a_saved_page_does_not_lose_its_original(serve, crawl, out):
    site = serve({"/": (home := page("/a", text="walrus ")), "/a": "a"})
    crawl(site)
    (out / site.folder / "index.html").write_text("scribble")
    with spider.Mirror(out) as mirror, served(out) as server:
        assert (len(mirror.search("scribble")), len(mirror.search("walrus"))) == (0, 1)
        assert get(server, "/").body == mirror.read(site.url()) == home.encode()


def test_an_interrupted_index_goes_on_where_it_was(serve, crawl, out, monkeypatch):
    pages = {f"/{n}": f"<p>walrus <a href=/{(n + 1) % 20}>nick{n}</a>" for n in range(20)}
    crawl(serve({"/": page(*pages)} | pages))
    monkeypatch.setattr(indexing, "PAGES_IN_A_COMMIT", 5)

    def interrupt(done, _total):
        if done == 12:
            raise KeyboardInterrupt

    totals = set()
    with CrawlDb(str(out)) as db:
        with pytest.raises(KeyboardInterrupt):
            Index(db, interrupt)
        with Index(db, lambda _done, total: totals.add(total)) as index:
            assert (totals, len(index.rank("walrus")), len(index.rank("nick3"))) == ({11}, 20, 2)


def test_a_page_with_two_addresses_makes_no_page_be_written_twice(serve, crawl, monkeypatch):
    pages = {f"/{n}": page("/index.html") for n in range(5)}
    site = serve(dict.fromkeys(["/", "/index.html"], page(*pages)) | pages)
    again = []
    monkeypatch.setattr(relink, "write_again", lambda _db, _store, known: again.append(known.url))
    assert (crawl(site).saved, crawl(site).changes, again) == (6, {}, [])
