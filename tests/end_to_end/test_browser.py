"""Mirrors and spider's own pages, in Chromium."""

import shutil
from pathlib import Path

import pytest

from tests.support.mirrors import run
from tests.support.serving import served
from tests.support.web import Reply, page

PICTURE = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>'
APP = {
    "/": """<!doctype html><link rel=icon href=data:,>
        <link rel=stylesheet crossorigin href=/assets/app.css>
        <script id=config type=application/json>{"worker": "assets/worker.js"}</script>
        <script type=importmap>{"imports": {"lib/": "/vendor/"}}</script>
        <script type=module crossorigin src=/assets/app.js></script>
        <input><p id=hits></p><main></main>""",
    "/assets/app.css": "@font-face { font-family: F; src: url(f.woff2) }",
    "/assets/f.woff2": Reply(b"font", type="font/woff2"),
    "/assets/app.js": """import { show } from "lib/show.js";
        const worker = new Worker(JSON.parse(config.textContent).worker);
        worker.onmessage = event => hits.textContent = event.data;
        document.querySelector("input").oninput = event => worker.postMessage(event.target.value);
        import("./route.js").then(route => show(route.default));""",
    "/vendor/show.js": "export const show = text => document.querySelector('main').append(text)",
    "/assets/route.js": "export default `at ${location.pathname}`",
    "/assets/worker.js": """onmessage = async ({ data }) =>
        postMessage((await (await fetch("/index.json")).json()).find(w => w.includes(data)))""",
    "/index.json": '["alpha", "beta"]',
}


def test_an_app_works_under_serve_with_its_origin_gone(serve, crawl, out, tab):
    site = serve(APP)
    assert crawl(site).needs_server
    site.close()
    with served(out, missing := []) as server:
        tab.goto(server.address)
        tab.wait_for_selector("main:text('at /')")
        tab.fill("input", "bet")
        tab.wait_for_selector("#hits:text-is('beta')")
        assert tab.request.get(f"{server.address}/assets/f.woff2").body() == b"font"
    assert (missing, tab.errors) == ([], [])


def test_a_moved_mirror_is_styled_and_can_be_walked_over_file(serve, crawl, out, tab):
    head = '<base href="/v2/"><link rel=stylesheet href="s?v=1" crossorigin>'
    site = serve({
        "/": page("a b%23?x=1#end", text=head + '<img srcset="/i,1 1x">'),
        "/v2/s?v=1": Reply("a { color: rgb(1, 2, 3) }", type="text/css"),
        "/i,1": Reply(PICTURE, type="image/svg+xml"),
        "/v2/a%20b%23?x=1": "<h1>arrived",
    })  # fmt: skip
    crawl(site)
    site.close()
    tab.goto(Path(shutil.move(out, "moved here"), "index.html").absolute().as_uri())
    tab.wait_for_function(
        "document.images[0]?.naturalWidth == 7 && document.readyState == 'complete'"
    )
    assert tab.eval_on_selector("a", "a => getComputedStyle(a).color") == "rgb(1, 2, 3)"
    tab.click("a")
    assert (tab.inner_text("h1"), tab.url.endswith("#end"), tab.errors) == ("arrived", True, [])


@pytest.mark.parametrize(
    ("charset", "text"),
    [("gbk", "镜像"), ("shift_jis", "表示"), ("big5", "許功"), ("utf-16be", "Ωμ")],
)
def test_text_reads_offline_as_it_does_online(serve, crawl, out, tab, charset, text):
    body = f"<!doctype html><meta charset=windows-1252><p>{text}".encode(charset)
    site = serve({"/": Reply(body, type=f"text/html; charset={charset}")})
    crawl(site)
    for url in (site.url(), (out / site.folder / "index.html").as_uri()):
        tab.goto(url)
        assert tab.inner_text("p") == text


def test_the_report_and_the_timeline_stand_alone_and_keep_text_as_text(serve, crawl, out, tab):
    title = "<script>throw 1</script>"
    site = serve(
        {
            "/": page("/dead", "/%3Cimg%20src=x%3E/", text=f"<title>{title}</title>"),
            "/%3Cimg%20src=x%3E/": "in",
        }
    )
    crawl(site, trace="trace.json")
    report, timeline = (
        Path(run("report", out).stdout.strip()).as_uri(),
        Path("trace.html").absolute().as_uri(),
    )
    tab.goto(report)
    assert tab.inner_text("h1") == title
    assert "<img src=x>/" in tab.inner_text("body")
    assert tab.inner_text("#dead li") == "/ “link”"
    tab.goto(timeline)
    tab.click("#in")
    tab.hover("canvas")
    assert "waiting and receiving" in tab.inner_text("#legend")
    assert "Point at" not in tab.inner_text("#details")
    assert (tab.errors, tab.requested) == ([], [report, timeline])


def test_the_search_page(serve, crawl, out, tab):
    crawl(serve({"/": page("/a"), "/a": "<title>&lt;i&gt;</title><p>a rare word"}))
    with served(out) as server:
        tab.goto(f"{server.address}/_spider/search")
        tab.fill("input", "rare")
        tab.click("button")
        assert (tab.inner_text("mark"), tab.inner_text("h2")) == ("rare", "<i>")
        tab.click("h2 a")
        tab.wait_for_url(f"{server.address}/a*")
