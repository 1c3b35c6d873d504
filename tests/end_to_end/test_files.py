"""Files that open: their bytes, endings and dates."""

import gzip

import pytest

import spider
from tests.support.mirrors import files, followed, record, records, run, saved
from tests.support.web import HANG, Reply, page, raw

PHP = "text/html; charset=UTF-8"
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR<a href=x>\xff"
ILLUSTRATOR = (
    b'<?xml version="1.0"?><!DOCTYPE svg [<!ENTITY a "b">]><svg><text>\xc3\xa9</text></svg>'
)
TRACK = b'<?xml version="1.0"?>\n<gpx><name>\xc3\xa9</name></gpx>'


def attached(name):
    return {"Content-Disposition": f"attachment; filename{name}"}


@pytest.mark.parametrize(
    ("tag", "path", "body", "name"),
    [
        ("img src", "/t.php", PNG, "t.php.png"),
        ("img src", "/t.php", b"\n" + PNG, "t.php.png"),
        ("img src", "/t.php", b"<svg><text>\xc3\xa9</text></svg>", "t.php.svg"),
        ("img src", "/t.php", ILLUSTRATOR, "t.php.svg"),
        ("script src", "/t.php", b"var a = '<b>';", "t.php.js"),
        ("link rel=stylesheet href", "/t.php", b"p { top: 0 }", "t.php.css"),
        ("a href", "/t.php", b"%PDF-1.4 \xe2\xe3", "t.php.pdf"),
        ("a href", "/t.docx", b"PK\3\4\xff", "t.docx"),
        ("a href", "/t.php", b"\0\1\2\xff", "t.php.bin"),
        ("a href", "/t.gpx", TRACK, "t.gpx"),
        ("a href", "/t.csv", b"town,rain\nN\xc3\xaemes,3\nOslo,9\n", "t.csv"),
    ],
)
def test_a_file_that_is_labelled_as_a_page_keeps_its_bytes(
    serve, crawl, out, tag, path, body, name
):
    site = serve({"/": page(text=f"<{tag}={path}>"), path: Reply(body, type=PHP)})
    crawl(site)
    assert files(out)[f"{site.folder}/{name}"] == body
    assert f"={name}>" in saved(out, site.url()).decode()


@pytest.mark.parametrize("error", ["No such file", "<h1>Sorry</h1>", "Error:\n\nno table<br>\n"])
def test_an_error_in_place_of_a_mislabelled_file_does_not_replace_it(serve, crawl, out, error):
    bodies = {"/a.png": PNG, "/b.csv": b"a,b\n1,2\n3,4\n"}
    site = serve({"/": page(*bodies)} | {at: Reply(body, type=PHP) for at, body in bodies.items()})
    crawl(site)
    site.routes |= dict.fromkeys(bodies, Reply(error, type=PHP))
    crawl(site)
    assert followed(out, site.url()) == list(bodies.values())


@pytest.mark.parametrize(
    ("path", "type", "headers", "name"),
    [
        ("/get?id=1", "application/octet-stream", attached('="Plan 2.dwg"'), "get@id=1.dwg"),
        ("/get.php", PHP, attached("*=UTF-8''%C3%A9t%C3%A9.csv"), "get.php.csv"),
        ("/get", "application/x-download", attached('="../../a.tar.gz"'), "get.tar.gz"),
        ("/get/1.2", "application/zip", attached("=tool-1.2.zip"), "get/1.2.zip"),
        ("/get", "image/png", attached("=evil.php"), "get.png"),
        ("/get", "application/vnd.oasis.opendocument.text", {}, "get.odt"),
        ("/get.pl?id=1", "audio/x-wav", {}, "get.pl@id=1.wav"),
    ],
)
def test_the_ending_comes_from_the_suggested_name_or_the_type(
    serve, crawl, out, path, type, headers, name
):
    site = serve({"/": page(path), path: Reply(b"a,b", headers=headers, type=type)})
    crawl(site)
    assert files(out)[f"{site.folder}/{name}"] == b"a,b"
    assert followed(out, site.url()) == [b"a,b"]


def test_a_suggested_name_makes_a_download_of_text_but_not_of_a_page(serve, crawl, out):
    bodies = {"/notes": "Dear reader", "/page": "Notice: <b>old</b> code<a href=/next>next</a>"}
    site = serve({at: Reply(body, 200, attached("=notes"), PHP) for at, body in bodies.items()})
    crawl(*map(site.url, bodies))
    assert saved(out, site.url("/notes")) == b"Dear reader"
    assert (record(out, site.url("/page")).path[-5:], site.paths()[-1]) == (".html", "/next")


