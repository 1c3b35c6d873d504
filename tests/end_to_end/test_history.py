"""What an update replaces can be seen, compared and got back."""

import hashlib
import json
import random
import re
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

import spider
from spider.db import editions
from spider.mirror.store import Store
from tests.support.generated import ROOT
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
def test_keep_spares_the_last_copy_of_a_pruned_url(serve, crawl, out, keep):
    site = serve({"/": page("/a", "/b"), "/a": prose("a"), "/b": prose("b")})
    crawl(site)
    del site.routes["/b"]
    crawl(site, keep=keep, prune=True)
    for night in range(5):
        site.routes["/b"] = f"<p>Not found. Request {night}"
        crawl(site, keep=keep)
    assert read(out, site.url("/b"), at=1) == prose("b").encode()
    assert read(out, site.url("/b"), at=3) != b"<p>Not found. Request 0"
    assert run("check", out).returncode == 0


def test_every_version_is_kept_for_little_and_history_says_how_much(serve, crawl, out, monkeypatch):
    monkeypatch.setattr(editions, "MOST_STEPS", 7)
    links = [f"/{n}.bin" for n in range(60)]
    site, bodies = serve({"*": b"file", "/robots.txt": ""}), []
    for night in range(12):
        bodies.append(page(*links, text=f"<!-- {'x' * night} -->{prose(1, 2000)}").encode())
        site.routes |= {"/": bodies[-1], "/0.bin": bytes([night]) * 1000}
        crawl(site)
    assert [read(out, site.url(), at) for at in range(1, 13)] == bodies
    assert [read(out, site.url("/0.bin"), at)[0] for at in range(1, 13)] == list(range(12))
    with spider.Mirror(out) as mirror:
        costs = [each.bytes - 1000 for each in mirror.history()[1:]]
    assert [cost > 100 for cost in costs] == [run == 7 for run in range(11)]  # One is whole.
    assert "The earlier versions take 1" in run("history", out).stderr


def test_check_finds_a_damaged_version_and_updates_go_on(serve, crawl, out):
    site = serve({})
    for night in range(3):
        site.routes = {"/": page("/a.bin", text=prose(night)), "/a.bin": bytes([night]) * 9}
        crawl(site)
    with closing(sqlite3.connect(out / ".spider/crawl.db")) as db, db:
        db.execute("UPDATE versions SET edition = substr(edition, 1, 30) WHERE run = 2")
    (out / ".spider/history" / hashlib.sha256(b"\1" * 9).hexdigest()).write_text("x")
    site.routes["/"] += "more"
    assert crawl(site).ok
    assert run("check", out).stdout.splitlines() == [
        f"damaged version: {site.url()}, from before run 2",
        f"damaged version: {site.url('/a.bin')}, from before run 3",
    ]
    assert (spider.undo(out, to=1).inexact, followed(out, site.url())) == (1, [b"\0" * 9])
    assert prose(1).encode() in read(out, site.url(), at=2)


def changed_after_a_good_update(serve, crawl, out):
    site = serve(handbook())
    crawl(site)
    site.routes["/topic-1"] = prose("good news")
    crawl(site)
    good = files(out)
    site.routes |= {path: body + "new" for path, body in site.routes.items() if "topic" in path}
    return site, good


def test_undo_takes_back_all_the_runs_of_an_update_and_no_more(serve, crawl, out):
    site, good = changed_after_a_good_update(serve, crawl, out)
    for runs in (1, 2, 3):
        for _ in range(runs):
            crawl(site, max_pages=6)
        spider.undo(out)
        assert files(out) == good, runs


def test_an_outage_does_not_split_an_update_for_undo(serve, crawl, out):
    site = serve(handbook())
    crawl(site)
    before, new = files(out), {path: body + body[:1] for path, body in site.routes.items()}
    for routes, options in ((new, {"max_pages": 6}), ({"*": Reply("", 503)}, {}), (new, {})):
        site.routes = routes
        crawl(site, retries=0, **options)
    spider.undo(out)
    assert files(out) == before


@pytest.mark.parametrize("moment", [1, 3, 6])
def test_undo_after_a_kill_takes_back_the_killed_run_or_finishes_the_undo(
    serve, crawl, out, moment
):
    site, good = changed_after_a_good_update(serve, crawl, out)
    assert die(moment + 2, "update", out)
    spider.undo(out)
    assert files(out) == good
    crawl(site)
    assert die(moment, "undo", out)
    spider.undo(out)
    assert files(out) == good


def test_what_is_replaced_is_on_the_disk_before_the_crawl_db_forgets_it(
    serve, crawl, out, monkeypatch
):
    def sync(store):
        with closing(sqlite3.connect(out / ".spider/crawl.db")) as db:
            [(forgotten,)] = db.execute("SELECT count(*) FROM versions")
        syncs.append((forgotten, len(list((out / ".spider/history").iterdir()))))
        real(store)

    papers, syncs, real = [f"/{n}.bin" for n in range(40)], [], Store.sync
    site = serve({"/": page(*papers), "*": lambda r: r.path.encode(), "/robots.txt": ""})
    monkeypatch.setattr(Store, "sync", sync)
    crawl(site)
    crawl(site)
    assert syncs == []
    site.routes["*"] = lambda request: request.path.encode() * 2
    crawl(site)
    assert (syncs[0][0], syncs[-1][0] < 40, syncs[-1][1], len(syncs) < 20) == (0, True, 40, True)


