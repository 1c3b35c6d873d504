"""What a crawl takes, what it leaves, and that it ends."""

import gzip
import itertools
import re
from pathlib import Path
from urllib.parse import quote

import pytest

from spider.db import cache
from spider.frontier import frontier
from tests.support.mirrors import files, followed, record, records, saved
from tests.support.web import Reply, page, redirect, web_of


def test_each_url_is_fetched_once_and_ends_with_a_reason(serve, crawl, out):
    spellings = ["a", "./a#x", "/%61", "/b/../a", "a?utm_source=x", "a;jsessionid=1?PHPSESSID=2"]
    site = serve({"/": page(*spellings, "/dead", "http://other.example/"), "/a": "a"})
    assert crawl(site, strip_param="utm_*").ok
    assert sorted(site.paths()) == ["/", "/a", "/dead"]
    assert followed(out, site.url())[:6] == [b"a"] * 6
    assert all(entry.reason for entry in records(out).values())


def test_the_folder_is_taken_after_the_seeds_redirect(serve, crawl, out):
    site = serve(
        {
            "/docs": redirect("/docs/"),
            "/docs/": page("a", "/blog", "/docs-old/", "out", "/both.png", text="<img src=/i.png>"),
            "/docs/a": "<img src=/both.png>",
            "/docs/out": redirect("/blog"),
            "/i.png": b"i",
            "/both.png": b"both",
        }
    )
    crawl(site.url("/docs"))
    assert sorted(site.paths()) == [
        "/both.png",
        "/docs",
        "/docs/",
        "/docs/a",
        "/docs/out",
        "/i.png",
    ]
    assert followed(out, site.url("/docs/"))[1:] == [
        *map(site.url, ("/blog", "/docs-old/", "/docs/out")),
        b"both",
    ]


def test_a_link_into_a_folder_whose_seed_answers_later(serve, crawl):
    def late(_):
        site.wait_for(lambda: site.requests("/a/next"))
        return "b"

    site = serve({"/a/": page("/b/deep", "next"), "/a/next": "n", "/b/": late, "/b/deep": "deep"})
    assert crawl(site.url("/a/"), site.url("/b/")).saved == 4


def test_a_seed_that_leaves_its_site_names_the_url_to_use(serve, crawl):
    other = serve({}, "127.0.0.2")
    site = serve({"/": redirect(other.url("/new"))})
    result = crawl(site)
    assert (result.exit_status, other.connections) == (1, 0)
    assert other.url("/new") in result.lost_seeds[site.url()]


def test_a_redirect_keeps_its_fragment_unless_the_link_has_one(serve, crawl, out):
    site = serve({"/": page("/old", "/old#mine"), "/old": redirect("/new#theirs"), "/new": "new"})
    crawl(site)
    assert re.findall(rb'href="(.*?)"', saved(out, site.url())) == [
        b"new.html#theirs",
        b"new.html#mine",
    ]


def test_depth_is_by_the_shortest_path_even_if_that_is_found_last(serve, crawl, out):
    def slow(_):
        site.wait_for(lambda: site.requests("/hub.png"))
        return page("/hub")

    site = serve(
        {
            "/": page("/q1", "/slow"),
            "/q1": page("/q2"),
            "/q2": page("/hub"),
            "/slow": slow,
            "/hub": page("/moved", text="<img src=/hub.png>"),
            "/moved": redirect("/edge"),
            "/edge": page("/beyond"),
        }
    )
    crawl(site, max_depth=3)
    found = records(out)
    assert [(found[p].depth, found[p].state) for p in ("/hub", "/edge", "/beyond")] == [
        (2, "saved"),
        (3, "saved"),
        (4, "skipped"),
    ]


