"""--browser, with a real Chromium."""

import asyncio
import json
import signal
import socket
import threading
from itertools import pairwise
from pathlib import Path
from unittest.mock import AsyncMock, Mock

import pytest

import spider
from spider.browser import chromium, explorer
from spider.browser import tab as tabs
from spider.browser.chromium import drive
from spider.browser.finding import chromium_path, what_is_lacking
from spider.browser.tab import HANGS_AFTER
from spider.browser.visit import Visit
from tests.support.mirrors import causes, files, record, records, run, start
from tests.support.serving import served
from tests.support.web import Reply, page, prose

pytestmark = pytest.mark.usefixtures("chromium")

# No reader can work out a URL that goes through this.
GET = "<script>const get = (...parts) => fetch('/' + parts.join('/')).then(r => r.text())</script>"
ICON = "<link rel=icon href=data:,>"
FILE = "<script>const file = (...parts) => get('api', parts.join('/') + '.js' + 'on')</script>"


def data(body):
    return Reply(json.dumps(body), type="application/json")


def scripted(body, topic=0):
    return f"<!doctype html>{ICON}{prose(topic)}{GET}{FILE}{body}"


def catch_all(home, **more):
    """Each URL under /api/ has an answer of its own."""
    return {"/": home, "/robots.txt": "", "*": lambda request: data(request.path), **more}


def application(texts, *, by_hash=False):
    """A shell, whose router shows the text that the API has for the route."""
    mark, route = ("#", "location.hash.slice(2)") if by_hash else ("", "location.pathname.slice(1)")
    shell = f"""<!doctype html>{ICON}<div id=app></div>{GET}<script>
        const show = async () => {{
            const text = JSON.parse(await get("api", {route} || "home"));
            const names = JSON.parse(await get("api", "menu"));
            app.innerHTML = names.map(n => `<a href="{mark}/${{n}}">${{n}}</a> `).join("")
                + `<p>${{text}}`;
        }};
        document.head.appendChild(document.createElement("style"))
            .sheet.insertRule("p {{ color: rgb(1, 2, 3) }}");
        onhashchange = show; show();</script>"""
    api = {f"/api/{name}": data(text) for name, text in texts.items()}
    menu = data([name for name in texts if name != "home"])
    return {"*": Reply(shell, type="text/html"), "/robots.txt": "", "/api/menu": menu} | api


TEXTS = {"home": "Welcome all", "otter": "Otters hold hands", "stoat": "Stoats turn white"}


def test_it_finds_what_only_using_a_page_would_load(serve, crawl, out):
    site = serve(catch_all(scripted("""
        <button onclick="file('click')">More</button>
        <div id=plain>Hover</div><div id=menu style="cursor: pointer">Menu</div>
        <select onchange="file('choice', this.value)"><option>a<option>b<option>c</select>
        <input type=search
            oninput="clearTimeout(window.t); t = setTimeout(() => file('index'), 300)">
        <div style="height: 9000px"></div><p id=end>End</p><div style="height: 3000px"></div>
        <script>
        setTimeout(() => get("api", "late"), 900);
        plain.addEventListener("mouseenter", () => file("hover"));
        document.addEventListener("click", event => event.target == menu && menu.insertAdjacentHTML(
            "afterend", `<button onclick="file('nested')">Inner</button>
                <a href=/${"ma" + "de"}>x</a>`));
        new IntersectionObserver(([seen]) => seen.isIntersecting && get("api", "scroll"))
            .observe(end);
        </script>"""), **{"/made": "made"}))  # fmt: skip
    result = crawl(site, browser=True)
    pressed = ["click", "hover", "choice/a", "choice/b", "choice/c", "index", "nested"]
    asked = ["late", "scroll", *(f"{each}.json" for each in pressed)]
    assert set(site.paths()) == {"/", "/made", *(f"/api/{each}" for each in asked)}
    assert (result.ok, result.needs, result.warnings) == (True, ["serve"], [])

    site.log.clear()
    site.routes["/api/click.json"] = data("changed")
    assert crawl(site, tidy=True, browser=False).changes == {"changed": 1}
    assert len(site.paths()) == sum(bool(each.path) for each in records(out).values()) == 11


