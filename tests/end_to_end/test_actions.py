"""Nothing on the live site changes because spider came by."""

import pytest

from tests.support.mirrors import followed, run
from tests.support.serving import get, served
from tests.support.web import page, redirect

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
    assert site.paths() == ["/", "/commands/delete/"]


def test_a_logged_in_crawl_says_so_and_hints_at_no_way_round(serve, out):
    site = serve({"/": page("/logout")})
    said = run(site.url(), "--out", out, "--header", LOGIN["header"]).stderr
    assert "may hold private data" in said
    assert "an action" in said
    assert "--include" not in said


def test_serve_does_not_offer_an_action_as_a_seed(serve, crawl, out):
    crawl(serve({"/": '<a href="/photos/8" data-method="delete">x</a>'}))
    with served(out, missing := []) as server:
        for target in ("/logout", "/x?action=trash", "/photos/8", "/lazy.js"):
            assert get(server, target).status == 404
    assert [url.rpartition("/")[2] for url in missing] == ["lazy.js"]
