"""What real servers send, and what browsers make of it."""

import pytest

import spider
from spider.content.sniff import Labels, media_type
from spider.mirror.names import name_for
from spider.zstd import zstd
from tests.support.mirrors import record, saved
from tests.support.web import Reply, page, prose


def test_apache_gets_the_tag_that_it_knows(serve, crawl, out):
    def apache(request):
        if '"5f2"' in request.headers.get("if-none-match", ""):
            return Reply("", 304)
        request.headers.pop("if-none-match", None)  # Our test server would know the other tag.
        return Reply(prose(1), headers={"ETag": '"5f2-gzip"'})

    crawl(site := serve({"/": apache}))
    spider.update(out)
    assert [request.status for request in site.requests("/")] == [200, 304]


@pytest.mark.parametrize(
    ("headers", "markup", "expected"),
    [
        ({}, "<img src={}><a href=/b>", ("/", "/a")),
        ({}, "<meta name=referrer content=never><img src={}><a href=/b>", (None, None)),
        (
            {"Referrer-Policy": "unsafe-url, same-origin, new"},
            "<img src={}><a href=/b>",
            (None, "/a"),
        ),
        (
            {"Referrer-Policy": "origin"},
            "<img src={} referrerPolicy=unsafe-url><a href=/b>",
            ("/a", "/"),
        ),
        ({}, '<img src={}><a href="/b" rel="noopener noreferrer">', ("/", None)),
    ],
)
def test_referrer_policies_are_heeded(serve, crawl, headers, markup, expected):
    other = serve({"/i.png": b"i"}, "127.0.0.2")
    inner = Reply(markup.format(other.url("/i.png")), headers=headers)
    crawl(site := serve({"/": page("/a"), "/a": inner, "/b": prose(1)}))
    sent = [each.headers.get("referer") for each in other.requests("/i.png") + site.requests("/b")]
    assert sent == [path and site.url(path) for path in expected]


def test_an_agent_with_stars_in_its_name_is_not_everyone(serve, crawl):
    assert crawl(serve({"/": prose(1), "/robots.txt": "User-agent: *bot*\nDisallow: /"})).saved == 1


def test_a_robots_txt_that_cannot_be_decoded_is_named(serve, crawl):
    site = serve({"/robots.txt": Reply(b"\x1f\x8b\x08 junk", headers={"Content-Encoding": "gzip"})})
    [why] = crawl(site, retries=0).lost_seeds.values()
    assert "the compressed answer is damaged for robots.txt" in why


def test_zstd_is_taken_and_a_cut_one_is_not(serve, crawl, out):
    text, coded = prose(1, 100_000), {"Content-Encoding": "zstd"}
    frames = zstd.compress(text[:99].encode()) + zstd.compress(text[99:].encode())
    routes = {"/a": Reply(frames, headers=coded), "/cut": Reply(frames[:-9], headers=coded)}
    crawl(site := serve({"/": page(*routes), **routes}), retries=0)
    assert (text in saved(out, site.url("/a")).decode(), record(out, site.url("/cut")).path) == (
        True,
        None,
    )


NOTICE = "<br />\n<b>Notice</b>: Undefined index on line 4<br />\n"


@pytest.mark.parametrize("before", ["", NOTICE, "Warning: no cache\n"])
@pytest.mark.parametrize("title", ["Q&A", "Caf&eacute; &nbsp; &nonsense;", "<![CDATA[a & b]]>"])
@pytest.mark.parametrize(
    ("root", "entry"),
    [
        ("urlset", "<url><loc>{}</loc></url>"),
        ("rss", "<item><link>{}</link></item>"),
    ],
)
def test_a_spoilt_sitemap_or_feed_keeps_its_urls(serve, crawl, before, title, root, entry):
    site = serve({"/view?cat=1&id=2": prose(1)})
    listed = entry.format(site.url("/view?cat=1&amp;id=2"))
    text = f'{before}<?xml version="1.0"?><{root}><title>{title}</title>{listed}</{root}>'
    site.routes["/list.xml"] = text
    crawl(site.url("/list.xml"), whole_host=True)
    assert site.paths() == ["/list.xml", "/view?cat=1&id=2"]


@pytest.mark.parametrize("content", ["60; ", "60;", "60, url=", "60"])
def test_a_refresh_without_an_address_stays_as_it_is(serve, crawl, out, content):
    crawl(site := serve({"/": f'<meta http-equiv=refresh content="{content}">{prose(1)}'}))
    assert (f'content="{content}"' in saved(out, site.url()).decode(), site.paths()) == (
        True,
        ["/"],
    )


@pytest.mark.parametrize(
    ("start", "media"),
    [
        *(
            (f" <{tag}>".encode(), "text/html")
            for tag in ("IFRAME", "font", "table", "style", "br")
        ),
        (b"<header>", "text/plain"),
        (b"<?xml version='1.0'?><a/>", "application/xml"),
        (b"\0\1", "application/octet-stream"),
    ],
)
def test_a_body_without_a_type_is_sniffed(start, media):
    assert media_type(Labels("http://a.test/x"), start) == media


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("escape", ["%E2%80%AE", "%E2%81%A6", "%E2%80%8F", "%7F", "%C2%9B", "%1B"])
def test_what_steers_a_terminal_or_turns_text_stays_out_of_names(escape, native):
    name = name_for(f"http://a.test/a{escape}b/c{escape}fdp.exe", "application/x", native=native)
    assert name == f"a.test/a{escape}b/c{escape}fdp.exe"
