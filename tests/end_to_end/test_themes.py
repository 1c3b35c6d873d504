"""Links as themes and old pages write them."""

import json
import sqlite3
from contextlib import closing

import lxml.html
import pytest

from tests.support.mirrors import record, saved
from tests.support.web import Reply, page, prose


def anything(request):
    return f"this is {request.path}"


@pytest.mark.parametrize(
    ("markup", "target", "local"),
    [
        ('<div data-zoom-pic="/p/a.png">', "/p/a.png", '"p/a.png"'),
        ("<div DATA-COVER=/p/a.png>", "/p/a.png", "=p/a.png>"),
        ('<div data-bg="/w_3,h_2/a.png">', "/w_3,h_2/a.png", '"w_3%2Ch_2/a.png"'),
        ('<img data-cfsrc="/p/a.png">', "/p/a.png", '"p/a.png"'),
        ('<img data-wide-srcset="/p/a.png 2x">', "/p/a.png", '"p/a.png 2x"'),
        ('<div data-css="background:url(/p/a.png)">', "/p/a.png", "url(p/a.png)"),
        ("<div data-tip='<img src=\"/p/a.png\">'>", "/p/a.png", '"p/a.png"'),
        (r'<p data-o="{&quot;u&quot;:&quot;\/p\/a.png&quot;}">', "/p/a.png", "&quot;p/a.png&quot;"),
        ('<script type=later data-wait-src="/j/a.js"></script>', "/j/a.js", '"j/a.js"'),
        (
            '<img data-src="/p/a_{width}.png" data-widths="[90,900,2900]">',
            "/p/a_900.png",
            '"p/a_900',
        ),
        ('<img data-src="/p/a_%7Bwidth%7D.png">', "/p/a_1600.png", '"p/a_1600.png"'),
        ("<img onmouseover=\"this.src='/p/a.png'\">", "/p/a.png", "'p/a.png'"),
        ("<td onclick=\"location.href='/rooms?id=3'\">", "/rooms?id=3", "'rooms@id=3.html?id=3'"),
        ("<a href=\"javascript:popUp('/big.htm',9)\">", "/big.htm", "popUp('big.htm',9)"),
        ('<select><option value="/y/1999.htm">', "/y/1999.htm", '"y/1999.htm"'),
        ('<tr data-href="/people/7">', "/people/7", '"people/7.html"'),
        ('<script>location.replace("/home/")</script>', "/home/", '"home/index.html"'),
    ],
)
def test_a_link_is_followed_and_leads_to_the_copy(serve, crawl, out, markup, target, local):
    site = serve({"/": page(text=markup), "*": anything})
    crawl(site)
    assert site.paths() == ["/", target]
    assert saved(out, site.url(target)) == f"this is {target}".encode()
    assert local in saved(out, site.url()).decode()


def test_only_a_string_that_is_wholly_a_saved_url_is_changed(serve, crawl, out):
    site = serve({"/about/": "about", "/app.js": 'go("/about/")'})
    whole = f'var to = "{site.url("/about/")}";'
    others = [
        'a = "/about/" + b;',
        'if (p == "/about/") c();',
        'd = "see /about/";',
        'e = "/api/";',
    ]
    scripts = f"<script src=/app.js></script><script>{whole}{''.join(others)}</script>"
    site.routes["/"] = page("/about/", text=scripts + '<option value="1.5"><p data-v="a/b">')
    crawl(site)
    copy = saved(out, site.url()).decode()
    assert 'var to = "about/index.html";' in copy
    assert [code for code in others if code not in copy] == []
    assert sorted(site.paths()) == ["/", "/about/", "/app.js"]
    assert saved(out, site.url("/app.js")) == b'go("/about/")'


def test_json_in_an_attribute_is_still_json_whatever_the_copy_is_called(serve, crawl, out):
    markup = """<div data-slides='[{"src": "/p/it%27s%20a.png"}]'>"""
    site = serve({"/": page(text=markup), "*": anything})
    crawl(site)
    [slides] = lxml.html.fromstring(saved(out, site.url())).xpath("//@data-slides")
    assert json.loads(slides) == [{"src": "p/it%27s%20a.png"}]


def test_a_playlist_is_followed_down_to_its_segments(serve, crawl, out):
    parts = '#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXT-X-MAP:URI="{0}init.mp4"\r\n{0}1.ts\r\n'
    parts += "#EXT-X-ENDLIST\n"
    site = serve(
        {
            "/tv/": page(text="<video src=/v/all.m3u8></video>"),
            "/v/all.m3u8": Reply(
                "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nlow.m3u8", type="text/plain"
            ),
            "/v/low.m3u8": Reply(parts.format("/v/"), type="application/x-mpegURL"),
            "/v/init.mp4": Reply(b"init", type="video/mp4"),
            "/v/1.ts": Reply(b"one", type="video/mp2t"),
        }
    )
    assert crawl(site.url("/tv/")).saved == 5
    assert saved(out, site.url("/v/low.m3u8")) == parts.format("").encode()