def test_a_router_is_walked_to_every_page(serve, crawl):
    router = """<script>onclick = async event => { if (!event.target.href) return;
        event.preventDefault();
        const path = new URL(event.target.href).pathname; history.pushState(0, "", path);
        await get("api", "data" + path.replace("/", "-")) }</script>"""
    names = [f"/p{n}" for n in range(12)]
    pages = {name: page("/", *names, text=scripted(router, name)) for name in ["/", *names]}
    site = serve(catch_all(pages["/"], **pages))
    crawl(site, browser=True)
    assert {f"/api/data-{name[1:]}" for name in pages} <= set(site.paths())


def test_only_allowed_gets_reach_the_site_and_nothing_reaches_another(serve, crawl, each_chromium):
    other = serve({"*": "other"}, "127.0.0.2")
    with socket.socket(type=socket.SOCK_DGRAM) as stun:
        stun.bind(("127.0.0.2", 0))
        site = serve({})
        hidden = [json.dumps(list(each.host)) + ".join('')" for each in (site, other)]
        home = scripted(f"""
            <form method=post action=/posted><button>Go</button></form>
            <form action=/searched><input name=q value=1><button>Go</button></form>
            <a href=/posts/7 data-method=delete>x</a><a href=/outside>x</a>
            <button onclick="get('docs', 'r?n=1')">Delete <i style="cursor: pointer">x</i></button>
            <a href=/docs/two onclick="get('docs', 'r?n=2'); return false">Remove</a>
            <button onclick="get('docs', 'items', 3, 'delete')">Tidy</button>
            <button onclick="location = '/docs/?act' + 'ion=remove'">Away</button>
            <button onclick="confirm('Sure?') && get('docs', 'sure')">Ask</button>
            <button onclick="for (n of ['one', 'private']) get('docs', n + '?page=2')">More</button>
            <script>
            for (const host of [location.host, {", ".join(hidden)}]) {{
                for (const method of ["POST", "PUT", "DELETE"])
                    fetch(`//${{host}}/docs/w`, {{method, mode: "cors"}});
                new WebSocket(`ws://${{host}}/docs/socket`);
                navigator.sendBeacon(`//${{host}}/docs/beacon`, "x");
            }}
            for (const name of ["posts/7", "outside"]) get(name);
            const foreign = `http://${{{hidden[1]}}}/`;
            new Image().src = foreign + "i"; fetch(foreign); open(foreign);
            new EventSource(foreign);
            new Worker(URL.createObjectURL(new Blob([`fetch("${{foreign}}worker")`])));
            document.body.appendChild(document.createElement("iframe")).src = foreign;
            const call = new RTCPeerConnection(
                {{iceServers: [{{urls: "stun:127.0.0.2:{stun.getsockname()[1]}"}}]}});
            call.createDataChannel(""); call.setLocalDescription();
            document.forms[0].submit(); document.forms[1].requestSubmit(); location = foreign;
            </script>""")
        site.routes = catch_all("", **{"/docs/": home})
        site.routes["/robots.txt"] = "User-agent: *\nDisallow: /docs/private"
        assert crawl(site.url("/docs/"), delay=0.3, external_assets=False).warnings == []
        with pytest.raises(BlockingIOError):
            stun.recv(1, socket.MSG_DONTWAIT)
    assert other.connections == 0
    assert sorted(site.paths()) == ["/docs/", "/docs/one?page=2", "/docs/two"]
    assert {(each.method, each.headers["user-agent"][:6]) for each in site.log} == {
        ("GET", "spider")
    }
    assert min(later.began - earlier.began for earlier, later in pairwise(site.log[1:])) > 0.25


