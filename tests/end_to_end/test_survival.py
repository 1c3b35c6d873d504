"""Kills, storms, full disks and other people's files cost no work."""

import os
import random
import resource
import signal
import sqlite3
import sys
import threading
from contextlib import closing

import pytest

import spider
from spider.content import read
from spider.crawler.discover import Discovery
from spider.engine.exchange import Exchange
from spider.engine.pool import WorkerPool
from spider.fetch import examine, fetcher
from spider.fetch.requests import Requests
from spider.mirror import relink
from spider.mirror.store import Store
from tests.support.mirrors import files, followed, records, run, start
from tests.support.web import CLOSE, HANG, RESET, Reply, page, raw, web_of


def test_kills_at_seeded_moments_give_the_same_mirror(serve, crawl, out):
    routes, killed = web_of(150), 0
    site = serve(routes)
    crawl(site, out="calm")
    for requests in random.Random(4).choices(range(2, 60), k=5):
        site.log.clear()
        delay = "12ms" if requests > 45 else "0"  # long enough for a commit to come first
        with start(site.url(), "--out", out, "--delay", delay) as crawler:

            def answer(request, last=requests, crawler=crawler):
                if len(site.log) >= last:
                    crawler.kill()
                return routes.get(request.path, Reply("", 404))

            site.routes = {"*": answer}
            killed += crawler.wait() == -signal.SIGKILL
    site.routes = routes
    assert killed >= 3
    assert crawl(site).ok
    assert files(out) == files("calm")


@pytest.mark.parametrize("writes", [1, 4])
def test_a_kill_while_relinking_gives_the_same_mirror(serve, crawl, out, monkeypatch, writes):
    class Killed(BaseException):
        pass

    def die_soon(*arguments):
        written.append(write_again(*arguments))
        if len(written) == writes:
            raise Killed

    site, write_again, written = serve(web_of(40)), relink.write_again, []
    crawl(site, out="calm")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(relink, "write_again", die_soon)
        crawl(site, max_pages=20)
    assert crawl(site).ok
    assert files(out) == files("calm")
    assert run("check", out).returncode == 0


def test_a_storm_gives_the_same_mirror(serve, crawl, out):
    routes = web_of(60)
    site = serve(routes)
    crawl(site, out="calm")
    cut = raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\ncut", CLOSE)

    def stormy(request):
        dice = random.Random(f"{request.path} {len(site.requests(request.path))}")
        if dice.random() < 0.2:
            return dice.choice([raw(RESET), raw(HANG), cut, Reply("", 503)])
        return routes.get(request.path, Reply("", 404))

    site.routes = {"*": stormy}
    assert crawl(site, retries=8, timeout=0.5).ok
    assert files(out) == files("calm")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_browsable_mirror_and_a_second_crawl_is_refused(
    serve, crawl, out, number
):
    site = serve({"/": page("/a", "/b"), "/a": page("/mute"), "/b": "b", "/mute": raw(HANG)})
    with start(site.url(), "--out", out, "--per-host", 1, "--workers", 1) as crawler:
        site.wait_for(lambda: site.requests("/mute"))
        second = run(site.url(), "--out", out)
        assert (second.returncode, "already running" in second.stderr) == (2, True)
        assert "running" in run("status", out).stdout
        crawler.send_signal(number)
        assert "same command resumes" in crawler.communicate()[1]
    assert crawler.returncode == 130
    assert followed(out, site.url("/a")) == [site.url("/mute")]
    site.routes["/mute"] = "at last"
    site.log.clear()
    assert crawl(site).ok
    assert (site.paths(), followed(out, site.url("/a"))) == (["/mute"], [b"at last"])


