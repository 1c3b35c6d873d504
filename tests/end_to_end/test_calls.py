"""Scripts run unasked, and their requests are more than a URL. With a real Chromium."""

import json
import os
from pathlib import Path

import pytest

import spider
from spider.browser import chromium
from tests.support.mirrors import causes, run, saved
from tests.support.serving import served
from tests.support.web import Reply, page, prose

pytestmark = pytest.mark.usefixtures("chromium")

TOOLS = """<!doctype html><link rel=icon href=data:,><script>
    const ask = (path, options) => fetch("/" + path.join("/"), options).then(r => r.text());
    const post = (path, body) => ask(path, {method: "POST", body: JSON.stringify(body),
        headers: {"Content-Type": "application/json"}});
    const show = text => document.body.insertAdjacentHTML("beforeend", `<h2>${text}</h2>`);
    </script>"""


def scripted(body):
    return f"{TOOLS}{prose(0)}{body}"


def data(body, **headers):
    return Reply(json.dumps(body), type="application/json", headers=headers)


def shown(out, tab, count):
    with served(out) as server:
        tab.goto(server.address)
        tab.locator("h2").nth(count - 1).wait_for()
        return tab.locator("h2").all_inner_texts()


def test_a_default_crawl_sends_nothing_but_reads(serve, crawl, each_chromium):
    site = serve({"/robots.txt": "", "*": data("ok")})
    site.routes["/"] = scripted("""
        <form method=post action=/comment><input name=text value=hi><button>Go</button></form>
        <button onclick="post(['api', 'vote'], {up: 7})">&#9650;</button>
        <button onclick="ask(['api', 'vote?up=7'])">+1</button>
        <button onclick="post(['graphql'], {query: 'mutation { like(id: 7) }'})">Show</button>
        <script>
        new WebSocket(`ws://${location.host}/live`);
        navigator.sendBeacon("/seen", "1");
        document.forms[0].submit();
        post(["graphql"], {query: "query A { a } mutation B { b }", operationName: "B"});
        post(["graphql"], [{query: "{ a }"}, {query: "mutation { b }"}]);
        post(["graphql"], {extensions: {persistedQuery: {sha256Hash: "ab"}}});
        ask(["api", "item"], {headers: {"X-HTTP-Method-Override": "DELETE"}});
        ask(["api", "item"], {method: "PUT"});
        post(["graphql"], {query: "{ title }"});
        </script>""")
    crawl(site)
    sent = {(each.method, each.path, each.body) for each in site.log if each.path in site.paths()}
    assert sent == {("GET", "/", b""), ("POST", "/graphql", b'{"query":"{ title }"}')}


def test_queries_are_replayed_and_updated_each_by_its_body(serve, crawl, out, tab):
    texts = {1: "otter", 2: "stoat"}
    home = """<script>(async () => { for (const id of [1, 2])
        show(await post(["graphql"], {query: "query ($id: ID) { a(id: $id) }", variables: {id}}))
        })()</script>"""
    answer = {"/graphql": lambda request: data(texts[json.loads(request.body)["variables"]["id"]])}
    site = serve({"/": scripted(home)} | answer)
    crawl(site, warc="out/all.warc")
    assert shown(out, tab, 2) == ['"otter"', '"stoat"']
    assert b"POST /graphql HTTP/1.1" in (out / "all.warc").read_bytes()
    assert run("pack", out, "all.wacz").returncode == 0
    texts[2] = "ermine"
    assert spider.update(out, browser=False).changes == {"changed": 1}
    assert shown(out, tab, 2) == ['"otter"', '"ermine"']


def test_any_other_post_needs_allow_post(serve, crawl, out, tab):
    home = (
        "<script>for (p of ['list', 'log']) post([p], {from: 0}).then(t => t && show(t))</script>"
    )
    site = serve({"/": scripted(home), "/list": data("rows"), "/log": data("noted")})
    crawl(site, allow_post="/list$")
    assert [each.path for each in site.log if each.method == "POST"] == ["/list"]
    assert shown(out, tab, 1) == ['"rows"']


@pytest.mark.parametrize("vary", [{"Vary": "HX-Request, Accept"}, {}], ids=["Vary", "none"])
def test_one_url_is_a_page_a_fragment_and_data(serve, crawl, out, tab, vary):
    def news(request):
        if "json" in request.headers["accept"]:
            return data("as data", **vary)
        return Reply(
            "a part" if "hx-request" in request.headers else page(text="whole"), headers=vary
        )

    home = """<a href=/news>News</a><script>
        ask(["news"], {headers: {"HX-Request": true}}).then(show)
        .then(() => ask(["news"], {headers: {Accept: "application/json"}})).then(show)</script>"""
    site = serve({"/": scripted(home), "/news": news})
    crawl(site)
    assert shown(out, tab, 2) == ["a part", '"as data"']
    with spider.Mirror(out) as mirror:
        assert mirror.read(site.url("/news")).endswith(b"whole")


def test_a_list_is_scrolled_to_its_end(serve, crawl):
    home = """<div id=end>end</div><script>let n = 0;
        const watcher = new IntersectionObserver(async ([seen]) => {
            if (!seen.isIntersecting || n == 40) return;
            await ask(["rows?page=" + ++n]);
            end.insertAdjacentHTML("beforebegin", "<p style='height: 2500px'>row");
        });
        watcher.observe(end)</script>"""
    site = serve({"/": scripted(home), "/robots.txt": "", "*": lambda request: data(request.path)})
    crawl(site)
    assert site.requests("/rows?page=40")


