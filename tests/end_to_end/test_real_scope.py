"""The scope that the user meant: twins, front pages that redirect, attachments, letter case."""

import pytest

from tests.support.mirrors import causes, files, followed, record, records, run, saved
from tests.support.web import Reply, page, redirect

BARE, WWW = "club.localhost", "www.club.localhost"


def hosts_asked(site):
    return {request.headers["host"].partition(":")[0] for request in site.log}


def folders_in(out):
    return {name.partition("_")[0] for name in files(out) if "/" in name}


@pytest.mark.parametrize(("named", "twin"), [(BARE, WWW), (WWW, BARE)])
def test_a_www_twin_is_spelt_as_the_seed_is(serve, crawl, out, named, twin):
    site = serve({"/rules": "rules"})
    site.routes["/"] = page(site.url("/rules", twin), "/rules")
    site.routes["/"] += f"<img src={site.url('/badge.png', twin)}>"
    site.routes["/badge.png"] = b"badge"
    crawl(site.url("/", named))
    of_twin = {each.path for each in site.log if each.headers["host"].startswith(twin)}
    assert sorted(site.paths()) == ["/", "/", "/badge.png", "/rules"]
    assert (of_twin, folders_in(out)) == ({"/robots.txt", "/"}, {named})
    assert followed(out, site.url("/", named)) == [b"rules", b"rules"]
    assert saved(out, site.url("/rules", twin)) == b"rules"


def test_a_seed_that_redirects_to_its_twin_moves_the_whole_site(serve, crawl, out):
    def answer(request):
        if request.headers["host"].startswith(BARE):
            return redirect(site.url(request.path, WWW), 301)
        return page(site.url("/rules", BARE)) if request.path == "/" else "rules"

    site = serve({"*": answer})
    crawl(site.url("/", BARE))
    assert followed(out, site.url("/", WWW)) == [b"rules"]
    assert len(site.requests("/rules")) == 1


def test_twins_that_are_both_named_stay_apart_but_one_alone_stands_for_both(serve, crawl, out):
    site = serve({"/who": lambda request: request.headers["host"]})
    site.routes["/"] = page(site.url("/who", BARE), site.url("/who", WWW))
    for seeds, answering in (([BARE], [BARE, BARE]), ([BARE, WWW], [BARE, WWW])):
        crawl(*(site.url("/", host) for host in seeds), out=(folder := out / str(len(seeds))))
        expected = [f"{host}:{site.port}".encode() for host in answering]
        assert followed(folder, site.url("/", BARE)) == expected


@pytest.mark.parametrize("seed", ["/", "/index.php", "/?utm_source=letter"])
def test_a_front_page_that_redirects_still_means_the_whole_host(serve, crawl, out, seed):
    site = serve(
        {
            seed: redirect("/portal"),
            "/portal": redirect("/nl/start"),
            "/nl/start": page("/fy/start"),
            "/fy/start": page(),
        }
    )
    crawl(site.url(seed))
    site.routes |= {"/fy/start": page("/de/start"), "/de/start": "neu"}
    crawl(site.url(seed))
    assert saved(out, site.url("/de/start")) == b"neu"


def test_attachments_come_from_anywhere_on_the_host_but_pages_do_not(serve, crawl):
    wanted = ["/up/a.jpg", "/up/b.PDF", "/up/c.odt", "/up/d.flac?k=1", "/news/feed/", "/x.atom"]
    wanted += ["/up/2020/f.zip", "/up/g.iso"]  # These lie with its documents.
    others = ["/up/", "/up/e.html", "/dist/f.zip"]
    front = page(*reversed(wanted), *others, text="<a download href=/up/h.zip>get</a>")
    site = serve({"/blog/": front, "*": Reply(b"data", type="application/octet-stream")})
    crawl(site.url("/blog/"))
    assert set(site.paths()) == {"/blog/", "/up/h.zip", *wanted}


def test_a_page_that_passed_for_a_picture_is_not_kept(serve, crawl, out):
    disguised = Reply(page("/wiki/More.png"), type="text/html")
    site = serve({"/blog/": page("/wiki/File:Map.png"), "*": disguised})
    crawl(site.url("/blog/"))
    assert site.paths() == ["/blog/", "/wiki/File:Map.png"]
    assert followed(out, site.url("/blog/")) == [site.url("/wiki/File:Map.png")]


