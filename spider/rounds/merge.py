"""`merge`: folds fetched segments into the crawl db and the mirror."""

import json
import os
import time
from contextlib import closing
from dataclasses import replace
from typing import Any

from spider.config.options import Settings
from spider.crawler import passes
from spider.crawler.examine import Result, failure
from spider.crawler.journal import Journal
from spider.crawler.monitor import Monitor
from spider.crawler.payload import unpack
from spider.crawler.summary import CrawlResult, summarize
from spider.crawler.workspace import Workspace, explaining_disk_errors
from spider.engine.messages import FetchError
from spider.errors import UsageError
from spider.frontier import leases
from spider.frontier.cookies import Cookie
from spider.frontier.job import Job
from spider.mirror.warc import open_body
from spider.rounds import segment
from spider.rounds.segment import OUTCOMES, RESPONSES, Order


def merge(out: str, folders: list[str], monitor: Monitor) -> CrawlResult:
    """All segments are checked before the first is merged. Each brings its own settings."""
    began, fetched = time.monotonic(), 0
    orders = {folder: segment.read_order(folder) for folder in folders}
    for folder in folders:
        segment.read_done(folder)
    batches: dict[str, list[str]] = {}
    for folder, order in orders.items():
        batches.setdefault(json.dumps(order.settings), []).append(folder)
    for batch in batches.values():
        settings = replace(Settings(**orders[batch[0]].settings), out=out)
        with (
            explaining_disk_errors(out),
            closing(Workspace(settings, monitor)) as space,
            closing(Journal(space)) as journal,
        ):
            for folder, order in orders.items():
                if order.mirror != space.db.recall("id"):
                    raise UsageError(f"{folder} was generated from another mirror than {out}")
            space.recall_scope()
            for folder in batch:
                if space.db.recall(mark := f"merged {orders[folder].id}"):
                    monitor.say(f"{folder} was merged before")
                    continue
                merger = Merger(space, journal)
                merger.merge(folder, orders[folder])
                fetched += len(merger.fetched)
                space.db.remember(mark, True)
                space.checkpoint()
            entry = passes.finish(space, complete=not leases.any_waiting(space.db))
            journal.finish()
            result = summarize(space, entry, fetched, time.monotonic() - began, False)
    return result


class Merger:
    """The only writer, on one thread. Killed half way, it can merge the same segment again."""

    def __init__(self, space: Workspace, journal: Journal) -> None:
        self.received = self.concluded = 0
        self.fetched: list[Job] = []
        self.given_up: list[str] = []
        self.slow: list[str] = []
        self._space = space
        self._journal = journal

    def merge(self, folder: str, order: Order) -> None:
        """The caller commits."""
        space, done = self._space, segment.read_done(folder)
        jobs = {job.id: job for job in order.jobs()}
        with open(os.path.join(folder, OUTCOMES)) as lines:
            for line in map(json.loads, lines):
                if "log" in line:
                    self._journal.log(*line["log"])
                    self.received += line["received"]
                elif "sitemaps" in line:
                    space.take_sitemaps(line["sitemaps"])
                else:
                    job, result = jobs[line["id"]], segment.result_from_json(line["result"])
                    self.concluded += 1
                    self.fetched += [job] if result.fetched_at else []
                    # A coordinator's segments are never late, and its workers' clocks may differ.
                    if leases.still_wanted(space.db, job, order.leased_until and result.fetched_at):
                        self._record(job, result, folder, line["body"])
                        if order.leased_until and result.document:
                            leases.pass_on_cash(space.db, job)
        for host, memory in done["hosts"].items():
            if cause := memory.pop("given_up"):
                space.db.note_given_up(host, cause)
                self.given_up.append(host)
            self.slow += [host] if memory.pop("slow") else []
            space.db.remember(f"host {host}", memory | {"pass": space.db.current_pass})
        space.secrets.cookies.remove([Cookie(*cookie) for cookie in done["cookies_dropped"]])
        space.secrets.cookies.add([Cookie(*cookie) for cookie in done["cookies_set"]])
        space.access.is_public |= done["is_public"]
        leases.release(space.db, list(jobs.values()), order.leased_until)
        if self._journal.warc:
            self._journal.warc.copy_from(os.path.join(folder, RESPONSES))
        self._journal.checkpoint()

    def _record(self, job: Job, result: Result, folder: str, body: dict[str, Any] | None) -> None:
        space = self._space
        try:
            if body:
                with open_body(os.path.join(folder, RESPONSES), body["offset"]) as served:
                    result.payload = unpack(
                        *(served, body["url"], result.content_type, body["coding"]),
                        *(space.settings, space.store.spool),
                    )
        except FetchError as error:
            result = failure(str(error))
        payload = result.payload
        if not space.recorder.record(job, result) and (known := space.db.find(job.url)):
            space.db.update(known, etag=None, modified=None, digest=None)  # the next round's
        if payload:
            payload.discard()
