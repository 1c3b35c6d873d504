"""`spider history`: what each run changed."""

import os
from dataclasses import dataclass

from spider.db.crawldb import CrawlDb
from spider.db.database import is_being_written, state_path
from spider.db.history import KILLED
from spider.views.records import timestamp

_WORDS = {
    "added": "added",
    "changed": "changed",
    "token": "changed, but not in their text",
    "removed": "taken out",
    "gone": "gone",
    "redirected": "redirected",
    "relinked": "with other links",
}


@dataclass(frozen=True)
class Run:
    number: int
    time: str | None  # when it began
    command: str
    ending: str  # finished, stopped, incomplete, held back, blocked, killed or running
    changes: dict[str, int]
    whole: bool  # no version from this run or a later one has been dropped
    bytes: int = 0  # what the versions take that it has replaced


def runs_of(db: CrawlDb) -> list[Run]:
    unended = "running" if is_being_written(db.folder) else KILLED
    first_whole, costs = db.history.first_whole_run(), _costs(db)
    return [
        Run(
            number=run.number,
            time=timestamp(run.time),
            command=run.command,
            ending=run.ending or unended,
            changes=run.changes,
            whole=run.number >= first_whole,
            bytes=costs.get(run.number, 0),
        )
        for run in db.history.runs()
    ]


def _costs(db: CrawlDb) -> dict[int, int]:
    """A file that several runs have replaced is stored once, and counts for the first."""
    folder, costs = state_path(db.folder, "history"), {}
    files = {each.name: each for each in os.scandir(folder)} if os.path.isdir(folder) else {}
    for run, editions, digests in db.history.cost_by_run():
        own = (files.pop(digest) for digest in digests if digest in files)
        costs[run] = editions + sum(file.stat().st_size for file in own)
    return costs


def describe_changes(changes: dict[str, int]) -> str:
    parts = [f"{changes[key]:,} {words}" for key, words in _WORDS.items() if key in changes]
    return "; ".join(parts) or "nothing changed"


def history_line(run: Run) -> str:
    when = (run.time or "")[:19].replace("T", " ")
    notes = [] if run.ending == "finished" else [run.ending]
    if not run.whole:
        notes.append("partly kept")
    remark = f" ({', '.join(notes)})" if notes else ""
    return f"{run.number:4}  {when} UTC  {run.command:11} {describe_changes(run.changes)}{remark}"
