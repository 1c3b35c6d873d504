"""Sites built with JavaScript, with no browser: what they load, and how they are served."""

import re
import shlex
import signal
import urllib.request

import pytest

import spider
from tests.support.mirrors import causes, files, records, run, start
from tests.support.serving import get, served
from tests.support.web import HANG, RESET, Reply, page, prose, raw, redirect


def saved_paths(out):
    return {path for path, record in records(out).items() if record.path}


def with_script(src, *links):
    return page(*links, text=f"{prose(src)}<script src={src}></script>")


@pytest.mark.parametrize(
    ("code", "loaded"),
    [
        ('n.p="/cdn/";n.u=e=>e+"."+{1:"a",2:"b"}[e]+".js"', "/cdn/1.a.js /cdn/2.b.js"),
        ('load("static/chunks/x.js")', "/_next/static/chunks/x.js"),
        ("fetch(`${base}/index.json?t=${Date.now()}`)", "/_next/static/index.json"),
        ('const index = "words{language}.json"', "/_next/static/words.json"),
        (
            r'pictures = ["/w_3,h_2/a.png", "/caf\u00e9.png?w=1,2"]',
            "/w_3,h_2/a.png /caf%C3%A9.png?w=1,2",
        ),
    ],
)
def test_names_are_found_at_the_first_try(serve, crawl, out, code, loaded):
    main = "/_next/static/main.js"
    site = serve({"/": with_script(main), main: code})
    site.routes |= {path: Reply("1", type="text/plain") for path in loaded.split()}
    crawl(site)
    assert set(site.paths()) == saved_paths(out) == {"/", main, *loaded.split()}


def test_data_that_a_script_loads_is_read_but_a_download_is_not(serve, crawl, out):
    def text(body):
        return Reply(body, type="text/plain")

    site = serve({
        "/": with_script("/a.js", "/notes.md"),
        "/a.js": 'show({url: "api.json", source: "src/page.md"}); fetch("intro.md")',
        "/api.json": '{"$ref": "types.yaml#/A"}',
        "/types.yaml": text("A:\n  $ref: more.yaml"),
        "/more.yaml": text("B: 1"),
        "/intro.md": text("![](p.png)"),
        "/p.png": b"p",
        "/notes.md": text("![](never.png)"),
    })  # fmt: skip
    crawl(site)
    assert set(site.paths()) == saved_paths(out) == set(site.routes)


def test_a_routers_data_is_not_asked_for_beside_every_page_of_a_site_without_any(serve, crawl):
    router = "<script>__sveltekit_1 = {}; kit.start(app, element, {data: [{}]})</script>"
    pages = {f"/p{n}": page(text=prose(n) + router) for n in range(80)}
    site = serve({"/": page(*pages)} | pages)
    crawl(site)
    assert 0 < sum("__data" in path for path in site.paths()) <= 15


def test_guesses_go_only_to_hosts_that_hold_assets(serve, crawl):
    stranger, cdn = serve({}, "127.0.0.3"), serve({"/lazy.css": "p {}"}, "127.0.0.2")
    cdn.routes["/main.js"] = f'load("lazy.css"); load("{stranger.url("/x.png")}")'
    crawl(serve({"/": with_script(cdn.url("/main.js"))}), external_assets=True)
    assert (cdn.paths(), stranger.log) == (["/main.js", "/lazy.css"], [])


def test_a_new_release_of_an_application_is_no_disaster(serve, crawl):
    def release(digest):
        chunks = {f"/chunk{n}-{digest}.js": f"// {n} {digest}" for n in range(8)}
        shell = page(text=prose(0) + "".join(f"<script src={each}></script>" for each in chunks))
        return {"*": Reply(shell, type="text/html"), "/robots.txt": ""} | chunks

    site = serve(release("1a2b3c4d"))
    crawl(site)
    site.routes = release("5e6f7a8b")
    assert (crawl(site).ok, causes(crawl(site))) == (True, [])


@pytest.mark.parametrize(
    ("text", "needs", "says"),
    [
        ("", [], "Fetched"),
        ("<script type=application/ld+json>{}</script>", [], "Fetched"),
        ("<script>a = 1</script>", ["--browser"], "were not run, so the mirror may lack"),
        ("<script>fetch('a')</script>", ["serve", "--browser"], "spider serve"),
        ("<img src=http://127.0.0.2:1/a.png>", ["--external-assets"], "--external-assets fetches"),
    ],
)
def test_the_summary_says_what_a_site_needs(serve, out, text, needs, says):
    said = run(serve({"/": prose(0) + text}).url(), "--out", out, "--no-external-assets").stderr
    with spider.Mirror(out) as mirror:
        assert (mirror.status()["needs"], says in said) == (needs, True)


# spider serve