def test_with_a_login_a_click_brings_only_static_files(serve, crawl):
    controls = """
        <button onclick="get('api', 'x?n=1'); get('api', 'star.j' + 'son'); get('a.c' + 'ss')">
            Star</button>
        <button onclick="this.append(Object.assign(new Image, {src: '/api/' + 'pixel'}))">
            Star</button>
        <a href=/list onclick="get('api', 'r?n=1'); return false">Next</a>
        <a href="#/n/3">Delete</a><a href="#/posts/3/trash">x</a>
        <script>get('api', location.hash ? 'route' : 'me')</script>"""
    site = serve(catch_all(scripted(controls), **{"/list": "list"}))
    crawl(site, browser=True, header="Cookie: user=1")
    assert set(site.paths()) == {"/", "/a.css", "/api/me", "/list"}


def test_a_button_may_bring_a_fragment_or_a_next_page_but_sets_nothing(serve, crawl, out):
    controls = """
        <button data-url="/tabs/specs" onclick="fetch(this.dataset.url + '?id=' + 4)">Specs</button>
        <button onclick="get('api', 'list?shelf=tea&of' + 'fset=20')">More</button>
        <button onclick="get('relay?sta' + 'te=on')">Lights on</button>
        <button data-url="/door" onclick="fetch(this.dataset.url + '?angle=' + 90)">Door</button>
        <button onclick="get('poll.ph' + 'p?answer=1')">Yes</button>
        <script>get('api', 'list?shelf=' + 'tea')</script>"""
    site = serve(catch_all(scripted(controls)))
    crawl(site, browser=True)
    assert set(site.paths()) - {"/tabs/specs", "/door"} == {
        *("/", "/tabs/specs?id=4", "/api/list?shelf=tea", "/api/list?shelf=tea&offset=20")
    }
    assert "may set something" in records(out)["/relay?state=on"].reason


def test_what_a_page_reads_as_it_loads_is_fetched_or_accounted_for(serve, crawl, out):
    reads = "get('backend', 'posts'); get('api', 'vote'); get('posts', 3, 'delete'); get('none')"
    site = serve(catch_all(scripted(f"<script>{reads}</script><img src=/gone.png>")))
    site.routes |= dict.fromkeys(["/none", "/gone.png"], Reply("", 404))
    problems = crawl(site, browser=True).problems
    assert "/backend/posts" in site.paths()
    assert {problem.reason[:9]: [url for url, _ in problem.examples] for problem in problems} == {
        "HTTP 404": [site.url("/gone.png")],
        "an action": [site.url("/api/vote"), site.url("/posts/3/delete")],
    }


def test_files_on_a_host_that_only_a_script_names(serve, crawl):
    cdn = serve({"/lib": Reply("get('api', 'through-lib')", type="text/javascript")}, "127.0.0.2")
    load = (
        f"document.head.appendChild(document.createElement('script')).src = '{cdn.url()}' + 'lib'"
    )
    site = serve(catch_all(scripted(f"<script>{load}</script>")))
    assert "--external-assets" in crawl(site, external_assets=False, out="first").needs
    assert cdn.log == []
    crawl(site)
    assert (cdn.paths(), site.paths()[-1]) == (["/lib"], "/api/through-lib")


@pytest.mark.parametrize("by_hash", [False, True])
def test_a_page_that_scripts_make_is_searched_read_and_served(serve, crawl, out, tab, by_hash):
    site = serve(application(TEXTS, by_hash=by_hash))
    assert causes(crawl(site, browser=False)) == ["empty_shell"]
    result = spider.update(out, browser=True)
    assert (result.warnings, run("check", out).returncode) == ([], 0)
    site.close()
    with spider.Mirror(out) as mirror:
        [hit] = mirror.search("hands")
        assert hit.url == site.url("/#/otter" if by_hash else "/otter")
        assert b"Welcome" not in mirror.read(site.url())
    tab.goto(result.entry.as_uri())
    tab.click("a")
    tab.click("text=stoat")
    tab.wait_for_selector("p:text('turn white')")
    assert tab.eval_on_selector("p", "p => getComputedStyle(p).color") == "rgb(1, 2, 3)"
    assert (tab.url.startswith("file:"), tab.locator("script").count()) == (True, 0)
    with served(out) as server:
        tab.goto(hit.url.replace(site.url(), f"{server.address}/"))
        tab.wait_for_selector("p:text('hold hands')")
        assert (tab.locator("script").count(), tab.errors) == (2, [])