def test_a_file_keeps_its_name_when_the_server_suggests_another(serve, crawl, out):
    site = serve({"/": page("/get"), "/get": Reply(b"1", 200, attached("=a.dwg"), "x/y")})
    crawl(site)
    site.routes["/get"] = Reply(b"2", 200, attached("=a.dxf"), "x/y")
    crawl(site)
    assert files(out)[f"{site.folder}/get.dwg"] == b"2"


def test_files_are_dated_by_last_modified_unless_that_is_absurd(serve, crawl, out):
    dated = {"Last-Modified": "Sun, 09 Sep 2001 01:46:40 GMT"}
    absurd = {"/future": "Fri, 01 Jan 2500 00:00:00 GMT", "/garbled": "yesterday"}
    site = serve({at: Reply("x", headers={"Last-Modified": date}) for at, date in absurd.items()})
    # The dead link has the front page written a second time, when the run ends.
    site.routes["/"] = Reply(page("/big.bin", "/dead", *absurd), headers=dated)
    site.routes["/big.bin"] = Reply(bytes(1_000_000), headers=dated)
    crawl(site)
    dates = {
        at: (out / each.path).stat().st_mtime for at, each in records(out).items() if each.path
    }
    assert (dates["/"], dates["/big.bin"]) == (10**9, 10**9)
    assert all(10**9 < dates[at] <= (out / "index.html").stat().st_mtime for at in absurd)


@pytest.mark.parametrize(
    "stream",
    [
        raw(b"ICY 200 OK\r\nicy-name: Radio\r\nContent-Type: audio/mpeg\r\n\r\nla la", HANG),
        raw(b"HTTP/1.0 200 OK\r\nicy-br: 128\r\nContent-Length: 2000000000\r\n\r\nla", HANG),
        raw(
            b"HTTP/1.1 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=a\r\n\r\n", HANG
        ),
        raw(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: 1\n\n", HANG),
        Reply("#EXTM3U\n#EXT-X-TARGETDURATION:4\n981.ts\n", type="application/x-mpegurl"),
    ],
    ids=["shoutcast", "icecast", "webcam", "events", "hls"],
)
def test_a_live_stream_is_skipped(serve, crawl, out, stream):
    site = serve({"/": page("/live"), "/live": stream})
    assert crawl(site, timeout=5, retries=0).ok
    assert "live stream" in record(out, site.url("/live")).reason
    assert (site.paths(), followed(out, site.url())) == (["/", "/live"], [site.url("/live")])


@pytest.mark.parametrize("links", [("/d/", "/d/index.html"), ("/d/index.html", "/d/")])
def test_a_folder_and_its_index_are_one_file_while_they_are_the_same(serve, crawl, out, links):
    site = serve({"/": page(*links), "/d/": "same", "/d/index.html": "same"})
    for _ in ("crawl", "update"):
        crawl(site, per_host=1)
        assert [name for name in files(out) if "/d/" in name] == [f"{site.folder}/d/index.html"]
        assert followed(out, site.url()) == [b"same", b"same"]
    with spider.Mirror(out) as mirror:
        assert [mirror.read(site.url(link)) for link in links] == [b"same", b"same"]
    site.routes[links[1]] = "other"
    crawl(site)
    assert followed(out, site.url()) == [b"same", b"other"]
    assert run("check", out).returncode == 0


def test_an_index_that_was_compared_before_its_folder_changed_is_asked_for_again(serve, crawl, out):
    def changed(request):
        site.wait_for(lambda: site.requests("/after"))  # So the index has been dealt with.
        return "other"

    site = serve({"/": page("/d/"), "/d/": "same", "/d/index.html": "same"})
    crawl(site)
    site.routes["/"] = page("/d/", "/d/index.html", "/last")
    site.routes["/last"] = "last"
    crawl(site)
    site.log.clear()
    site.routes |= {"/d/": changed, "/after": "after"}
    site.routes["/last"] = lambda _: (
        site.wait_for(lambda: site.requests("/d/index.html")) or page("/after")
    )
    crawl(site, workers=1)
    assert followed(out, site.url())[:2] == [b"other", b"same"]


def test_gzip_without_its_trailer_is_whole_but_not_without_its_data(serve, crawl, out):
    packed, coded = gzip.compress(b"text " * 99), {"Content-Encoding": "gzip"}
    bodies = {"/whole.txt": packed[:-8], "/cut.txt": packed[:-12]}
    site = serve({"/": page(*bodies)} | {at: Reply(b, headers=coded) for at, b in bodies.items()})
    crawl(site, retries=0)
    assert followed(out, site.url()) == [b"text " * 99, site.url("/cut.txt")]