def test_max_pages_is_exact_and_runs_add_up_to_the_same_mirror(serve, crawl, out, monkeypatch):
    site = serve(web_of(60))
    crawl(site, out="whole")
    monkeypatch.setattr(frontier, "LONGEST_FRONT", 1)
    monkeypatch.setattr(cache, "CACHE_BYTES", 2000)
    site.log.clear()
    for total in (25, 50):
        result = crawl(site, max_pages=25)
        assert (len(site.paths()), result.exit_status, result.remaining > 0) == (total, 0, True)
        assert followed(out, site.url())
    assert crawl(site).remaining == 0
    assert len(site.paths()) == len(set(site.paths()))
    assert files(out) == files("whole")


def test_include_exclude_rules_and_a_cap_per_host(serve, crawl):
    site = serve(
        {
            "/": page(
                "/in1",
                "/in2",
                "/in-not",
                "/other",
                "/in3.zip",
                text="<img src=/i.png><img src=/not.png>",
            ),
            "*": "x",
        }
    )
    Path("rules").write_text("-\\.zip$\n+.\n")
    crawl(site, include="/in", exclude="not", url_rules="rules")
    assert sorted(site.paths()) == ["/", "/i.png", "/in1", "/in2"]
    assert crawl(site, max_host_pages=2, out="capped").saved == 4


@pytest.mark.parametrize(
    ("robots", "fetched", "status"),
    [
        ("\ufeffUser-agent: *\nDisallow: /*b$", ["/", "/a"], 0),
        (
            Reply(
                gzip.compress(b"User-agent: *\nDisallow: /b"), headers={"Content-Encoding": "gzip"}
            ),
            ["/", "/a"],
            0,
        ),
        ("User-agent: *\nDisallow: /b\n" + "# padding\n" * 200_000, ["/", "/a"], 0),
        (redirect("/rules"), ["/", "/a", "/rules"], 0),
        (redirect("/robots.txt"), ["/", "/a", "/b"], 0),
        (Reply("", 403), ["/", "/a", "/b"], 0),
        (Reply("", 500), [], 1),
        ("User-agent: spider\nDisallow: /", [], 1),
    ],
    ids=range(8),
)
def test_robots_txt(serve, crawl, robots, fetched, status):
    site = serve(
        {
            "/robots.txt": robots,
            "/rules": "User-agent: *\nDisallow: /b",
            "/": page("/a", "/b"),
            "*": "x",
        }
    )
    assert (crawl(site).exit_status, sorted(site.paths())) == (status, fetched)


@pytest.mark.parametrize(
    ("meta", "header", "follows"),
    [
        ("NoIndex, NoFollow", "all", False),
        ("all", "none", False),
        ("all", "otherbot: nofollow", True),
        ("max-image-preview: none", "all", True),
    ],
)
def test_nofollow_spares_links_but_not_assets(serve, crawl, meta, header, follows):
    home = page("/a", text=f'<meta name=robots content="{meta}"><img src=/i.png>')
    site = serve({"/": Reply(home, headers={"X-Robots-Tag": header}), "*": "x"})
    result = crawl(site)
    assert sorted(site.paths()) == ["/", *["/a"] * follows, "/i.png"]
    assert any("nofollow" in problem.reason for problem in result.problems) is not follows
    assert crawl(site, no_robots=True).saved == 3


def test_sitemaps_from_robots_txt_or_as_seeds(serve, crawl):
    site = serve({"/": "home", "/orphan": "o", "/robots.txt": "Sitemap: /index.xml"})
    site.routes["/index.xml"] = (
        f"<sitemapindex><sitemap><loc>{site.url('/m.gz')}</loc></sitemap></sitemapindex>"
    )
    site.routes["/m.gz"] = Reply(
        gzip.compress(b"<urlset><url><loc>/orphan</loc></url></urlset>"), type="application/gzip"
    )
    crawl(site, max_pages=2)
    result = crawl(site.url("/index.xml"), no_robots=True, out="seeded")
    assert len(site.requests("/orphan")) == 2
    assert b"orphan.html" in result.entry.read_bytes()


def test_a_form_is_never_submitted(serve, crawl, out):
    home = page(
        "/search",
        text="<form action=/search></form><form action=/find></form>"
        "<form method=post action=/search>",
    )
    site = serve({"/": home, "*": "x"})
    crawl(site)
    assert sorted(site.paths()) == ["/", "/search"]
    assert re.findall(r"action=(.*?)>", saved(out, site.url()).decode()) == [
        "search.html",
        site.url("/find"),
        site.url("/search"),
    ]


