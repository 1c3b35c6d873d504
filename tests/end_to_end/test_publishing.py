"""spider publish, behind a real nginx and behind a server that knows no rules."""

import gzip
import random
import re
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import pytest

import spider
from spider.publish.destination import Destination
from tests.support.mirrors import die, files, records, run
from tests.support.serving import get
from tests.support.web import Reply, page, redirect

PAGES = [
    *("/a", "/a/", "/a/b", "/a.html", "/old.php", "/wiki/File:A.png", "/d/", "/d/index.html"),
    *("/caf%C3%A9", "/caf%E9.html", "/a%20b/", "/q%22uote%5C;%7B%7D$uri", "/100%25", "/x%3Fy"),
    *("/?cat=2", "/old.php?id=1&b=%2F", "/old.php?id=$host%22;", "/only?x=(a|b)*"),
    *("/_spider/x.html", "/.hidden/", "/%2A/:splat", f"/{'n' * 300}", f"/long?{'a=%2C' * 700}"),
]
FILES = {
    "/api": "application/json",
    "/api/1": "application/json; charset=utf-8",
    "/feed/": "application/rss+xml",
    "/s.css?v=1": "text/css",
    "/s.css?v=2": "text/css",
    "/load.php?only=styles": "text/css",
    "/t.txt": "text/plain; charset=koi8-r",
    "/u.txt": "text/x-odd",
    "/shell.php": "text/plain",
    "/shell.php.txt": "text/plain",
    "/.htaccess": "text/plain",
    "/_redirects": "text/plain",
    "/odd.include": 'text/plain; x="a"; }',
}
REDIRECTS = {
    "/moved": (301, "/a/b#part"),
    "/moved.html": (308, "/?cat=2"),
    "/a%20b": (301, "/a%20b/"),
    "/?p=7": (302, "/caf%C3%A9"),
    "/away$1": (307, "http://elsewhere.test/$host?a=b"),
}


def awkward():
    routes = {path: Reply(f"<p>page {n}", type="text/html") for n, path in enumerate(PAGES)}
    routes |= {path: Reply(f"file {path}", type=type) for path, type in FILES.items()}
    routes |= {path: redirect(to, status) for path, (status, to) in REDIRECTS.items()}
    return routes | {"/": page(*(path.replace("&", "&amp;") for path in routes))}


def publish(out, dest="public", **options):
    with spider.Mirror(out) as mirror:
        return mirror.publish(dest, **options)


def behind(nginx):
    """With a rule of the server's own that would run any PHP file."""
    return nginx(
        f'location ~ \\.php {{ return 599; }} include "{Path("public/nginx.conf").absolute()}";'
    )


