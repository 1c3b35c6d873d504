"""With no flags: links in odd places, what cannot be had, the front door, and a disk with room."""

import shutil
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from spider.fetch import heads
from tests.support.mirrors import causes, record, run, saved
from tests.support.web import Reply, page, prose, redirect

FILE = Reply(b"file", type="application/octet-stream")


@pytest.mark.parametrize(
    ("markup", "path"),
    [
        ('<img src=none.gif zoomfile="data/large.jpg">', "/data/large.jpg"),
        ('<div class="x" gross="/bild/a.png"></div>', "/bild/a.png"),
        ('<param name=FlashVars value="loop=no&amp;sound=%2Fa%2Fwaltz.mp3">', "/a/waltz.mp3"),
        ('<embed flashvars="list=gallery.xml">', "/gallery.xml"),
        ('<iframe src="/web/viewer.html?file=../notes.pdf"></iframe>', "/notes.pdf"),
    ],
)
def test_files_that_only_a_script_or_a_player_would_load(serve, crawl, out, markup, path):
    site = serve({"/": markup, path: FILE})
    crawl(site)
    assert saved(out, site.url(path)) == b"file"


def test_a_caption_is_no_link(serve, crawl):
    site = serve({"/": '<img alt="IMG_0042.jpg" title="holiday/beach.png">'})
    crawl(site)
    assert site.paths() == ["/"]


def test_a_sitemap_and_an_icon_at_their_usual_addresses(serve, crawl, out):
    site = serve({"/": "home", "/orphan": "orphan", "/favicon.ico": Reply(b"i", type="image/png")})
    listing = f"<urlset><url><loc>{site.url('/orphan')}</loc></url></urlset>"
    site.routes["/sitemap.xml"] = Reply(listing, type="application/xml")
    for _ in ("crawl", "update"):
        assert crawl(site, tidy=True).saved == 4


def test_a_site_that_answers_anything_has_neither(serve, crawl):
    result = crawl(serve({"*": Reply("anything", type="text/plain"), "/": "home"}))
    assert (result.saved, result.left_out) == (1, [])


def test_a_script_gets_its_pages_query_from_a_file(serve, crawl, tab):
    story = page(
        text="<h1></h1><script>document.querySelector('h1').append(location.search)</script>"
    )
    links = ["/story.html?s=mill", "/story.html?s=ford"]
    site = serve({"/": page(*links)} | dict.fromkeys(links, story))
    entry = crawl(site).entry.as_uri()
    for at, query in enumerate(["?s=mill", "?s=ford"]):
        tab.goto(entry)
        tab.wait_for_url(f"**/{site.folder}/index.html")
        tab.locator("a").nth(at).click()
        tab.wait_for_selector(f"h1:text-is('{query}')")


def test_the_front_door_names_the_site_and_says_what_it_needs(serve, crawl, out, tab):
    home = "<title>Bread &amp; &lt;b&gt;</title>Loading<script type=module src=/a.js></script>"
    site = serve({"/": home, "/a.js": ""})
    tab.goto(crawl(site).entry.as_uri())
    assert (tab.inner_text("a"), tab.inner_text("pre")) == ("Bread & <b>", "spider serve .")
    shutil.rmtree(out / ".spider")
    assert run("update", out, "--repair").returncode == 0


# Where no crawler gets in

POSTS = [f"/post/{n}" for n in range(8)]


def notice(request):
    enter = f"/enter?to={quote(request.path)}"
    return page(enter, text="<h1>Are you of age?</h1>")


def form_wall(request):
    wall = "<form method=post><button>Agree</button></form>"
    return wall if request.path.startswith("/ok") else redirect(f"/ok?back={request.path}")


@pytest.mark.parametrize(
    ("routes", "cause"),
    [
        ({"/": page(*POSTS)} | dict.fromkeys(POSTS, notice), "gate"),
        ({"/": page(*POSTS), "/robots.txt": "", "*": form_wall}, "gate"),
        ({"/": page("/?enter=1"), "/?enter=1": redirect("/")}, "gate"),
        (
            {"/": "<form method=post><button name=p>2</button><button name=p>3</button></form>"},
            "posting_pager",
        ),
        ({"/": prose(0) + "<script>layer('/tiles/{z}/{x}/{y}.png')</script>"}, "tiled_map"),
    ],
    ids=["notice", "form", "link", "pager", "map"],
)
def test_what_cannot_be_had_is_said_for_as_long_as_it_is_so(serve, crawl, routes, cause):
    site = serve(routes)
    assert causes(crawl(site)) == [cause]
    site.routes = {"/": page(*POSTS)} | {path: prose(path) for path in POSTS}
    assert cause not in causes(crawl(site, force=True))


