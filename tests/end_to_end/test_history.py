"""What an update replaces can be seen, compared and got back."""

import json
import random

import pytest

import spider
from tests.support.mirrors import causes, die, files, followed, records, run
from tests.support.serving import get, served
from tests.support.web import Reply, handbook, page, prose, redirect


def changes_by_run(out):
    with spider.Mirror(out) as mirror:
        return [each.changes for each in mirror.history()]


def read(out, url, at=None):
    with spider.Mirror(out, at=at) as mirror:
        return mirror.read(url)


def test_history_changes_and_diff_tell_a_changed_text_from_a_changed_token(serve, crawl, out):
    def version(day, token):
        return {
            "/hours": f"<title>Hours</title><p>Welcome.<p>We close on <b>{day}</b>.\x1b[2J<p>Bye.",
            "/form": f"<p>Write to us<input type=hidden value={token}><script>{token}</script>",
        }

    site = serve({"/": page("/hours", "/form")} | version("Tuesdays", 1))
    crawl(site)
    site.routes |= version("Fridays", 2)
    assert "2 changed (1 not in their text)" in run("update", out).stderr
    listed = map(json.loads, run("changes", out, "--json").stdout.splitlines())
    assert {(line["url"], line["change"], line["same_text"]) for line in listed} == {
        (site.url("/hours"), "changed", False),
        (site.url("/form"), "changed", True),
    }
    assert run("diff", out).stdout.splitlines() == [
        f"--- {site.url('/hours')} after run 1",
        f"+++ {site.url('/hours')} after run 2",
        "@@ -2,3 +2,3 @@",
        " Welcome.",
        "-We close on Tuesdays.\\x1b[2J",
        "+We close on Fridays.\\x1b[2J",
        " Bye.",
    ]
    spider.update(out)
    assert run("diff", out).stdout == ""
    assert "Fridays" in run("diff", out, site.url("/hours"), "--from", 1).stdout
    runs = [json.loads(line) for line in run("history", out, "--json").stdout.splitlines()]
    assert [(each["number"], each["command"], each["changes"]) for each in runs] == [
        (1, "crawl", {"added": 3}),
        (2, "update", {"changed": 1, "token": 1}),
        (3, "update", {}),
    ]
    assert run("diff", out, "--from", 9).returncode == 2


def test_a_page_that_is_overwritten_and_unlinked_at_once_counts_as_changed(serve, crawl):
    site = serve({"/": page("/a"), "/a": "old"})
    crawl(site)
    site.routes |= {"/": page(text="no links"), "/a": "new"}
    assert crawl(site).changes == {"changed": 2}


def test_undo_takes_back_every_kind_of_change_and_can_itself_be_undone(serve, crawl, out):
    paths = ["/text", "/a.bin", "/retyped", "/pruned", "/moved", "/back", "/x"]
    site = serve({path: path for path in paths} | {"/back": redirect("/text")})
    site.routes |= {"/": page(*paths, "/tidied"), "/tidied": "t", "/x": Reply("x", type="text/x")}
    crawl(site)
    before = files(out)
    site.routes |= {
        "/": page(*paths, "/new/page"),
        "/text": "other",
        "/a.bin": b"other",
        "/retyped": Reply("r", type="text/plain"),
        "/pruned": Reply("", 410),
        "/moved": redirect("/new/page"),
        "/back": "a page again",
        "/new/page": "new",
    }
    result = crawl(site, prune=True, tidy=True)
    assert (result.changes["pruned"], result.changes["tidied"]) == (1, 1)
    after = files(out)
    crawl(site)  # a run that changes nothing is not the one to undo
    site.close()
    for expected in (before, after, before):
        assert run("undo", out).returncode == 0
        assert (files(out), run("check", out).returncode) == (expected, 0)
    assert not (out / site.folder / "new").exists()
    spider.undo(out, to=2)
    assert files(out) == after


def test_an_update_after_an_undo_takes_the_changes_again(serve, crawl, out):
    site = serve({"/": page("/a"), "/a": "old"})
    crawl(site)
    with pytest.raises(spider.SpiderError, match="nothing to undo"):
        spider.undo(out)
    site.routes |= {"/a": page("/b"), "/b": "b"}
    crawl(site)
    after = files(out)
    spider.undo(out)
    assert spider.update(out, due=True).ok
    assert files(out) == after


def test_serve_shows_an_earlier_run(serve, crawl, out):
    site = serve({"/": page("/a.bin", "/old", text="walrus "), "/a.bin": b"1", "/old": "old"})
    crawl(site)
    site.routes = {"/": page("/a.bin", "/new"), "/a.bin": b"2", "/new": "new"}
    crawl(site, prune=True)
    with served(out, at=1) as server:
        answers = [get(server, path) for path in ("/a.bin", "/old", "/new")]
        assert [each.body if each.status == 200 else 404 for each in answers] == [b"1", b"old", 404]
        assert b"<mark>walrus" in get(server, "/_spider/search?q=walrus").body
    with served(out) as server:
        assert get(server, "/a.bin").body == b"2"
        assert b"<mark>" not in get(server, "/_spider/search?q=walrus").body