def test_guesses_try_the_script_then_the_page_then_the_site(serve, crawl, out):
    code = '["near.png", "by-page.json", "by-site.css", "nowhere.js", "http://other.example/x.png"]'
    routes = {
        "/js/near.png": b"1",
        "/app/in/by-page.json": '"/next.woff"',
        "/app/by-site.css": "a{}",
        "/next.woff": Reply("f", type="font/woff"),
    }
    catch_all = Reply("<p>app", type="text/html")
    site = serve(
        {
            "/app/": page("in/"),
            "/app/in/": "<script src=/js/s.js></script>",
            "/js/s.js": code,
            "*": catch_all,
        }
        | routes
    )
    result = crawl(site.url("/app/"), no_robots=True)
    assert {path for path, entry in records(out).items() if entry.path} == {
        "/app/",
        "/app/in/",
        "/js/s.js",
        *routes,
    }
    assert "/app/in/near.png" not in site.paths()
    assert (result.problems, saved(out, site.url("/js/s.js"))) == ([], code.encode())
    assert crawl(site.url("/app/"), no_guess=True, out="plain").saved == 3


def test_import_maps_and_manifests(serve, crawl):
    imports = '<script type=importmap>{"imports": {"one": "/v/one.js", "lib/": "/v/lib/"}}</script>'
    site = serve(
        {
            "/": imports
            + '<link rel=manifest href=/m.json><script type=module>import "/main.js"</script>',
            "/main.js": 'import "one"; import "lib/two.js"',
            "/m.json": '{"icons": [{"src": "icon?s=1"}]}',
        }
    )
    assert crawl(site, no_guess=True).needs_server
    assert {"/v/one.js", "/v/lib/two.js", "/icon?s=1"} <= set(site.paths())


def number_in(request):
    return int(re.search(r"\d+", request.path + " 2000")[0])


serial = itertools.count()
FACETS = ["red", "blue", "green", "big", "small", "old", "new"]
TRAPS = {
    "repeating path": lambda r: page("more/"),
    "branching path": lambda r: page("aa/", "bb/", "cc/"),
    "calendar": lambda r: page(
        *(f"/t/{number_in(r) + d}/01/" for d in (-1, 1)), text=f"January {number_in(r)}"
    ),
    "filters": lambda r: page(
        *(f"{r.path}{'&' if '?' in r.path else '?'}{k}=1" for k in "abcd"), text=r.path
    ),
    "visitor id": lambda r: page(f"/t/?visit=abcdef{next(serial):016}"),
    "short visitor id": lambda r: page(
        *(f"/t/{name}?v={1700000000 + next(serial)}" for name in "ab")
    ),
    "login in login": lambda r: page(*(f"/t/{name}?next={quote(r.path)}" for name in ("in", "up"))),
    "facets": lambda r: page(*(f"{word}/" for word in FACETS if word not in r.path)),
    "redirects": lambda r: redirect(f"/t/r{number_in(r) + 1}"),
    "frames": lambda r: f"<iframe src=/t/f{number_in(r) + 1}></iframe>",
}


@pytest.mark.parametrize("trap", TRAPS)
def test_traps_end_and_say_how_to_go_on(serve, crawl, trap):
    site = serve({"/": page("/t/", "/fine"), "/fine": "fine", "/robots.txt": "", "*": TRAPS[trap]})
    result = crawl(site, trap_limit=30, max_pages=1000)
    assert (result.remaining, result.exit_status) == (0, 0)
    assert any(group.flag for group in result.left_out)


