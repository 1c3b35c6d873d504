"""Benchmarks of spider alone: scale, endurance, updating and clusters. Each prints its figures."""

import asyncio
import os
import random
import resource
import shutil
import signal
import statistics
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote

import lxml.html

import spider
from spider.content.read import read
from spider.content.urls import resolve
from spider.rounds.merge import Merger
from tests.bench.race import PLAIN, SPIDER, measure
from tests.bench.sites import MANUALS, grow_tree, locate, nginx, scratch
from tests.support.mirrors import files, run, start
from tests.support.web import CLOSE, HANG, RESET, Reply, Site, page, raw


def flags_for(url, work):
    own = ["--ca-file", work / "ca.pem"] if url.startswith("https") else ["--per-host", 8]
    return [*PLAIN, *own]


def crawl(url, work, out, *options):
    return measure(
        [SPIDER, "crawl", url, "--out", out, "-q", *flags_for(url, work), *options], work
    )


def startup():
    with scratch() as work:
        walls = [measure([SPIDER, "--help"], work).wall for _ in range(9)]
        print(f"--help: {statistics.median(walls):.3f} s")


def idle():
    def cpu_seconds(pid):
        fields = Path(f"/proc/{pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    site = Site({"/": raw(HANG)})
    with scratch() as work, start(site.url(), "--out", work) as crawler:
        site.wait_for(site.paths)
        before = cpu_seconds(crawler.pid)
        time.sleep(10)
        print(
            f"waiting on a silent server: {(cpu_seconds(crawler.pid) - before) * 10:.1f}% of a core"
        )
        crawler.kill()
    site.close()


def growth():
    """The small crawl repeats on one core while the large runs on another, so noise hits both."""

    def crawls(pages, core):
        os.sched_setaffinity(0, [core])  # of this thread, and so of what it starts
        with scratch() as work, nginx(grow_tree(work / "tree", pages), work) as url:
            grown.wait()
            while not large_is_done.is_set():
                shutil.rmtree(work / "out", ignore_errors=True)
                runs[pages].append(crawl(url, work, "out"))
                if pages == 200_000:
                    large_is_done.set()
                    report = measure([SPIDER, "report", "out"], work)
                    size = (work / "out/.spider/report.html").stat().st_size
                    print(f"report of {pages:,} URLs: {report.wall:.1f} s, {size / 1000:.0f} kB")

    runs, grown, large_is_done = {20_000: [], 200_000: []}, threading.Barrier(2), threading.Event()
    threads = [
        threading.Thread(target=crawls, args=pair)
        for pair in zip(runs, os.sched_getaffinity(0), strict=False)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    small, large = (statistics.mean(run.wall for run in runs[n]) / n for n in runs)
    [done] = runs[200_000]
    print(
        f"200,000 pages: {done.wall:.0f} s, {done.peak_mb:.0f} MB, exit {done.status}; "
        f"{large / small:.2f} times the time per page of {len(runs[20_000])} crawls of 20,000"
    )


def big_file(https=False):
    with scratch() as work:
        (work / "site").mkdir()
        (work / "site/index.html").write_text(page("big.iso"))
        with open(work / "site/big.iso", "wb") as file:
            file.truncate(2 * 10**9)
        with nginx(work / "site", work, https=https) as url:
            done = crawl(url, work, "out")
        size = next(work.glob("out/*/big.iso")).stat().st_size
    print(f"a file of {size:,} bytes: {done.wall:.1f} s, {done.peak_mb:.0f} MB, exit {done.status}")


def many_hosts():
    """1,000 hosts of 13 pages, each answer held back by half a second."""
    open_now, peak, served = Counter(), Counter(), Counter()

    async def converse(reader, writer):
        host = writer.get_extra_info("sockname")[0]
        for key in (host, "all"):
            open_now[key] += 1
            peak[key] = max(peak[key], open_now[key])
        try:
            while await reader.readuntil(b"\r\n\r\n"):
                await asyncio.sleep(0.5)
                served[host] += 1
                body = page(*range(12)).encode()
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()
        open_now.subtract([host, "all"])

    async def main(work):
        addresses = [f"127.1.{n // 250}.{n % 250 + 1}" for n in range(1000)]
        servers = [await asyncio.start_server(converse, address, 0) for address in addresses]
        (work / "seeds").write_text(
            "\n".join("http://{}:{}/".format(*s.sockets[0].getsockname()) for s in servers)
        )
        command = [SPIDER, "crawl", "--seeds", "seeds", "--connections", 500, "--per-host", 2]
        return await asyncio.to_thread(measure, command, work)

    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with scratch() as work:
        done = asyncio.run(main(work))
    print(
        f"{len(served)} hosts, {served.total():,} requests: {done.wall:.1f} s, "
        f"{done.peak_mb:.0f} MB, exit {done.status}; "
        f"at most {peak.pop('all')} connections, and {max(peak.values())} to one host (limit 2)"
    )


def kills(https=False):
    """A run after the end would be an update, so a finished mirror is compared and deleted."""
    dice, killed, relinking, mirrors = random.Random(1), 0, 0, []
    with scratch() as work, nginx(locate("postgres", work), work, 20, https) as url:
        crawl(url, work, "calm", "--no-http2")
        while killed < 20:
            interrupt = killed % 3 == 1  # so that there is much to relink when the kill comes
            with start(url, "--out", work / "out", *flags_for(url, work)) as crawler:
                time.sleep(dice.uniform(0.05, 1.2))
                if interrupt:
                    crawler.send_signal(signal.SIGINT)
                    time.sleep(dice.uniform(0.01, 0.08))
                crawler.kill()
            if crawler.returncode == -signal.SIGKILL:
                killed, relinking = killed + 1, relinking + interrupt
            elif crawler.returncode == 0:
                mirrors.append(files(work / "out") == files(work / "calm"))
                shutil.rmtree(work / "out")
        crawl(url, work, "out")
        mirrors.append(
            files(work / "out") == files(work / "calm")
            and not run("check", work / "out").returncode
        )
    print(
        f"{killed} kills, {relinking} of them while stopping and relinking; same mirror: {mirrors}"
    )


def interrupt():
    with scratch() as work, nginx(locate("python", work), work, latency_ms=20) as url:
        took = []
        for moment in (0.7, 1.2, 1.7):
            with start(url, "--out", work / str(moment), *flags_for(url, work)) as crawler:
                time.sleep(moment)
                began = time.monotonic()
                crawler.send_signal(signal.SIGINT)
            took.append(
                (
                    round(time.monotonic() - began, 2),
                    crawler.returncode,
                    run("check", work / str(moment)).returncode,
                )
            )
    print(f"Ctrl-C on the Python manual (seconds, exit status, status of check): {took}")


def storm():
    """Resets, stalls, cut bodies and 503s on 20% of the requests."""
    root, tries, lock = locate("postgres", None), Counter(), threading.Lock()
    faults = [
        raw(RESET),
        raw(HANG),
        raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\ncut", CLOSE),
        Reply("", 503),
    ]

    def calm(request):
        file = root / unquote(request.path[1:])
        return file.read_bytes() if file.is_file() else Reply("", 404)

    def stormy(request):
        with lock:
            tries[request.path] += 1
            dice = random.Random(f"{request.path} {tries[request.path]}")
        return dice.choice(faults) if dice.random() < 0.2 else calm(request)

    site = Site({"*": calm})
    with scratch() as work:
        crawl(site.url("/index.html"), work, "calm")
        site.routes["*"] = stormy
        done = crawl(site.url("/index.html"), work, "out", "--retries", 8, "--timeout", 1)
        same = files(work / "out") == files(work / "calm")
    site.close()
    print(
        f"storm: {tries.total():,} requests for {len(tries):,} URLs, {done.wall:.0f} s, "
        f"exit {done.status}; same mirror: {same}"
    )


def update():
    with scratch() as work:
        root = shutil.copytree(locate("python", work), work / "site", ignore_dangling_symlinks=True)
        with nginx(root, work) as url:
            first = crawl(url, work, "out")
            written = {
                name: (work / "out" / name).stat().st_mtime_ns for name in files(work / "out")
            }
            (log := work / "access.log").write_text("")
            again = crawl(url, work, "out")
            sent = sum(line.startswith("200 ") for line in log.read_text().splitlines())
            rewritten = sum(
                (work / "out" / name).stat().st_mtime_ns != then for name, then in written.items()
            )
            print(
                f"update: {again.wall:.2f} s after {first.wall:.2f} s "
                f"({again.wall / first.wall:.0%}); {sent} sent again, {rewritten} rewritten"
            )

            for name, addition in (
                ("about", '<a href="added.html">new</a>'),
                ("bugs", "edit"),
                ("glossary", "edit"),
            ):
                with open(root / f"{name}.html", "a") as file:
                    file.write(addition)
            (root / "added.html").write_text("<p>new")
            (root / "library/turtle.html").unlink()
            crawl(url, work, "out", "--prune")
            crawl(url, work, "fresh")
        print(run("changes", work / "out").stdout, end="")
        updated, fresh = files(work / "out"), files(work / "fresh")
        print(
            f"same as a fresh mirror: {fresh.items() <= updated.items()}, "
            f"but for {sorted(updated.keys() - fresh)}"
        )


def large_update():
    """100,000 pages: an update that finds no change, and the search index."""
    with scratch() as work, nginx(grow_tree(work / "tree", 100_000), work) as url:
        first, again = crawl(url, work, "out"), crawl(url, work, "out")
        indexed, asked = (measure([SPIDER, "search", "out", "words"], work) for _ in range(2))
    print(
        f"100,000 pages: {first.wall:.1f} s, then {again.wall:.1f} s"
        f" ({again.wall / first.wall:.0%}) to update; {indexed.wall:.1f} s to index,"
        f" then {asked.wall:.1f} s to find them all"
    )


def history():
    """What `.spider/` costs beside the Python manual, and what unchanged updates add to it."""

    def stored():
        return sum(map(len, files(work / "out/.spider").values()))

    with scratch() as work, nginx(locate("python", work), work) as url:
        crawl(url, work, "out")
        mirror, first = sum(map(len, files(work / "out").values())), stored()
        for _ in range(10):
            run("update", work / "out")
        print(
            f".spider/ is {first / 1e6:.1f} MB, {first / mirror:.1%} of the mirror's "
            f"{mirror / 1e6:.1f} MB; ten unchanged updates add {stored() / first - 1:.2%}"
        )


def search():
    with scratch() as work:
        with nginx(locate("postgres", work), work) as url:
            crawl(url, work, "out")
        walls = [
            measure([SPIDER, "search", "out", words], work).wall
            for words in ("x", "vacuum", "create index", "write-ahead log")
        ]
    print(f"search: {walls[0]:.1f} s to index, then at most {max(walls[1:]):.2f} s")


def cluster():
    """Eight sites of 2,000 pages. The time that merging takes is the coordinator's ceiling."""
    merging, merge = [], Merger.merge

    def timed(*arguments):
        began = time.thread_time()
        merged = merge(*arguments)
        merging.append(time.thread_time() - began)
        return merged

    Merger.merge = timed
    with scratch() as work, ExitStack() as servers:
        root, urls = grow_tree(work / "tree", 2000), []
        for n in range(8):
            (work / str(n)).mkdir()
            urls.append(servers.enter_context(nginx(root, work / str(n))))
        for address in (None, "local:1", "local:2"):
            merging.clear()
            result = spider.crawl(urls, work / f"out-{address}", cluster=address)
            ceiling = (
                f"; merging alone {result.fetched / sum(merging):.0f} pages/s" if merging else ""
            )
            stored = (
                sum(path.stat().st_size for path in (result.out / ".spider").glob("crawl.db*"))
                / result.fetched
            )
            print(
                f"{address or 'no cluster'}: {result.fetched / result.seconds:.0f} pages/s"
                f"{ceiling}; {stored:.0f} bytes of crawl db a page"
            )
    Merger.merge = merge


def lexer():
    """Our reading of every page of the manuals, against lxml's."""
    for site in MANUALS:
        pages, differing = sorted(locate(site, None).rglob("*.html")), 0
        for path in pages:
            data, url = path.read_bytes(), f"http://h{path}"
            values = lxml.html.fromstring(data).xpath(
                "//a/@href | //link/@href | //img/@src | //script/@src"
            )
            expected = {resolve(url, value) for value in values if value.partition("#")[0]} - {None}
            differing += not expected <= set(read(data, url, "", "text/html").urls)
        print(f"{site}: lxml finds a link that we miss in {differing} of {len(pages):,} pages")


TRIALS = {
    trial.__name__: trial
    for trial in (
        startup,
        idle,
        growth,
        big_file,
        many_hosts,
        kills,
        interrupt,
        storm,
        update,
        large_update,
        history,
        search,
        lexer,
        cluster,
    )
}
