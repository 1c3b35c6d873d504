"""What a person sees under `spider serve`: hits, the bar, earlier runs, and a recording."""

import re
import signal
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

import spider
from tests.end_to_end.test_verifying import picture
from tests.support.mirrors import record, start
from tests.support.serving import get, served
from tests.support.web import HANG, Reply, page, prose, raw

# The bar's root is closed, which keeps Playwright out as it does the page's scripts.
OPEN_THE_BAR = """const attach = Element.prototype.attachShadow;
    Element.prototype.attachShadow = function () { return attach.call(this, { mode: "open" }) }"""


@pytest.fixture
def bar(tab):
    tab.add_init_script(OPEN_THE_BAR)
    return tab.locator("spider-bar")


def like_sphinx(name, sections):
    """The contents come first, and each heading has a ¶ that only the mouse brings out."""
    contents = "".join(f"<li><a href=#s{n}>{title}</a>" for n, (title, _) in enumerate(sections))
    body = "".join(
        f"<section id=s{n}><h2>{title}<a class=headerlink href=#s{n}>¶</a></h2>{text}</section>"
        for n, (title, text) in enumerate(sections)
    )
    return f"""<!doctype html><meta charset=utf-8><title>{name}</title>
        <style>.headerlink {{ visibility: hidden }} section, ul {{ margin-bottom: 3000px }}</style>
        <div class=sphinxsidebar><ul>{contents}<li><a href=/>Report a Bug</a></ul></div>
        <div role=main><h1>{name}</h1><ul>{contents}</ul>{body}</div>"""


@pytest.mark.parametrize(
    ("words", "section"),
    [("comprehensions", 1), ("__init__", 2), ("“walrus operator”", 3), ("splitext", 4)],
)
def test_a_hit_opens_at_its_match(serve, crawl, out, tab, words, section):
    sections = [
        ("Start-up", f"<p>The init process.</p>{prose(0)}"),
        ("List Comprehensions", prose(1)),
        ("Classes", f"{prose(2)}<p>Define <code>__init__()</code>, like this:</p><pre>pass</pre>"),
        ("Names", f"{prose(3)}<p>The “walrus operator” assigns.</p>"),
        ("Files", f"{prose(4)}<pre>root, _ = <span>os.path.</span>splitext(name)</pre>"),
    ]
    others = {f"/{n}": like_sphinx(n, [("Other", prose(n))]) for n in "abc"}
    crawl(serve({"/": page("/t", *others), "/t": like_sphinx("Tutorial", sections), **others}))
    with served(out) as server:
        tab.goto(f"{server.address}/_spider/search?q={words}")
        tab.get_by_role("link", name="Tutorial").click()
        expect(tab.locator(f"#s{section}")).to_be_in_viewport()


def shop(rise, notice=""):
    rows = "".join(f"<tr><td>Item {n}<td>{n + rise}.50 EUR" for n in range(100))
    return page("/a", text=f"<title>Shop</title><img src=/logo.png>{notice}<table>{rows}</table>")


@pytest.fixture
def three_runs(serve, crawl, out):
    """The second changes prices and a picture. The third has a warning, a dead link and a loss."""
    site = serve({"/": shop(0), "/a": prose("a"), "/logo.png": picture("red")})
    crawl(site)
    site.routes |= {"/": shop(1), "/logo.png": picture("green")}
    crawl(site)
    site.routes |= {
        "/": shop(1, "<a href=/dead>Sale</a>"),
        "/logo.png": Reply("<!doctype html>Oh", type="text/html"),
    }
    del site.routes["/a"]
    assert crawl(site).warnings
    return site


def test_the_report_is_true_for_the_run_that_it_shows(three_runs, out, tab):
    def report(at):
        with served(out, at=at) as server:
            tab.goto(f"{server.address}/_spider/report")
            return tab.locator("main").inner_text()

    assert not re.search("Warnings|/dead|changed|Run 2", report(1))
    assert not re.search("Warnings|/dead|gone|Sale|Run 3", text := report(2))
    assert "Cut here: 40 more lines" in text
    assert (
        tab.locator(".diff > div").first.inner_html() == "Item 0 <del>0.50</del><ins>1.50</ins> EUR"
    )
    sources = tab.locator(".pictures img").evaluate_all(
        "all => all.map(i => i.naturalWidth && i.src)"
    )
    assert len(set(filter(None, sources))) == 2
    text = report(None)
    assert all(word in text for word in ("Warnings", "/dead", "1 gone", "Sale", "Run 1"))

    spider.undo(out)
    report(None)
    assert tab.locator("#update del").all_inner_texts() == ["Sale"]
    assert "Warnings" in report(3)


