"""What the command says, and what its trace shows."""

import json
import os
import pty
import re
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest

from spider.cli.display import PlainDisplay
from spider.fetch.monitor import Progress
from tests.support.mirrors import files, run, start
from tests.support.web import HANG, Reply, page, raw


def test_the_trace_agrees_with_the_servers_log(serve, crawl):
    together = threading.Barrier(3)
    pages = {f"/{n}": lambda _: together.wait(30) is None or "ok" for n in range(6)}
    site = serve({"/": page(*pages)} | pages)
    crawl(site, trace="trace.json", per_host=3)
    events = json.loads(Path("trace.json").read_text())
    waits = [event for event in events if event["name"] == "RECEIVING"]
    assert sorted(event["args"]["url"] for event in waits) == sorted(
        site.url(r.path) for r in site.log
    )
    assert (
        max(sum(e["ts"] <= at["ts"] < e["ts"] + e["dur"] for e in waits) for at in waits)
        == site.peak
        == 3
    )
    assert len({event["tid"] for event in waits}) == site.connections
    assert {"epoll_wait", "CONNECTING", "hand-off", "job"} <= {event["name"] for event in events}
    counts = sorted(
        (event["ts"], event["args"]["pending"]) for event in events if event["ph"] == "C"
    )
    assert counts[-1][1] == 0


@pytest.mark.parametrize("no_color", ["", "1"])
def test_the_live_display_fits_and_passes_on_no_control_characters(serve, out, no_color):
    drawn = threading.Event()
    Path("hooks.py").write_text(
        "def find_links(page): assert page.body != b'bad', '\\x1b]0;owned\\x07'"
    )
    site = serve(
        {
            "/": page("/" + "long" * 40, "/bad", "/slow"),
            "/bad": "bad",
            "/slow": lambda _: drawn.wait(30) and "ok",
        }
    )
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80", "NO_COLOR": no_color}
    screen = b""
    with (
        start(site.url(), "--out", out, "--plugin", "hooks.py", stderr=theirs, env=environment),
        suppress(OSError),
    ):
        os.close(theirs)
        while True:
            screen += os.read(ours, 4096)
            if re.search(b"workers busy.*HTTP 404", screen, re.S):
                drawn.set()
    os.close(ours)
    live = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", screen.decode().partition("Fetched")[0])
    assert drawn.is_set()
    assert max(map(len, re.split("[\r\n]", live))) <= 80
    assert b"\x1b]" not in screen
    assert bool(re.search(rb"\x1b\[3\dm", screen)) is not bool(no_color)


def test_the_demo_can_be_repeated_into_one_folder(out):
    assert run("demo", "--out", out).returncode == 0
    first = files(out)
    assert "nothing has changed" in run("crawl", "--or-demo", "--out", out).stderr
    assert (files(out), len(first), run("check", out).returncode) == (first, 22, 0)


def test_quiet_prints_only_what_went_wrong(serve, out):
    site = serve({"/": page("/dead")})
    assert run(site.url(), "--out", out, "--quiet").stderr == ""
    site.routes["/dead"] = Reply("", 500)
    assert "HTTP 500" in run(site.url(), "--out", out, "--quiet", "--retries", 0).stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("stauts", "nearest is 'status'"),
        ("a.example --max-page 1", "nearest is --max-pages"),
        ("a.example --cookies none", "cannot read none"),
        ("a.example --plugin no.such", "cannot load plug-in"),
        ("crawl", "no URL"),
        ("status nowhere", "holds no mirror"),
        ("fetch nowhere", "not a segment"),
    ],
)
def test_bad_usage_is_explained_and_leaves_nothing(arguments, said):
    done = run(*arguments.split())
    assert (done.returncode, said in done.stderr, os.listdir()) == (2, True, [])


def test_a_closed_stderr_does_not_hide_the_exit_status(serve, out):
    site = serve({"/": Reply("", 500)})
    with start(site.url(), "--out", out, "--retries", 0) as crawler:
        crawler.stderr.close()
    assert crawler.returncode == 1


@pytest.mark.parametrize("options", [[], ["--plugin", "hooks.py"]], ids=["plain", "plug-in"])
def test_the_command_keeps_to_one_core_unless_a_plug_in_may_start_processes(serve, out, options):
    Path("hooks.py").write_text("def filter_url(url): return True")
    site, allowed = serve({"/": raw(HANG)}), os.sched_getaffinity(0)
    with start(site.url(), "--out", out, *options) as crawler:
        site.wait_for(site.paths)
        threads = map(int, os.listdir(f"/proc/{crawler.pid}/task"))
        cores = set().union(*map(os.sched_getaffinity, threads))
        crawler.kill()
    assert len(cores) == (len(allowed) if options else 1)


def test_progress_goes_on_counting_when_the_browser_takes_over(capsys, monkeypatch):
    monkeypatch.setattr(PlainDisplay, "every", 0.01)
    drawn = threading.Semaphore(0)
    with closing(PlainDisplay(verbose=False)) as display:
        display.watch(lambda: Progress(done=40, bytes=9000))
        display.watch(lambda: drawn.release() or Progress(done=2, pending=1))
        assert drawn.acquire(timeout=30)
    assert capsys.readouterr().err.splitlines()[-1].startswith("42 done, 1 pending")