@pytest.mark.parametrize("limit", [150_000, 900_000])
def test_a_full_disk_stops_the_crawl_which_resumes_later(serve, crawl, out, limit):
    routes = web_of(30)
    site = serve(routes | {"/": page("/d0/0.html", "/big.bin"), "/big.bin": bytes(1_000_000)})
    crawl(site, out="calm")
    done = run(
        site.url(),
        "--out",
        out,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert (done.returncode, "cannot write" in done.stderr) == (1, True)
    site.routes["/big.bin"] = Reply(bytes(1_000_000))
    assert crawl(site).ok
    assert files(out) == files("calm")


def test_few_file_descriptors_mean_fewer_connections(serve, out):
    sites = [serve(web_of(5), f"127.0.0.{n}") for n in range(1, 31)]
    done = run(
        *(s.url() for s in sites),
        "--out",
        out,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
    )
    assert (done.returncode, "ulimit" in done.stderr) == (0, True)
    assert len(files(out)) == 30 * 8 + 1


def test_a_bug_in_a_worker_fails_one_url(serve, crawl, out, monkeypatch):
    monkeypatch.setattr(
        examine, "read", lambda data, *rest: 1 / 0 if data == b"bad" else read.read(data, *rest)
    )
    site = serve({"/": page("/bad", "/good"), "/bad": "bad", "/good": "good"})
    assert crawl(site).exit_status == 1
    assert followed(out, site.url()) == [site.url("/bad"), b"good"]
    assert "ZeroDivisionError" in records(out)["/bad"].reason


@pytest.mark.parametrize(
    ("owner", "method", "url_of"),
    [
        (Requests, "make", lambda _, job: job.url),
        (Exchange, "receive", lambda exchange, _: exchange.response.request.url),
        (Requests, "note", lambda _, job, response: job.url),
        (Discovery, "discover", lambda _, job, outcome, comparison: outcome.payload and job.url),
    ],
    ids=["making the request", "receiving", "taking the response", "discovering"],
)
def test_a_bug_on_the_loop_or_under_the_lock_fails_one_url(
    serve, crawl, out, monkeypatch, owner, method, url_of
):
    site = serve({"/": page("/bad", "/good"), "/bad": "bad", "/good": "good"})
    real = getattr(owner, method)
    monkeypatch.setattr(
        owner, method, lambda *given: 1 / 0 if url_of(*given) == site.url("/bad") else real(*given)
    )
    assert crawl(site).exit_status == 1
    assert followed(out, site.url()) == [site.url("/bad"), b"good"]
    assert "ZeroDivisionError" in records(out)["/bad"].reason


def test_a_host_name_with_an_empty_label_fails_one_url(serve, crawl, out, certify, name_server):
    mistyped = serve({}, tls=certify("localhost")).url("/x.png", host="a..localhost")
    site = serve({"/": page("/a", text=f'<img src="{mistyped}">'), "/a": "a"})
    crawl(site, external_assets=True, nameserver=name_server({}).address, retries=0)
    assert followed(out, site.url()) == [b"a"]
    assert "not a valid host name" in records(out)["/x.png"].reason


def test_other_peoples_files_are_safe(serve, crawl, out):
    site, other = serve({"/": "site"}), serve({"/": "other"}, "127.0.0.2")
    mine = {"index.html": b"mine", f"{other.folder}/notes": b"mine"}
    for name, data in mine.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(data)
    with pytest.raises(spider.UsageError, match="spider did not make it"):
        crawl(other)
    assert crawl(site).entry == out / site.folder / "index.html"
    assert (files(out), other.log) == (mine | {f"{site.folder}/index.html": b"site"}, [])


def test_a_newer_crawl_db_is_refused_untouched(serve, crawl, out):
    site = serve({"/": "ok"})
    crawl(site)
    with closing(sqlite3.connect(out / ".spider/crawl.db")) as db:
        db.execute("PRAGMA user_version = 99")
    before = files(out / ".spider")
    for command in (["crawl", "--out", out], ["status", out]):
        done = run(*command)
        assert (done.returncode, "newer" in done.stderr) == (2, True)
    assert files(out / ".spider") == before


def test_a_damaged_crawl_db_is_named(out):
    (out / ".spider").mkdir(parents=True)
    (out / ".spider/crawl.db").write_bytes(b"rubbish" * 999)
    for command in (["crawl", "--out", out], ["status", out]):
        done = run(*command)
        assert (done.returncode, "crawl db" in done.stderr) == (1, True)


def test_the_api_runs_in_any_thread_and_leaves_nothing_behind(serve, crawl, name_server):
    site, dns = serve(web_of(9)), name_server({"a.test": ["127.0.0.1"]})

    def held():
        threads = {thread for thread in threading.enumerate() if thread.name != "test server"}
        return threads, signal.getsignal(signal.SIGINT), len(os.listdir("/proc/self/fd"))

    before, results = held(), []
    thread = threading.Thread(
        target=lambda: results.append(crawl(site.url(host="a.test"), nameserver=dns.address))
    )
    thread.start()
    thread.join()
    for conversation in set(threading.enumerate()) - before[0] - {site._thread, dns._thread}:
        conversation.join(30 if conversation.name == "test server" else 0)
    assert results[0].saved == 12
    assert held()[:2] == before[:2]
    assert held()[2] <= before[2]


@pytest.mark.parametrize("options", [{}, {"workers": 5}], ids=["by default", "five"])
def test_all_workers_work_at_once(serve, crawl, monkeypatch, options):
    write, together = Store.write, threading.Barrier(options.get("workers", 2))

    def slow_write(store, name, *data):
        if "page" in name:
            together.wait(30)
        write(store, name, *data)

    monkeypatch.setattr(Store, "write", slow_write)
    pages = {f"/page{n}": "text" for n in range(together.parties)}
    assert crawl(serve({"/": page(*pages), **pages}), **options).ok


def test_the_loop_holds_back_for_slow_workers_and_goes_on_when_they_catch_up(
    serve, crawl, monkeypatch
):
    submit, write = WorkerPool.submit, Store.write
    is_holding_back, backlogs = threading.Event(), []

    def watched_submit(pool, label, task):
        submit(pool, label, task)
        backlogs.append(pool.backlog())
        if backlogs[-1] >= 8:
            is_holding_back.set()

    def slow_write(store, name, *data):
        if "page" in name:
            assert is_holding_back.wait(30)
        write(store, name, *data)

    monkeypatch.setattr("spider.core.dispatcher.MAX_BACKLOG", 8)
    monkeypatch.setattr(fetcher, "CHECKPOINT_EVERY", 3600)  # its tasks would count as backlog
    monkeypatch.setattr(WorkerPool, "submit", watched_submit)
    monkeypatch.setattr(Store, "write", slow_write)
    pages = {f"/page{n}.pdf": Reply("text", type="application/pdf") for n in range(100)}
    assert crawl(serve({"/": page(*pages), **pages}), per_host=1).saved == 101
    assert 8 <= max(backlogs) <= 2 * 8 + 1  # a batch on top of a backlog, and the wake-up


def test_a_plain_page_of_a_first_crawl_passes_the_features_by(serve, crawl):
    def answer(request):
        number = int(request.path.strip("/.html") or 0)
        (watching.set if number == 2 else watching.clear)()
        return page(f"/{number + 1}.html") if number < 4 else "end"

    def note(frame, event, _):
        if event == "call" and watching.is_set():
            called.add(frame.f_globals.get("__name__"))

    site, watching, called = serve({"/robots.txt": "", "*": answer}), threading.Event(), set()
    threading.setprofile(note)
    sys.setprofile(note)
    try:
        crawl(site, delay="100ms")
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    assert "spider.core.dispatcher" in called
    features = ("history", "editions", "credentials", "cookies", "judge", "damage", "comparison")
    assert not {name for name in called if str(name).rpartition(".")[2] in features}