def test_the_report_keeps_the_last_real_changes_in_view(serve, crawl, out):
    crawl(site := serve({"/": shop(0)}))
    site.routes["/"] = shop(1)
    crawl(site)
    crawl(site)
    with served(out) as server:
        assert b"The last real changes, in run 2" in get(server, "/_spider/report").body


def test_the_bar_says_which_version_is_shown_and_steps_to_others(three_runs, out, tab, bar):
    with served(out, at=1) as server:
        tab.goto(server.address)
        expect(bar.get_by_role("region")).to_contain_text("As after run 1Version 1 of 3")
        bar.get_by_text("Newer").click()
        expect(bar.get_by_role("region")).to_contain_text("As after run 2Version 2 of 3")
        expect(tab.locator("td").nth(1)).to_have_text("1.50 EUR")
        tab.goto(f"{server.address}/a")
        expect(bar.get_by_role("region")).to_contain_text("The site has since deleted this page")
        bar.get_by_text("To the newest run").click()
        expect(bar.get_by_role("region")).to_contain_text("The site has deleted this page")
        bar.get_by_label("Close this bar").click()
        tab.goto(server.address, wait_until="networkidle")
        expect(bar).to_have_count(0)
        assert get(server, "/_spider/at?to=//other.invalid/").getheader("Location") == "/_spider/"
    assert [error for error in tab.errors if "404" not in error] == []  # There is no icon.


def test_the_bar_is_for_people_and_leaves_the_page_as_it_is(serve, crawl, out, tab):
    watch = """<script>seen = document.scripts.length;
        onload = () => was = document.body.outerHTML</script>"""
    crawl(site := serve({"/": prose(1) + watch}))
    with served(out) as server:
        assert get(server, "/").body.decode() == site.routes["/"]
        tab.goto(server.address)
        expect(tab.locator("spider-bar")).to_be_visible()
        assert tab.evaluate("[seen, was === document.body.outerHTML, document.links.length]") == [
            1,
            True,
            0,
        ]


def test_a_second_server_keeps_the_list_of_what_is_missing(serve, crawl, out):
    crawl(site := serve({"/": prose(1), "/a.png": "a"}))
    for paths in (["/a.png", "/b.png"], ["/b.png", "/c.png"], ["/d.png"]):
        with served(out) as server:
            for path in paths:
                get(server, path)
        if "/c.png" in paths:
            spider.add(out, site.url("/a.png"))
    listed = (out / ".spider/missing.txt").read_text().split()
    assert listed == [site.url(f"/{name}.png") for name in "bcd"]


@contextmanager
def recording(out):
    with start("serve", out, "--record", "--port", 0) as process:
        try:
            yield re.search(r" at (http://[^/]+)", process.stderr.readline())[1]
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()


def test_a_recording_can_be_seen_and_trusted(serve, crawl, out, tab, bar):
    lamp = "<button onclick=\"fetch('/la' + 'mp?colour=red')\">Red</button>"
    posts = {f"/new{n}": f"<img src=/new{n}.png>{lamp}" for n in range(5)}
    site = serve({"/": prose(1), "*": Reply("[]", type="application/json"), **posts})
    site.routes |= {f"{path}.png": picture("red") for path in posts}
    crawl(site, no_guess=True)
    with recording(out) as address:
        for path in posts:
            tab.goto(address + path)
            assert tab.evaluate("document.images[0].naturalWidth") == 120
        search = "async n => (await fetch('/find?q=' + n)).status"
        assert {tab.evaluate(search, n) for n in range(15)} == {200}
        tab.get_by_text("Red").click()
        assert tab.evaluate("fetch('/posts/3/delete').then(answer => answer.status)") == 404
        assert (
            tab.evaluate("fetch('/_spider/allow?number=1', {method: 'POST'}).then(r => r.status)")
            == 403
        )
        bar.get_by_text(re.compile(r"Recording: \d+ saved, 2 refused")).click()
        expect(bar.get_by_role("listitem").filter(has_text="/lamp")).to_contain_text("may set")
        assert not site.requests("/lamp?colour=red")
        with tab.expect_navigation():
            bar.get_by_text("It only reads").click()  # The deletion has no such button.
    assert record(out, site.url("/lamp?colour=red")).path
    assert not site.requests("/posts/3/delete")


def test_a_recording_does_not_leave_a_person_waiting(serve, crawl, out, tab):
    site = serve({"/": prose(1), "/busy": Reply("", 502), "/silent": raw(HANG)})
    crawl(site)
    with recording(out) as address:
        tab.goto(f"{address}/busy")
        assert ("HTTP 502" in tab.content(), len(site.requests("/busy"))) == (True, 1)
        assert tab.goto(f"{address}/silent").status == 504