def test_only_so_many_versions_are_kept_and_a_large_file_is_stored_once(serve, crawl, out):
    bodies = [random.Random(n).randbytes(400_000) for n in range(5)]
    site = serve({"/": page("/big.bin")})
    for body in bodies:
        site.routes["/big.bin"] = body
        crawl(site, keep=2)
    kept = {path.read_bytes() for path in (out / ".spider/history").iterdir()}
    assert kept == set(bodies[2:4])
    assert [read(out, site.url("/big.bin"), at) for at in (3, 4, 5)] == bodies[2:]
    with spider.Mirror(out) as mirror:
        assert [each.whole for each in mirror.history()] == [False, False, True, True, True]
    assert "no longer kept" in run("undo", out, "--to", 1).stderr
    assert followed(out, site.url()) == [bodies[2]]


@pytest.mark.parametrize("keep", [0, 2])
def test_the_last_good_copy_is_never_dropped(serve, crawl, out, keep):
    site = serve({"/": page("/a", "/b"), "/a": prose("a"), "/b": prose("b")})
    crawl(site)
    del site.routes["/b"]
    for night in range(5):
        site.routes["/a"] = f"<p>Please log in. Request {night}"
        crawl(site, keep=keep, prune=True)
    assert [read(out, site.url(f"/{name}"), at=1) for name in "ab"] == [
        prose(name).encode() for name in "ab"
    ]
    assert read(out, site.url("/a"), at=2) != b"<p>Please log in. Request 0"


def test_the_last_good_copy_outlasts_errors_that_differ_each_night(serve, crawl, out):
    site = serve({"/": page("/a", "/b.png"), "/a": prose("a"), "/b.png": b"picture" * 50})
    crawl(site)
    for night in range(5):
        site.routes["/a"] = f"<p>Removed. {prose(night, 20)}"
        site.routes["/b.png"] = Reply(f'{{"error": {night}}}', type="application/json")
        crawl(site, keep=1)
    assert read(out, site.url("/a"), at=1) == prose("a").encode()
    assert read(out, site.url("/b.png"), at=1) == b"picture" * 50


def test_a_kill_at_any_file_operation_is_put_right_even_if_the_urls_have_gone(serve, crawl, out):
    old = {"/": page("/a", "/b.bin", "/c"), "/a": "a", "/b.bin": b"b", "/c": "c"}
    new = old | {"/a": page("/d"), "/b.bin": b"B", "/c": Reply("C", type="text/plain"), "/d": "d"}
    site = serve(old)
    for moment in range(1, 100):
        folder = out / str(moment)
        site.routes = old
        crawl(site, out=folder)
        before, site.routes = files(folder), new
        if not die(moment, "update", folder, "--workers", 1):
            break
        site.routes = {"/": old["/"]}
        result = spider.update(folder, force=True, refresh=True)
        assert (run("check", folder).returncode, causes(result)) == (0, []), moment
        assert files(folder).keys() - {"index.html"} == {
            record.path for record in records(folder).values() if record.path
        }
        spider.undo(folder, to=1)
        assert files(folder) == before, moment
    assert moment > 6


def test_a_folder_from_elsewhere_cannot_have_other_files_moved(serve, crawl, out, tmp_path):
    site = serve({"/": "home"})
    crawl(site)
    for path in (tmp_path / "mine", out / "mine"):
        path.write_text("mine")
    (out / ".spider/unsettled").write_text(
        f"../mine\nmine\n{site.folder}/../mine\n{tmp_path}/mine\n"
    )
    crawl(site)
    assert (tmp_path / "mine").read_text() == (out / "mine").read_text() == "mine"


def test_unchanged_updates_add_nothing(serve, crawl, out):
    def stored():
        return {path.name: path.stat().st_size for path in (out / ".spider").iterdir()}

    crawl(serve(handbook() | {"/s.js": '"wrong.png"', "/topic-1": "<script src=/s.js></script>"}))
    for _ in range(2):
        spider.update(out)
    before = stored()
    for _ in range(4):
        spider.update(out)
    assert (stored(), changes_by_run(out)[1:]) == (before, [{}] * 6)


def test_history_tells_a_night_that_failed_and_diff_points_past_it(serve, crawl, out):
    site = serve(handbook())
    crawl(site)
    site.routes["/topic-1"] = prose("news")
    crawl(site)
    site.routes["/topic-2"] = Reply("down", 503)
    crawl(site, retries=0)
    with spider.Mirror(out) as mirror:
        assert [each.ending for each in mirror.history()] == ["finished", "finished", "incomplete"]
    assert "--to 2" in run("diff", out).stderr
