"""`python -m spider.core`, and that the full crawl runs on the same core."""

import signal
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spider.core import crawler
from spider.core.dispatcher import Dispatcher
from spider.core.files import file_name
from spider.core.links import plain_url
from spider.core.pending import Pending
from spider.demo import SITE, serving
from tests.support.mirrors import files
from tests.support.web import HANG, Reply, page, raw, redirect

COMMAND = [sys.executable, "-m", "spider.core"]


def small(url, folder="copy"):
    done = subprocess.run([*COMMAND, url, folder], capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def test_it_saves_a_site_as_served_and_needs_nothing_above_the_core():
    code = "import sys; from spider.core.__main__ import main; main(); print(*sys.modules)"
    with serving() as url:
        done = subprocess.run([sys.executable, "-c", code, url, "copy"], capture_output=True)
    assert files("copy") == files(SITE)
    loaded = {name for name in done.stdout.decode().split() if name.startswith("spider.")}
    assert {name.split(".")[1] for name in loaded} == {"core", "engine", "errors"}


def test_it_keeps_to_the_seeds_folder_and_to_robots_txt(serve):
    links = (
        "a",
        "moved",
        "x.pdf",
        "../outside",
        "b.html?delete=1#top",
        "mailto:a@b",
        "dead",
        "a/b",
    )
    site = serve(
        {
            "/robots.txt": redirect("/rules"),
            "/rules": Reply("\ufeffUser-agent: *\nDisallow: /*.pdf$", type="text/plain"),
            "/docs": redirect("/docs/"),
            "/docs/": page(*links, text='<link href=s.css><form action="send"></form>'),
            "/docs/s.css": 'p { background: url("caf%C3%A9.png") }',
            "/docs/caf%C3%A9.png": b"picture",
            "/docs/moved": redirect("new"),
            "/docs/a": "",
            **dict.fromkeys(("/docs/a/b", "/docs/b.html", "/docs/new"), "text"),
        }
    )
    done = small(site.url("/docs"))
    assert (done.returncode, done.stdout) == (0, "7 saved, 1 dead, 0 failed\n")
    assert files("copy").keys() == {
        *("index.html", "s.css", "café.png", "b.html"),
        *(f"{name}/index.html" for name in ("a", "a/b", "new")),
    }
    assert len(site.paths()) == len(set(site.paths())) == 11


@pytest.mark.parametrize("seed", ["/docs", "/docs/"])
def test_no_redirect_widens_the_crawl(serve, seed):
    site = serve(
        {"/docs/": redirect("/docs"), "/docs": page("/docs/a", "/blog", "/docs2"), "*": "x"}
    )
    assert small(site.url(seed)).returncode == 0
    assert files("copy").keys() == {"index.html", "a/index.html"}


def test_urls_are_asked_for_as_they_were_written(serve):
    broken = '<object codebase="http://[bad" data="http://[bad"></object>'
    front = page("a%2Fb.bin", "/c//d.bin", "dl", "raw", "%00.bin", "index.html", text=broken)
    site = serve(
        {
            "/": redirect("/?lang=en"),
            "/dl": redirect("/f.bin?sig=1"),
            "/raw": raw(
                "HTTP/1.1 302 x\r\nLocation: /café.bin\r\nContent-Length: 0\r\n\r\n".encode()
            ),
            **dict.fromkeys(("/?lang=en", "/index.html"), front),
            **dict.fromkeys(("/a%2Fb.bin", "/f.bin?sig=1", "/caf%C3%A9.bin", "/%00.bin"), b"x"),
        }
    )
    site.routes["/c//d.bin"] = b"x"
    assert small(site.url()).stdout == "7 saved, 0 dead, 0 failed\n"


def test_two_urls_that_want_one_name_are_told_of(serve):
    done = small(serve({"/": page("index.html"), "/index.html": "another"}).url())
    assert (done.returncode, "another URL has its name" in done.stderr) == (1, True)


def test_a_seed_may_move_to_https(serve, certify, monkeypatch):
    secure = serve(
        {"/": page("/a", "/b"), "/a": "a", "/robots.txt": "User-agent: *\nDisallow: /b"},
        tls=certify("127.0.0.1"),
    )
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    assert small(serve({"/": redirect(secure.url())}).url()).returncode == 0
    assert secure.paths() == ["/", "/a"]


@pytest.mark.parametrize(
    ("routes", "cause"),
    [
        ({"/robots.txt": Reply("", 503)}, "HTTP 503"),
        ({"/robots.txt": "User-agent: *\nDisallow: /"}, "robots.txt disallows it"),
        ({"/robots.txt": redirect("/robots.txt")}, "its redirects lead nowhere"),
        ({"/robots.txt": redirect("http://other.test/robots.txt")}, "another site"),
        ({"/": redirect("/a"), "/a": redirect("/")}, "its redirects lead nowhere"),
        ({"/": Reply("", 429)}, "failed"),
        ({"/": redirect("http://other.test/")}, "to http://other.test/"),
    ],
)
def test_it_says_why_it_saved_nothing(serve, routes, cause):
    done = small(serve({"/": "text"} | routes).url())
    assert (done.returncode, cause in done.stderr, files("copy")) == (1, True, {})


def test_a_silent_server_and_a_file_that_cannot_be_written_cost_one_url_each(serve, monkeypatch):
    monkeypatch.setattr(crawler, "TIMEOUT", 1)
    site = serve({"/": page("/silent", "/" + "x" * 300, "/a"), "/silent": raw(HANG), "*": "a"})
    site.routes["/robots.txt"] = ""
    crawl = crawler.Crawler(Path("copy"))
    crawl.run(site.url())
    assert crawl.endings == {"saved": 2, "failed": 2}


def test_ctrl_c_ends_it_cleanly(serve):
    site = serve({"/": raw(HANG)})
    with subprocess.Popen(
        [*COMMAND, site.url(), "copy"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        site.wait_for(site.paths)
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


@pytest.mark.parametrize("url", ["example.org", "ftp://a/", "http://a:b@c/", "http://a:x/"])
def test_a_bad_url_is_refused(url):
    assert "URL must be like" in small(url).stderr


def test_it_overwrites_nothing(serve):
    Path("index.html").write_text("mine")
    done = small(serve({"/": "theirs"}).url(), ".")
    assert (done.returncode, Path("index.html").read_text()) == (2, "mine")


@given(st.lists(st.sampled_from(["/", "..", ".", "%2e", "%2E%2e", "%2f", "%252e", "a", "\\"])))
def test_no_link_leads_out_of_the_folder(pieces):
    url = plain_url("".join(pieces), base="http://site.test/docs/") or ""
    if url.startswith("http://site.test/docs/"):
        name = file_name(url, "/docs/", "")
        assert (Path("copy") / name).resolve().is_relative_to(Path("copy").resolve())


def test_the_full_crawl_and_the_small_one_run_through_the_same_code(serve, crawl, monkeypatch):
    def watched(method):
        def call(self, *arguments):
            calls.append((method.__name__, getattr(next(iter(arguments), None), "url", None)))
            on_main.add((method.__name__, threading.current_thread() is threading.main_thread()))
            return method(self, *arguments)

        return call

    for owner, name in [(Dispatcher, "run"), (Dispatcher, "_hand_off"), (Pending, "add")]:
        monkeypatch.setattr(owner, name, watched(getattr(owner, name)))
    site, seen = serve({"/": page("/a"), "/a": "a"}), []
    for run in (partial(crawl, no_guess=True), crawler.Crawler(Path("copy")).run):
        calls, on_main = [], set()
        run(site.url())
        seen.append(([url for name, url in calls if name == "_hand_off"], on_main))
    assert seen[0] == seen[1]
    assert seen[0][0] == [site.url(path) for path in ("/robots.txt", "/", "/a")]
