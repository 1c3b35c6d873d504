"""`crawl --cluster`: generate, fetch on a worker, merge, until nothing waits.

Rounds overlap. Each segment is merged as soon as it is done, and its hosts go straight into new
ones, so a slow host holds up only its own segment. A queue key is in one segment at a time, which
is all that politeness needs. This process alone writes the crawl db, so killing it loses only the
segments under way.
"""

import math
import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue

from spider.account.result import CrawlResult
from spider.config.options import Settings
from spider.content.links import Kind
from spider.crawler.run import open_run
from spider.db.database import state_path
from spider.errors import SpiderError
from spider.fetch.asking import Asker
from spider.fetch.monitor import Monitor, Progress
from spider.frontier.job import Job
from spider.policy import reasons
from spider.rounds.cluster import Cluster, SegmentLostError, connect
from spider.rounds.generate import QueueKeys, make_order, mirror_id, partition
from spider.rounds.merge import Merged, Merger
from spider.rounds.segment import Order

SEGMENTS_PER_WORKER = 4
MOST_KEYS, MOST_URLS, MOST_URLS_OF_HOST = 64, 4000, 1000  # in one segment
TIME_LIMIT, WRAP_UP_TIME = 10.0, 1.0
MOST_LOSSES_IN_A_ROW = 20
LOOK_FOR_WORKERS_EVERY = 2.0


