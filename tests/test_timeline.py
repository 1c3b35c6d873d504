"""The timeline's page, in Chromium."""

import json
import re
from pathlib import Path
from time import sleep

import pytest
from playwright.sync_api import expect

from spider.views import timeline
from spider.views.waits import waits_in
from tests.support.http2 import with_http2
from tests.support.web import Reply, in_turn, page, redirect

A, B, C = (f"http://site.test/{name}" for name in ("a.html", "b.html", "a.html?page=2"))
SPANS = [  # Each is a lane, a category, a name, a start and a length in ms, and a URL.
    ("loop", "poll", "epoll_wait", 0, 390, ""),
    ("socket 7", "socket", "CONNECTING", 0, 50, A),
    ("socket 7", "socket", "SENDING", 50, 10, A),
    ("socket 7", "socket", "RECEIVING", 60, 340, A),
    ("socket 7", "socket", "CONNECTING", 500, 50, C),
    ("socket 7", "socket", "RECEIVING", 550, 250, C),
    ("socket 8", "socket", "RECEIVING", 100, 300, B),
    # These two hand-offs share a pixel, and A's job is a sliver just before B's.
    ("loop", "hand-off", "hand-off", 410, 0, A),
    ("loop", "hand-off", "hand-off", 410.001, 0, B),
    ("worker 1", "job", "job", 420, 0.4, A),
    ("worker 1", "job", "job", 420.5, 200, B),
    ("worker 1", "lock", "wait: crawl db", 500, 30, ""),
    ("loop", "hand-off", "hand-off", 810, 0, C),
    ("worker 2", "job", "job", 820, 180, C),
]


def write_trace(spans):
    lanes = list(dict.fromkeys(span[0] for span in spans))
    events = [{"ph": "M", "name": "process_name", "args": {"name": "spider"}}]
    for tid, lane in enumerate(lanes):
        events.append({"ph": "M", "name": "thread_name", "tid": tid, "args": {"name": lane}})
    events.append({"ph": "C", "name": "pending", "ts": 0, "args": {"pending": 3}})
    for lane, category, name, start, length, url in spans:
        event = {"ph": "X", "cat": category, "name": name, "tid": lanes.index(lane)}
        times = {"ts": start * 1000, "dur": length * 1000}
        events.append(event | times | {"args": {"url": url, "ready": []}})
    Path("trace.json").write_text("[\n" + ",\n".join(map(json.dumps, events)) + "\n]\n")
    timeline.write_timeline("trace.json")


class View:
    """The page, with a place on it given as a lane's name and a time."""

    def __init__(self, tab):
        self.tab = tab

    def open(self, spans=None):
        if spans is not None:
            write_trace(spans)
        self.tab.goto(Path("trace.html").absolute().as_uri())

    def place(self, lane, time):
        return self.tab.evaluate(
            """([name, time]) => ({
                x: Math.floor(xOf(time)), y: topOf(lanes.find(lane => lane.name === name)) + 4
            })""",
            [lane, time],
        )

    def point(self, lane, time):
        corner = self.tab.evaluate("canvas.getBoundingClientRect().toJSON()")
        place = self.place(lane, time)
        self.tab.mouse.move(corner["x"] + place["x"], corner["y"] + place["y"])

    def click(self, lane, time):
        self.point(lane, time)
        self.tab.mouse.down()
        self.tab.mouse.up()

    def colour(self, lane, time):
        return self.tab.evaluate(
            "({ x, y }) => `rgb(${pen.getImageData(x, y, 1, 1).data.slice(0, 3).join(', ')})`",
            self.place(lane, time),
        )

    def is_lit(self, lane, time):
        """A bar is lit if it has one of the legend's colours."""
        legend = self.tab.evaluate(
            """[...document.querySelectorAll("#legend .swatch")]
                .map(swatch => getComputedStyle(swatch).backgroundColor)"""
        )
        return self.colour(lane, time) in legend

    def press(self, *keys):
        for key in keys:
            self.tab.keyboard.press(key)

    def details(self):
        return self.tab.get_by_role("status").inner_text()

    def url(self):
        return self.tab.inner_text("#story h2")

    def steps(self):
        return self.tab.locator("#story li").all_inner_texts()


@pytest.fixture(scope="module")
def tab(browser):
    """These tests share one tab, because opening it takes longer than most of them do."""
    with browser.new_context() as context:
        tab = context.new_page()
        tab.problems = []

        def refuse(route):
            tab.problems.append(f"requested {route.request.url}")
            route.abort()

        tab.route(re.compile(r"^(?!file:.*/trace\.html$)"), refuse)
        tab.on("pageerror", lambda error: tab.problems.append(str(error)))
        tab.on("console", lambda line: line.type == "error" and tab.problems.append(line.text))
        yield tab