@contextmanager
def static_host():
    handler = partial(SimpleHTTPRequestHandler, directory="public/site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        server.port = server.server_port
        try:
            yield server
        finally:
            server.shutdown()


@pytest.mark.parametrize("prefix", ["", "/old/site"])
def test_every_old_url_answers_behind_nginx(serve, crawl, out, nginx, prefix):
    site = serve(awkward())
    crawl(site)
    site.close()
    result = publish(out, base_url=f"https://new.test{prefix}")
    assert (result.ok, result.warnings, result.urls) == (True, [], len(site.routes))
    server = behind(nginx)
    for path, reply in site.routes.items():
        answer = get(server, prefix + path)
        if path in REDIRECTS:
            status, to = REDIRECTS[path]
            to = to.replace("$", "%24") if "//" in to else prefix + to
            assert (answer.status, answer.headers["Location"]) == (status, to), path
        elif path != "/":
            assert (answer.status, answer.body.decode()) == (200, reply.body), path
            assert answer.headers["Content-Type"] == reply.type.partition("; x")[0], path
    assert (
        f"{prefix}/u.txt\n  Content-Type: text/x-odd\n" in Path("public/site/_headers").read_text()
    )
    assert get(server, f"{prefix}/old.php?id=1&b=/").body == b"<p>page 15"
    assert [get(server, prefix + path).status for path in ("/none", "/only", "/x.php")] == [404] * 3


def test_names_made_of_any_signs_stay_text(serve, crawl, out, nginx):
    dice = random.Random(1)

    def word():
        return quote("".join(dice.choices("ab \"'\\$;{}#()[]*?~^|%&=:é.", k=6)), safe="$;()*~=:'")

    paths = {
        f"/{word()}{dice.choice(['', '/', '.html', f'?{word()}'.replace(chr(39), '')])}"
        for _ in range(150)
    }
    site = serve({"*": lambda request: Reply(request.path, type="text/html")})
    site.routes["/"] = page(*(f"{path}" for path in paths))
    crawl(site, no_robots=True)
    publish(out)
    server, saved = behind(nginx), [path for path, each in records(out).items() if each.path]
    assert len(saved) > 140
    assert [path for path in saved[1:] if get(server, path).body.decode() != path] == []
    for line in Path("public/site/_redirects").read_text().splitlines():
        assert re.fullmatch(r"/[^\s*:#]*( [^\s=:]+=[^\s:]+)* /_spider/[\w/.]+ 200!?", line), line


def test_pages_and_stubs_answer_on_any_static_host(serve, crawl, out, tab):
    sheets = '<link rel=stylesheet href="load.php?s"><link rel=stylesheet href="a.css?v=1">'
    site = serve({
        "/": page("docs/intro", "old", "x.php", "/.htaccess"),
        "/docs/intro": page("next", text=sheets),
        "/docs/next": "<h1>next",
        "/docs/load.php?s": Reply("@import 'more.css'", type="text/css"),
        "/docs/more.css": "a { color: rgb(1, 2, 3) }",
        "/docs/a.css?v=1": "a { width: 7px; display: block }",
        "/old": redirect("/docs/intro"),
        "/x.php": Reply("<?php evil() ?>", type="text/plain"),
        "/.htaccess": Reply("evil", type="text/plain"),
    })  # fmt: skip
    crawl(site)
    publish(out)
    assert [name for name in files("public/site") if re.search(r"\.php$|htaccess", name)] == []
    with static_host() as server:
        tab.goto(f"http://127.0.0.1:{server.port}/old")
        tab.wait_for_url("**/docs/intro/")
        style = "a => getComputedStyle(a).color + getComputedStyle(a).width"
        assert tab.eval_on_selector("a", style) == "rgb(1, 2, 3)7px"
        tab.click("a")
        assert tab.inner_text("h1") == "next"
    assert "/old /docs/intro 302!\n" in Path("public/site/_redirects").read_text()


def test_the_old_address_is_replaced_everywhere(serve, crawl, out):
    site, cdn = serve({}), serve({"/lib/a.js": "", "/other": ""}, "127.0.0.2")

    def routes(old, assets):
        spellings = [old, old.replace("/", "\\/"), quote(old, safe=""), old.replace("/", "\\u002F")]
        return {
            "/": f"""<link rel=canonical href="{old}/"><link rel=stylesheet href="{old}/s.css">
                <a href="{old}/feed.xml">{old}/</a><a href="http://share.test/?u={spellings[2]}">x</a>
                <script src="{assets}/lib/a.js"></script>
                <script>a = {" + ".join(map(repr, spellings))};
                b = "{assets}/lib/" + c; d = "{cdn.url("/api")}"</script>""".replace("\\\\", "\\"),
            "/s.css": f'@import "{old}/s.css";',
            "/feed.xml": f"<rss><link>{old}/</link></rss>",
            "/robots.txt": f"Sitemap: {old}/map.xml.gz",
            "/map.xml.gz": f"<urlset><url><loc>{old}/</loc></url></urlset>",
        }

    site.routes = routes(site.url(""), cdn.url(""))
    site.routes["/map.xml.gz"] = Reply(
        gzip.compress(site.routes["/map.xml.gz"].encode()), type="application/gzip"
    )
    crawl(site, external_assets=True)
    publish(out, base_url="new.test/at/")
    published = files("public/site")
    published["map.xml.gz"] = gzip.decompress(published["map.xml.gz"])
    for path, text in routes(
        "https://new.test/at", f"https://new.test/at/_spider/from/{cdn.folder}"
    ).items():
        assert published[path[1:] or "index.html"].decode() == text
    assert f"_spider/from/{cdn.folder}/lib/a.js" in published


def test_it_names_what_still_needs_the_old_site(serve, crawl, out):
    form = "<form method=post action=/comment></form><form action=/search></form>"
    site = serve({"/d/": page("a", "/shop/", "gone", text=form), "/d/a": page("/shop/")})
    crawl(site.url("/d/"), header="Cookie: user=1")
    said = run("publish", out, "public").stderr
    assert [(each.kind, each.url, each.pages) for each in publish(out).leftovers] == [
        ("form", site.url("/comment"), 1),
        ("form", site.url("/search"), 1),
        ("link", site.url("/shop/"), 2),
    ]
    assert f"{site.url('/shop/')}, on 2 pages" in said
    assert "Warning: The crawl was given a login" in said
    assert b"url=/d/" in files("public/site")["index.html"]


def test_publishing_again_touches_only_what_changed_and_is_ours(serve, crawl, out):
    names = ("same", "changes", "edited", "goes", "folder", "yours.html")
    site = serve({"/": page(*names)} | {f"/{name}": f"<p>{name}" for name in names})
    site.routes["/folder"] = Reply("{}", type="application/json")
    root = Path("public/site")
    root.mkdir(parents=True)
    (root / "yours.html").write_text("mine")
    crawl(site)
    assert run("publish", out, "public").returncode == 1
    (root / "edited/index.html").write_text("edited")
    (root / "goes/notes.txt").write_text("notes")
    untouched = (root / "same/index.html").stat()

    del site.routes["/goes"]
    site.routes |= {"/changes": "<p>changes again", "/folder": "<p>a page now"}
    crawl(site, prune=True, force=True)
    result = publish(out)
    assert (result.ok, result.removed, "2 files" in result.warnings[0]) == (False, 2, True)
    published = files(root)
    expected = {"yours.html": b"mine", "edited/index.html": b"edited", "goes/notes.txt": b"notes"}
    expected |= {"changes/index.html": b"<p>changes again", "folder/index.html": b"<p>a page now"}
    assert published.items() > expected.items()
    assert "goes/index.html" not in published
    assert (root / "same/index.html").stat().st_mtime_ns == untouched.st_mtime_ns
    assert publish(out).written == 0


def test_nothing_else_changes_the_mirror_or_the_destination_meanwhile(
    serve, crawl, out, monkeypatch
):
    def finish(destination):
        said.extend(run(*each).stderr for each in (["undo", out], ["publish", out, "public"]))
        said.append(run("publish", out, "elsewhere").returncode)
        real(destination)

    site, said, real = serve({"/": "old"}), [], Destination.finish
    crawl(site)
    site.routes["/"] = "new"
    crawl(site)
    monkeypatch.setattr(Destination, "finish", finish)
    publish(out)
    assert ("already running" in said[0], "is publishing" in said[1], said[2]) == (True, True, 0)


def test_a_link_in_the_destination_is_not_followed(serve, crawl, out):
    crawl(serve({"/": page("d/a.html"), "/d/a.html": "a"}))
    Path("public/site").mkdir(parents=True)
    Path("precious").mkdir()
    Path("public/site/d").symlink_to(Path("precious").absolute())
    assert (publish(out).ok, files("precious")) == (False, {})


@pytest.mark.parametrize("moment", [2, 3, 5])
def test_after_a_kill_its_files_are_still_its_own(serve, crawl, out, tmp_path, moment):
    crawl(serve({"/": page("/a", "/b"), "/a": page("/"), "/b": page("/")}))
    assert die(moment, "publish", out, tmp_path / "public")
    assert publish(out, base_url="https://new.test/x/").ok


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["out/public"], "lie in one another"),
        (["a$b"], "nginx cannot take"),
        (["public", "--base-url", "ftp://x"], "--base-url"),
        (["public", "--base-url", "https://x.test/a?b"], "--base-url"),
        (["public", "--site", "other.test"], "holds no site other.test"),
    ],
)
def test_bad_usage_writes_nothing(serve, crawl, out, arguments, cause):
    crawl(serve({"/": "home"}))
    done = run("publish", out, *arguments)
    assert (done.returncode, cause in done.stderr, Path(arguments[0]).exists()) == (2, True, False)