def test_each_site_gets_its_own_data_and_asks_nothing_of_the_live_one(serve, crawl, out, tab):
    first, second = serve({}), serve({}, "127.0.0.2")
    for site, other, name in ((first, second, "one"), (second, first, "two")):
        escaped = other.url("/name.json").replace("/", "\\/")
        site.routes = {
            "/": f"""<link rel=icon href=data:,><link rel=preconnect href={site.url()}>
                <p>{site.url()} <a href={other.url()}>other</a><h1></h1>
                <script type=module src={site.url("/a.js")}></script>""",
            "/a.js": f"""const get = async url =>
                    (await fetch(url, {{headers: {{"X-App": 1}}}})).json();
                document.querySelector("h1").append(
                    await get("/name.json"), await get("{escaped}"))""",
            "/name.json": f'"{name}"',
        }
    crawl(first, second)
    asked = len(first.log), len(second.log)
    with served(out) as server:
        tab.goto(server.address)
        tab.wait_for_selector("h1:text-is('onetwo')")
        assert first.url() in tab.inner_text("p")
        assert tab.locator("[rel=preconnect]").count() == 0
        tab.click("a")
        tab.wait_for_selector("h1:text-is('twoone')")
        assert tab.url == f"http://{second.folder}.localhost:{server.port}/"
        stranger = get(server, "/name.json", Origin="http://elsewhere.test")
        assert "Access-Control-Allow-Origin" not in stranger.headers
    assert (tab.errors, (len(first.log), len(second.log))) == ([], asked)


def test_addresses_in_feeds_and_scripts_become_ours(serve, crawl, out):
    site = serve({})
    counted = (
        f'<script>self.__next_f.push([1,"1:T4a0,see \\"{site.url()}"]);a="{site.url()}"</script>'
    )
    site.routes = {
        "/": page("/feed.xml", "/counted", "/a.js"),
        "/feed.xml": f"<rss><link>{site.url('/counted')}</link></rss>",
        "/counted": counted,
        "/a.js": f'a="//{site.host}/x",b="ws://{site.host}",c="http://{site.host}1/",d="ftp://{site.host}"',
    }
    crawl(site)
    with served(out) as server:
        ours = server.address.removeprefix("http://")
        assert (
            get(server, "/feed.xml").body.decode()
            == f"<rss><link>http://{ours}/counted</link></rss>"
        )
        assert get(server, "/a.js").body.decode() == site.routes["/a.js"].replace(
            site.host, ours, 2
        )
        assert get(server, "/counted").body.decode() == ours.join(counted.rsplit(site.host, 1))


@pytest.mark.parametrize(
    ("target", "answer"),
    [
        ("/data.json?_=1700000000000", "data"),
        ("/api?page=2&ts=1700000000", "second"),
        ("/weather?time=1700000000", None),
        ("/app.js?v=8", "app"),
        ("/search.html?q=word", "search"),
        ("/docs/?highlight=word", "docs"),
        ("/docs/?utm_source=feed", "docs"),
        ("/?cat=2", None),
        ("/index.html?cat=2", None),
        ("/docs/?page=2", None),
        ("/data.json?page=2", None),
        ("/topic.php?t=6", None),
        ("/list.html?page=3", None),
    ],
)
def test_which_queries_find_a_saved_file(serve, crawl, out, target, answer):
    others = {
        "/data.json": "data",
        "/api?page=2&ts=1600000000": Reply("second", type="application/json"),
        "/api?page=2&ts=1600000001": Reply("second", type="application/json"),
        "/weather?time=1600000000": Reply("rain", type="application/json"),
        "/app.js?v=7": "app",
        "/search.html": "search",
        "/docs/": "docs",
        "/topic.php?t=5": "five",
        "/list.html": "first page",
        "/list.html?page=2": "second page",
    }
    crawl(serve({"/": page(*others, text="<form action=/></form>")} | others))
    with served(out) as server:
        response = get(server, target)
    assert (response.body.decode() if response.status == 200 else None) == answer


def test_a_page_is_not_given_to_a_router_that_asks_for_another_form_of_it(serve, crawl, out):
    crawl(serve({"/": Reply("<html>home", headers={"Vary": "RSC, Accept-Encoding, X-Inertia"})}))
    with served(out, missing := []) as server:
        assert get(server, "/", **{"Accept-Encoding": "br", "X-Other": "1"}).status == 200
        assert [get(server, each, RSC="1").status for each in ("/", "/?_rsc=1a")] == [404, 404]
        told = get(server, "/", **{"X-Inertia": "true"})
    assert (told.status, told.headers["X-Inertia-Location"], missing) == (409, "/", [])


# Adding what is missing

DOCS = {
    "/docs/": page("a", "/blog/"),
    "/docs/a": "a",
    "/docs/unlinked": page("new", text="<img src=u.png>"),
    "/docs/u.png": b"u",
    "/docs/new": "new",
    "/": page("/blog/"),
    "/blog/": "blog",
    "/lazy.js": redirect("/js/lazy.js"),
    "/js/lazy.js": 'import "./part.js"',
    "/js/part.js": "",
    "/robots.txt": "User-agent: *\nDisallow: /private",
}