@pytest.fixture
def view(tab):
    tab.problems.clear()
    tab.mouse.move(0, 0)
    tab.emulate_media(color_scheme="light")
    yield View(tab)
    assert tab.problems == []


def test_pointing_lights_one_url_and_tells_its_steps(view, tab):
    view.open(SPANS)
    of_a = [("socket 7", 200), ("loop", 410), ("worker 1", 420)]
    others = [("socket 7", 700), ("socket 8", 300), ("loop", 810), ("worker 2", 950)]
    view.point("socket 7", 200)
    assert [place for place in of_a + others if view.is_lit(*place)] == of_a
    assert view.steps() == [
        "At 0 ms, socket 7 spends 50 ms connecting.",
        "At 50 ms, socket 7 sends the request in 10 ms.",
        "At 60 ms, socket 7 spends 340 ms waiting for the response and reading it.",
        "At 410 ms, the loop hands it off to the workers' queue, where it waits 10 ms.",
        "At 420 ms, worker 1 handles it in 0.4 ms.",
    ]
    view.point("socket 8", 300)
    assert view.is_lit("loop", 410)
    assert "of which 30 ms is spent waiting for locks" in view.steps()[-1]
    tab.mouse.move(0, 0)
    assert all(view.is_lit(*place) for place in of_a + others)


def test_a_narrow_bar_is_named_and_not_its_neighbour(view):
    view.open(SPANS)
    for time, url in [(420, A), (422, B), (420, A), (418, A)]:
        view.point("worker 1", time)
        assert (view.details().split()[-1], view.url()) == (url, url)


def test_a_click_keeps_a_url_and_gaps_are_explained(view):
    view.open(SPANS)
    view.click("worker 2", 900)
    view.point("socket 7", 450)
    assert view.details().endswith("with 3 pending, socket 7: no connection has this number.")
    assert view.url() == C
    assert "reused the number: this is connection 2" in view.steps()[0]
    view.click("loop", 600)
    assert ("loop: awake" in view.details(), view.steps()) == (True, [])


def test_dragging_moves_the_view_and_keeps_no_url(view, tab):
    view.open(SPANS)
    tab.press("#in", "Enter")
    goal = view.place("socket 7", 600)
    view.point("socket 7", 700)
    tab.mouse.down()
    view.point("socket 7", 600)
    tab.mouse.up()
    assert view.place("socket 7", 700)["x"] == pytest.approx(goal["x"], abs=1)
    tab.mouse.move(0, 0)
    assert view.steps() == []


def test_the_keyboard_alone_finds_and_walks(view, tab):
    view.open(SPANS)
    view.press("Tab", "Tab")
    tab.keyboard.type("A.HT")
    assert (view.url(), view.details()[:10]) == (A, "URL 1 of 2")
    view.press("Enter")
    assert (view.url(), view.is_lit("socket 7", 200)) == (C, False)
    view.press("x")
    assert (view.details()[:6], view.steps()) == ("No URL", [])
    view.press("Escape", *["Tab"] * 7, "Home", "ArrowDown")
    assert ("socket 8: waiting and receiving" in view.details(), view.url()) == (True, A)
    view.press("Enter", "ArrowUp", "End", "ArrowLeft")
    assert view.url() == B
    assert view.details() == f"At 500 ms, with 3 pending, socket 7: connecting for 50 ms. {C}"
    assert view.place("loop", 0)["x"] < 0
    view.press("Enter", "ArrowUp")
    assert view.is_lit("worker 2", 830)
    view.press("0", "Escape")
    assert (view.is_lit("socket 7", 20), view.steps()) == (True, [])
    story = tab.get_by_role("region", name="What happened to this URL")
    assert story.get_attribute("aria-live") == "polite"


def test_a_switch_to_dark_mode_repaints(view, tab):
    view.open(SPANS)
    light = view.colour("loop", 200)
    tab.evaluate("""() => {
        const scheme = matchMedia("(prefers-color-scheme: dark)");
        window.switched = new Promise(done => scheme.onchange = () => done());
    }""")
    tab.emulate_media(color_scheme="dark")
    tab.evaluate("switched")
    assert (view.colour("loop", 200) != light, view.is_lit("loop", 200)) == (True, True)


def test_a_url_stays_text(view, tab):
    # This URL has no normal form, so it reaches the page with its brackets.
    url = "http://</script><img src=x onerror=alert(1)>/%ff"
    view.open([("worker 1", "job", "job", 0, 10, url)])
    tab.fill("#search", "<img")
    view.point("worker 1", 5)
    assert (view.url(), view.details().endswith(url)) == (url, True)
    assert tab.locator("img").count() == 0
    assert "No socket carried it" in tab.inner_text("#story")


