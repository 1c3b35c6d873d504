"""Nothing on the live site changes because spider came by."""

import pytest

from tests.support.mirrors import causes, followed, records, run
from tests.support.serving import get, served
from tests.support.web import Reply, page, prose, redirect

LOGIN = {"header": "Cookie: in=1"}


@pytest.mark.parametrize(
    "markup",
    [
        'data-method="delete"',
        "DATA-TURBO-METHOD=post",
        'hx-delete="/x"',
        "onclick='return confirm(1)'",
    ],
)
def test_a_link_that_a_script_would_turn_into_an_action(serve, crawl, out, markup):
    links = f'<a href="/photos/8" {markup}>x</a><a {markup} href="/photos/9">x</a>'
    site = serve({"/": links + '<a href="/photos/9" data-method="get">see</a>', "*": "photo"})
    crawl(site, no_robots=True)
    assert site.paths() == ["/", "/photos/9"]
    assert followed(out, site.url()) == [site.url("/photos/8"), site.url("/photos/9"), b"photo"]


def test_no_way_to_a_url_gets_round_the_guard(serve, crawl):
    site = serve(
        {
            "/start": redirect("/"),
            "/": page("/moved", text='<img src="/logout"><iframe src="/x?do=purge"></iframe>'),
            "/moved": redirect("/posts/1/delete"),
            "/robots.txt": "Sitemap: /m.xml",
            "/m.xml": "<urlset><url><loc>/x?action=trash</loc></url></urlset>",
            "/other": redirect("/x?do=delete"),
        }
    )
    for _ in ("crawl", "update"):
        crawl(site.url("/start"), site.url("/other"), **LOGIN)
    assert set(site.paths()) == {"/start", "/", "/moved", "/m.xml", "/other"}


def test_include_frees_only_its_own_word_and_never_a_token(serve, crawl):
    links = ["/commands/delete/", "/x?do=delete&_wpnonce=a1", "/admin/delete", "/logout"]
    site = serve({"/": page(*links)})
    crawl(site, include=["delete", "."], **LOGIN)
    assert set(site.paths()) == {"/", "/commands/delete/"}


def test_a_logged_in_crawl_says_so_and_hints_at_no_way_round(serve, out):
    site = serve({"/": lambda request: page("/logout") if "cookie" in request.headers else "out"})
    said = run(site.url(), "--out", out, "--header", LOGIN["header"]).stderr
    assert "may hold private data" in said
    assert "an action" in said
    assert "--include" not in said


def test_serve_does_not_offer_an_action_as_a_seed(serve, crawl, out):
    crawl(serve({"/": '<a href="/photos/8" data-method="delete">x</a>'}))
    with served(out, missing := []) as server:
        for target in ("/logout", "/x?action=trash", "/photos/8", "/set?level=0", "/lazy.js"):
            assert get(server, target).status == 404
    assert [url.rpartition("/")[2] for url in missing] == ["lazy.js"]


def test_a_labelled_link_is_left_unless_a_plain_one_leads_there_too(serve, crawl, out):
    home = """<a href="/i?x=1">Delete</a> <a href="/i?x=2">Delete</a>
        <a href="/posts/3">Cancel</a> <a href="/list">All</a>"""
    site = serve({"/": home, "/list": '<a href="/posts/3">Tea</a>', "/posts/3": "tea"})
    crawl(site, **LOGIN)
    assert set(site.paths()) == {"/", "/list", "/posts/3"}
    assert followed(out, site.url())[1:3] == [site.url("/i?x=2"), b"tea"]


@pytest.mark.parametrize(
    ("seed", "home"),
    [
        ("/?token=4e07408562bedb8b", page("/booking/cancel")),
        ("/invite/ida", page("/booking/cancel")),
        ("/", page("/booking/cancel", text='<a href="/k">Abmelden</a>')),
    ],
)
def test_a_login_that_the_site_itself_gives_is_guarded_too(serve, crawl, seed, home):
    cookie = {"Set-Cookie": "member=b7e41c90aa35; Path=/"}
    site = serve({seed: redirect("/", **cookie)} | {"/": Reply(home, headers=cookie)})
    crawl(site.url(seed))
    crawl(site.url())
    assert set(site.paths()) == {seed, "/"}


