"""What a run changed, for the report: the words that differ, and each picture beside its old self.

It is read from history, so it is as true of an earlier run, or of an undo, as of the last update.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from spider.content import types
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.mirror.history import file_of
from spider.mirror.revisions import Edit, Revisions, common_ends
from spider.policy.furniture import skeleton_of
from spider.policy.states import GONE

MOST_LISTED, MOST_DIFFS, MOST_LINES = 200, 50, 60
MOST_WORDS = 400  # A longer line is compared only by its start and its end.
WORDS_AROUND = 12
LARGEST_PICTURE, ROOM_FOR_PICTURES = 500_000, 5_000_000
REAL = ("changed", "added", "removed", "gone", "redirected")
_WORD = re.compile(r"\s+|[\u0e00-\u0eff\u3040-\u9fff]|[^\s\u0e00-\u0eff\u3040-\u9fff]+")

Piece = tuple[str, str]  # its tag, which is del, ins or none, and its text


class Diff(NamedTuple):
    lines: list[list[Piece]]
    more: int  # changed lines that are not shown


class Picture(NamedTuple):
    media: str
    data: bytes


@dataclass
class Entry:
    row: Row
    old_size: int | None = None
    diff: Diff | None = None
    pictures: tuple[Picture, Picture] | None = None


@dataclass
class Changes:
    since: int
    until: int
    totals: dict[str, int] = field(default_factory=dict)
    entries: dict[str, list[Entry]] = field(default_factory=dict)
    furniture: list[tuple[int, str, Diff]] = field(default_factory=list)  # pages, one's URL

    @property
    def are_real(self) -> bool:
        return not self.totals.keys().isdisjoint(REAL)


def changes_of(db: CrawlDb, run: int) -> Changes:
    """Over the whole update that it was a part of, which may have taken several runs."""
    changes = Changes(max(db.history.before_update(run), 1), run)
    ids, room = db.history.changed_between(changes.since, run), ROOM_FOR_PICTURES
    with Revisions(db.folder, changes.since, run, ids) as revisions:
        for id in ids:
            before, after = queries.row_of(revisions.old, id), queries.row_of(revisions.new, id)
            if not (before and after and (what := _change_of(before, after, revisions))):
                continue
            changes.totals[what] = changes.totals.get(what, 0) + 1
            if len(entries := changes.entries.setdefault(what, [])) >= MOST_LISTED:
                continue
            entries.append(entry := Entry(after))
            if what == "changed" and id in revisions.by_id and len(entries) <= MOST_DIFFS:
                entry.diff = _diff_of(revisions.by_id[id].own_edits)
            elif what == "changed":
                entry.old_size = before.size
                old, new = _picture(revisions.old, before), _picture(revisions.new, after)
                if old and new and (room := room - len(old.data) - len(new.data)) > 0:
                    entry.pictures = old, new
        furniture = revisions.furniture()[:MOST_DIFFS]
        changes.furniture = [(each.pages, each.url, _diff_of(each.edits)) for each in furniture]
    changes.entries.get("changed", []).sort(key=lambda each: each.row.media not in types.PAGES)
    return changes


def last_real_run(db: CrawlDb, before: int) -> int | None:
    runs = [run for run in db.history.runs() if 1 < run.number <= before]
    return next((run.number for run in reversed(runs) if run.changes.keys() & REAL), None)


def _change_of(before: Row, after: Row, revisions: Revisions) -> str:
    if bool(before.path) != bool(after.path):
        return "added" if after.path else "removed"
    if revision := revisions.by_id.get(after.id):
        return "changed" if revision.own_edits else "token"
    if before.digest != after.digest:
        return "changed"
    if after.path and before.location != after.location and after.location:
        return "redirected"
    return "gone" if after.path and after.state == GONE != before.state else ""


def _picture(db: CrawlDb, row: Row) -> Picture | None:
    if not (row.media or "").startswith("image/") or (row.size or 0) > LARGEST_PICTURE:
        return None
    stored = db.documents.get(row.id)
    with suppress(OSError):
        data = (stored and stored.original) or Path(file_of(db, row)).read_bytes()
        return Picture(row.media or "", data)
    return None


def _diff_of(edits: list[Edit]) -> Diff:
    pairs = [pair for edit in sorted(edits) for pair in _paired(edit)]
    return Diff([_marked(*pair) for pair in pairs[:MOST_LINES]], max(len(pairs) - MOST_LINES, 0))


def _paired(edit: Edit) -> Iterator[tuple[str, str]]:
    """Each old line with the new one that it has become, as far as their starts tell."""
    if not (edit.old and edit.new) or len(edit.old) + len(edit.new) > 10 * MOST_LINES:
        yield from zip_longest(edit.old, edit.new, fillvalue="")
        return
    ours, theirs = ([skeleton_of(line[:20]) for line in side] for side in (edit.old, edit.new))
    matcher = SequenceMatcher(None, ours, theirs, autojunk=False)
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        yield from zip_longest(edit.old[start:end], edit.new[new_start:new_end], fillvalue="")


def _marked(old: str, new: str) -> list[Piece]:
    ours, theirs = _WORD.findall(old), _WORD.findall(new)
    head, tail = common_ends(ours, theirs)
    before, after = ours[:head], ours[len(ours) - tail :]
    ours, theirs = ours[head : len(ours) - tail], theirs[head : len(theirs) - tail]
    steps = [("replace", 0, len(ours), 0, len(theirs))]
    if max(len(ours), len(theirs)) <= 2 * MOST_WORDS:
        matcher = SequenceMatcher(str.isspace, ours, theirs)
        steps = list(matcher.get_opcodes()) if matcher.ratio() > 0.5 else steps
    pieces = [("", _shortened(before, 0, WORDS_AROUND))]
    for tag, start, end, new_start, new_end in steps:
        if tag == "equal":
            pieces.append(("", _shortened(ours[start:end], WORDS_AROUND, WORDS_AROUND)))
        else:
            pieces.append(("del", _shortened(ours[start:end], MOST_WORDS, 0)))
            pieces.append(("ins", _shortened(theirs[new_start:new_end], MOST_WORDS, 0)))
    pieces.append(("", _shortened(after, WORDS_AROUND, 0)))
    return [piece for piece in pieces if piece[1]]


def _shortened(words: list[str], first: int, last: int) -> str:
    """To so many at its start and its end. The spaces are among `words`."""
    if len(words) <= 2 * (first + last) + 4:
        return "".join(words)
    return "".join([*words[: 2 * first], " … ", *words[len(words) - 2 * last :]])