def test_urls_that_a_server_takes_for_one_neither_loop_nor_mix(serve, crawl, out, nginx):
    pages = (
        "/A:b",
        "/q?a=/",
        "/d/e",
        "/x?l=en",
        "/k%2Fb",
        "/k/b",
        "/m?a=%2F",
        "/m?a=/",
        "/e?",
        "/e",
    )
    moved = {"/A%3Ab": "/A:b", "/q?a=%2F": "/q?a=/", "/d//e": "/d/e", "/x": "/x?l=en"}
    lost = {"/y": "/y?gone=1", "/d/": "/d", "/i/": "/i/index.html"}
    routes = {path: Reply(path, type="text/html") for path in pages}
    routes |= {path: redirect(to) for path, to in (moved | lost).items()}
    crawl(serve(routes | {"/": page(*routes)}))
    publish(out)
    server = behind(nginx)
    for path in routes:
        answer = get(server, path)
        answer = get(server, answer.headers["Location"]) if answer.status == 302 else answer
        if path in lost:
            assert answer.status == 404, path
        else:
            assert answer.body.decode() == moved.get(path, path)
    assert " 302" not in Path("public/site/_redirects").read_text()
    assert files("public/site")["x/index.html"] == b"/x?l=en"


def test_other_spellings_of_a_program_are_shelved(serve, crawl, out):
    routes = {path: Reply("<?php", type="text/plain") for path in ("/z.php74", "/z.asp;.txt")}
    crawl(serve(routes | {"/": page(*routes)}))
    assert publish(out).need_rules == 2
    assert not list(Path("public/site").glob("z.*"))