@pytest.fixture
def serving():
    processes = []

    def serving(out, *flags):
        processes.append(process := start("serve", out, "--port", 0, *flags))
        return process, re.search(r"at (http://[\d.:]+)", process.stderr.readline())[1]

    yield serving
    for process in processes:
        process.kill()
        process.communicate()


def status_of(url, **headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers=headers)) as response:
            return response.status
    except urllib.error.HTTPError as error:
        with error:
            return error.status


def test_the_printed_command_adds_the_missing_files_and_no_others(serve, crawl, out, serving):
    site = serve(DOCS)
    crawl(site.url("/docs/"))
    process, address = serving(out)
    assert [status_of(address + path) for path in ("/lazy.js", "/docs/unlinked")] == [404, 404]
    process.send_signal(signal.SIGINT)
    command = shlex.split(re.search("`spider (.*)`", process.communicate()[1])[1])
    site.log.clear()
    assert run(*command).returncode == 0
    added = {"/lazy.js", "/js/lazy.js", "/js/part.js", "/docs/unlinked", "/docs/u.png"}
    assert (set(site.paths()), run("check", out).returncode) == (added, 0)

    site.routes["/docs/a"] = "changed"
    assert spider.update(out, tidy=True).changes == {"added": 1, "changed": 1}
    assert saved_paths(out) == {"/docs/", "/docs/a", "/docs/new"} | added - {"/lazy.js"}
    with spider.Mirror(out) as mirror:
        assert mirror.status()["seeds"] == [site.url("/docs/")]


def test_add_says_why_it_could_not(serve, crawl, out):
    site = serve(DOCS)
    crawl(site.url("/docs/"))
    urls = [site.url(path) for path in ("/blog/", "/private", "/none", "/posts/3/delete")]
    result = spider.add(out, [*urls, "http://127.0.0.2:1/x.js"])
    assert result.saved == urls[:1]
    assert [why[:12] for why in result.lacking.values()] == [
        *("disallowed b", "HTTP 404", "an action, s", "on another h")
    ]
    site.routes["/none"] = "here now"
    assert [run("add", out, url).returncode for url in urls[1:3]] == [1, 0]
    spider.undo(out)
    assert "/none" not in saved_paths(out)


def test_an_interrupted_add_goes_on(serve, crawl, out):
    new = {"/new": "<link rel=stylesheet href=s.css>", "/s.css": "p { background: url(i.png) }"}
    site = serve({"/": "home", "/i.png": raw(HANG)} | new)
    crawl(site)
    with start("add", out, site.url("/new")) as adding:
        site.wait_for(lambda: site.requests("/i.png"))
        adding.send_signal(signal.SIGINT)
    site.routes["/i.png"] = b"picture"
    assert (run("add", out, site.url("/new")).returncode, "/i.png" in saved_paths(out)) == (0, True)


def test_record_keeps_what_a_browser_misses_by_the_same_rules(serve, crawl, out, serving):
    site = serve(DOCS)
    crawl(site.url("/docs/"))
    site.log.clear()
    process, address = serving(out, "--record")
    as_page = {"Sec-Fetch-Dest": "document"}
    assert status_of(f"{address}/lazy.js") == status_of(f"{address}/docs/new", **as_page) == 200
    for path, headers in [
        ("/private", {}),
        ("/blog/", {}),
        ("/elsewhere/", as_page),
        ("/docs/x?action=delete", {}),
        ("/docs/heating?room=2&level=0", {}),
        ("/docs/heating?room=2&level=1", as_page),
        ("/docs/u.png", {"Sec-Fetch-Site": "cross-site"} | as_page),
    ]:
        assert status_of(address + path, **headers) == 404
    neighbour = {"Sec-Fetch-Site": "same-site", "Referer": "http://127.0.0.1:1/"}
    assert status_of(f"{address}/docs/u.png", **neighbour) == 403
    assert status_of(f"{address}/js/part.js") == 200
    process.send_signal(signal.SIGINT)
    assert f"Saved {site.url('/lazy.js')}" in process.communicate()[1]
    assert set(site.paths()) == {"/lazy.js", "/js/lazy.js", "/js/part.js", "/docs/new"}
    assert (files(out)[f"{site.folder}/docs/new.html"], run("check", out).returncode) == (b"new", 0)


def test_record_goes_on_after_an_outage(serve, crawl, out, serving):
    site = serve(DOCS)
    crawl(site.url("/docs/"), retries=0)
    _, address = serving(out, "--record")
    site.routes = {"*": raw(RESET)}
    assert status_of(f"{address}/js/part.js") == 404
    site.routes = DOCS
    assert status_of(f"{address}/js/part.js") == 200
