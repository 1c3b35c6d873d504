"""A mirror that is probably not what was wanted says so, and the command that it names mends it."""

import json
import pickle
import re
import shlex

import pytest

import spider
from tests.support.mirrors import causes, run
from tests.support.web import Reply, handbook, page, prose, redirect

TOPICS = [path for path in handbook() if "topic" in path]
MENDABLE = {
    "nofollow": ({"/": page(*TOPICS, text="<meta name=robots content=nofollow>")}, "/", []),
    "robots": ({"/robots.txt": "User-agent: *\nDisallow: /topic"}, "/", []),
    "scope": ({"/about/": page(*TOPICS)}, "/about/", []),
    "style_sheets": ({"/robots.txt": "User-agent: *\nDisallow: /s.css"}, "/", []),
    "too_large": ({"/s.css": "p { b: url(/b.png) }" + " " * 3000}, "/", ["--max-parse-size", 2000]),
    "trap": (
        {"/topic-0": page("/2001/01/")}
        | {f"/{2001 + n}/01/": page(f"/{2002 + n}/01/") for n in range(80)},
        "/",
        ["--trap-limit", 10],
    ),
}


@pytest.mark.parametrize("cause", MENDABLE)
def test_following_the_advice_ends_the_warning(serve, tmp_path, cause):
    routes, seed, options = MENDABLE[cause]
    site, out = serve(handbook() | routes), tmp_path / "it's my site"
    done = run(site.url(seed), "--out", out, "--quiet", *options)
    [warning] = json.loads(run("status", out, "--json").stdout)["warnings"]
    assert (done.returncode, warning["cause"]) == (0, cause)
    assert done.stderr == f"Warning: {warning['text']}\n"
    mended = run(*shlex.split(re.search("`spider (.*)`", warning["text"])[1]), "--quiet")
    assert (mended.returncode, mended.stderr) == (0, "")


@pytest.mark.parametrize(
    ("routes", "cause"),
    [
        (
            {"/": "<div id=app></div><noscript>Turn on scripts</noscript><script>go()</script>"},
            "empty_shell",
        ),
        (
            {"/": "<noscript><iframe src=//tags.invalid></iframe></noscript><script></script>"},
            "empty_shell",
        ),
        ({"/": page(*TOPICS), "/login": "Log in", "*": redirect("/login")}, "login_page"),
        ({"/": page(*TOPICS), "*": Reply("", 401)}, "login_page"),
        ({"/": page(*TOPICS), "*": "Are you human?"}, "same_text"),
        ({"/": redirect("/in"), "/in": "<form><input type='password'></form>"}, "login_page"),
        ({"/": "<link rel=stylesheet href=http://127.0.0.2:1/s.css>text"}, "style_sheets"),
        ({"/": page(*(f"http://www.localhost/{n}" for n in range(5)))}, "scope"),
    ],
)
def test_other_warnings_and_strict(serve, crawl, routes, cause):
    url = serve(routes).url(host="localhost")
    result = crawl(url)
    assert (result.exit_status, causes(result)) == (0, [cause])
    assert causes(pickle.loads(pickle.dumps(result))) == [cause]
    assert crawl(url, strict=True).exit_status == 1


@pytest.mark.parametrize(
    "routes",
    [
        handbook(),
        {"/": "<p>One small page."},
        {"/": prose("me") + page(*(f"http://friend{n}.invalid/" for n in range(9)))},
        handbook(frame="<input type=password><script>menu()</script>{}"),
        handbook(frame="<link rel=stylesheet href=http://fonts.invalid/f.css>{}"),
        handbook(frame=page(*(f"/w?old={n}" for n in range(300))) + "{}")
        | {"/robots.txt": "User-agent: *\nDisallow: /w"},
    ],
    ids=["handbook", "one page", "links out", "login box", "web font", "wiki"],
)
def test_a_healthy_site_warns_of_nothing(serve, crawl, routes):
    site = serve(routes)
    for _ in ("crawl", "update"):
        result = crawl(site, strict=True, external_assets=False)
        assert (result.exit_status, result.warnings) == (0, [])


def test_strict_fails_on_a_dead_link_and_names_it_under_quiet(serve, out):
    site = serve({"/": page("/dead"), "/dead": Reply("", 410)})
    done = run(site.url(), "--out", out, "--quiet", "--strict")
    assert (done.returncode, site.url("/dead") in done.stderr) == (1, True)


def test_a_front_page_that_has_lost_all_its_links_is_a_warning(serve, crawl):
    site = serve(handbook())
    crawl(site)
    site.routes |= {"/": "<p>Coming soon"}
    assert causes(crawl(site)) == ["unlinked"]


def test_working_out_what_to_say_changes_nothing(serve, crawl, out, monkeypatch):
    def on_disk():
        paths = (path for path in out.rglob("*") if "crawl.db" not in path.name)
        return {path: path.is_file() and path.read_bytes() for path in paths}

    def watched(function):
        def call(facts, *rest):
            before = on_disk(), facts.db.value("SELECT total_changes()")
            said = function(facts, *rest)
            unchanged.append(before == (on_disk(), facts.db.value("SELECT total_changes()")))
            return said

        return call

    site, unchanged = serve({"/": page("/a"), "/a": "a"}), []
    crawl(site)
    (out / site.folder / "a.html").write_text("edited")
    for name in ("warnings_of", "summarize"):
        monkeypatch.setattr(
            f"spider.crawler.run.{name}", watched(getattr(spider.crawler.run, name))
        )
    assert (causes(crawl(site)), unchanged) == (["moved_aside"], [True, True])
