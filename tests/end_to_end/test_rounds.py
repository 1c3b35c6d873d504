"""Rounds give the same mirror as a plain crawl: by hand, on local workers, on a real cluster."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from spider.cli.main import main
from tests.support.mirrors import files, records, run, start
from tests.support.network import closed_port
from tests.support.web import HANG, Reply, page, raw, web_of


@pytest.fixture
def sites(serve, crawl):
    """Three sites, listed in ./seeds, and their plain mirror in ./plain."""
    sites = [serve(web_of(12), f"127.0.0.{n}") for n in (1, 2, 3)]
    sites[0].routes |= {
        "/robots.txt": "User-agent: *\nDisallow: /private\nSitemap: /m.xml",
        "/m.xml": "<urlset><url><loc>/orphan</loc></url></urlset>",
        "/orphan": "orphan",
        "/": Reply(
            page("/d0/0.html", "/private", "/members", "/big.bin"), headers={"Set-Cookie": "in=1"}
        ),
        "/members": lambda request: f"cookie: {request.headers.get('cookie')}",
        "/big.bin": bytes(5_000_000),
    }
    Path("seeds").write_text("\n".join(site.url() for site in sites))
    crawl(*sites, out="plain")
    for site in sites:
        site.log.clear()
        site.peak = 0
    return sites


@pytest.fixture
def step(capsys):
    def step(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        step.said = (captured := capsys.readouterr()).err
        return captured.out.split()

    return step


def urls_in(segment):
    return [entry["url"] for entry in json.loads(Path(segment, "segment.json").read_text())["urls"]]


def test_the_four_steps_by_hand(sites, step, out):
    step("inject", out, "seeds")
    while segments := step("generate", out, "--parts", 2):
        hosts = [{url.split("/")[2] for url in urls_in(segment)} for segment in segments]
        assert sum(map(len, hosts)) == len(set().union(*hosts))
        segments = [shutil.move(segment, Path(segment).name) for segment in segments]
        step("merge", out, *segments, status=2)
        assert f"{segments[0]} is unfinished" in step.said
        for segment in segments * 2:
            step("fetch", segment)
        step("merge", out, *segments)
        before = files(out), records(out)
        step("merge", out, *segments)
        assert (files(out), records(out)) == before
    assert files(out) == files("plain")
    assert all(len(site.log) == len({request.path for request in site.log}) for site in sites)


def test_generate_takes_the_best_and_leases_them(step, out):
    Path("seeds").write_text(
        "a.test\tnutch.score=1\nb.test\tnutch.score=3\nc.test\tnutch.score=2\nd.test/no"
    )
    step("inject", out, "seeds", "--exclude", "/no")
    Path("seeds").write_text("HTTPS://A.test:443/\tnutch.score=9")
    step("inject", out, "seeds")
    assert urls_in(*step("generate", out, "--top", 1)) == ["https://b.test/"]
    assert urls_in(*step("generate", out, "--top", 1, "--lease", "1ms")) == ["https://c.test/"]
    time.sleep(0.002)
    assert urls_in(*step("generate", out)) == ["https://c.test/", "https://a.test/"]
    assert step("generate", out) == []


def test_a_fetch_can_be_run_again_after_a_kill(sites, step, out):
    step("inject", out, "seeds")
    [segment] = step("generate", out, "--delay", "200ms")
    with start("fetch", segment) as fetcher:
        sites[0].wait_for(lambda: sites[0].log)
        fetcher.kill()
    step("fetch", segment)
    step("merge", out, segment)
    assert len(files(out)) == 4


def test_a_segment_of_another_mirror_or_version_is_refused(sites, step, out):
    step("inject", out, "seeds")
    [segment] = step("generate", out)
    step("fetch", segment)
    step("merge", "plain", segment, status=2)
    assert "another mirror" in step.said
    order = Path(segment, "segment.json")
    order.write_text(json.dumps(json.loads(order.read_text()) | {"format": 99}))
    step("merge", out, segment, status=2)
    assert "newer spider" in step.said


def test_a_late_segment_does_not_undo_a_newer_one(serve, step, out):
    site = serve({"/": "old"})
    Path("seeds").write_text(f"{site.url()}\tnutch.fetchInterval.fixed=0.001")
    step("inject", out, "seeds")
    segments = []
    for text in ("old", "new"):
        site.routes["/"] = text
        segments += step("generate", out, "--lease", "0.001ms")
        step("fetch", segments[-1])
    step("merge", out, segments[1])
    time.sleep(0.002)
    assert step("generate", out)
    step("merge", out, segments[0])
    assert files(out)[f"{site.folder}/index.html"] == b"new"


def test_a_slow_host_holds_up_no_other_and_ctrl_c_keeps_what_was_fetched(serve, out):
    slow = serve({"/": page("/saved", "/mute"), "/saved": "saved", "/mute": raw(HANG)})
    routes = {"/": page("/1")} | {f"/{n}": page(f"/{n + 1}") for n in (1, 2, 3)}
    fast = [serve(routes, f"127.0.0.{n}") for n in range(2, 10)]
    command = [
        *(site.url() for site in (slow, *fast)),
        "--out",
        out,
        "--per-host",
        1,
        "--timeout",
        600,
    ]
    with start(*command, "--cluster", "local:1", process_group=0) as coordinator:
        slow.wait_for(lambda: slow.requests("/mute"))
        for site in fast:
            site.wait_for(lambda site=site: site.requests("/4"))
        os.killpg(coordinator.pid, signal.SIGINT)
        said = coordinator.communicate()[1]
    assert (coordinator.returncode, "Traceback" in said) == (130, False), said
    assert files(out)[f"{slow.folder}/saved.html"] == b"saved"


def test_local_workers(sites, out):
    done = run("crawl", "--seeds", "seeds", "--out", out, "--cluster", "local:2", "--quiet")
    assert (done.returncode, done.stderr) == (0, "")
    assert files(out) == files("plain")


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and its two workers."""
    dask = [sys.executable, "-m", "dask"]
    common = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        "at.json",
    ]
    worker = [*dask, "worker", "--no-nanny", "--nthreads", "1", "--local-directory", str(tmp_path)]
    commands = [[*dask, "scheduler", "--port", "0"], worker, worker]
    processes = [
        subprocess.Popen([*command, *common], stderr=subprocess.DEVNULL) for command in commands
    ]
    try:
        from distributed import Client

        with Client(scheduler_file="at.json", timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_real_cluster_survives_kills_and_stays_polite(sites, cluster, out):
    (address, workers), delay = cluster, 0.3
    command = [
        "crawl",
        "--seeds",
        "seeds",
        "--out",
        out,
        "--cluster",
        address,
        "--per-host",
        1,
        "--delay",
        delay,
    ]
    with start(*command) as coordinator:
        sites[1].wait_for(lambda: len(sites[1].log) >= 6)
        coordinator.kill()
    with start(*command) as coordinator:
        sites[1].wait_for(lambda: len(sites[1].log) >= 12)
        workers[0].kill()
        said = coordinator.communicate()[1]
    assert (coordinator.returncode, "Traceback" in said) == (0, False), said
    assert files(out) == files("plain")
    for site in sites:
        assert site.peak == 1
        gaps = [b.began - a.began for a, b in itertools.pairwise(site.log)]
        assert min(gaps) >= delay - 0.001  # the wall clock may run a little slower than spider's


def test_an_unreachable_scheduler(step, monkeypatch):
    monkeypatch.setattr("spider.rounds.cluster.CONNECT_TIMEOUT", 0.3)
    with closed_port() as holder:
        step("a.test", "--cluster", f"tcp://127.0.0.1:{holder.getsockname()[1]}", status=1)
    assert "cannot reach a Dask scheduler" in step.said


def test_without_dask_it_says_how_to_get_it(step, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    step("a.test", "--cluster", "local:2", status=2)
    assert "pip install '.[cluster]'" in step.said