def test_real_sites_that_look_like_traps_stay_whole(serve, crawl):
    words = ["".join(letters) for letters in itertools.product("abcdefghij", repeat=2)]
    routes = {"/" + "/".join(words[:30]) + "/00" * 7 + "/a": "deep"}
    routes |= {f"/list?a=1&b=2&id={n}": f"alike, but number {n}" for n in range(100)}
    chains = {
        f"/item?id={n}": page(f"/item?id={(n + 1) % 100}", text=f"Lot {n} weighs {500 + n} g")
        for n in range(100)
    }
    chains |= {
        f"/{1900 + n}/01/": page(f"/{1900 + (n + 1) % 100}/01/", text=words[n]) for n in range(100)
    }
    for n in range(100):
        chains[f"/comic/{1900 + n}-01"] = page(
            f"{1900 + (n + 1) % 100}-01", text=f"<img src={1900 + n}-01.png>"
        )
        chains[f"/comic/{1900 + n}-01.png"] = f"strip {n}".encode()
    site = serve(
        {"/": page(*routes, "/item?id=0", "/1900/01/", "/comic/1900-01")} | routes | chains
    )
    assert crawl(site, trap_limit=30).saved == 502


def test_external_assets_are_counted_or_fetched(serve, crawl, out):
    other = serve({"/s.css": "a{b:url(f.png)}", "/f.png": b"f"}, "127.0.0.2")
    site = serve(
        {
            "/": page(
                other.url("/p"),
                text=f"<link rel=stylesheet href={other.url('/s.css')}>"
                f"<iframe src={other.url('/p')}></iframe>",
            )
        }
    )
    crawl(site, external_assets=False)
    assert (other.connections, "--external-assets" in record(out, other.url("/s.css")).reason) == (
        0,
        True,
    )
    crawl(site)
    assert other.paths() == ["/s.css", "/f.png"]
    assert f"../{other.folder}/s.css".encode() in saved(out, site.url())


def test_an_unlabelled_style_sheet_is_in_the_encoding_of_its_page(serve, crawl):
    def sheet(label):
        return Reply(f"{label}a {{ b: url(я.png) }}".encode("koi8-r"), type="text/css")

    links = '<link rel=stylesheet href="/a/s.css"><link rel=stylesheet href="/b/s.css">'
    routes = {"/a/s.css": sheet(""), "/b/s.css": sheet('@charset "iso-8859-1";')}
    site = serve({"/": f"<meta charset=koi8-r>{links}", **routes})
    crawl(site)
    assert {quote("/a/я.png"), quote("/b/Ñ.png")} <= set(site.paths())


def test_with_a_login_only_links_that_may_do_harm_are_left_out(serve, crawl):
    harmful = ["/x?del=3", "/del/3", "/del.php", "/x?do=del", "/signOut"]
    harmless = ["/costa-del-sol", "/del/mar", "/model?x", "/catalog-off", "/deleted"]
    site = serve({"/": page(*harmful, *harmless)})
    crawl(site, header="Authorization: x")
    assert set(site.paths()) == {"/", *harmless}


@pytest.mark.parametrize("seed", ["/club/", "/club", "/club/index.html"])
def test_a_login_page_does_not_widen_the_scope(serve, crawl, seed):
    site = serve({seed: redirect("/login"), "/login": page("/shop"), "*": "x"})
    crawl(site.url(seed))
    site.routes["/club"] = redirect("/club/")
    site.routes["/club/"] = site.routes["/club/index.html"] = page("/club/minutes", "/shop")
    crawl(site.url(seed), header="Cookie: member=1")
    assert ("/club/minutes" in site.paths(), "/shop" in site.paths()) == (True, False)


def test_a_seed_that_wants_a_password_says_how_to_give_one(serve, crawl):
    result = crawl(serve({"/": Reply("", 401, {"WWW-Authenticate": "Basic"})}))
    assert ["user:password@" in why for why in result.lost_seeds.values()] == [True]


def test_a_seed_may_move_to_a_manual_about_logging_in(serve, crawl):
    routes = {"/docs/security/": redirect("/docs/oauth2/"), "/docs/oauth2/": page("tokens")}
    site = serve(routes | {"*": "x"})
    crawl(site.url("/docs/security/"))
    assert "/docs/oauth2/tokens" in site.paths()