class Coordinator:
    """All of it belongs to the thread that calls `run`, but for the queue `_ended`."""

    def __init__(self, settings: Settings, monitor: Monitor) -> None:
        self._settings = settings
        self._monitor = monitor
        self._key_of = QueueKeys(settings)
        self._ended: SimpleQueue[Order | None] = SimpleQueue()  # safe in a signal handler
        self._stopped = False
        self._asker: Asker | None = None
        self._offered: dict[str, None] = {}  # hosts that may have URLs waiting, oldest first
        self._given_up: set[str] = set()
        self._under_way: dict[str, Order] = {}
        self._slow: set[str] = set()
        self._allowance = math.inf if settings.max_pages is None else settings.max_pages
        self._losses = 0
        self._progress = Progress()

    def run(self) -> CrawlResult:
        settings = self._settings
        self._inbox = state_path(settings.out, "spool/segment")
        scratch = os.path.abspath(state_path(settings.out, "dask"))
        with open_run(settings, self._monitor) as run, run.space.db.lock, ExitStack() as cleanup:
            self._run, self._space = run, run.space
            cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
            cluster = cleanup.enter_context(connect(settings.cluster or "", scratch))
            mirror = mirror_id(run.space)
            self._offer(run.begin())
            cluster.discard(mirror)  # what a killed coordinator left running
            self._asker = run.asker
            run.keep_host_states(run.look_before_fetching(run.space.host_states()))
            self._monitor.watch(lambda: self._progress)
            try:
                self._run_rounds(cluster)
                self._keep_what_is_fetched(cluster, mirror)
            finally:
                cluster.abandon(mirror)
            if not self._stopped:
                run.look_after_fetching(run.space.host_states())
            return run.finish(
                complete=not self._stopped and not self._offered,
                fetched=self._progress.done,
                interrupted=self._stopped,
            )

    def stop(self) -> None:
        self._stopped = True
        self._ended.put(None)
        if self._asker:
            self._asker.stop()

    def _offer(self, waiting: Mapping[str, int]) -> None:
        """So many more URLs of each host wait in the crawl db for a segment to take them."""
        self._offered |= dict.fromkeys(waiting)
        self._progress.pending += sum(waiting.values())

    def _run_rounds(self, cluster: Cluster) -> None:
        while not self._stopped:
            if workers := cluster.workers():
                self._start_segments(cluster, workers, slow=False)
                self._start_segments(cluster, workers, slow=True)
            elif not self._progress.waits:
                self._monitor.say("The scheduler has no workers yet: start some with `dask worker`")
            if not self._under_way and not (self._offered and self._allowance > 0):
                return
            progress = self._progress
            progress.waits = [] if workers else [("the cluster", "waits for a worker")]
            progress.workers = len(workers)
            progress.busy_workers = min(len(self._under_way), len(workers))
            progress.hosts = sum(len(order.hosts) for order in self._under_way.values())
            with suppress(Empty):
                if order := self._ended.get(timeout=LOOK_FOR_WORKERS_EVERY):
                    self._merge(cluster, order)

    def _keep_what_is_fetched(self, cluster: Cluster, mirror: str) -> None:
        cluster.wrap_up(mirror)
        with suppress(Empty):
            while self._under_way:
                if order := self._ended.get(timeout=WRAP_UP_TIME):
                    self._merge(cluster, order)

    def _start_segments(self, cluster: Cluster, workers: list[str], *, slow: bool) -> None:
        """Slow hosts have segments and places of their own, so that they hold up no others."""
        # A rate or a quota holds within one segment, so then there is only one at a time.
        if self._settings.limit_rate or self._settings.quota:
            free = 1 - len(self._under_way)
        else:
            taken = sum(order.patient == slow for order in self._under_way.values())
            free = SEGMENTS_PER_WORKER * len(workers) - taken
        busy = {self._key_of(host) for order in self._under_way.values() for host in order.hosts}
        groups: dict[str, list[Job]] = {}
        room = free * MOST_URLS
        for host in list(self._offered):
            if room <= 0 or len(groups) >= free * MOST_KEYS or self._allowance <= 0:
                break
            if (host in self._slow) != slow or (key := self._key_of(host)) in busy:
                continue
            del self._offered[host]
            if self._run.judge.has_stopped(host):
                continue
            if host in self._given_up:
                self._space.db.note_given_up(host, reasons.EARLIER_ROUND)
            elif jobs := self._space.db.load_jobs(
                host, [], int(min(MOST_URLS_OF_HOST, self._allowance))
            ):
                groups.setdefault(key, []).extend(jobs)
                room -= len(jobs)
                self._allowance -= len(jobs)
        for jobs in partition(list(groups.values()), free):
            order = make_order(self._space, jobs)
            order.time_limit, order.patient = TIME_LIMIT, slow
            if self._settings.quota:
                order.settings["quota"] -= self._progress.bytes
            self._under_way[order.id] = order
            cluster.start(order, workers, self._ended.put)

    def _merge(self, cluster: Cluster, order: Order) -> None:
        shutil.rmtree(self._inbox, ignore_errors=True)
        os.mkdir(self._inbox, 0o700)
        merged = Merged()
        try:
            cluster.collect(order, self._inbox)
            merged = Merger(self._run).merge(self._inbox, order)
            self._run.checkpoint()
            self._losses = 0
        except SegmentLostError as error:
            self._losses += 1
            if self._losses >= MOST_LOSSES_IN_A_ROW:
                raise SpiderError(
                    f"the workers keep failing (is spider installed there?): {error}"
                ) from None
            self._monitor.say("A segment was lost with its worker, and will be fetched again")
        shutil.rmtree(self._inbox)
        del self._under_way[order.id]
        self._offer(merged.new_jobs)
        self._offered |= dict.fromkeys(order.hosts)
        self._given_up.update(host for host, state in merged.hosts.items() if state.given_up)
        self._slow.update(host for host, state in merged.hosts.items() if state.slow)
        counted = [job for job in merged.fetched if job.kinds & Kind.FETCHED != Kind.SITEMAP]
        self._allowance += len(order.urls) - len(counted)
        self._progress.done += len(merged.fetched)
        self._progress.pending = max(self._progress.pending - merged.outcomes, 0)
        self._progress.bytes += merged.received
        if self._progress.bytes >= (self._settings.quota or math.inf):
            self._allowance = 0
