"""Cookies go back where a site needs them, and do not turn the mirror."""

import itertools

import pytest

from tests.support.mirrors import causes, run, saved
from tests.support.web import Reply, page, prose, redirect


def sets(body, cookie):
    return Reply(body, headers={"Set-Cookie": f"{cookie}; Path=/"})


def sent(request):
    return request.headers.get("cookie", "")


def test_no_page_shows_the_trail_of_the_crawl(serve, crawl, out):
    def item(request):
        return sets(f"{prose(request.path)}Seen: {sent(request)}", f"zuletzt={request.path[1:]}")

    items = [f"/item{n}" for n in range(8)]
    site = serve({"/": sets(page(*items), "visit=7"), "/robots.txt": "", "*": item})
    for _ in ("crawl", "update"):
        crawl(site, per_host=1)
        assert all(saved(out, site.url(each)).endswith(b"Seen: visit=7") for each in items)


def test_a_switch_of_any_name_does_not_turn_later_pages(serve, crawl, out):
    site = serve(
        {
            "/": page("/klein", "/a"),
            "/klein": redirect("/", **{"Set-Cookie": "ansicht=klein"}),
            "/a": page("/b"),
            "/b": lambda request: f"view: {sent(request)}",
        }
    )
    crawl(site, per_host=1)
    assert saved(out, site.url("/b")) == b"view: "


def test_only_the_cookie_that_a_page_needs_is_kept(serve, crawl, out):
    def guarded(request):
        return page("/later") if "pass=81723" in sent(request) else Reply("", 403)

    site = serve(
        {
            "/": page("/trail"),
            "/trail": sets(page("/door"), "last=trail-1"),
            "/door": sets(page("/inner"), "pass=81723"),
            "/inner": guarded,
            "/later": sent,
        }
    )
    assert crawl(site).problems == []
    assert saved(out, site.url("/later")) == b"pass=81723"


def test_ordinary_redirects_do_not_use_up_the_tries_of_a_cookie(serve, crawl, out):
    moved = {f"/old{n}": redirect("/") for n in range(6)}
    site = serve(
        {
            "/": page("/door"),
            "/door": sets(page(*moved, "/hall"), "pass=81723"),
            "/hall": page("/inner"),
            "/inner": lambda request: "inside" if sent(request) else Reply("", 403),
        }
        | moved
    )
    crawl(site, per_host=1)
    assert saved(out, site.url("/inner")) == b"inside"


def test_pages_that_name_a_language_still_get_the_session(serve, crawl, out):
    def answer(request):
        return prose(request.path) if "s=1" in sent(request) else redirect("/")

    pages = [f"/show?id={n}&lang=en" for n in range(4)]
    site = serve({"/": sets(page(*pages), "s=1")} | dict.fromkeys(pages, answer))
    assert crawl(site).saved == 5


def test_a_cookie_that_every_answer_changes_is_no_login(serve, crawl):
    serial = itertools.count(10_000)

    def answer(request):
        cookie = {"Set-Cookie": f"session={next(serial)}"}
        if request.path == "/jump?to=a":
            return redirect("/a", **cookie)
        rows = "".join(f"<li><a href=/n/{n}>n</a> <a href=/?tab={n}>t</a>" for n in range(8))
        return Reply(
            page("/a", "/b", "/jump?to=a", "/p?x=1", text=prose(request.path) + rows),
            headers=cookie,
        )

    site = serve({"*": answer, "/robots.txt": "", "/p?x=1": page("/remove-stains")})
    assert causes(crawl(site, per_host=1)) == []
    assert site.requests("/remove-stains")


def test_pages_that_got_a_notice_before_the_cookie_are_asked_for_again(serve, crawl, out):
    def article(request):
        return prose(request.path) if sent(request) else sets("We need cookies", "ok=81723")

    articles = [f"/{n}" for n in range(20)]
    site = serve({"/": page(*articles)} | dict.fromkeys(articles, article))
    crawl(site, per_host=1)
    assert [each for each in articles if b"We need" in saved(out, site.url(each))] == []


def test_choices_on_offer_are_not_kept_along_with_a_key(serve, crawl, out):
    choices = {f"/set{n}": sets("set", f"choice{n}=on") for n in range(12)}
    routes = {"/": page(*choices, "/door"), "/door": sets(page("/inner"), "pass=81723")}
    inner = {"/inner": lambda request: sent(request) if "pass" in sent(request) else Reply("", 403)}
    site = serve(routes | choices | inner)
    crawl(site, per_host=1)
    assert saved(out, site.url("/inner")) == b"pass=81723"