@pytest.mark.parametrize("by_hash", [False, True])
def test_renderings_follow_updates_and_undo(serve, crawl, out, by_hash):
    site = serve(application(TEXTS, by_hash=by_hash))
    crawl(site, browser=True)
    before = files(out)
    assert (spider.update(out, tidy=True).changes, files(out)) == ({}, before)

    site.routes["*"] = Reply(site.routes["*"].body + "<!-- a new release -->", type="text/html")
    crawl(site, browser=False)
    assert files(out) == before

    site.routes["/api/otter"] = data("Otters juggle stones")
    assert "--browser" in crawl(site, browser=False).needs
    before = files(out)
    assert "--browser" not in crawl(site, browser=True).needs
    with spider.Mirror(out) as mirror:
        assert "-Otters hold hands\n+Otters juggle stones" in mirror.diff()
        assert (len(mirror.search("juggle")), len(mirror.search("hands"))) == (1, 0)
    spider.undo(out)
    assert (files(out), run("check", out).returncode) == (before, 0)


def test_a_page_that_reads_well_as_it_is_keeps_its_scripts(serve, crawl, out):
    site = serve(
        catch_all(scripted("<script>get('api').then(t => document.body.append(t))</script>"))
    )
    crawl(site, browser=True)
    copy = files(out)[f"{site.folder}/index.html"].decode()
    assert copy.endswith(site.routes["/"].removeprefix("<!doctype html>"))


@pytest.mark.parametrize("by_hash", [False, True])
def test_an_error_does_not_replace_a_rendering(serve, crawl, out, by_hash):
    site = serve(application({name: prose(name) for name in TEXTS}, by_hash=by_hash))
    crawl(site, browser=True)
    before = files(out)
    broken = """<!doctype html><div id=app></div><script>fetch("/graphql", {method: "POST"})
        .then(() => app.innerHTML = "Something went wrong")</script>"""
    site.routes["*"] = Reply(broken, type="text/html")
    [warning] = crawl(site, browser=True).warnings
    assert (f"POST {site.url('/graphql')}" in warning, files(out)) == (True, before)
    assert "only an error" in crawl(site, browser=True, out="anew").warnings[0]


def test_endless_routes_are_cut_and_a_limit_is_told(serve, crawl, out):
    calendar = """<script>const day = +location.hash.slice(2); get("api", day).then(() =>
        document.body.innerHTML = `<a href="#/${day + 1}">Next</a> day `
            + "x".repeat(day))</script>"""
    site = serve(catch_all(f"{ICON}<body>{GET}{calendar}"))
    assert causes(crawl(site, max_pages=2, no_guess=True)) == ["browser"]
    assert "--trap-limit" in crawl(site, browser=True, trap_limit=3).warnings[0]
    assert sum("@" in name for name in files(out)) == 3


@pytest.mark.parametrize(
    ("script", "limit", "trouble"),
    [
        ("for (;;);", (tabs, "HANGS_AFTER", 5), "hung"),
        (
            "for (const a = []; ; ) a.push(new Uint8Array(5e7).fill(1))",
            (chromium, "MOST_MEMORY", 4e8),
            "crashed",
        ),
        ("Element.prototype.matches = null", (tabs, "TICK", 0.05), "failed"),
    ],
)
def test_a_bad_page_costs_only_itself(serve, crawl, monkeypatch, script, limit, trouble):
    monkeypatch.setattr(tabs, "HANGS_AFTER", 60)
    monkeypatch.setattr(*limit)
    monkeypatch.setattr(explorer, "TABS", 1)
    pages = {
        "/bad": scripted(f"<script>{script}</script>"),
        "/works": scripted("<script>get('api', 'works')</script>"),
    }
    site = serve(catch_all(page(*pages), **pages))
    result = crawl(site, browser=True)
    assert (result.ok, causes(result), "/api/works" in site.paths()) == (True, ["browser"], True)
    assert f"/bad {trouble}" in result.warnings[0]