def test_a_wide_feed_a_linked_robots_file_and_a_moved_picture(serve, crawl, out):
    site = serve({"/old.png": redirect("/new.png"), "/new.png": "png"})
    site.routes |= {
        "/": page("feed.xml", "robots.txt", text="<img src=old.png>"),
        "/feed.xml": f"<rss><link>{site.url()}</link></rss>".encode("utf-16"),
        "/robots.txt": f"Sitemap: {site.url('/map.xml')}",
    }
    crawl(site)
    publish(out, base_url="https://new.test")
    published = files("public/site")
    assert published["robots.txt"] == b"Sitemap: https://new.test/map.xml"
    assert published["feed.xml"] == "<rss><link>https://new.test/</link></rss>".encode("utf-16")
    assert b"<img src=/new.png>" in published["index.html"]


def test_it_says_that_other_sites_were_left_out(serve, crawl, out):
    crawl(serve({"/": "<p>one"}), other := serve({"/": "<p>two"}, "127.0.0.2"))
    assert f"1 other host, such as {other.host}" in publish(out).warnings[0]
    assert publish(out, "second", site=other.host).warnings == []
    assert files("second/site")["index.html"] == b"<p>two"


def test_a_damaged_record_harms_nothing(serve, crawl, out):
    crawl(serve({"/": "home"}))
    Path("public").mkdir()
    Path("mine").write_text("mine")
    Path("public/.spider-published.new").symlink_to("../mine")
    assert (publish(out).ok, Path("mine").read_text()) == (True, "mine")
    Path("public/.spider-published").write_bytes(b"\xff\n")
    assert "is damaged" in run("publish", out, "public").stderr


def test_under_nginx_a_query_gives_its_own_page_or_none(serve, crawl, out, nginx):
    links = ("/?p=3", "/search.html", "/about", "/404.html")
    routes = {"/?p=3": "post", "/search.html": "search", "/about": "about", "/": page(*links)}
    crawl(serve(routes | {"/404.html": '<img src="i.png">Lost', "/i.png": b"i"}))
    publish(out)
    server = behind(nginx)
    for target in ("/?p=3&fbclid=IwAR2", "/?utm_source=a&p=3"):
        assert get(server, target).body == b"post"
    for target in ("/", "/?fbclid=1&utm_medium=b", "/search.html?q=a", "/about?from=a"):
        assert get(server, target).status == 200, target
    for target in ("/?p=88", "/?p=88&fbclid=1", "/no/such/page"):
        answer = get(server, target)
        assert (answer.status, answer.body) == (404, b'<img src="/i.png">Lost'), target


def test_what_static_hosts_do_by_themselves_does_no_harm(serve, crawl, out):
    routes = {"/a": redirect("/a.html", 301), "/a.html": "a", "/c%23": "c", "/why%3F.png": b"w"}
    routes |= {"/file/.gitignore": "<p>build/", "/.htaccess": "<p>rules"}
    crawl(serve({"/": page(*routes), **routes}))
    publish(out)
    names = files("public/site")
    assert not [name for name in names if re.search(r"[#?]|^a/|\.htaccess", name)]
    assert b"Not found" in names["404.html"]
    assert not re.search(rb"^/a ", names["_redirects"], re.M)
    with static_host() as server:
        assert get(server, "/file/.gitignore/").body == b"<p>build/"


@pytest.mark.parametrize("codec", ["shift_jis", "koi8-r", "utf-16"])
def test_an_old_encoding_survives_a_hosts_label(serve, crawl, out, tab, codec):
    loads = "<link rel=stylesheet href=/s.css><p>Привет<script src=/s.js></script>"
    texts = {
        "/": f"<meta charset={codec}>{loads}",
        "/s.css": "p::after { content: 'мир' }",
        "/s.js": "document.title = 'Дом'",
    }
    crawl(serve({path: text.encode(codec) for path, text in texts.items()}))
    publish(out)
    types = {"/": "text/html", "/s.css": "text/css", "/s.js": "text/javascript"}
    published = files("public/site")
    host = serve(
        {
            path: Reply(published[path[1:] or "index.html"], type=f"{type}; charset=utf-8")
            for path, type in types.items()
        }
    )
    tab.goto(host.url())
    after = tab.evaluate("getComputedStyle(document.querySelector('p'), '::after').content")
    assert (tab.inner_text("p"), after, tab.title()) == ("Привет", '"мир"', "Дом")


def test_a_hosts_limits_are_named_and_like_leftovers_are_one_line(serve, crawl, out):
    feeds = {f"/feed{n}": Reply("<rss/>", type="application/rss+xml") for n in range(101)}
    posts = {f"/p{n}": page(f"/wp-login.php?redirect_to=/p{n}") for n in range(5)}
    crawl(serve({"/": page(*feeds, *posts), **feeds, **posts}))
    result = publish(out)
    assert [each.cause for each in result.warnings] == ["host_limits"]
    assert "101 rules for headers, of 100" in result.warnings[0]
    [line] = Path("public/needs-old-site.txt").read_text().splitlines()[1:]
    assert line.split("\t")[2::2] == ["5", "5"]
