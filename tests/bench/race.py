"""spider beside its peers. Each tool does the whole job: fetch, save, and convert the links."""

import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tests.bench.sites import locate, nginx, scratch

SPIDER = str(Path(sys.executable).with_name("spider"))
PLAIN = ("--no-browser", "--no-external-assets")  # The manuals name hosts that are not ours.
COMMANDS = {  # the command, its flags for so many requests in flight, and those for TLS
    "spider": (
        "{spider} crawl {url} --out out --quiet " + " ".join(PLAIN),
        "--per-host {n}",
        "--ca-file {ca}",
    ),
    "wget": ("wget -q -m -k -E -p -np -P out {url}", "", "--ca-certificate={ca}"),
    "wget2": (
        "wget2 -q -m -k -E -p -np -P out {url}",
        "--max-threads={threads} --http2-request-window={n}",
        "--ca-certificate={ca} --no-ocsp --no-hsts --no-hpkp --no-tls-resume",
    ),
    "httrack": (
        "httrack {url} -O out -q -Q -%c0 -A0 -#L10000000 --disable-security-limits -* +{host}/*",
        "-c{n}",
        "",
    ),
}


class Run(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float
    status: int


def measure(command, folder, limit=900):
    usage = Path(folder, "usage")
    timer = [
        shutil.which("time"),
        "-q",
        "-o",
        usage,
        "-f",
        "%U %S %M",
        "timeout",
        "-k",
        "2",
        str(limit),
    ]
    began = time.perf_counter()
    done = subprocess.run([*timer, *map(str, command)], cwd=folder, capture_output=True)
    wall = time.perf_counter() - began
    user, system, peak_kb = map(float, usage.read_text().split())
    return Run(wall, user + system, peak_kb / 1024, done.returncode)


def race(site, tools, latency_ms=0, runs=3, https=False, in_flight=8):
    """Runs are interleaved, so that a slow spell of the machine hits all tools alike.

    With `in_flight` 0, each tool has its own defaults.
    """
    results = {tool: [] for tool in tools}
    with scratch() as work, nginx(locate(site, work), work, latency_ms, https) as url:
        values = {
            "spider": shlex.quote(SPIDER),
            "url": url,
            "host": url.split("/")[2],
            "n": in_flight,
            "threads": 1 if https else in_flight,
            "ca": work / "ca.pem",
        }
        for _ in range(runs):
            for tool in tools:
                (log := work / "access.log").write_text("")
                always, parallel, secure = COMMANDS[tool]
                command = f"{always} {parallel if in_flight else ''} {secure if https else ''}"
                with tempfile.TemporaryDirectory(dir=work) as folder:
                    run = measure(shlex.split(command.format(**values)), folder)
                fetched = {line for line in log.read_text().splitlines() if line.startswith("200 ")}
                results[tool].append((run, len(fetched)))
    walls = {tool: statistics.median(run.wall for run, _ in results[tool]) for tool in tools}
    how = f"{'https' if https else 'http'}, {latency_ms} ms, {in_flight or 'default'} in flight"
    print(f"{site}, {how}, median of {runs}")
    for tool, done in results.items():
        cpu, peak = (
            statistics.median(run.cpu for run, _ in done),
            max(run.peak_mb for run, _ in done),
        )
        ratio = (
            f"spider/{tool} {walls['spider'] / walls[tool]:.2f}"
            if tool != "spider" and "spider" in walls
            else ""
        )
        fetched, status = min(count for _, count in done), max(run.status for run, _ in done)
        print(
            f"  {tool:8}{walls[tool]:8.2f} s{cpu:8.2f} s cpu{peak:5.0f} MB"
            f"{fetched:8} URLs  exit {status}  {ratio}"
        )
    return walls