@pytest.mark.parametrize(
    "feed",
    [
        '<rss><item><link>/cast/old</link><enclosure url="/m/get?ep=1"/></item></rss>',
        '<feed xmlns="http://www.w3.org/2005/Atom"><link rel="edit" href="/cast/no"/><entry>'
        '<link href="/cast/old"/><link rel="enclosure" href="/m/get?ep=1"/></entry></feed>',
        '<feed xml:base="/cast/"><entry><link href="old"/></entry><entry xml:base="../m/">'
        '<link rel="enclosure" href="get?ep=1"/></entry></feed>',
    ],
    ids=["rss", "atom", "xml:base"],
)
def test_a_feed_leads_to_its_entries_and_enclosures_and_stays_as_served(serve, crawl, out, feed):
    site = serve(
        {
            "/cast/": page(text="<link rel=alternate type=application/rss+xml href=/f>"),
            "/f": Reply(feed, type="text/xml"),
            "/cast/old": "old",
            "/m/get?ep=1": Reply(b"sound", type="audio/mpeg"),
        }
    )
    assert crawl(site.url("/cast/")).saved == 4
    assert set(site.paths()) == site.routes.keys()
    assert saved(out, site.url("/f")) == feed.encode()


def test_xml_brings_its_style_sheet_and_what_that_loads(serve, crawl, out):
    sheet = (
        '<xsl:stylesheet xmlns:xsl="x"><link rel="stylesheet" href="look.css"/></xsl:stylesheet>'
    )
    site = serve(
        {
            "/": page("/d/list.xml"),
            "/d/list.xml": '<?xml-stylesheet type="text/xsl" href="/x/a.xsl"?><list/>',
            "/x/a.xsl": Reply(sheet, type="text/xsl"),
            "/d/look.css": "p {}",
        }
    )
    assert crawl(site).saved == 4
    assert b'href="../x/a.xsl"' in saved(out, site.url("/d/list.xml"))


def test_a_security_policy_does_not_bar_the_copies(serve, crawl, out, tab):
    site = serve({"/a.js": "document.title = 'ran'"})
    policy = f'<meta http-equiv="Content-Security-Policy" content="script-src {site.url()}">'
    site.routes["/"] = page(text=f"{policy}<script src=/a.js></script>")
    crawl(site)
    tab.goto((out / record(out, site.url()).path).as_uri())
    assert (tab.title(), tab.errors) == ("ran", [])


def test_a_masked_address_stays_as_its_script_expects_it(serve, crawl, out):
    site = serve({"/": page("/cdn-cgi/l/email-protection#1a7b5a78")})
    crawl(site)
    assert (site.paths(), saved(out, site.url())) == (["/"], site.routes["/"].encode())


def test_a_script_that_moves_to_its_own_page_does_not_reload_the_copy(serve, crawl, out):
    site = serve({"/next": "next"})
    moves = f"<script>if (old) location.href = '{site.url()}'; else location = '/next'</script>"
    site.routes["/"] = page(text=moves)
    crawl(site)
    assert saved(out, site.url()).decode().endswith(moves.replace("'/next'", "'next.html'"))


def test_an_import_map_is_stored_once_for_all_its_assets(serve, crawl, out):
    imports = {f"package-{n}/": f"/lib/{n}/" for n in range(300)}
    markup = f"<script type=importmap>{json.dumps({'imports': imports})}</script>"
    markup += "<script type=module src=/a.js></script>"
    markup += "".join(f"<img src=/{n}.png>" for n in range(100))
    site = serve({"/": page(text=markup), "/a.js": 'import "package-7/b.js"', "*": anything})
    crawl(site)
    with closing(sqlite3.connect(out / ".spider/crawl.db")) as db:
        assert sum("package-299" in line for line in db.iterdump()) == 1
    assert saved(out, site.url("/lib/7/b.js"))


def test_guessing_backs_off_and_updates_ask_again_ever_more_seldom(serve, crawl, out):
    table = json.dumps([f"/emoji/face{n}.png" for n in range(300)])
    site = serve({"/": page(text="<script src=/a.js></script>"), "/a.js": f"var faces = {table}"})
    guesses = []
    for _ in range(8):
        site.log.clear()
        assert crawl(site).ok
        guesses.append(len(site.paths()) - 2)
    assert guesses == [10, 10, 3, 10, 3, 3, 3, 10]


def test_guesses_that_hit_earn_more_tries(serve, crawl):
    tiles = [f"/tiles/t{n}.png" for n in range(120)]
    present = {path: path for n, path in enumerate(tiles) if n % 4 == 0}
    front = page(text="<script src=/a.js></script>")
    site = serve({"/": front, "/a.js": f"load({json.dumps(tiles)})", **present})
    assert crawl(site).saved == 32


def test_a_bundle_full_of_names_costs_few_wrong_guesses(serve, crawl):
    names = json.dumps([f"/{word}/x/{word}.png" for word in prose(1, 200).split()[1:-1]])
    held = '{"./util.js": function () { require("./util.js") }}'
    site = serve({"/": "<script src=/a.js></script>", "/a.js": f"a = {names}; b = {held}"})
    crawl(site)
    assert 10 < len(site.paths()) < 100
    assert "/util.js" not in site.paths()
