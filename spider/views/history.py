"""`spider history` and `spider diff`: what each run changed."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

import patiencediff

from spider.content import types
from spider.content.text import title_of
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.database import is_being_written, state_path
from spider.db.history import KILLED
from spider.db.rows import Row
from spider.errors import SpiderError, UsageError
from spider.views.pages import characters_of, digest_shown, lines_shown
from spider.views.records import find_row, timestamp

LARGEST_TEXT = 4 * 1024 * 1024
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


def span_of(db: CrawlDb, since: int | None, until: int | None) -> tuple[int, int]:
    """The two runs to compare: by default the last, and the one before it."""
    until = db.history.last_run() if until is None else until
    since = max(until - 1, 1) if since is None else since
    db.history.check_run(since)
    db.history.check_run(until)
    if since > until:
        raise UsageError(f"run {since} comes after run {until}: swap --from and --to")
    return since, until


def diff_lines(db: CrawlDb, url: str | None, since: int, until: int) -> Iterator[str]:
    """A unified diff of the text that a reader sees, in pages and plain text files."""
    if not url:
        ids = db.history.changed_between(since, until)
    elif row := find_row(db, url):
        ids = [row.id]
    else:
        raise SpiderError(f"{url} is unknown: no page that was read links to it")
    for _, lines in diffs_of(db, ids, since, until):
        yield from lines


def diffs_of(
    db: CrawlDb, ids: list[int], since: int, until: int
) -> Iterator[tuple[int, Iterator[str]]]:
    with CrawlDb(db.folder, at=since) as old, CrawlDb(db.folder, at=until) as new:
        for id in ids:
            before, after = queries.row_of(old, id), queries.row_of(new, id)
            if before and after and digest_shown(old, before) != digest_shown(new, after):
                texts = _text_of(old, before), _text_of(new, after)
                names = f"{before.url} after run {since}", f"{after.url} after run {until}"
                yield id, _unified_diff(texts, names)


def _unified_diff(texts: tuple[list[str], list[str]], names: tuple[str, str]) -> Iterator[str]:
    """difflib takes quadratic time on a long table, and patiencediff misnumbers empty hunks."""
    old, new = texts
    hunks = patiencediff.PatienceSequenceMatcher(None, old, new).get_grouped_opcodes(1)
    for number, hunk in enumerate(hunks):
        if not number:
            yield from (f"--- {names[0]}", f"+++ {names[1]}")
        first, last = hunk[0], hunk[-1]
        yield f"@@ -{_range(first[1], last[2])} +{_range(first[3], last[4])} @@"
        for tag, start, end, new_start, new_end in hunk:
            yield from (f"{' ' if tag == 'equal' else '-'}{line}" for line in old[start:end])
            yield from (f"+{line}" for line in new[new_start:new_end] if tag != "equal")


def _range(start: int, end: int) -> str:
    """As POSIX has it: an empty one is named by the line before it."""
    return {0: f"{start},0", 1: f"{end}"}.get(end - start, f"{start + 1},{end - start}")


def _text_of(db: CrawlDb, row: Row) -> list[str]:
    if row.media in types.PAGES:
        page = characters_of(db, row)
        return [line for line in (title_of(page), *lines_shown(db, page)) if line]
    if row.media == types.TEXT and (row.size or 0) <= LARGEST_TEXT:
        return characters_of(db, row).expandtabs().splitlines()
    return []