def test_a_ticket_that_each_answer_replaces_is_kept_up_to_date(serve, crawl):
    def answer(request):
        if tickets and sent(request) != tickets[-1]:
            return Reply("", 403)
        tickets.append(f"ticket={len(tickets)}")
        return sets(page(*pages, text=prose(request.path)), tickets[-1])

    tickets, pages = [], ["/", *(f"/{n}" for n in range(40))]
    assert crawl(serve(dict.fromkeys(pages, answer)), per_host=1).saved == 41


class Wiki:
    """Its sessions lie on the server, and note which pages each visitor has seen."""

    PAGES = tuple(f"/doku.php?id=p{n}" for n in range(12))

    def __init__(self, show):
        self._show, self._seen = show, {}

    def __call__(self, request):
        is_known = (session := sent(request)) in self._seen
        session = session if is_known else f"wiki=f81c{len(self._seen)}e728d9d"
        seen = self._seen.setdefault(session, [])
        links = self.PAGES if request.path == "/" else ["/"]
        body = page(*links, text=prose(request.path)) + self._show(is_known, seen[-5:])
        seen.append(request.path)
        return body if is_known else sets(body, session)


def trail(is_known, seen):
    return "".join(f'<a href="{path}">Trail</a>' for path in seen)


@pytest.mark.parametrize("options", [{"per_host": 1}, {}, {"cluster": "local:1"}])
def test_no_page_shows_a_trail_and_none_lacks_a_session_that_it_needs(serve, crawl, out, options):
    def show(is_known, seen):
        return trail(is_known, seen) + f"<a href={annex}>Annex</a>"

    def for_visitors(request):
        return page("/", text=prose("annex") if sent(request) else "Begin at the front page.")

    annex = "/doku.php?id=annex"
    site = serve(dict.fromkeys(["/", *Wiki.PAGES], Wiki(show)) | {annex: for_visitors})
    for _ in ("crawl", "update"):
        site.log.clear()
        result = crawl(site, **options)
        assert (result.saved, causes(result)) == (14, [])
        assert [each for each in Wiki.PAGES if b"Trail" in saved(out, site.url(each))] == []
        assert prose("annex") in saved(out, site.url(annex)).decode()
    assert max(len(site.requests(each)) for each in Wiki.PAGES) == 2
    assert run("diff", out).stdout == ""


@pytest.mark.parametrize(
    "more",
    [
        lambda is_known, seen: f"Needed {prose('more')}" * is_known + trail(is_known, seen[-1:]),
        lambda is_known, seen: "<a href=/members>Needed</a>" * is_known,
        lambda is_known, seen: f"Needed {prose('more', 20)}" * is_known + trail(is_known, seen),
        lambda is_known, seen: "<a href=/members>Needed</a>" * is_known + trail(is_known, seen),
        lambda is_known, seen: "<img src=/Needed.png>" * is_known + trail(is_known, seen),
        lambda is_known, seen: "Needed" + trail(is_known, seen) if is_known else prose("English"),
    ],
)
def test_a_session_that_brings_more_than_a_trail_is_kept(serve, crawl, out, more):
    site = serve(dict.fromkeys(["/", *Wiki.PAGES], Wiki(more)))
    crawl(site, per_host=1)
    assert all(b"Needed" in saved(out, site.url(each)) for each in Wiki.PAGES)
    assert sum(len(site.requests(each)) for each in Wiki.PAGES) == len(Wiki.PAGES) + 2


def test_an_update_sees_what_has_been_added_for_visitors_with_a_session(serve, crawl, out):
    def show(is_known, seen):
        return trail(is_known, seen) + news * is_known

    news = ""
    crawl(site := serve(dict.fromkeys(["/", *Wiki.PAGES], Wiki(show))))
    news = prose("news")
    crawl(site)
    assert all(news.encode() in saved(out, site.url(each)) for each in Wiki.PAGES)


def test_a_trail_is_known_long_after_its_pages_were_asked_for(serve, crawl, out):
    def show(is_known, seen):
        return trail(is_known, Wiki.PAGES[:3] * is_known) + "<a href=/views>Views</a>"

    views = [f"/view/{n}.html" for n in range(220)]
    routes = dict.fromkeys(["/", *Wiki.PAGES, *views], Wiki(show))
    crawl(site := serve(routes | {"/views": page(*views)}))
    assert [each for each in views if b"Trail" in saved(out, site.url(each))] == []
