"""Which links do something."""

import pytest

from spider.policy.actions import action_in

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
    "/x?fuseaction=cart.add",
    "/x?tx_news%5Baction%5D=delete",
    "/x?del=3",
    "/shop/?add-to-cart=5",
    "/cart/?remove_item=ab",
    "/x?logout",
    "/x?_method=POST",
    "/report.pdf?action=delete",
    "/x?action=deleteproduct&id=2",
    "/x?delete_id=4",
    "/x?delid=4",
    "/x?@action=retire",
    "/x?@remove@files=3",
    "/x?action=markasread;sa=all",
    "/x?action=truncate",
]
WITH_A_LOGIN = [
    "/logout",
    "/users/sign_out",
    "/signOut",
    "/log-off.aspx",
    "/commands/delete/",
    "/posts/12/delete",
    "/posts/12/close",
    "/posts/12/archive",
    "/del/3",
    "/delete-account",
    "/deletepost.php",
    "/delete_gallery_entry.php",
    "/move.php",
    "/posts/3/delete.json",
    "/wp-admin/",
    "/administrator/index.php",
    "/admin.php?page=1",
    "/wiki/Special:UserLogout",
    "/index.php?title=Special:UserLogout",
    "/index.php?r=site/logout",
    "/flag/7?token=Zx81",
    "/viewtopic.php?t=1&hash=0a1b2c3d",
    "/x?action=archive",
    "/delete_gizmo/4",
    "/deleteGizmo",
    "/delete-gizmo/7",
    "/notes/7/soft-delete",
    "/book/delete_book?id=4",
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
    "/Posts/Delete/3",
    "/blog/wp-admin/",
    "/wiki/Page/delete",
    "/x?a1b2c3d4e5=0123456789abcdef0123456789abcdef",
]
NEVER = [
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
        bool(action_in(f"http://a.test{target}", logged_in=logged_in, is_embedded=False))
        for logged_in in (False, True)
    ]
    assert verdicts == [target in FOR_ANYONE, target not in NEVER]


def test_a_page_may_load_a_signed_picture_but_not_an_action():
    def is_action(target):
        return bool(action_in(f"http://a.test{target}", logged_in=True, is_embedded=True))

    assert [is_action(each) for each in ("/avatar.php?nonce=a1", "/logout")] == [False, True]