def test_an_empty_trace_and_a_cut_one(view, tab, monkeypatch):
    view.open([])
    tab.focus("canvas")
    view.press("ArrowRight", "Enter", "+")
    assert "holds no URL" in tab.inner_text("#story")
    write_trace(SPANS)
    events = len(json.loads(Path("trace.json").read_text()))
    for most, is_cut in [(events, False), (events - 1, True)]:
        monkeypatch.setattr(timeline, "MOST_EVENTS", most)
        view.open(SPANS)
        assert tab.is_visible("#cut") == is_cut


def test_a_crawled_url_is_followed_through_a_retry_and_another_spelling(view, tab, serve, crawl):
    site = serve({"/": page("/%7eann"), "/%7eann": in_turn(Reply("", 500), "ok")})
    crawl(site, trace="trace.json")
    assert site.paths().count("/%7eann") == 2
    view.open()
    tab.fill("#search", "~ann")
    told = " ".join(view.steps())
    assert view.details() == "URL 1 of 1."
    assert re.findall("sends|hands|handles", told) == ["sends", "hands", "handles"] * 2
    assert re.findall(r"HTTP \d+|before another try", told) == [
        "HTTP 500",
        "before another try",
        "HTTP 200",
    ]


def test_a_crawled_url_is_followed_over_http2(view, tab, serve, certify, crawl):
    site = serve({"/": page("/a"), "/a": "ok"}, tls=with_http2(certify("127.0.0.1")))
    crawl(site, trace="trace.json", ca_file="ca.pem")
    view.open()
    tab.fill("#search", site.url("/a"))
    _wait, stream, _answer, hand_off, job = view.steps()
    assert re.search(r"an HTTP/2 stream on socket (\d+) \(lane \1\.\d\)", stream)
    assert ("hands it off" in hand_off, "handles it" in job) == (True, True)


def steps_of(view, url):
    view.tab.fill("#search", url)
    return " ".join(view.steps())


def test_a_story_says_what_its_url_waited_for_and_what_it_answered(view, serve, crawl):
    def rules(request):
        sleep(0.1)  # A story passes over a cause that took under a hundredth of the wait.
        return "User-agent: *\nDisallow: /barred"

    routes = {
        "/robots.txt": rules,
        "/": page("/moved", "/dead", "/barred", "/busy"),
        "/moved": redirect("/", 301),
        "/busy": in_turn(Reply("", 503, {"Retry-After": "1"}), "ok"),
    }
    site = serve(routes)
    crawl(site, trace="trace.json", delay="100ms")
    view.open()
    assert "for robots.txt" in steps_of(view, site.url("/"))
    assert "answers: HTTP 301, to /." in steps_of(view, "/moved")
    assert re.search("in the frontier.* for --delay.*answers: HTTP 404", steps_of(view, "/dead"))
    assert "left out: disallowed by robots.txt" in steps_of(view, "/barred")
    assert re.search("HTTP 503.*for Retry-After.*HTTP 200", steps_of(view, "/busy"))


def test_a_wait_is_shared_out_among_its_causes():
    def event(name, ms, **details):
        return {"name": name, "ts": ms * 1000, "args": {"url": A, "host": "h", "why": ""} | details}

    events = [
        event("held", 5, why="its host's allowance of requests"),
        event("queued", 10, why="Retry-After", pause=20_000),
        event("held", 70, why="--delay"),
        event("held", 80, host="other", why="DNS"),
        event("held", 100),
        event("taken", 110),
    ]
    [wait] = waits_in(events)
    assert (wait.length, dict(wait.shares)) == (
        100,
        {"its host's allowance of requests": 40, "--delay": 30, "Retry-After": 20, "its turn": 10},
    )


def test_on_a_phone_the_search_box_and_all_the_steps_are_in_view(view, tab, serve, crawl):
    pages = {f"/page{n}": "text" for n in range(30)}
    crawl(serve({"/": page(*pages), **pages}), trace="trace.json", per_host=16, workers=8)
    before = tab.viewport_size
    tab.set_viewport_size({"width": 375, "height": 667})
    try:
        view.open()
        tab.fill("#search", "page29")
        assert len(view.steps()) >= 6
        for each in [tab.locator("#search"), *tab.locator("#story li").all()]:
            expect(each).to_be_in_viewport(ratio=0.99, timeout=1000)
    finally:
        tab.set_viewport_size(before)
