"""What pages embed comes from any host, and the copy then calls none."""

import subprocess
import zipfile

import pytest

import spider
from tests.support.mirrors import followed, record, run, saved
from tests.support.serving import served
from tests.support.web import Reply, page, prose

FILE = Reply(b"file", type="application/octet-stream")


def test_files_on_the_host_of_the_pictures_are_taken_and_other_sites_are_not(serve, crawl, out):
    store, journal = serve({"*": FILE}, "127.0.0.2"), serve({"*": FILE}, "127.0.0.3")
    links = [store.url("/big.jpg"), store.url("/all.zip"), store.url("/prices.html")]
    site = serve({"/": page(*links, journal.url("/paper.pdf"), "/later")})
    site.routes["/later"] = f"<img src={store.url('/small.jpg')}>"
    crawl(site, header="Authorization: Bearer s3cret")
    assert (set(store.paths()), journal.log) == ({"/small.jpg", "/big.jpg", "/all.zip"}, [])
    assert store.values_of("authorization") == set()
    assert followed(out, site.url())[:2] == [b"file", b"file"]


def test_another_hosts_robots_txt_holds(serve, crawl):
    cdn = serve({"/robots.txt": "User-agent: *\nDisallow: /no", "*": FILE}, "127.0.0.2")
    crawl(serve({"/": f"<img src={cdn.url('/no.png')}><img src={cdn.url('/yes.png')}>"}))
    assert cdn.paths() == ["/yes.png"]


def test_a_host_that_has_closed_is_reported_and_is_no_failure(serve, crawl):
    closed = serve({"*": Reply("", 503)}, "127.0.0.2")
    pictures = "".join(f"<img src={closed.url(f'/{n}.png')}>" for n in range(20))
    result = crawl(serve({"/": pictures}))
    assert [(each.code, each.count) for each in result.problems] == [("closed_host", 20)]
    assert (result.ok, result.remaining, len(closed.log)) == (True, 0, 2)


def test_a_tracker_is_not_even_looked_up(serve, crawl, out, name_server):
    names, tracker = (
        name_server({"www.googletagmanager.com": ["127.0.0.9"]}),
        "https://www.googletagmanager.com/gtag/js",
    )
    crawl(serve({"/": f"<script src={tracker}></script>"}), nameserver=names.address)
    assert ("a tracker" in record(out, tracker).reason, names.asked) == (True, [])


@pytest.mark.parametrize("how", ["file", "zip", "serve"])
def test_a_copy_calls_only_its_players(serve, crawl, out, tab, how):
    spy, player = serve({"*": "ok"}), serve({"*": "playing"})
    home = f"""{prose(0)}<h1></h1>
        <iframe src={player.url("/film")}></iframe><script>
        const to = "http:/" + "/127.0.0.1:" + {spy.port} + "/";
        const tried = tag => new Promise(done => document.body.append(
            Object.assign(document.createElement(tag), {{src: to, onerror: done, onload: done}})));
        navigator.sendBeacon(to);
        Promise.allSettled([fetch(to), ...["img", "script", "iframe"].map(tried)])
            .then(() => document.querySelector("h1").append("ran"))</script>"""
    crawl(site := serve({"/": home}))
    if how == "zip":
        assert run("pack", out, "copy.zip").returncode == 0
        zipfile.ZipFile("copy.zip").extractall("unpacked")
    root = out.parent / "unpacked" if how == "zip" else out
    with served(out) as server:
        [file] = root.glob(f"**/{site.folder}/index.html")
        tab.goto(server.address if how == "serve" else file.as_uri())
        tab.wait_for_selector("h1:text('ran')")
    assert (spy.log, player.paths()) == ([], ["/film"])


@pytest.mark.parametrize("markup", ["<link rel=stylesheet href=s.css>", "<embed src=map.svg>"])
def test_a_file_with_no_policy_asks_for_no_picture_that_it_lacks(serve, crawl, tab, markup):
    spy = serve({"/robots.txt": "User-agent: *\nDisallow: /"})
    picture = spy.url("/seen.png")
    sheet = f"body {{ background: url({picture}) }}"
    drawing = f'<svg xmlns="http://www.w3.org/2000/svg"><image href="{picture}"/></svg>'
    routes = {
        "/": markup + prose(0),
        "/s.css": Reply(sheet, type="text/css"),
        "/map.svg": Reply(drawing, type="image/svg+xml"),
    }
    tab.goto(crawl(serve(routes)).entry.as_uri(), wait_until="networkidle")
    assert spy.paths() == []


def test_a_published_site_has_no_such_bar(serve, crawl, out, tmp_path):
    home = "<link rel=preconnect href=http://127.0.0.2:1><script>go()</script>"
    crawl(serve({"/": home}))
    assert run("publish", out, "public").returncode == 0
    assert (tmp_path / "public/site/index.html").read_text().endswith(home)
    found = subprocess.run(["grep", "-r", "Content-Security-Policy", "public/site"])
    assert found.returncode == 1


@pytest.mark.parametrize("is_imported", [False, True])
def test_assets_that_were_left_by_choice_still_load(serve, crawl, out, tab, is_imported):
    cdn = serve({"/s.css": Reply("p { color: rgb(1, 2, 3) }", type="text/css")})
    sheet = "/own.css" if is_imported else cdn.url("/s.css")
    site = serve({"/": f"<link rel=stylesheet href={sheet}><p>text"})
    site.routes["/own.css"] = Reply(f"@import url({cdn.url('/s.css')});", type="text/css")
    tab.goto(crawl(site, external_assets=False).entry.as_uri())
    tab.wait_for_function("getComputedStyle(document.querySelector('p')).color == 'rgb(1, 2, 3)'")


def test_what_is_hidden_is_neither_shown_nor_found(serve, crawl, out, tab):
    later = "<script>document.write('<div class=größe>Subscribe</div>')</script>"
    site = serve({"/": page(text=f"<div id=banner>We value cookies</div><p>Otters{later}")})
    entry = crawl(site, hide=["#banner", "div.größe"]).entry
    with served(out) as server:
        for address in (entry.as_uri(), server.address):
            tab.goto(address)
            tab.wait_for_selector("p")
            assert tab.inner_text("body") == "Otters"
    with spider.Mirror(out) as mirror:
        assert (len(mirror.search("otters")), mirror.search("cookies")) == (1, [])
        assert b"We value" in mirror.read(site.url())
    spider.update(out, hide="")
    assert b"display:none" not in saved(out, site.url())


@pytest.mark.parametrize("selector", ["a{", "a[b='</style>']", "##"])
def test_only_a_selector_can_be_hidden(crawl, selector):
    with pytest.raises(spider.UsageError, match="CSS selector"):
        crawl("http://127.0.0.1:1/", hide=selector)
