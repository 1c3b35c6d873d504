"""`spider verify --against` and `spider add --from`, with lists, sitemaps and logs."""

import gzip
import json
from pathlib import Path

import pytest

from spider import UsageError
from spider.config.listing import read_listing
from tests.end_to_end.test_verifying import follow, notes, verify
from tests.support.mirrors import files, record, run
from tests.support.web import Reply, page, prose

ORIGIN = "https://example.org"


def logged(target, status=200, method="GET"):
    request = f'"{method} {target} HTTP/1.1" {status} 512 "-" "Mozilla/5.0"'
    return f"192.0.2.1 - - [10/Oct/2031:13:55:36 +0000] {request}\n"


def sitemap(*urls, root="urlset", entry="url"):
    return f"<{root}>{''.join(f'<{entry}><loc>{url}</loc></{entry}>' for url in urls)}</{root}>"


@pytest.fixture
def site(serve, crawl):
    style = "<link rel=stylesheet href=/s.css?ver=2>"
    pages = {name: prose(name) for name in ("/docs/", "/café", "/orphan", "/old/1", "/secret/a")}
    routes = pages | {"/caf%C3%A9": prose("c"), "/s.css?ver=2": "p {}", "/?p=7": prose(7)}
    routes |= {"/": page("/docs/", "/café", "/old/1", text=style)}
    site = serve(routes | {"/robots.txt": "User-agent: *\nDisallow: /secret/"})
    crawl(site, exclude="/old/")
    return site


def test_the_gaps_of_a_log_are_ranked_and_add_closes_them(site, out):
    spellings = [
        "/docs",
        "/docs/index.html",
        "/docs/?utm_source=x",
        r"/caf\xC3\xA9",
        "/s.css?ver=1",
    ]
    acts = ["/logout", "/posts/3/delete", "/api/lamp?state=on", "/wp-cron.php?doing_wp_cron=1"]
    lines = [logged(target) for target in [*spellings, *acts, "/robots.txt", "/?s=otter"]]
    lines += [logged("/orphan")] * 2 + [logged("/orphan?fbclid=1", 304), logged("/?p=7")]
    lines += [logged("/old/1")] * 2 + [logged("/since-deleted"), "a line that was cut sh\n"]
    lines += [logged("/a", 404), logged("/b", 301), logged("/c", method="POST")]
    Path("log.gz").write_bytes(gzip.compress("".join(lines).encode()))
    before, asked, found = files(out), len(site.log), verify(out, against="log.gz")
    assert [(fault.url.removeprefix(site.url("")), fault.hits) for fault in found.faults] == [
        *(("/orphan", 3), ("/old/1", 2), ("/?p=7", 1), ("/since-deleted", 1))
    ]
    assert notes(found) == {"live_only": 4, "search": 1, "no_success": 3, "unread": 1}
    assert (files(out), len(site.log)) == (before, asked)
    assert "/orphan</b>, 3 hits" in Path(found.report).read_text()

    run("add", out, "--from", "log.gz")
    assert {each.path for each in site.log[asked:]} == {
        *("/robots.txt", "/orphan", "/?p=7", "/since-deleted")
    }
    follow(verify(out, against="log.gz").remedy)
    run("update", out)
    done = run("verify", out, "--against", "-", input="".join(lines))
    assert (done.returncode, done.stdout.splitlines()[-1]) == (
        0,
        "The mirror passes: no gap was found.",
    )


def test_a_remedy_never_sets_robots_txt_aside(site, out):
    Path("list").write_text("/secret/a\n")
    found = verify(out, against="list")
    assert (found.ok, found.remedy) == (False, None)
    follow(found.advice[0].split("`")[1])
    assert verify(out, against="list").ok


def test_a_file_that_is_gone_from_the_disk_is_a_gap(site, out):
    (out / record(out, site.url("/docs/")).path).unlink()
    Path("list").write_text("/docs/\n")
    follow(verify(out, against="list").remedy)
    assert verify(out, against="list").ok


def test_an_index_of_sitemaps_is_followed(site, out):
    site.routes["/part.xml"] = Reply(sitemap(site.url("/orphan"), site.url("/docs/")))
    Path("index.xml").write_text(
        sitemap(site.url("/part.xml"), root="sitemapindex", entry="sitemap")
    )
    follow(verify(out, against="index.xml").remedy)
    assert record(out, site.url("/orphan")).path
    found = verify(out, against="index.xml")
    assert (found.ok, found.total) == (True, 3)


CADDY = {"request": {"method": "GET", "host": "www.example.org", "uri": "/a?b=1"}, "status": 200}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gzip"])
@pytest.mark.parametrize(
    "text",
    [
        "https://example.org/a?b=1\n",
        "# Ours\r\n/a?b=1\r\n",
        "./a?b=1",
        "/a?b=1,12\n",
        "Landing page\n/a?b=1\n",
        "example.org/a?b=1",
        'Top pages,Clicks\n"https://example.org/a?b=1",12\n',
        "Report;\n\nTitle;Page\nOtters, mostly;/a?b=1\n",
        sitemap(f"{ORIGIN}/a?b=1"),
        logged("/a?b=1"),
        logged(f"{ORIGIN}/a?b=1"),
        f"example.org:443 {logged('/a?b=1')}other.org:443 {logged('/c')}",
        "200 /a?b=1\n404 /c\n",
        "2031-10-10 GET /a?b=1 200 0.01\n2031-10-10 POST /c 200 0.01\n",
        json.dumps(CADDY),
        json.dumps({"request": "GET /a?b=1 HTTP/2.0", "status": "200"}),
        "#Fields: cs-method cs-uri-stem cs-uri-query sc-status\nGET /a b=1 200\nGET /c - 404\n",
    ],
)
def test_each_form_of_file_gives_the_same_url(text, encoding):
    data = gzip.compress(text.encode()) if encoding == "gzip" else text.encode(encoding)
    Path("file").write_bytes(data)
    assert list(read_listing("file", [ORIGIN]).hits) == [f"{ORIGIN}/a?b=1"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "holds no URL"),
        (logged("/a", 404).encode(), "holds no GET"),
        (gzip.compress(b"/a\n" * 99, mtime=0)[:-9], "cut short"),
        (b"/a\nDear all, here it is\n", "file:2: expected a URL or a path"),
        (b"200 /a\n150 /b\n120 /c\n", "file:1: expected a URL or a path"),
        (b"PK\x03\x04\0\0", "not plain text"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(data, cause):
    Path("file").write_bytes(data)
    with pytest.raises(UsageError, match=cause):
        read_listing("file", [ORIGIN])