def test_a_signed_download_is_fetched_before_the_pages_that_wait(serve, crawl):
    chapters = [f"/chapter-{n}" for n in range(20)]
    site = serve({"/": page(*chapters, "/talk.mp3?expires=9"), "*": "ok"})
    crawl(site, per_host=1)
    assert site.paths()[:2] == ["/", "/talk.mp3?expires=9"]


@pytest.mark.parametrize(
    "refusal",
    [
        {"/store/": Reply("no", 403)},
        {"/store/": Reply("no", 404)},
        {"/robots.txt": "User-agent: *\nDisallow: /store/$"},
    ],
)
def test_a_seed_that_is_refused_still_admits_links_into_its_folder(serve, crawl, refusal):
    site = serve({"/blog/": page("/store/a.zip", "/else/b.zip"), "*": "ok"} | refusal)
    crawl(site.url("/blog/"), site.url("/store/"))
    assert {path for path in site.paths() if path.endswith(".zip")} == {"/store/a.zip"}


@pytest.mark.parametrize("ignores_case", [True, False])
def test_a_folder_matches_in_any_case_only_where_the_server_does(serve, crawl, out, ignores_case):
    pages = {"/Guide/": page("/GUIDE/two.htm", text="<title>One</title>"), "/GUIDE/two.htm": "two"}
    lowered = {path.lower(): text for path, text in pages.items()}
    site = serve({"*": lambda request: lowered.get(request.path.lower(), "")})
    site.routes = site.routes if ignores_case else pages
    result = crawl(site.url("/Guide/"))
    assert len(site.paths()) == (3 if ignores_case else 2)  # one of them is the probe
    assert (result.saved, result.warnings) == (2 if ignores_case else 1, [])
    assert followed(out, site.url("/Guide/")) == [
        b"two" if ignores_case else site.url("/GUIDE/two.htm")
    ]


def test_the_summary_names_what_was_left_outside_and_its_flags_take_it(serve, out):
    other = serve({"*": "other"}, "127.0.0.2")
    links = [to for n in range(12) for to in (f"/shop/item-{n}", other.url(f"/topic-{n}"))]
    site = serve({"/blog/": page(*links), "*": "own"})
    said = run(site.url("/blog/"), "--out", out).stderr
    assert f"{site.url('/shop/')} (12): --whole-host" in said
    assert f"{other.host} (12)" in said
    assert other.log == []
    said = run("update", out, "--whole-host", "--host", other.host).stderr
    assert (len(files(out)), "--whole-host" in said, "--host" in said) == (26, False, False)


def test_a_mirror_of_one_page_warns_with_the_flag_that_widens_it(serve, crawl):
    site = serve({"/start/": page("/a/", "/b/", "/c/")})
    result = crawl(site.url("/start/"))
    assert (causes(result), "--whole-host" in result.warnings[0]) == (["scope"], True)


def test_added_hosts_are_part_of_the_site_but_get_no_credentials(serve, crawl, out):
    site = serve({"/deep/page": "page"})
    names = [f"wiki.{BARE}", f"a.b.{BARE}", f"not{BARE}"]
    site.routes["/"] = page(*(site.url("/deep/page", name) for name in names))
    crawl(site.url("/", f"me:secret@{BARE}"), host=f"*.{BARE}", header="X-Key: 1")
    assert folders_in(out) == hosts_asked(site) == {BARE, *names[:2]}
    with_secrets = [each for each in site.log if {"authorization", "x-key"} & each.headers.keys()]
    assert {each.headers["host"] for each in with_secrets} == {f"{BARE}:{site.port}"}


@pytest.mark.parametrize(
    ("seed", "form"),
    [
        ("/f/list.txt", "# articles\n{0}\n\n{1}\n"),
        ("/f/rss.xml", "<rss><item><link>{0}</link></item><item><link>{1}</link></item></rss>"),
        ("/f/atom.xml", '<feed><entry><link href="{0}"/><link href="{1}"/></entry></feed>'),
    ],
)
def test_a_feed_or_a_list_as_seed_opens_the_folder_of_its_pages(serve, crawl, out, seed, form):
    site = serve({"/blog/a/one": page("/blog/about", "/shop/"), "*": "ok"})
    site.routes[seed] = form.format(site.url("/blog/a/one"), site.url("/blog/b/two"))
    for _ in ("crawl", "update"):
        site.log.clear()
        crawl(site.url(seed))
        assert set(site.paths()) == {seed, "/blog/a/one", "/blog/b/two", "/blog/about"}
    assert record(out, site.url(seed)).path
    assert records(out)["/shop/"].reason == "outside the seed's folder"
