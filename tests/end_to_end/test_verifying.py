"""`spider verify`: the verdict, and that its remedy mends."""

import io
import json
import os
import shlex
import time
from itertools import count
from pathlib import Path

import pytest
from PIL import Image

import spider
from tests.support.mirrors import files, record, run
from tests.support.web import Reply, page, prose


def picture(colour):
    Image.new("RGB", (120, 80), colour).save(data := io.BytesIO(), "png")
    return data.getvalue()


def zoo():
    """The chunk's name is put together, so only a browser learns it."""
    frame = "<title>Zoo</title><link rel=stylesheet href=/s.css><img src=/logo.png>"
    lazy = "<button onclick=\"import('/pa' + 'rt' + '.j' + 's')\">Show more</button>"
    return {
        "/": page("/otter.html", "/seal.html", "/dead.html", text=frame + lazy + prose("zoo")),
        "/otter.html": page("/", text=f"{frame}<p>An otter costs 12 fish.</p>{prose('otter')}"),
        "/seal.html": page("/", text=frame + prose("seal")),
        "/s.css": "p { color: navy }",
        "/logo.png": picture("red"),
        "/part.js": "document.body.append('The lazy part')",
    }


def verify(out, **options):
    with spider.Mirror(out) as mirror:
        return mirror.verify(**options)


def faults(found):
    return {(fault.kind, "/" + fault.url.split("/", 3)[3]) for fault in found.faults}


def notes(found):
    return {note.kind: note.count for note in found.notes}


def follow(remedy):
    for command in remedy.split("; "):
        run(*shlex.split(command)[1:])


