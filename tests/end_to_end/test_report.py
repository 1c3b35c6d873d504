"""The report, and the other pages of `spider serve`, in Chromium."""

import threading
from pathlib import Path

from playwright.sync_api import expect

import spider
from tests.support.mirrors import run
from tests.support.serving import served
from tests.support.web import Reply, page, prose, redirect


def open_report(tab, out):
    tab.goto(Path(run("report", out).stdout.strip()).as_uri())


def test_it_says_what_to_fix_and_where(serve, crawl, out, tab):
    pages = {f"/p{n}": f"<a href=/gone>old <b>prices</b> {n}</a>" for n in range(8)}
    home = page(*pages, "/down", "http://elsewhere.test/", text="<a href=/old>archive</a>")
    moved = {"/old": redirect("/older", 301), "/older": redirect("/gone")}
    crawl(serve({"/": home, "/down": Reply("", 500)} | pages | moved), retries=0)
    open_report(tab, out)
    assert "The crawl is incomplete" in tab.inner_text("header")
    assert tab.locator("section").first.inner_text().split("\n")[:2] == [
        "Could not be fetched",
        "HTTP 500: 1 URL",
    ]
    assert f"spider update {out}" in tab.inner_text("#failures")
    tab.click("text=4 more pages")
    assert tab.locator("#dead .entry[data-key] li").all_inner_texts() == [
        "/ “archive” by way of /old, which redirects",
        *(f"/p{n} “old prices {n}”" for n in range(8)),
    ]
    assert "1 link to other sites was not checked" in tab.inner_text("#outside")
    assert "301 /old → /older" in tab.inner_text("#redirects")
    for tile in tab.locator("#tiles a").all():
        assert tab.locator(tile.get_attribute("href")).count() == 1
    tab.set_viewport_size({"width": 320, "height": 600})
    assert tab.evaluate("document.documentElement.scrollWidth") == 320


def test_a_crawl_that_could_not_connect_has_failed(serve, crawl, out, tab):
    (site := serve({})).close()
    crawl(site, retries=0)
    open_report(tab, out)
    assert "incomplete. Nothing was saved" in tab.inner_text("header")
    assert tab.locator("#tiles a").first.inner_text() == "1\nfailed"
    assert run("status", out).stdout.startswith("The crawl is incomplete")


def test_it_shows_what_an_update_changed(serve, crawl, out, tab):
    site = serve({"/": page("/a"), "/a": prose(1) + "<p>Open at &lt;9&gt;"})
    crawl(site)
    site.routes["/a"] = prose(1) + "<p>Open at &lt;10&gt;"
    crawl(site)
    open_report(tab, out)
    assert (tab.inner_text("del"), tab.inner_text("ins")) == ("<9>", "<10>")


def test_the_live_report_follows_a_later_crawl_and_leaves_the_reader_alone(serve, crawl, out, tab):
    may_answer = threading.Event()
    site = serve({"/": page("http://elsewhere.test/", "/dead", "/slow")})
    site.routes["/slow"] = lambda _: may_answer.wait(40) and page("/dead-too", "http://other.test/")
    crawl(site, max_pages=2, per_host=1)
    with served(out) as server:
        tab.set_viewport_size({"width": 800, "height": 300})
        tab.goto(f"{server.address}/_spider/report")
        tab.click("#outside summary")
        tab.evaluate("getSelection().selectAllChildren(document.querySelector('#outside li'))")
        place = tab.locator("#outside li").first.bounding_box()["y"]
        (resuming := threading.Thread(target=spider.update, args=[out])).start()
        expect(tab.get_by_role("status")).to_contain_text("running", timeout=30_000)
        may_answer.set()
        resuming.join()
        expect(tab.get_by_role("status")).to_contain_text("finished", timeout=30_000)
    assert tab.locator("#outside li:visible").count() == tab.locator("#dead b").count() == 2
    assert tab.evaluate("getSelection().toString()") == "elsewhere.test 1"
    assert abs(tab.locator("#outside li").first.bounding_box()["y"] - place) < 2


def test_one_can_find_ones_way(serve, crawl, out, tab):
    filler = "".join(map(prose, range(40)))
    pages = {
        f"/p{n}": f"<title>Page {n}</title>{filler}<p>a well-fed walrus, no. {n}" for n in range(35)
    }
    crawl(
        serve({"/": page(*pages, text="<title>Zoo</title>")} | pages),
        serve({"/": "<title>Farm</title>"}, "127.0.0.2"),
    )
    with served(out) as server:
        tab.goto(f"{server.address}/missing")
        for name, heading in (("Report", "Zoo"), ("Search", "Search the"), ("Sites", "sites")):
            tab.click(f"nav >> text={name}")
            expect(tab.locator("h1")).to_contain_text(heading)
        tab.click("text=Farm")
        expect(tab).to_have_title("Farm")
        tab.go_back()
        tab.fill("input", "walrus")
        tab.press("input", "Enter")
        expect(tab.get_by_role("status")).to_contain_text("35 pages found")
        first = tab.locator("h2").all_inner_texts()
        tab.click("text=Next")
        expect(tab.locator("h2")).to_have_count(5)
        assert len({*first, *tab.locator("h2").all_inner_texts()}) == 35
        tab.locator("h2 a").first.click()
        expect(tab.get_by_text("well-fed")).to_be_in_viewport()