def test_a_power_cut_that_took_the_rows_of_an_update_but_left_its_files(serve, crawl, out):
    site = serve({"/": page("/a.bin"), "/a.bin": b"first"})
    crawl(site)
    before, rows = files(out), (out / ".spider/crawl.db").read_bytes()
    site.routes["/a.bin"] = b"second"
    crawl(site)
    (out / ".spider/crawl.db").write_bytes(rows)
    (out / site.folder / "a.bin").write_bytes(b"")
    site.routes["/a.bin"] = Reply("", 404)
    for options in ({"due": True}, {}):
        crawl(site, **options)
    assert files(out) == before


def test_a_clock_that_was_once_a_year_ahead_does_not_silence_due(serve, crawl, out, monkeypatch):
    site, now = serve({"/": "old"}), time.time
    with monkeypatch.context() as ahead:
        ahead.setattr(time, "time", lambda: now() + 365 * 86_400)
        crawl(site, no_guess=True)
    shutil.copytree(out, "rounds")
    site.routes["/"] = "new"
    assert [spider.update(out, due=True).fetched for _ in range(2)] == [1, 0]
    [segment] = run("generate", "rounds").stdout.split()
    run("fetch", segment)
    run("merge", "rounds", segment)
    assert read("rounds", site.url()) == b"new"


def test_search_finds_a_page_that_the_site_has_deleted_and_says_so(serve, crawl, out):
    site = serve(handbook() | {"/topic-3": "<p>quillwort"})
    crawl(site)
    assert "deleted" not in run("search", out, "quillwort").stdout
    del site.routes["/topic-3"]
    crawl(site)
    assert f"{site.url('/topic-3')}  (deleted from" in run("search", out, "quillwort").stdout
    with served(out) as server:
        assert b"deleted from the site" in get(server, "/_spider/search?q=quillwort").body


@pytest.mark.parametrize("old_urls", ["redirect", "are gone", "lead to the front page"])
def test_what_is_no_longer_linked_moves_to_www_with_the_site(serve, crawl, out, old_urls):
    bare, www = "http://mill.test", "http://www.mill.test"
    pages = {"/old": page("/", "/a.bin", text=prose(1)), "/a.bin": b"a", "/was": redirect("/old")}
    proxy = serve({bare + path: body for path, body in (pages | {"/": page("/was")}).items()})
    crawl(f"{bare}/", proxy=proxy.url(""))
    news = {f"/n{n}": prose(n) for n in range(9)}
    news["/"] = page(*news, text="home")
    proxy.routes |= {bare + path: body for path, body in news.items()}
    spider.update(out)
    before = files(out)
    answers = {"are gone": Reply("", 404), "lead to the front page": redirect(f"{www}/")}
    moved = answers.get(old_urls, lambda request: redirect(request.path.replace(bare, www), 301))
    proxy.routes = {www + path: body for path, body in (news | {"/robots.txt": ""}).items()}
    proxy.routes |= {"*": moved, f"{bare}/": redirect(f"{www}/", 301)}
    assert spider.update(out).ok
    assert followed(out, f"{www}/old") == [files(out)["www.mill.test/index.html"], b"a"]
    assert run("check", out).returncode == 0
    run("publish", out, "public")
    assert {"old/index.html", "was/index.html", "a.bin"} < files("public/site").keys()
    spider.undo(out)
    assert files(out) == before


@pytest.mark.parametrize("version", [3, 4])
def test_the_history_that_a_format_stored_reads_as_it_did(version):
    """`runs.json` has what that release read from it, run by run, and the files of each undo."""

    def as_read():
        readings = []
        for at in range(1, len(expected) + 1):
            with spider.Mirror("mirror", at=at) as mirror:
                copies = {each.url: mirror.read(each.url) for each in mirror.urls() if each.path}
            with spider.Mirror("mirror") as mirror:
                record, diff = mirror.history()[at - 1], mirror.diff(until=at)
            readings.append(
                [digests(copies), own_lines(diff), record.ending, record.changes, record.whole]
            )
        return readings

    def own_lines(diff):
        """Those releases also showed the pages' menus, whose links all say "link"."""
        return re.findall(r"^[-+](?![-+]{2} |(?:link)+$).*", diff, re.M)

    def digests(contents):
        return {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}

    subprocess.run(["tar", "-xf", ROOT / f"tests/formats/history/v{version}.tar.xz"], check=True)
    stored, undone = json.loads(Path("runs.json").read_text())
    expected = [[copies, own_lines(diff), *rest] for copies, diff, *rest in stored]
    assert (as_read(), run("check", "mirror").returncode) == (expected, 0)
    for to, files_then in enumerate(undone, 1):
        spider.undo("mirror", to)
        assert digests(files("mirror")) == files_then, to
    assert (as_read(), run("check", "mirror").returncode) == (expected, 0)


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
        kept = (path for path in (out / ".spider").iterdir() if ".log" not in path.name)
        return {path.name: path.stat().st_size for path in kept}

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