def test_a_link_that_waits_when_a_login_comes_about_goes_without_it(serve, crawl):
    entered = redirect("/inside", **{"Set-Cookie": "member=1; Path=/"})
    site = serve({"/": page("/enter", "/booking/cancel"), "/enter": entered, "*": "in"})
    crawl(site, per_host=1)
    with_cookie = {each.path for each in site.log if "cookie" in each.headers}
    assert "/inside" in with_cookie
    assert "/booking/cancel" not in with_cookie


def test_a_visitor_cookie_alone_is_no_login(serve, crawl):
    cookie = {"Set-Cookie": "visitor=b7e41c90aa35; Path=/"}
    site = serve({"/d": redirect("/en/d/", **cookie), "/en/d/": page("cancel"), "*": "rules"})
    crawl(site.url("/d"))
    assert "/en/d/cancel" in site.paths()


class Notes:
    """A list whose rows have a link that nothing marks, and that takes the row away."""

    def __init__(self, serve, answer, link="/k.php?z={}"):
        self.left, self._link, self._answer = set(range(12)), link, answer
        self.site = serve({"*": self._route, "/robots.txt": ""})

    def list(self, notice=""):
        row = '<li><a href="/note/{0}">Note {0}</a> <a href="' + self._link + '">&#9672;</a>'
        rows = (row.replace("{}", "{0}").format(n) for n in sorted(self.left))
        return f"<title>Notes</title>{notice}{''.join(rows)}"

    def _route(self, request):
        for n in self.left.copy():
            if request.path == self._link.format(n):
                if "cookie" not in request.headers:
                    return redirect("/login")
                self.left.remove(n)
                return self._answer(self)
        return self.list() if request.path.partition("?")[0] == "/" else prose(request.path)


@pytest.mark.parametrize("link", ["/k.php?z={}", "/n/note-{}x/go"])
@pytest.mark.parametrize(
    "answer",
    [
        lambda notes: redirect("/", 303),
        lambda notes: redirect(f"/?done={len(notes.left)}"),
        lambda notes: Reply("", 204),
        lambda notes: notes.list("That was put away."),
        lambda notes: page("/", text="Done."),
    ],
)
def test_of_unmarked_links_in_rows_only_one_is_tried_and_never_again(
    serve, crawl, out, answer, link
):
    notes = Notes(serve, answer, link)
    result = crawl(notes.site, **LOGIN)
    [warning] = [each for each in result.warnings if each.cause == "may_have_acted"]
    assert (len(notes.left), link.format(0) in warning) == (11, True)
    assert all(records(out)[f"/note/{n}"].path for n in range(12))
    notes.left.add(0)
    for options in ({}, {"prune": True}):
        assert "may_have_acted" not in causes(crawl(notes.site, **LOGIN, **options))
    assert len(notes.left) == 12


def test_another_address_of_the_front_page_has_not_acted(serve, crawl):
    home = f"<title>Wiki</title><a href=/doku.php?id=start>Wiki</a>{prose(0)}"
    site = serve({"/": home, "/doku.php?id=start": home})
    assert "may_have_acted" not in causes(crawl(site, **LOGIN))
    asked = len(site.requests("/doku.php?id=start"))
    crawl(site, **LOGIN)
    assert len(site.requests("/doku.php?id=start")) > asked


def test_what_the_list_itself_still_waits_for_is_nothing_new(serve, crawl):
    def sheet(request):
        notes.site.wait_for(lambda: notes.site.requests("/after"))  # The trial is over by then.
        return "p {}"

    notes = Notes(serve, lambda notes: notes.list("<a href=/after>Undo</a>"), "/k/{}")
    plain = notes.list
    notes.list = lambda notice="": plain(f"<link rel=stylesheet href=/s.css>{notice}")
    notes.site.routes["/s.css"] = sheet
    crawl(notes.site, **LOGIN, per_host=4)
    assert len(notes.left) == 11