@pytest.mark.parametrize(
    "routes",
    [
        {"/": page(*POSTS), "*": FILE}
        | {path: f"<p>A photo from our album<img src={path}.png>" for path in POSTS},
        {"/": page(*POSTS)} | {path: redirect(f"/#{path[-1]}") for path in POSTS},
        {"/": page("/?lang=en"), "/?lang=en": redirect("/")},
        {"/": "".join(f"<img src={path}.png>" for path in POSTS), "*": Reply("", 401)},
    ],
    ids=["a gallery", "one long page", "a switch", "pictures that are refused"],
)
def test_an_open_site_is_not_taken_for_a_gate(serve, crawl, routes):
    assert causes(crawl(serve(routes))) == []


# Nothing fills the disk


def without_end(type, piece):
    def send(connection):
        connection.sendall(f"HTTP/1.1 200 OK\r\nContent-Type: {type}\r\n\r\n".encode())
        while True:
            connection.sendall(piece)

    return (send,)


@pytest.mark.parametrize(
    ("path", "type", "why"),
    [
        ("/map.xml", "application/xml", "a sitemap larger than 50 MiB"),
        ("/a.js", "text/javascript", "had not ended after"),
        ("/on-air", "audio/mpeg", "like a live stream"),
    ],
)
def test_what_has_no_end_is_cut_off(serve, crawl, out, monkeypatch, path, type, why):
    monkeypatch.setattr(heads, "LONGEST_LIKE_A_STREAM", 0.05)
    site = serve({"/": "<script src=/a.js></script><audio src=/on-air></audio>"})
    site.routes["/robots.txt"] = f"Sitemap: {site.url('/map.xml')}"
    site.routes[path] = without_end(type, b" " * 65536)
    crawl(site, max_parse_size="1MB")
    assert why in record(out, site.url(path)).reason
    assert list((out / ".spider/spool").iterdir()) == []


def test_a_recording_that_has_a_date_may_take_its_time(serve, crawl, out, monkeypatch):
    monkeypatch.setattr(heads, "LONGEST_LIKE_A_STREAM", -1)
    head = b"HTTP/1.1 200 OK\r\nContent-Type: audio/mpeg\r\nTransfer-Encoding: chunked\r\n"
    talk = head + b'ETag: "1"\r\n\r\n4\r\ntalk\r\n0\r\n\r\n'
    site = serve({"/": "<audio src=/talk></audio>", "/talk": (talk,)})
    crawl(site)
    assert saved(out, site.url("/talk")) == b"talk"


def with_free_bytes(monkeypatch, free):
    usage = SimpleNamespace(free=100 * 2**20 + free, total=10**12)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)


def test_a_download_that_would_not_fit_is_refused(serve, crawl, out, monkeypatch):
    with_free_bytes(monkeypatch, 500_000)
    site = serve({"/": page("/a.iso"), "/a.iso": Reply(bytes(10**6), type="application/zip")})
    assert crawl(site).exit_status == 1
    assert "room that is left" in record(out, site.url("/a.iso")).reason


def test_a_part_that_was_not_asked_for_must_fit_too(serve, crawl, out, monkeypatch):
    with_free_bytes(monkeypatch, 500_000)
    part = Reply(bytes(10**6), 206, {"Content-Range": "bytes 0-999999/1000000"}, "application/zip")
    crawl(site := serve({"/": page("/a.iso"), "/a.iso": part}))
    assert "room that is left" in record(out, site.url("/a.iso")).reason


def test_trailers_without_end_are_cut_off(serve, crawl, out):
    def send(connection):
        connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n")
        while True:
            connection.sendall(b"More: of this\r\n" * 1000)

    crawl(site := serve({"/": page("/a"), "/a": (send,)}))
    assert "malformed chunk" in record(out, site.url("/a")).reason


def test_a_malformed_file_name_spoils_no_download(serve, crawl, out):
    named = {"Content-Disposition": "attachment; filename*=a; filename*0=b"}
    crawl(site := serve({"/": page("/a.zip"), "/a.zip": Reply("z", 200, named, "application/zip")}))
    assert saved(out, site.url("/a.zip")) == b"z"


@pytest.mark.parametrize(
    ("path", "markup"), [("/A.HTM", "<script></script>"), ("/a.htm", "<body\nonload ='go()'>")]
)
def test_any_page_that_runs_code_gets_our_policy(serve, crawl, out, path, markup):
    crawl(site := serve({"/": page(path, text="<script></script>"), path: markup}))
    assert b"Content-Security-Policy" in saved(out, site.url(path))


def test_a_crawl_stops_in_good_order_while_there_is_room(serve, crawl, out, monkeypatch):
    site = serve({f"/{n or ''}": page(f"/{n + 1}" if n < 30 else "/") for n in range(31)})
    with monkeypatch.context() as full:
        with_free_bytes(full, 0)
        with pytest.raises(Exception, match="nearly full"):
            crawl(site, delay=0.1)
    assert (len(site.paths()) < 31, run("check", out).returncode) == (True, 0)
    assert crawl(site).saved == 31
