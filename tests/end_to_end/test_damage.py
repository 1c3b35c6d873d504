"""Damaged files, a damaged crawl db, and other people's files: nothing is lost, and it is said."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

import spider
from spider.db.crawldb import CrawlDb
from spider.views.report import write_report
from tests.support.mirrors import COMMAND, causes, files, followed, run, start
from tests.support.serving import get, served
from tests.support.web import Reply, handbook, page


def moved_aside(out):
    return sorted(path.read_bytes() for path in out.glob(".spider/displaced-*/*/*"))


def test_a_persons_files_are_moved_aside_and_not_overwritten(serve, crawl, out):
    site = serve({"/": page("/a", "/b.bin"), "/a": "a", "/b.bin": b"b", "/notes": "theirs"})
    crawl(site)
    for name in ("a.html", "b.bin", "notes.html", "untouched.html"):
        (out / site.folder / name).write_text(f"my {name}")
    site.routes["/"] = page("/a", "/b.bin", "/notes")
    result = crawl(site)
    assert (causes(result), result.mended) == (["moved_aside"], 2)
    assert followed(out, site.url()) == [b"a", b"b", b"theirs"]
    assert moved_aside(out) == [b"my a.html", b"my b.bin", b"my notes.html"]
    assert (out / site.folder / "untouched.html").read_text() == "my untouched.html"


def test_what_check_finds_is_mended_even_if_the_site_no_longer_has_it_or_links_to_it(
    serve, crawl, out
):
    good = handbook() | {"/topic-1": page("/gone.bin"), "/topic-2": page("/unlinked.bin")}
    site = serve(good | {"/gone.bin": b"g", "/unlinked.bin": b"u"})
    crawl(site)
    site.routes |= {"/topic-2": "no link", "/topic-3": Reply("", 404), "/gone.bin": Reply("", 404)}
    crawl(site)
    before = files(out)
    for name in ("topic-3.html", "gone.bin", "unlinked.bin"):
        (out / site.folder / name).unlink()
    advice = re.search("`spider (.*)`", run("check", out).stderr)[1]
    assert "gone.bin" in run(*shlex.split(advice)).stderr.splitlines()[-1]
    assert run("check", out).returncode == 0
    assert files(out).keys() == before.keys() - {f"{site.folder}/gone.bin"}
    assert followed(out, site.url("/topic-1")) == [site.url("/gone.bin")]


@pytest.mark.parametrize("pages", [1, 150], ids=["a line", "more than a buffer"])
def test_check_keeps_its_exit_status_when_nobody_reads(serve, crawl, out, pages):
    routes = {f"/{'long' * 30}{n}": "x" for n in range(pages)}
    crawl(serve({"/": page(*routes)} | routes))
    for path in out.glob("*/long*"):
        path.unlink()
    reading, writing = os.pipe()
    os.close(reading)
    assert subprocess.run([*COMMAND, "check", out], stdout=writing, stderr=writing).returncode == 1
    os.close(writing)


DAMAGE = {
    "cut": lambda db: os.truncate(db, db.stat().st_size // 2),
    "emptied": lambda db: os.truncate(db, 0),
    "overwritten": lambda db: db.write_bytes(b"rubbish" * 999),
    "deleted": Path.unlink,
    "deleted with its folder": lambda db: shutil.rmtree(db.parent),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_db_gets_a_command_that_works_and_costs_no_file(serve, crawl, out, damage):
    site = serve(handbook())
    crawl(site)
    before = files(out)
    DAMAGE[damage](out / ".spider/crawl.db")
    site.routes |= {"/topic-1": Reply("", 404), "/topic-2": "changed"}
    done = run(site.url(), "--out", out)
    assert (done.returncode != 0, files(out)) == (True, before)
    repaired = run(*shlex.split(re.search("`spider (.*)`", done.stderr)[1]))
    assert (repaired.returncode, "lacks 1 file of the old mirror" in repaired.stderr) == (0, True)
    assert run("check", out).returncode == 0
    assert set(before.values()) <= {*files(out).values(), *moved_aside(out)}
    assert files(out).keys() == before.keys()


def test_repair_leaves_a_sound_db_and_its_history_alone(serve, crawl, out):
    crawl(serve(handbook()))
    assert spider.update(out, repair=True).changes == {}
    assert list(out.glob(".spider/damaged-*")) == []


def test_a_read_only_mirror_can_be_searched_reported_on_and_served(serve, crawl, out, monkeypatch):
    """Root may write anywhere, so here it is the answer to "may I?" that says no."""
    crawl(serve({"/": "<title>Home</title>walrus"}))
    before, access = files(out / ".spider"), os.access
    monkeypatch.setattr("tempfile.tempdir", str(out.parent))
    monkeypatch.setattr(
        os, "access", lambda path, mode: not str(path).startswith(str(out)) and access(path, mode)
    )
    with spider.Mirror(out) as mirror, served(out) as server:
        assert [hit.title for hit in mirror.search("walrus")] == ["Home"]
        assert b"<mark>walrus" in get(server, "/_spider/search?q=walrus").body
    with CrawlDb(str(out)) as db:
        assert f'href="{out.as_uri()}/' in Path(write_report(db)).read_text()
    assert files(out / ".spider") == before


def test_a_suspended_process_does_not_blame_the_host(serve, out):
    is_suspended = threading.Event()
    site = serve({"/": lambda _: is_suspended.wait(30) and "in good time"})
    with start(site.url(), "--out", out, "--timeout", 1, "--retries", 0) as crawler:
        site.wait_for(site.paths)
        crawler.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, crawler.pid, os.WSTOPPED | os.WNOWAIT)
        is_suspended.set()
        time.sleep(1.3)
        crawler.send_signal(signal.SIGCONT)
    assert crawler.returncode == 0