@pytest.mark.parametrize("options", [{"max_pages": 1}, {"cluster": "local:1"}])
def test_a_trial_lasts_through_runs_and_rounds(serve, crawl, out, options):
    notes = Notes(serve, lambda notes: redirect("/"))
    crawl(notes.site, **LOGIN, **options)
    crawl(notes.site, **LOGIN)
    assert (len(notes.left), bool(records(out)["/note/11"].path)) == (11, True)


def test_a_mirror_that_gets_a_login_later_is_guarded_from_its_first_request(serve, crawl):
    notes = Notes(serve, lambda notes: redirect("/"))
    notes.site.routes["/more"] = '<a href="/y?n=1">Approve</a> <a href="/y?n=2">Approve</a>'
    seeds = notes.site.url(), notes.site.url("/more")
    crawl(*seeds)
    notes.site.log.clear()
    crawl(*seeds, **LOGIN, prune=True)
    assert (len(notes.left), notes.site.requests("/y?n=1")) == (11, [])


@pytest.mark.parametrize(
    "answer",
    [
        lambda n: page("/", text=prose(n)),
        lambda n: page(*(f"/k.php?z={n}" for n in range(6)), text=f"<img src=/big/{n}.png>"),
        lambda n: redirect(f"/files/{n}.pdf"),
        lambda n: prose(n) if n > 1 else Reply("", 404),
    ],
)
def test_links_in_rows_that_read_are_all_followed(serve, crawl, answer):
    links = {f"/k.php?z={n}": answer(n) for n in range(6)}
    site = serve({"/": page(*links), "*": b"%PDF-1.4", "/robots.txt": ""} | links)
    assert "may_have_acted" not in causes(crawl(site, **LOGIN))
    assert links.keys() <= set(site.paths())


def test_one_locked_item_does_not_cost_the_others_and_include_frees_a_family(serve, crawl):
    titles = "".join(f'<a href="/item/{n}">Item {n}</a>' for n in range(5))
    marks = {f"/k.php?z={n}": redirect("/") for n in range(5)}
    items = {f"/item/{n}": prose(n) if n else redirect("/") for n in range(5)}
    site = serve({"/": page(*marks, text=titles)} | items | marks)
    crawl(site, **LOGIN)
    assert set(site.paths()) == {"/", *items, "/k.php?z=0"}
    crawl(site, include=[r"k\.php", "."], **LOGIN)
    assert marks.keys() <= set(site.paths())


def test_titles_details_and_short_addresses_only_read(serve, crawl):
    rows = "".join(
        f'<a href="/videos/{n}/watch">Episode {"abc"[n]}x</a> <a href="/who/{n}">Details</a>'
        for n in range(3)
    )
    site = serve({"/": rows, "/robots.txt": "", "*": page("/", text="Room 4")})
    for n in range(3):
        site.routes[f"/videos/{n}/watch"] = page(f"/?p={n}", text=prose(n))
        site.routes[f"/?p={n}"] = redirect(f"/videos/{n}/watch", 301)
    assert "may_have_acted" not in causes(crawl(site, **LOGIN))
    assert {"/videos/2/watch", "/who/2", "/?p=2"} < set(site.paths())


def test_saved_pages_that_a_login_turns_into_actions_are_named_once(serve, crawl):
    site = serve({"/": page("/rules/cancel"), "/rules/cancel": "How to cancel"})
    crawl(site)
    assert ["actions" in causes(crawl(site, **LOGIN)) for _ in range(2)] == [True, False]


@pytest.mark.parametrize("is_named_at_once", [True, False])
def test_a_label_guards_a_link_to_a_host_that_is_taken_later(serve, crawl, is_named_at_once):
    other = serve({"*": "text", "/robots.txt": ""}, "127.0.0.2")
    links = f'<a href="{other.url("/x?id=3")}">Delete</a> <a href="{other.url("/y?id=3")}">Read</a>'
    site = serve({"/": Reply(links, headers={"ETag": '"1"'})})
    if not is_named_at_once:
        crawl(site)
    crawl(site, host=other.host)
    assert other.paths() == ["/y?id=3"]
