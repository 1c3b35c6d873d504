"""`spider undo`: a run that puts the mirror back as it was. It needs no network and no options."""

from contextlib import closing
from dataclasses import dataclass

from spider.db import graph
from spider.db.crawldb import CrawlDb
from spider.db.database import explaining_disk_errors, has_mirror, no_mirror
from spider.errors import SpiderError
from spider.mirror import front_door, history, relink
from spider.mirror.store import DISPLACED, UNRECORDED, Store


@dataclass(frozen=True)
class UndoResult:
    run: int  # the number of the undo itself
    to: int  # the mirror is as it was after this run
    changes: dict[str, int]
    inexact: int  # URLs whose version of that time is no longer kept
    displaced: list[str]  # where the files are that someone had changed


def undo(folder: str, to: int | None = None) -> UndoResult:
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

        db.meta.running, db.meta.must_start_over, db.meta.warnings = False, True, []
        db.history.end_run("finished")
        db.commit()
        store.settle()
        history.drop_unused_files(db)
        history.sort_out_shelf(store, UNRECORDED)
        displaced = history.sort_out_shelf(store, DISPLACED)
        return UndoResult(db.history.run, to, db.history.runs()[-1].changes, inexact, displaced)


def _before_last_change(db: CrawlDb) -> int:
    changing = db.history.changing_runs()
    if len(changing) < 2:
        raise SpiderError(f"nothing to undo: no run has changed {db.folder} since its first crawl")
    return changing[-1] - 1