@pytest.mark.parametrize(
    "menu",
    [
        "<form action=/><select name=cat onchange='this.form.submit()'>{}</select></form>",
        "<select onchange=\"location.href = '/?c' + 'at=' + this.value\">{}</select>",
    ],
    ids=["form", "address"],
)
def test_a_drop_down_leads_to_saved_pages(serve, crawl, out, tab, menu):
    options = "".join(f"<option value={n}>Topic" for n in range(6))
    topics = {f"/?cat={n}": page(text=f"<h2>Topic {n}</h2>") for n in range(6)}
    crawl(serve({"/": scripted(menu.format(options))} | topics))
    with served(out) as server:
        tab.goto(server.address)
        tab.select_option("select", "5")
        tab.wait_for_selector("h2:text('Topic 5')")


def test_an_application_that_sends_one_page_for_each_query_is_whole(serve, crawl, out, tab):
    shell = TOOLS + "<body><script>ask(['api', location.search.slice(4)]).then(show)</script>"
    items = {f"/item?id={n}": shell for n in range(40)}
    texts = {f"/api/{n}": data(prose(n, 3)) for n in range(40)}
    site = serve({"/": page(*items)} | items | texts)
    crawl(site)
    assert texts.keys() <= set(site.paths())
    with served(out) as server:
        tab.goto(f"{server.address}/item?id=39")
        tab.wait_for_selector(f"p:text('{prose(39, 3)[3:-4]}')")
    assert prose(39, 3).encode() in saved(out, site.url("/item?id=39"))


def test_a_page_that_registers_a_service_worker_goes_on(serve, crawl, out, tab):
    home = """<script>navigator.serviceWorker.register("/sw" + "." + "js")
        .then(worker => worker.scope && navigator.serviceWorker.ready)
        .then(() => ask(["api", "after"])).then(show)</script>"""
    crawl(serve({"/": scripted(home), "/api/after": data("running")}))
    assert shown(out, tab, 1) == ['"running"']


def test_a_token_in_local_storage_opens_the_site_and_stays_out_of_the_copy(serve, crawl, out, tab):
    token, other = "Zq81xT4vLp09wKd73Rm2", serve({"*": data("other")}, "127.0.0.2")
    home = f"""<script>const session = JSON.parse(localStorage.session);
        const options = {{headers: {{"X-Session": "Bearer " + session.token}}}};
        fetch("http://127.0.0.2:" + {other.port} + "/a", options).catch(() => 0);
        ask(["api", "me"], options).then(text => show(session.name + text))</script>"""

    def me(request):
        return data("inside") if token in request.headers.get("x-session", "") else Reply("", 401)

    site = serve({"/": scripted(home), "/api/me": me})
    session = {"name": "session", "value": json.dumps({"name": "Ada", "token": token})}
    origins = [{"origin": site.url(""), "localStorage": [session]}]
    Path("state.json").write_text(json.dumps({"cookies": [], "origins": origins}))
    assert causes(crawl(site, cookies="state.json", warc="out/all.warc")) == []
    os.remove("state.json")
    assert spider.update(out).problems == []
    assert shown(out, tab, 1) == ['Ada"inside"']
    assert other.requests("/a")
    assert token not in str(other.log)
    assert not [
        each for each in out.rglob("*") if each.is_file() and token.encode() in each.read_bytes()
    ]


def test_pages_that_share_a_call_to_another_host_are_all_rendered(serve, crawl, out):
    api = serve({"/a": data(prose("shared"), **{"Access-Control-Allow-Origin": "*"})}, "127.0.0.2")
    shell = f"<body><script>fetch('{api.url('/')}' + 'a').then(r => r.json()).then(show)</script>"
    pages = {f"/{n}": TOOLS + shell for n in range(4)}
    site = serve({"/": page(*pages)} | pages)
    crawl(site)
    assert all(prose("shared")[3:40].encode() in saved(out, site.url(each)) for each in pages)


# When the browser starts


@pytest.fixture
def launches(monkeypatch):
    launched, launch = [], chromium.Chromium._launch
    monkeypatch.setattr(
        chromium.Chromium, "_launch", lambda self: launched.append(1) or launch(self)
    )
    return launched


def test_only_new_scripts_start_a_browser(serve, crawl, launches):
    site = serve({"/": prose(0) + "<script type=application/ld+json>{}</script>"})
    assert (crawl(site).needs, launches) == ([], [])
    site.routes["/"] = prose(0) + "<script>a = 1</script>"
    assert (crawl(site, browser=False).needs, launches) == (["--browser"], [])
    for _ in range(2):
        assert (crawl(site).needs, launches) == ([], [1])
    site.routes["/"] += "<input type=hidden value=another-token>"
    assert (crawl(site).needs, launches) == ([], [1])


def test_a_browser_that_fails_costs_a_warning_and_is_tried_again(serve, crawl, monkeypatch):
    site = serve({"/": scripted("<script>ask(['api', 'a'])</script>"), "/api/a": data("a")})
    with monkeypatch.context() as broken:
        broken.setenv("SPIDER_CHROMIUM", "false")
        result = crawl(site)
    assert (result.ok, result.saved, causes(result)) == (True, 1, ["browser"])
    assert (crawl(site).saved, crawl(site).warnings) == (2, [])


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change the account")
def test_chromium_does_not_run_as_root(serve, crawl, each_chromium):
    def note_owners(request):
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if f"{os.getpid()}-marks" in os.readlink(process / "cwd"):
                    owners.add(process.stat().st_uid)
            except OSError:
                continue
        return data("a")

    owners, folder = set(), Path(f"/tmp/spider-{os.getpid()}-marks")
    folder.mkdir(mode=0o755)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TMPDIR", str(folder))
            crawl(
                serve({"/": scripted("<script>ask(['api', 'a'])</script>"), "/api/a": note_owners})
            )
    finally:
        folder.rmdir()
    assert owners
    assert 0 not in owners
