"""Putting the mirror back as it was: by `spider undo`, or when an update is held back."""

from contextlib import closing
from dataclasses import dataclass

from spider.content.urls import host_of
from spider.crawler.judge import Judge
from spider.db import graph
from spider.db.crawldb import CrawlDb
from spider.db.database import explaining_disk_errors, has_mirror, no_mirror
from spider.errors import SpiderError
from spider.mirror import front_door, history, relink
from spider.mirror.store import DISPLACED, UNRECORDED, Store
from spider.policy.passes import PassEvent


@dataclass(frozen=True)
class UndoResult:
    run: int  # the number of the undo itself
    to: int  # the mirror is as it was after this run
    changes: dict[str, int]
    inexact: int  # URLs whose version of that time is no longer kept
    displaced: list[str]  # where the files are that someone had changed


def undo(folder: str, to: int | None = None) -> UndoResult:
    """It needs no network and no options."""
    if not has_mirror(folder):
        raise no_mirror(folder)
    with (
        explaining_disk_errors(folder),
        CrawlDb(folder, write=True) as db,
        db.lock,
        closing(Store(db)) as store,
    ):
        to = _before_last_change(db) if to is None else to
        db.history.check_run(to)
        db.history.begin_run(f"undo to {to}")
        history.reconcile(db, store)
        db.commit()

        inexact = db.history.dropped_since(to)
        inexact += history.go_back(db, store, to, db.history.changed_between(to, db.history.run))
        graph.mark_unlinked(db, db.meta.seeds)
        db.forget_changes()
        relink.relink(db, store, lambda done, total: None)
        front_door.put_up(db, store)

        db.meta.move_pass(PassEvent.TAKE_BACK)
        db.meta.keep_warnings(db.history.run, [])
        db.history.end_run("finished")
        db.commit()
        store.settle()
        history.drop_unused_files(db, store)
        history.sort_out_shelf(store, UNRECORDED)
        displaced = history.sort_out_shelf(store, DISPLACED)
        return UndoResult(db.history.run, to, db.history.runs()[-1].changes, inexact, displaced)


def _before_last_change(db: CrawlDb) -> int:
    """An update counts as one change, however many runs it took, and even if it was cut short."""
    last = db.history.runs()[-1] if db.history.last_run() else None
    if last and not last.ending and last.command.startswith("undo to "):
        return int(last.command.removeprefix("undo to "))  # It was killed, so it goes on.
    changing = db.history.changing_runs()
    # What a killed run did to the files may never have reached its rows.
    if last and changing and last.ending in (None, "stopped") and last.command != "crawl":
        changing.append(last.number)
    if len(changing) < 2:
        raise SpiderError(f"nothing to undo: no run has changed {db.folder} since its first crawl")
    return db.history.before_update(changing[-1])


def put_back_held(db: CrawlDb, store: Store, seeds: list[str], judge: Judge) -> None:
    """Take back what this update did to those hosts, and what earlier ones ruined there.

    Call this straight after a commit, with the crawl db's lock.
    """
    hosts, this_run = judge.held_back.keys(), db.history.run
    before = db.meta.before_pass or this_run - 1
    # What came from other hosts came through the pages of these, unless there are other seeds.
    takes_all = all(host_of(seed) in hosts for seed in seeds)
    changed = db.by_ids(db.history.changed_in_pass(before)).values()
    goals = {known.id: before for known in changed if takes_all or host_of(known.url) in hosts}
    ruined = {id for finding in judge.held_back.values() for id in finding.ids}
    earlier = {id: run for id, run in judge.damage.last_good_runs.items() if id in ruined}
    as_at_its_start = (
        goals.keys() - earlier.keys() - {*db.history.changed_between(before, this_run - 1)}
    )
    goals |= earlier
    db.meta.move_pass(PassEvent.TAKE_BACK)
    for run in sorted(set(goals.values())):
        db.commit()
        history.go_back(db, store, run, [id for id, goal in goals.items() if goal == run])
    db.history.forget_this_run(sorted(as_at_its_start))
    for host in hosts:
        db.put_off(host, [])
    graph.mark_unlinked(db, db.meta.seeds)