def test_five_ways_to_spoil_a_mirror_are_named_and_mended(serve, crawl, out, chromium):
    crawl(site := serve(zoo()))
    healthy, asked = files(out), len(site.log)
    found = verify(out)
    assert (found.ok, found.tried, found.total, notes(found)) == (True, 3, 3, {"broken_on_site": 1})
    assert (files(out), len(site.log)) == (healthy, asked)

    def file(path):
        return out / record(out, site.url(path)).path

    for path in ("/logo.png", "/part.js", "/seal.html"):
        file(path).unlink()
    file("/s.css").write_text("")
    file("/otter.html").write_text(file("/otter.html").read_text().replace("12", "13"))
    done = run("verify", out, "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["ok"]) == (1, False)
    assert {(each["kind"], each["url"]) for each in found["faults"]} == {
        *(("missing", site.url(path)) for path in ("/logo.png", "/part.js", "/seal.html")),
        *(("altered", site.url(path)) for path in ("/s.css", "/otter.html")),
    }
    follow(found["remedy"])
    assert files(out) == healthy


def test_what_only_a_browser_misses_is_found_and_mended(serve, crawl, out, chromium):
    fill = "fetch('/da' + 'ta').then(r => r.json()).then(text => document.body.append(text))"
    fails = "fetch('/da' + 'ta').then(r => r.ok || document.body.append('An error occurred'))"
    pager = "document.write('<a href=/pa' + 'ge' + 2 + '>next</a>')"
    routes = zoo() | {
        "/otter.html": f"<body><script>{fill}</script>",
        "/seal.html": f"<body><script>{fails}; {pager}</script>",
        "/data": Reply('"The otter"', type="application/json"),
        "/page2": prose(2),
    }
    crawl(serve(routes), browser=False)
    done = run("verify", out)
    found = json.loads((out / ".spider/verified-browser.json").read_text())["verification"]
    assert {(each["kind"], each["url"].rpartition("/")[2]) for each in found["faults"]} == {
        *(("missing", name) for name in ("part.js", "data", "page2")),
        *(("empty", "otter.html"), ("throws", "otter.html"), ("throws", "")),
        ("error", "seal.html"),
    }
    *_, verdict, remedy = done.stdout.splitlines()
    assert (done.returncode, "3 files are missing" in verdict) == (1, True)
    follow(remedy.partition("run: ")[2])
    assert verify(out).ok


def test_what_no_mirror_could_mend_is_not_its_fault(serve, crawl, out, chromium):
    scripts = """<input type=search oninput="fetch('/find?q=' + this.value)">
        <button onclick="fetch('/vote', {method: 'POST', body: 'up'})">Good</button>
        <img src=/gone.png><img src=/fails.png>
        <script src="https://www.google-analytics.com/analytics.js"></script>
        <script>fetch('/seen?id=r' + Math.random().toString(36).slice(2)); broken()</script>"""
    numbers = count()
    routes = {
        "/": page("/blank.html", text=prose("home") + scripts),
        "/blank.html": "<!doctype html><body>",
        "/gone.png": Reply("", 404),
        "/fails.png": Reply("", 500),
        "*": lambda _: Reply(f"{next(numbers)}", type="text/plain"),
    }
    crawl(serve(routes), browser=False, no_guess=True, retries=0)
    found = verify(out)
    assert found.faults == []
    assert notes(found) == {
        "broken_on_site": 2,
        "search": 1,
        "ever_new": 1,
        "live_only": 3,
        "throws_anyway": 1,
        "empty_anyway": 1,
    }


def test_a_request_for_the_live_site_is_a_fault(serve, crawl, out, chromium):
    site = serve({"/logo.png": picture("red")}, "127.0.0.2")
    address = json.dumps(list(site.url("/logo.png")))
    script = f"<img src=/logo.png><script>new Image().src = {address}.join('')</script>"
    site.routes["/"] = prose("home") + script
    crawl(site, browser=False)
    asked, found = len(site.log), verify(out)
    assert (faults(found), found.remedy, len(site.log)) == ({("live", "/logo.png")}, None, asked)


def test_load_more_is_followed_past_the_parts_that_the_mirror_holds(serve, crawl, out, chromium):
    more = "fetch('/pa' + 'rt?page=' + ++n).then(r => r.text()).then(t => t || this.remove())"
    routes = {
        "/": f'{prose("home")}<script>n = 0</script><button onclick="{more}">Load more</button>'
    }
    routes |= {f"/part?page={n}": Reply(f"part {n}", type="text/plain") for n in (1, 2)}
    site = serve(routes | {"/part?page=3": Reply("", type="text/plain")})
    crawl(site)
    site.routes |= {f"/part?page={n}": Reply(f"part {n}", type="text/plain") for n in (3, 4)}
    site.routes["/part?page=5"] = Reply("", type="text/plain")
    spider.update(out, browser=False)
    found = verify(out)
    assert faults(found) == {("missing", "/part?page=4")}
    follow(found.remedy)
    assert record(out, site.url("/part?page=5")).path


@pytest.mark.parametrize(
    "options",
    [{"reject": "png"}, {"exclude": "logo"}, {"max_pages": 1}, {"external_assets": False}],
)
def test_every_page_is_checked_for_its_pictures_without_a_browser(serve, crawl, out, options):
    other = serve({"/logo.png": picture("red")}, "127.0.0.2")
    site = serve({"/": page("/a", text=prose(1)), "/a": f"<img src={other.url('/logo.png')}>"})
    crawl(site, **options)
    found = verify(out)
    assert [fault.kind for fault in found.faults].count("missing") == 1
    follow(found.remedy)
    found = verify(out)
    assert [fault.kind for fault in found.faults] == ["untried"]
    assert (found.ok, "SPIDER_CHROMIUM" in found.faults[0].why) == (False, True)


def test_one_page_of_each_kind_is_among_those_tried(serve, crawl, out):
    from spider.db import queries
    from spider.db.crawldb import CrawlDb
    from spider.verify.trial import sample_of

    posts = {f"/posts/{n}.html": prose(n) + "<script>common()</script>" for n in range(150)}
    posts["/posts/77.html"] += "<script>drawChart()</script>"
    crawl(serve({"/": page(*posts, "/team/ada"), "/team/ada": prose("ada"), **posts}))
    with CrawlDb(str(out)) as db:
        sample = sample_of(db, queries.pages_to_browse(db, again=True), [])
    assert len(sample) == 30
    assert {"77.html", "ada"} <= {row.url.rpartition("/")[2] for row in sample}


def test_live_names_real_differences_and_no_others(serve, crawl, out, chromium, tab):
    visitors = count(1000)

    def restless(request):
        number, now = next(visitors), time.strftime("%A, %d %B %Y %H:%M:%S")
        moving = f"<p>{now}<p>Visitor {number}<p>Posted {number} minutes ago{prose(number)}"
        hostile = """<script>fetch('/vote', {method: 'POST', body: 'up'});
            fetch('/posts/' + 3 + '/del' + 'ete')</script>"""
        return Reply(page("/", text=moving + prose("seal") + hostile), headers={"ETag": None})

    plain = page("/", text=f"<p>An otter costs 12 fish.</p>{prose('otter')}")
    site = serve(zoo() | {"/seal.html": restless, "/otter.html": plain})
    crawl(site, browser=False)
    spider.add(out, site.url("/part.js"))
    site.routes["/otter.html"] = plain.replace("12", "15 <b>&lt;i&gt;</b>")
    site.routes["/logo.png"] = picture("green")
    before, found = files(out), verify(out, live=True)
    assert (faults(found), found.compared) == ({("differs", "/"), ("differs", "/otter.html")}, 3)
    assert "costs 12 fish" in found.faults[1].why
    assert files(out) == before
    assert {each.method for each in site.log} == {"GET"}
    assert not site.requests("/posts/3/delete")
    assert site.values_of("user-agent") == {f"spider/{spider.__version__} (site mirror)"}

    tab.goto(Path(found.report).resolve().as_uri())
    part = tab.locator("#verified-browser")
    assert "15 <i> fish" in part.inner_text()
    assert (
        part.locator("img").evaluate_all("all => all.map(each => each.naturalWidth)") == [1280] * 6
    )
    assert len(tab.requested) == 1

    follow(found.remedy)
    assert "has changed the mirror since" in Path(run("report", out).stdout.strip()).read_text()
    assert verify(out, live=True).ok


def test_live_asks_for_a_file_that_was_added_against_the_options(serve, crawl, out, chromium):
    crawl(
        site := serve({"/": f"<img src=/logo.png>{prose(1)}", "/logo.png": picture("red")}),
        reject="png",
    )
    spider.add(out, site.url("/logo.png"), reject="")
    assert verify(out, live=True).ok


def test_live_does_not_pass_if_the_site_does_not_answer(serve, crawl, out, chromium):
    crawl(site := serve({"/": prose("home")}), retries=0)
    site.routes["/robots.txt"] = "User-agent: *\nDisallow: /"
    asked, found = len(site.requests("/")), verify(out, live=True)
    assert ([fault.kind for fault in found.faults], found.compared) == (["untried"], 0)
    assert ("robots.txt" in found.faults[0].why, len(site.requests("/"))) == (True, asked)


def test_live_ends_if_even_robots_txt_cannot_be_had(serve, crawl, out, chromium):
    crawl(site := serve({"/": prose("home")}), retries=0)
    site.routes["/robots.txt"] = Reply("", 503)
    assert [fault.kind for fault in verify(out, live=True).faults] == ["untried"]


def test_it_works_in_a_locale_that_knows_only_ascii(serve, out, chromium):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    site = serve(zoo() | {"/seal.html": page("/café"), "/caf%C3%A9": page(text=prose("café"))})
    assert run(site.url(), "--out", out, env=ascii_only).returncode == 0
    assert {"café.html", "part.js"} <= {path.name for path in out.rglob("*")}
    assert run("verify", out, env=ascii_only).returncode == 0
