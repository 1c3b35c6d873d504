"""The commands that look at a mirror."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict

from spider.content import types
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.database import explaining_read_errors
from spider.db.rows import Row
from spider.errors import UsageError
from spider.policy.passes import PassState
from spider.wording import command, counted, printable, show, size, tell

FURNITURE_SHOWN = 3  # lines of each side of a change


@contextmanager
def opened(arguments: Namespace, at: int | None = None) -> Iterator[CrawlDb]:
    with explaining_read_errors(arguments.folder), CrawlDb(arguments.folder, at=at) as db:
        yield db


def status(arguments: Namespace) -> int:
    from spider.views.status import status_lines, status_of

    with opened(arguments) as db:
        facts = status_of(db)
    if arguments.json:
        show(json.dumps(facts))
    else:
        show(*status_lines(facts))
    return 0


def export(arguments: Namespace) -> int:
    from spider.views.records import all_records

    with opened(arguments) as db:
        for record in all_records(db):
            print(json.dumps(vars(record)))
    return 0


def changes(arguments: Namespace) -> int:
    """The real ones go to stdout, and what only the furniture has had goes to stderr."""
    with opened(arguments) as db:
        rows = sorted(queries.changed_rows(db), key=_weight_of_change)
        real = [row for row in rows if not row.same_text]
        if arguments.json:
            for row in rows:
                facts = {"change": row.change, "url": row.url, "path": row.path}
                show(json.dumps(facts | {"same_text": bool(row.same_text)}))
        else:
            show(*(f"{row.change:9}{row.url}" for row in real))
            sys.stdout.flush()
            _tell_of_furniture(db, rows, len(rows) - len(real))
    if not rows:
        tell("The last update changed nothing.")
    return 0


def _weight_of_change(row: Row) -> tuple[bool, bool, bool]:
    return bool(row.same_text), row.media not in types.PAGES, row.change != "changed"


def _tell_of_furniture(db: CrawlDb, rows: list[Row], same_texts: int) -> None:
    from spider.mirror.revisions import Revisions
    from spider.views.diff import describe

    if same_texts:
        tell(f"{counted(same_texts, 'URL')} changed, but not in their own text: --json lists them.")
    since, ids = db.meta.before_pass, [row.id for row in rows if row.change == "changed"]
    if not (ids and 0 < since < db.history.last_run()):
        return
    with Revisions(db.folder, since, db.history.last_run(), ids) as revisions:
        for change in revisions.furniture():
            lines = [f"  -{line}" for edit in change.edits for line in edit.old][:FURNITURE_SHOWN]
            lines += [f"  +{line}" for edit in change.edits for line in edit.new][:FURNITURE_SHOWN]
            tell(f"In {describe(change)}", *(line[:200] for line in lines))


def history(arguments: Namespace) -> int:
    from spider.views.history import history_line, runs_of

    with opened(arguments) as db:
        runs = runs_of(db)
    show(*(json.dumps(asdict(run)) if arguments.json else history_line(run) for run in runs))
    if (cost := sum(run.bytes for run in runs)) and not arguments.json:
        tell(f"The earlier versions take {size(cost)}. To keep fewer, update with --keep N.")
    return 0


def diff(arguments: Namespace) -> int:
    from spider.views.diff import diff_lines, span_of

    with opened(arguments) as db:
        since, until = span_of(db, arguments.since, arguments.until)
        tell_of_dropped(db, since)
        last_change = max(db.history.changing_runs(), default=0)
        has_changed = False
        for line in diff_lines(db, arguments.address, since, until):
            has_changed = True
            show(line)
    if since == until:
        tell(f"There is only run {until} to look at, so there is nothing to compare.")
    elif not has_changed:
        tell(f"No text changed between run {since} and run {until}.")
        if arguments.until is None and 1 < last_change <= since:
            earlier = command("diff", arguments.folder, "--to", str(last_change))
            tell(f"For the last run that changed the mirror, run {earlier}.")
    return 0


def tell_of_dropped(db: CrawlDb, run: int) -> None:
    if count := db.history.dropped_since(run):
        tell(
            f"For {counted(count, 'URL')}, the version of run {run} is no longer kept (--keep),"
            " so the next that is kept stands in."
        )


def why(arguments: Namespace) -> int:
    from spider.views.why import explain

    with opened(arguments) as db:
        show(*explain(db, arguments.address))
    return 0


def check(arguments: Namespace) -> int:
    from spider.views.check import Checker

    with opened(arguments) as db:
        checker, faults = Checker(db), 0
        with suppress(BrokenPipeError):  # nobody reads on, but the exit status must still tell
            for fault in checker.faults():
                faults += 1
                show(fault)
        unfinished, warnings = db.meta.pass_state == PassState.RUNNING, db.meta.warnings
    checked = f"Checked {counted(checker.files, 'file')} and {counted(checker.links, 'local link')}"
    if faults:
        mend = "The last crawl has not ended: finish it" if unfinished else "Mend the mirror"
        update = command("update", arguments.folder, "--refresh")
        tell(f"{checked}: {counted(faults, 'fault')}.")
        if faults > checker.damaged_versions:
            tell(f"{mend} with {update}.")
        if checker.damaged_versions:
            tell("Only a backup of .spider/ can bring a damaged version back.")
    elif warnings or unfinished:
        rest = "ended with a warning" if not unfinished else "has not ended"
        tell(f"{checked}: they are as they were saved, but the last run {rest}.")
        tell(*(f"Warning: {warning['text']}" for warning in warnings))
    else:
        tell(f"{checked}: all is well.")
    return int(bool(faults))


def search(arguments: Namespace) -> int:
    from spider.views.search import Index

    if not (query := " ".join(arguments.words).strip()):
        raise UsageError("give some words to search for")

    def progress(done: int, total: int) -> None:
        if total >= 50 and done % max(total // 5 + 1, 250) == 0:
            tell(f"Indexing: {done:,} of {total:,} pages")

    with opened(arguments) as db, Index(db, progress) as index:
        hits = index.search(query, arguments.limit)
    bold = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for hit in hits:
        if arguments.json:
            print(json.dumps(asdict(hit)))
        else:
            remark = "  (deleted from the site)" if hit.gone else ""
            show(hit.title, f"  {hit.url}{remark}", f"  {os.path.join(arguments.folder, hit.path)}")
            opening, closing = ("\x1b[1m", "\x1b[0m") if bold else "[]"
            pieces = (
                f"{opening}{printable(t)}{closing}" if lit else printable(t)
                for t, lit in hit.pieces()
            )
            print(f"  {''.join(pieces)}\n")
    if not hits:
        tell("Nothing was found.")
    return 0


def report(arguments: Namespace) -> int:
    from spider.views.report import write_report

    with opened(arguments) as db:
        print(write_report(db))
    return 0