def visits_in(monkeypatch):
    visits, visit = [], explorer.Explorer._visit
    monkeypatch.setattr(
        explorer.Explorer, "_visit", lambda *given: visits.append(given[3].url) or visit(*given)
    )
    return visits


def test_pages_that_yield_nothing_are_only_sampled(serve, crawl, monkeypatch):
    visits = visits_in(monkeypatch)
    pages = {f"/p{n}": scripted("", n) for n in range(200)} | {"/plain": prose("plain")}
    pages["/p99"] = scripted("<button onclick=\"file('rare')\">More</button>")
    site = serve(catch_all(page(*pages), **pages))
    crawl(site, browser=True)
    assert "/api/rare.json" in site.paths()
    assert (len(visits) < 25, site.url("/plain") in visits) == (True, False)
    visits.clear()
    crawl(site, browser=True)
    assert visits == []  # nothing has changed


def test_an_interrupted_browser_goes_on_where_it_was(serve, crawl, out, monkeypatch):
    ask = "<script>get('api', location.pathname.slice(1))</script>"
    pages = {f"/p{n}": scripted(ask, n) for n in range(9)}
    site, may_answer = serve(catch_all(page(*pages), **pages)), threading.Event()
    site.routes["/api/p7"] = lambda _: may_answer.wait(40) and data("seven")
    process = start(site.url(), "--out", out, "--browser")
    site.wait_for(lambda: "/api/p7" in site.paths())
    process.send_signal(signal.SIGINT)
    said = process.communicate()[1]
    assert (process.returncode, "Traceback" in said) == (130, False)
    may_answer.set()
    visits = visits_in(monkeypatch)
    assert spider.update(out).ok
    assert (site.url("/p7") in visits, len(visits) <= 4, site.paths().count("/")) == (True, True, 1)
    assert all(record(out, site.url(f"/api{name}")).path for name in pages)


def test_what_is_lacking_is_said_before_anything_is_fetched(serve, out):
    site = serve({"/": scripted("")})
    done = run(site.url(), "--out", out, "--browser", variables={"PATH": ""})
    assert (done.returncode, "apt install chromium" in done.stderr, site.log) == (2, True, [])

    (broken := Path("chromium").absolute()).write_text("#!/bin/sh\necho no display >&2")
    broken.chmod(0o755)
    done = run(site.url(), "--out", out, "--browser", variables={"SPIDER_CHROMIUM": str(broken)})
    assert (done.returncode, f"not run, because {broken} did not start" in done.stderr) == (0, True)
    assert record(out, site.url()).path


def test_the_headless_shell_is_preferred_but_never_for_a_window(tmp_path, monkeypatch):
    def install(name):
        (tmp_path / name).touch(0o755)
        return str(tmp_path / name)

    monkeypatch.setenv("PATH", str(tmp_path))
    shell = install("chromium-headless-shell")
    assert (what_is_lacking(), "install" in what_is_lacking(has_window=True)) == ("", True)
    whole = install("chromium")
    assert (chromium_path(), chromium_path(has_window=True)) == (shell, whole)


def test_a_page_that_is_never_quiet_is_not_taken_for_hung():
    """The page's time is counted by hand, so that the machine's load does not matter."""

    async def settle():
        visit = Visit(Mock(url="http://a.test/"), Mock(), Mock(are_under_way=bool), Mock(), Mock())
        visit._page, visit._open_requests, silences = AsyncMock(), {"endless"}, []
        settling = asyncio.create_task(visit._settle(20))
        while not settling.done():
            visit.count_time(1)
            await asyncio.wait([settling], timeout=0.05)
            silences.append(visit.silence)
        return silences

    assert max(drive(settle())) < HANGS_AFTER
