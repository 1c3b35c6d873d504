"""`merge`: folds fetched segments into the crawl db and the mirror."""

import json
import os
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from spider.account.result import CrawlResult
from spider.config.cookies import Cookie
from spider.config.options import Settings
from spider.content.sniff import Labels
from spider.crawler import login_file
from spider.crawler.run import Run, open_run
from spider.db import graph, leases
from spider.engine.messages import FetchError
from spider.errors import UsageError
from spider.fetch.examine import Outcome, failure
from spider.fetch.faults import reason_for
from spider.fetch.logs import LogEntry
from spider.fetch.monitor import Monitor
from spider.fetch.options import BodyOptions
from spider.fetch.payload import unpack
from spider.frontier.hosts import HostState
from spider.frontier.job import Job
from spider.mirror.warc import open_body
from spider.policy.reasons import Reason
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
        with open_run(settings, monitor) as run, run.space.db.lock:
            db = run.space.db
            for folder, order in orders.items():
                if order.mirror != db.meta.mirror_id:
                    raise UsageError(f"{folder} was generated from another mirror than {out}")
            run.begin_merging()
            run.space.discovery.intake.dormant = (
                graph.dormant(db) - graph.wrong_guesses(db) - db.doubts.resting()
            )
            for folder in batch:
                if db.meta.was_merged(orders[folder].id):
                    monitor.say(f"{folder} was merged before")
                    continue
                fetched += len(Merger(run).merge(folder, orders[folder]).fetched)
                db.meta.note_merged(orders[folder].id)
                run.checkpoint()
            if fetched and not leases.any_waiting(db):
                run.look_after_fetching(run.space.host_states())
            result = run.finish(complete=not leases.any_waiting(db), fetched=fetched)
            for folder in batch:
                login_file.forget_in_segment(folder)
    return replace(result, seconds=time.monotonic() - began)


@dataclass
class Merged:
    """What one segment has brought."""

    hosts: dict[str, HostState] = field(default_factory=dict)
    fetched: list[Job] = field(default_factory=list)
    new_jobs: Counter[str] = field(default_factory=Counter)  # how many for each host
    outcomes: int = 0
    received: int = 0


class Merger:
    """The only writer, on one thread, which holds the crawl db's lock.

    Killed half way, it can merge the same segment again.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._space = run.space
        self._merged = Merged()

    def merge(self, folder: str, order: Order) -> Merged:
        """The caller commits."""
        space, merged, done = self._space, self._merged, segment.read_done(folder)
        jobs = {job.id: job for job in order.jobs()}
        with open(os.path.join(folder, OUTCOMES)) as lines:
            for line in map(json.loads, lines):
                if "log" in line:
                    self._run.log.add(LogEntry(*line["log"]))
                    merged.received += line["received"]
                elif "sitemaps" in line:
                    self.schedule(space.discovery.take_sitemaps(line["sitemaps"]))
                else:
                    self._take(jobs[line["id"]], line, folder, order)
        merged.hosts = {host: HostState.from_json(state) for host, state in done["hosts"].items()}
        self._run.keep_host_states(merged.hosts)
        space.credentials.cookies.remove([Cookie(*cookie) for cookie in done["cookies_dropped"]])
        space.credentials.cookies.add([Cookie(*cookie) for cookie in done["cookies_set"]])
        space.credentials.jars.offered.add([Cookie(*cookie) for cookie in done["cookies_offered"]])
        space.access.is_public |= done["is_public"]
        space.access.accepted |= done["accepted"]
        leases.release(space.db, list(jobs.values()), order.leased_until)
        if self._run.archive:
            self._run.archive.warc.copy_from(os.path.join(folder, RESPONSES))
        return merged

    def _take(self, job: Job, line: dict[str, Any], folder: str, order: Order) -> None:
        db, outcome = self._space.db, segment.outcome_from_json(line["result"])
        self._merged.outcomes += 1
        if outcome.fetched_at:
            self._merged.fetched.append(job)
        # A coordinator's segments are never late, and its workers' clocks may differ.
        if not leases.still_wanted(db, job, order.leased_until and outcome.fetched_at):
            return
        if line["body"]:
            outcome = self._with_payload(job, outcome, folder, line["body"])
        self._run.keeper.keep(job, outcome, self)
        if outcome.payload:
            outcome.payload.discard()
        if order.leased_until and outcome.document:
            leases.pass_on_cash(db, job)

    def _with_payload(
        self, job: Job, outcome: Outcome, folder: str, body: dict[str, Any]
    ) -> Outcome:
        options, spool = self._space.settings.part(BodyOptions), self._space.store.spool
        labels = Labels(body["url"], outcome.content_type, outcome.filename, job.kinds)
        try:
            with open_body(os.path.join(folder, RESPONSES), body["offset"]) as served:
                outcome.payload = unpack(served, labels, body["coding"], options, spool)
        except FetchError as error:
            return failure(reason_for(error))
        return outcome

    # It stands where a worker has the frontier.

    def schedule(self, jobs: list[Job]) -> None:
        self._merged.new_jobs.update(job.host for job in jobs)

    def give_up(self, name: str, cause: Reason) -> None:
        """Whoever makes the next segments asks the judge."""
