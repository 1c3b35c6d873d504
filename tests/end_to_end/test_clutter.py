"""Copies, forms and switches that site software adds to every page."""

import itertools
import time

import lxml.html
import pytest

import spider
from tests.support.mirrors import followed, record, records, saved
from tests.support.serving import get, served
from tests.support.web import Reply, page, prose, redirect

COPIES = ["/post?replytocom=4", "/post?utm_source=x&fbclid=y", "/post?add-to-cart=9"]
FORMS = ["/wp-login.php", "/wp-json/wp/v2/posts/1", "/account/signin?return_to=%2Fpost"]


def canonical(path):
    return f"<link rel=canonical href={path}>"


def test_copies_lead_to_the_real_page_and_forms_to_the_live_site(serve, crawl, out):
    site = serve({"/": page(*COPIES, *FORMS), "*": lambda request: request.path})
    result = crawl(site)
    assert (site.paths(), result.warnings) == (["/", "/post"], [])
    assert followed(out, site.url()) == [b"/post"] * 3 + list(map(site.url, FORMS))
    assert all("--keep-clutter" in records(out)[form].reason for form in FORMS)


def test_keep_clutter_takes_all_but_the_actions(serve, crawl, out):
    site = serve({"/": page(*COPIES, *FORMS), "*": lambda request: request.path})
    crawl(site)
    spider.update(out, keep_clutter=True)
    assert {*COPIES, *FORMS} - set(site.paths()) == {"/post?add-to-cart=9"}


def test_only_a_certain_sort_is_dropped_unseen(serve, crawl):
    others = ["/?S=A", "/?order=coleoptera", "/?sort=name"]
    site = serve({"/": page("?C=M;O=A", *others), "*": lambda request: prose(request.path)})
    crawl(site)
    assert sorted(site.paths()) == ["/", *others]


def test_a_redirect_may_lead_through_a_login_but_a_link_may_not(serve, crawl, out):
    routes = {"/": page("/a", "/login?next=/b"), "/a": redirect("/login?next=/c"), "/c": "in"}
    site = serve(routes | {"/login?next=/c": redirect("/c")})
    crawl(site)
    assert followed(out, site.url()) == [b"in", site.url("/login?next=/b")]
    assert not site.requests("/login?next=/b")


def article(body_for):
    """A page that links to twelve variants of itself, all of which claim to be that page."""
    variants = [f"/story?view={n}" for n in range(12)]

    def answer(request):
        return page(*variants, text=canonical("/story") + body_for(request.path.partition("=")[2]))

    return {"/": page("/story"), "/story": answer} | dict.fromkeys(variants, answer)


@pytest.mark.parametrize(
    "body_for",
    [
        prose,
        lambda view: f"{prose('story')}<img src=/photo{view}.png>",
        lambda view: f"{prose('story')}<a href=/minutes{view}.pdf>Download</a>",
    ],
    ids=["words", "pictures", "downloads"],
)
def test_a_canonical_link_is_not_believed_of_pages_that_differ(serve, crawl, out, body_for):
    site = serve(article(body_for) | {"*": Reply(b"file", type="application/octet-stream")})
    crawl(site)
    assert len(set(followed(out, site.url("/story"))[-12:])) == 12


def test_a_query_that_changes_nothing_shares_the_file_until_it_does(serve, crawl, out):
    site = serve({"/": page("/mug?from=7", "/mug"), "/mug": prose(1), "/mug?from=7": prose(1)})
    assert crawl(site).saved == 2
    assert followed(out, site.url()) == [saved(out, site.url("/mug"))] * 2
    site.routes["/mug?from=7"] = "a page of its own"
    crawl(site)
    assert followed(out, site.url())[0] == b"a page of its own"


def test_canonical_links_that_are_wrong_lose_no_page(serve, crawl, out):
    routes = {f"/?{one}": canonical(f"/?{other}") + prose("twin") for one, other in ("ab", "ba")}
    site = serve({"/": page("/?a", "/?b", "/?c"), "/?c": canonical("/") + prose("c"), **routes})
    crawl(site)
    words = prose("twin").encode(), prose("twin").encode(), prose("c").encode()
    assert all(map(bytes.endswith, followed(out, site.url()), words))


def test_search_shows_a_page_and_not_its_near_copies(serve, crawl, out):
    site = serve(
        {
            "/": page("/mug", "/print/mug"),
            "/mug": canonical("/mug") + "<p>A glazed mug",
            "/print/mug": canonical("/mug") + "<p>A glazed mug, printed on Tuesday",
        }
    )
    crawl(site)
    with spider.Mirror(out) as mirror:
        assert [hit.url for hit in mirror.search("glazed")] == [site.url("/mug")]
        assert [hit.url for hit in mirror.search("tuesday")] == [site.url("/print/mug")]
    assert record(out, site.url("/print/mug")).path


@pytest.mark.parametrize(
    ("switch", "cookie"),
    [("/?lang=fi", "pref=fi"), ("/set-language/fi", "pref=fi"), ("/fi/", "site_locale=fi")],
)
def test_a_switch_does_not_turn_the_rest_of_the_mirror(serve, crawl, out, switch, cookie):
    site = serve(
        {
            "/": Reply(page(switch), headers={"Set-Cookie": "visit=1"}),
            switch: Reply(page("/later"), headers={"Set-Cookie": f"{cookie}; Path=/"}),
            "/later": lambda request: request.headers["cookie"],
        }
    )
    crawl(site)
    assert saved(out, site.url("/later")) == b"visit=1"


def test_a_switch_goes_without_the_session_unless_the_seed_chose_it(serve, crawl):
    front = Reply(page("/a?lang=fi", "/a?skin=old"), headers={"Set-Cookie": "lang=fi"})
    site = serve({"/?lang=fi": front, "*": lambda request: request.path})
    crawl(site.url("/?lang=fi"))
    sent = {request.path: request.headers.get("cookie") for request in site.log}
    assert (sent["/a?lang=fi"], sent["/a?skin=old"]) == ("lang=fi", None)


def test_the_present_time_in_a_pictures_address_makes_no_new_file(serve, crawl, out):
    def home(request):
        now = next(seconds)
        sources = [f"/task.php?id=a&{now}", f"/logo.png?v={now}", f"/chart.php?until={now}"]
        return "".join(f'<img src="{each}">' for each in [*sources, "/pic.php?1700000000"])

    seconds = itertools.count(int(time.time()))
    site = serve({"/": home, "/robots.txt": "", "*": Reply(b"GIF89a", type="image/gif")})
    for _ in ("crawl", "update"):
        crawl(site)
    pictures = {path for path, each in records(out).items() if each.path and "chart" not in path}
    assert pictures - {"/", "/favicon.ico", "/sitemap.xml"} == {
        "/task.php?id=a",
        "/logo.png",
        "/pic.php?1700000000",
    }
    assert sum(path.startswith("/chart.php?until=") for path in records(out)) == 2
    with served(out) as server:
        sources = lxml.html.fromstring(get(server, "/").body).xpath("//img/@src")
        assert [get(server, each).status for each in sources] == [200] * 4
