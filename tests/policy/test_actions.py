"""Which links do something."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spider.content.read import read
from spider.policy.actions import is_plain_page, signs_in
from spider.policy.buttons import Why, continues, only_reads, says_it_acts, shows_action
from spider.policy.marking import mark_actions
from spider.policy.opinions import Opinion

FOR_ANYONE = [
    "/cache.php?_wpnonce=9f2c41d7ab",
    "/hide.php?id=4&sesskey=Xk29dLq0Pz",
    "/t/7/x?csrfmiddlewaretoken=5be0",
    "/x?authenticity_token=a",
    "/doku.php?id=a&sectok=ab12",
    "/index.php?option=x&0123456789abcdef0123456789abcdef=1",
    "/index.php?action=logout;sesc=ab",
    "/post.php?post=12&action=trash",
    "/index.php?title=A&action=markpatrolled",
    "/x?do=deleteItem",
    "/x?op=del",
    "/x?task=article.publish",
    "/x?tx_news%5Baction%5D=delete",
    "/x?del=3",
    "/shop/?add-to-cart=5",
    "/cart/?remove_item=ab",
    "/x?_method=POST",
    "/report.pdf?action=delete",
    "/x?action=deleteproduct&id=2",
    "/x?delete_id=4",
    "/x?delid=4",
    "/x?@remove@files=3",
    "/x?action=markasread;sa=all",
    "/x?action=truncate",
    "/posts/12/delete",
    "/del/3",
    "/posts/3/delete.json",
    "/delete_gizmo/4",
    "/item/delete/1.html",
    "/issue/ABC-1/delete",
    "/delete.php?file=a.txt",
    "/downloads/1/x?csrf_token=5be0",
    "/book/delete_book?id=4",
    "/Posts/Delete/3",
    "/anzeige.php?aktion=loeschen&id=41",
    "/anzeigen/42/entfernen",
    "/tareas/3/eliminar",
    "/zadania/3/usu%C5%84",
    "/notes.php?op=supprimer&id=2",
    "/%E5%88%A0%E9%99%A4/7",
]
WITH_A_LOGIN = [
    "/delete-gizmo/7",
    "/x?fuseaction=cart.add",
    "/x?logout",
    "/x?@action=retire",
    "/membres/deconnexion.php",
    "/konto/abmelden",
    "/cerrar-sesion",
    "/booking/cancel",
    "/logout",
    "/users/sign_out",
    "/signOut",
    "/log-off.aspx",
    "/commands/delete/",
    "/posts/12/close",
    "/posts/12/archive",
    "/delete-account",
    "/deletepost.php",
    "/delete_gallery_entry.php",
    "/move.php",
    "/wp-admin/",
    "/administrator/index.php",
    "/admin.php?page=1",
    "/proxy/host:8080/admin/",
    "/tenant:acme/admin/",
    "/wiki/Special:UserLogout",
    "/index.php?title=Special:UserLogout",
    "/index.php?r=site/logout",
    "/flag/7?token=Zx81",
    "/viewtopic.php?t=1&hash=0a1b2c3d",
    "/x?action=archive",
    "/deleteGizmo",
    "/notes/7/soft-delete",
    "/?page=delete_gizmo",
    "/remove-from-cart/blue-shirt",
    "/delete/report.pdf",
    "/cart/clear",
    "/cart/add/blue-shirt",
    "/users/bob/block",
    "/todo/complete/3",
    "/me/repo/action/star",
    "/notifications/mark-all-read",
    "/j_spring_security_logout",
    "/job/x/doDelete",
    "/blog/wp-admin/",
    "/wiki/Page/delete",
    "/x?a1b2c3d4e5=0123456789abcdef0123456789abcdef",
]
NEVER = [
    "/t/cancel-culture/812",
    "/products/stain-remover?variant=4011",
    "/hotel/del-mar/77",
    "/agenda?del=2024-01-01",
    "/books.php?a=Mark+Twain",
    "/manual/commands/delete/",
    "/docs/16/sql-delete.html",
    "/help?cmd=clone",
    "/man.cgi?command=rm",
    "/wissen/12",
    "/how-to-delete-a-git-branch/",
    "/remove-stains/",
    "/wiki/Deleted_scenes",
    "/index.php?title=How_to_delete_a_branch&action=history",
    "/costa-del-sol",
    "/del/mar",
    "/catalog-off",
    "/docs/install/",
    "/2022/03/update/",
    "/archive/12",
    "/badminton/",
    "/docs/ref/contrib/admin/",
    "/author/admin/",
    "/wiki/User:Admin",
    "/wiki/Special:Contributions/Admin",
    "/category/backend/",
    "/wiki/Lock",
    "/index.php?title=Ban",
    "/docs/3/install",
    "/docs/install?lang=en",
    "/watch?v=abc",
    "/reports/2020/report",
    "/products?lock=deadbolt",
    "/x?action=change_page&p=2",
    "/posts/how-to-remove-stains",
    "/blog/12/remove-stains",
    "/user/bob/posts",
    "/pluginfile.php/3/x?forcedownload=1&token=abc",
    "/x?action=view",
    "/x?action=download",
    "/x?action=show_edit_log",
    "/x?action=editorial",
    "/search?q=delete",
    "/login?redirect_to=/logout",
    "/list?pageToken=abc123",
    "/changes?hidebots=1&delete=0",
    "/icons/delete.png",
    "/wp-admin/css/common.css?ver=6",
    "/media/team.png?token=c81e728d9d4c",
    "/files/a.pdf?_wpnonce=9f2c41d7ab",
    "/download.php?id=3&token=c81e728d9d4c",
]


@pytest.mark.parametrize("target", FOR_ANYONE + WITH_A_LOGIN + NEVER)
def test_a_link_is_judged_by_its_form(target):
    verdicts = [
        bool(signs_in(f"http://a.test{target}", logged_in=logged_in)) for logged_in in (False, True)
    ]
    assert verdicts == [target in FOR_ANYONE, target not in NEVER]


def test_a_page_may_load_a_signed_picture_but_not_an_action():
    def is_action(target):
        return bool(signs_in(f"http://a.test{target}", logged_in=True, is_embedded=True))

    assert [is_action(each) for each in ("/avatar.php?nonce=a1", "/logout")] == [False, True]


def rows(link, count=3):
    return "".join(f'<li><a href="/m/{n}">Letter {n}</a> {link.format(n)}' for n in range(count))


def index(*titles):
    return "".join(f'<a href="/show?n={n}">{title}</a>' for n, title in enumerate(titles))


def marked(markup, *, logged_in):
    data = markup.encode()
    document = read(data, "http://a.test/", "text/html; charset=utf-8", "text/html")
    mark_actions(document, data, logged_in=logged_in)
    return sum(link.opinion == Opinion.ACTS for link in document.links)


@pytest.mark.parametrize(
    ("markup", "for_anyone", "with_a_login"),
    [
        *(
            (rows(f'<a href="/i.php?x={{}}">{label}</a>'), 3, 3)
            for label in ("Delete", "[Löschen]", "Удалить", "削除する", "Supprimer", "🗑")
        ),
        (rows('<a href="/i.php?x={}"><i class="fa fa-trash-o"></i></a>'), 3, 3),
        (rows('<a href="/i.php?x={}"><img src="/icons/delete.gif"></a>'), 3, 3),
        (rows('<a href="/i.php?x={}" aria-label="Remove">&times;</a>'), 3, 3),
        (rows('<a href="/i.php?x={}"><svg><use href="#icon-trash"/></svg></a>'), 3, 3),
        (rows("<button onclick=\"location='/i.php?x={}'\">Delete</button>"), 3, 3),
        (rows('<a href="/i.php?x={}">Beitrag löschen</a>'), 3, 3),
        (rows('<a href="/api/notes/n{}x/delete">&times;</a>'), 3, 3),
        (rows('<a href="/i.php?x={}"><i data-feather="trash-2"></i></a>'), 3, 3),
        (rows('<a href="/i.php?x={}">Approve</a>'), 0, 3),
        (index("Del 1", "Del 2", "删除文件的方法"), 0, 0),
        ('<a href="/k.php">Se déconnecter</a>', 0, 1),
        (rows('<a href="/i.php?x={}">Read more</a>'), 0, 0),
        (rows('<a href="/i.php?x={}" class="remove-underline">Open</a>'), 0, 0),
        (index("SELECT", "INSERT", "DELETE", "GRANT", "BEGIN", "COMMIT", "VACUUM"), 0, 0),
        ('<a href="/p?id=4">How to delete a branch</a><a href="/p?id=5">Remove stains</a>', 0, 0),
        ('<a href="/box?id=2"><i class="icon-trash"></i> Old letters</a>', 0, 0),
        ('<a href="/docs/cli/rm/">delete</a>', 0, 0),
    ],
)
def test_a_link_is_judged_by_its_label(markup, for_anyone, with_a_login):
    counts = [marked(markup, logged_in=logged_in) for logged_in in (False, True)]
    assert counts == [for_anyone, with_a_login]


@pytest.mark.parametrize(
    ("target", "why", "for_anyone", "with_a_login"),
    [
        ("/search/part-4.js?v=3", Why.CLICKED, True, True),
        ("/img/lamp-on.png", Why.CLICKED, True, True),
        ("/api/posts?page=2&status=published", Why.CLICKED, True, True),
        ("/blog/page/3", Why.CLICKED, True, True),
        ("/find?q=tea", Why.CLICKED, True, True),
        ("/tabs/specs?id=4", Why.ANNOUNCED, True, True),
        ("/docs/commands/delete.md", Why.LOADED, True, True),
        ("/data/index.json", Why.CLICKED, True, False),
        ("/api/menu", Why.WANTED, True, False),
        ("/wp-admin/admin-ajax.php?action=more", Why.LOADED, True, False),
        ("/api/menu", Why.CLICKED, False, False),
        ("/poll.php?answer=1", Why.CLICKED, False, False),
        ("/heart?p=5", Why.CLICKED, False, False),
        ("/relay?state=on", Why.ANNOUNCED, False, False),
        ("/led/off.html", Why.CLICKED, False, False),
        ("/heating.cgi?room=2&level=0", Why.WANTED, False, False),
        ("/api/posts/12/close", Why.LOADED, False, False),
        ("/vote.php?id=4", Why.LOADED, False, False),
    ],
)
def test_what_a_script_may_ask_for(target, why, for_anyone, with_a_login):
    url = f"http://a.test{target}"
    assert [
        not shows_action(url, logged_in=logged_in) and only_reads(url, why, logged_in=logged_in)
        for logged_in in (False, True)
    ] == [for_anyone, with_a_login]


def test_a_list_goes_on_with_the_choices_that_the_page_made():
    loaded = ["http://a.test/items?shelf=tea"]
    assert continues("http://a.test/items?shelf=tea&offset=20", loaded)
    assert not continues("http://a.test/items?shelf=tea&sold=1", loaded)


def test_which_buttons_are_left_unpressed():
    acting = ["Delete", "Vote up", "Eintrag löschen", "btn btn-delete", "Add to cart"]
    others = ["Load more", "Toggle menu", "Close", "Specifications", "Show edit history"]
    assert list(filter(says_it_acts, acting + others)) == acting


@given(
    st.lists(
        st.sampled_from(["delete", "logout", "3", "%D9%A3", "item", "wp-admin", ""]), max_size=4
    ),
    st.sampled_from([".html", ".php", ".php.html", ".html?delete=3", ";.html", "/"]),
)
@settings(max_examples=2000)
def test_a_plain_page_is_one_that_the_guard_would_pass_anyway(segments, ending):
    url = f"http://site.test/{'/'.join(segments)}{ending}"
    assert not (is_plain_page(url) and signs_in(url, logged_in=False))
