"""The numbered runs, and the earlier versions of each URL.

Before a run first changes what the mirror shows for a URL, the URL's row is copied into `versions`
under that run's number. So the URL as it was after run N is its first version with a higher number
or, if there is none, its row as it is now.
"""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from spider.db.database import Database
from spider.db.documents import Documents, Packed, Stored
from spider.db.editions import Edition, Editions
from spider.errors import UsageError

KILLED = "killed"
COLUMNS = (
    "state",
    "reason",
    "incomplete",
    "status",
    "location",
    "path",
    "media",
    "content_type",
    "size",
    "digest",
    "file_digest",
)


@dataclass(frozen=True)
class RunRecord:
    number: int
    time: float
    command: str
    ending: str | None
    changes: dict[str, int]

    @property
    def changed_the_mirror(self) -> bool:
        return bool(self.changes.keys() - {"gone"})  # a URL that is gone keeps its file


class Version(NamedTuple):
    run: int  # the one that replaced it
    digest: str
    file_digest: str | None
    is_current: bool  # The URL has the same bytes now.


class Replacement(NamedTuple):
    """A URL's new document. A worker makes all of it with no lock."""

    stored: Stored
    packed: Packed
    written_at: int
    old: Edition | None = None  # the one that it replaces, as a difference from it


class History:
    def __init__(self, db: Database, documents: Documents, editions: Editions) -> None:
        self._db = db
        self._documents = documents
        self._editions = editions
        self.run = 0  # the number of the run under way
        self.has_earlier_runs = False  # If not, there is nothing that it could replace.

    # Runs

    def begin_run(self, command: str, part_of_pass: int | None = None) -> None:
        if unended := self._db.value("SELECT number FROM runs WHERE ending IS NULL"):
            self.run = unended
            self.end_run(KILLED)
        self.run = self.last_run() + 1
        self.has_earlier_runs = self.run > 1
        sql = "INSERT INTO runs (number, command, began, pass) VALUES (?, ?, ?, ?)"
        self._db.run(sql, self.run, command, time.time(), part_of_pass)

    def end_run(self, ending: str) -> None:
        sql = "UPDATE runs SET ending = ?, changes = ? WHERE number = ?"
        self._db.run(sql, ending, json.dumps(self._changes(self.run)), self.run)

    def last_run(self) -> int:
        return self._db.value("SELECT max(number) FROM runs") or 0

    def runs(self) -> list[RunRecord]:
        rows = self._db.rows("SELECT number, began, command, ending, changes FROM runs ORDER BY 1")
        return [
            RunRecord(
                number,
                began,
                command,
                ending,
                json.loads(changes) if ending else self._changes(number),
            )
            for number, began, command, ending, changes in rows
        ]

    def changing_runs(self) -> list[int]:
        """The numbers of those that changed the mirror."""
        return [run.number for run in self.runs() if run.changed_the_mirror]

    def before_update(self, run: int) -> int:
        """The last run before the update that this one was a part of, since the last undo."""
        first = self._db.value(
            "SELECT min(number) FROM runs WHERE pass > 1"
            " AND pass = (SELECT pass FROM runs WHERE number = ?1) AND number > ("
            "  SELECT coalesce(max(number), 0) FROM runs WHERE number < ?1"
            "  AND (command LIKE 'undo%' OR ending = 'held back'))",
            run,
        )
        before = int(first or run) - 1
        # An outage ends a pass, but the update that it has met goes on in the next.
        sql = "SELECT ending = 'incomplete' AND changes = '{}' FROM runs WHERE number = ?"
        if first and self._db.value(sql, before) and self._resumes(before):
            return self.before_update(before)
        return before

    def _resumes(self, run: int) -> bool:
        sql = "SELECT count(pass) = 2 AND min(pass) = max(pass) AND min(pass) > 1 FROM runs"
        return bool(self._db.value(f"{sql} WHERE number IN (?1, ?1 - 1)", run))

    def check_run(self, number: int) -> None:
        if not 1 <= number <= self.last_run():
            raise UsageError(
                f"{self._db.folder} has no run {number}: its last is {self.last_run()}"
            )

    def _changes(self, last_run: int) -> dict[str, int]:
        if last_run == 1:
            files = self._db.value("SELECT count(path) FROM urls")
            return {"added": files} if files else {}
        rows = self._db.rows(
            "SELECT CASE WHEN v.path IS NULL AND u.path IS NOT NULL THEN 'added'"
            " WHEN v.path IS NOT NULL AND u.path IS NULL THEN 'removed'"
            " WHEN v.digest != u.digest THEN CASE WHEN same_text THEN 'token' ELSE 'changed' END"
            " WHEN v.location IS NOT u.location THEN 'redirected'"
            " WHEN v.edition IS NOT NULL THEN 'relinked'"
            " WHEN u.state = 'gone' AND v.state != 'gone' AND u.path IS NOT NULL THEN 'gone'"
            " END AS what, count(*) FROM versions v JOIN urls u USING (id)"
            " WHERE run = ? GROUP BY what HAVING what IS NOT NULL",
            last_run,
        )
        return dict(rows)

    # Keeping versions. The first run replaces nothing, so it keeps none.

    def keep_row(self, id: int) -> None:
        if self.has_earlier_runs:
            columns = ", ".join(COLUMNS)
            self._db.run(
                f"INSERT OR IGNORE INTO versions (id, run, {columns})"
                f" SELECT id, ?, {columns} FROM urls WHERE id = ?",
                self.run,
                id,
            )

    def replace_document(self, id: int, new: Replacement | None, *, keeps_old: bool = True) -> None:
        """Call this before the URL's row gets its new copy, or loses it."""
        if keeps_old:
            self.keep_row(id)
        if self.has_earlier_runs and keeps_old and self._is_yet_to_be_kept(id):
            self._editions.add(id, self.run, new and new.stored, new and new.old)
        elif self.has_earlier_runs:
            self._editions.rebase(id, self.run, new and new.stored)
        if new:
            self._documents.put(id, new.written_at, new.packed)
        else:
            self._documents.delete(id)

    def _is_yet_to_be_kept(self, id: int) -> bool:
        """A run keeps only the document that the URL had when it began."""
        return bool(
            self._db.value(
                "SELECT 1 FROM versions v JOIN urls u USING (id) JOIN documents USING (id)"
                " WHERE id = ? AND run = ? AND edition IS NULL AND v.digest = u.digest",
                id,
                self.run,
            )
        )

    def note_text(self, id: int, *, is_same: bool, is_lost: bool) -> None:
        """What this run has done to the text of a copy that it is replacing."""
        self._db.run(
            "UPDATE versions SET same_text = ?3, lost_text = ?4"
            " WHERE id = ?1 AND run = ?2 AND digest = (SELECT digest FROM urls WHERE id = ?1)",
            id,
            self.run,
            is_same,
            is_lost,
        )

    def note_no_file(self, id: int, digest: str) -> None:
        """That copy lives on as an edition, or else it was lost before it was replaced."""
        sql = "UPDATE versions SET file_digest = NULL WHERE id = ? AND digest = ?"
        self._db.run(f"{sql} AND file_digest NOT NULL", id, digest)

    def forget_this_run(self, ids: list[int]) -> None:
        """These URLs are as they were before it."""
        for id in ids:
            self._editions.remove(id, self.run)
            self._db.run("DELETE FROM versions WHERE id = ? AND run = ?", id, self.run)

    def forget_if_as_before(self, id: int) -> None:
        """For a URL that has no file, though it has had one during this run."""
        self._db.run(
            "DELETE FROM versions WHERE id = ?1 AND run = ?2 AND path IS NULL"
            " AND (state, location) = (SELECT state, location FROM urls WHERE id = ?1)",
            id,
            self.run,
        )

    def forget_if_never_saved(self, id: int) -> None:
        """For a URL that has no file, if it had none before this run either."""
        self._db.run("DELETE FROM versions WHERE id = ? AND run = ? AND path IS NULL", id, self.run)

    def drop_old_versions(self, keep: int) -> None:
        """For --keep. Of dropped versions in a row, the newest stays as a mark for them all."""
        crowded = self._db.rows(
            "SELECT id, u.digest FROM versions v JOIN urls u USING (id)"
            " WHERE v.digest IS NOT NULL GROUP BY id HAVING count(*) > ?",
            keep,
        )
        for id, current in crowded:
            sql = "SELECT run, digest, edition NOT NULL, dropped FROM versions WHERE id = ?"
            versions = self._db.rows(f"{sql} ORDER BY run DESC", id)
            runs = _runs_to_drop(versions, current, keep)
            for run in sorted(runs):  # The oldest first, since nothing depends on that.
                self._editions.remove(id, run)
                self._db.run("REPLACE INTO versions (id, run, dropped) VALUES (?, ?, 1)", id, run)
            marks = [(run, dropped or run in runs) for run, _, _, dropped in versions]
            for (_, is_marked), (run, is_dropped) in pairwise(marks):
                if is_marked and is_dropped:
                    self._db.run("DELETE FROM versions WHERE id = ? AND run = ?", id, run)

    def all_versions(self) -> Iterator[tuple[int, str, list[Version]]]:
        """The id and URL of each that has had another copy, and those copies."""
        rows = self._db.run(
            "SELECT id, url, run, v.digest, v.file_digest, u.digest IS v.digest"
            " FROM versions v JOIN urls u USING (id) WHERE v.digest NOT NULL ORDER BY id, run"
        )
        for (id, url), own in groupby(rows, lambda row: row[:2]):
            yield id, url, [Version._make(row[2:]) for row in own]

    def cost_by_run(self) -> Iterator[tuple[int, int, list[str]]]:
        """The bytes of the editions that each run has kept, and the digests of its other copies."""
        for run, size, digests in self._db.run(
            "SELECT run, total(length(edition)), group_concat(digest, ' ')"
            " FILTER (WHERE file_digest NOT NULL) FROM versions GROUP BY run ORDER BY run"
        ):
            yield run, int(size), (digests or "").split()

    def digests(self) -> set[str]:
        """Of all that earlier versions hold and the mirror does not."""
        rows = self._db.rows(
            "SELECT v.digest FROM versions v JOIN urls u USING (id)"
            " WHERE v.digest IS NOT NULL AND v.digest IS NOT u.digest"
        )
        return {digest for (digest,) in rows}

    # Looking back

    def changed_between(self, after: int, up_to: int) -> list[int]:
        """The ids of the URLs that these runs changed, in the order of the URLs."""
        rows = self._db.rows(
            "SELECT id FROM urls WHERE id IN (SELECT id FROM versions WHERE run > ? AND run <= ?)"
            " ORDER BY url",
            after,
            up_to,
        )
        return [id for (id,) in rows]

    def starts_of_versions(self, id: int) -> list[tuple[int, bool]]:
        """Each run that gave a URL a copy with another text, or took it out, and which it did."""
        rows = self._db.rows(
            "SELECT run, digest, same_text FROM versions WHERE id = ? AND NOT dropped ORDER BY run",
            id,
        )
        digests = [digest for _, digest, _ in rows]
        digests.append(self._db.value("SELECT digest FROM main.urls WHERE id = ?", id))
        return [(1, True)] * bool(digests[0]) + [
            (run, bool(new))
            for (run, old, same_text), new in zip(rows, digests[1:], strict=True)
            if old != new and not (same_text and new)
        ]

    def time_of(self, run: int) -> float | None:
        began: float | None = self._db.value("SELECT began FROM runs WHERE number = ?", run)
        return began

    def is_gone_now(self, id: int) -> bool:
        return bool(self._db.value("SELECT state = 'gone' FROM main.urls WHERE id = ?", id))

    def changed_in_pass(self, after: int) -> list[int]:
        """As `changed_between`, up to now, but for the runs that only added what was named."""
        rows = self._db.rows(
            "SELECT DISTINCT id FROM versions JOIN runs ON run = number"
            " WHERE run > ? AND (pass NOT NULL OR run = ?) ORDER BY id",
            after,
            self.run,
        )
        return [id for (id,) in rows]

    def lost_text(self, after: int, up_to: int, most: int) -> list[tuple[int, int]]:
        """The URLs whose text these runs took away, each with the last that did, latest first."""
        return self._db.rows(
            "SELECT id, max(run) FROM versions WHERE run > ? AND run <= ? AND lost_text"
            " AND edition NOT NULL GROUP BY id ORDER BY 2 DESC LIMIT ?",
            after,
            up_to,
            most,
        )

    def dropped_since(self, run: int) -> int:
        """How many URLs no longer have the version that they had after this run."""
        sql = "SELECT dropped, min(run) FROM versions WHERE run > ? GROUP BY id"
        return self._db.value(f"SELECT sum(dropped) FROM ({sql})", run) or 0

    def first_whole_run(self) -> int:
        """From this run on, no version has been dropped."""
        return self._db.value("SELECT max(run) FROM versions WHERE dropped") or 1


def _runs_to_drop(versions: list[Any], current: str | None, keep: int) -> set[int]:
    """`versions` has the newest first. The last copy of a URL that was taken out always stays."""
    to_drop, replaced, has_spared = set(), 0, False
    newer, is_kept = current, True
    for run, digest, has_edition, is_dropped in versions:
        if digest and (digest != newer or has_edition):  # Else it shares the newer one's fate.
            replaced += 1
            was_taken_out = newer is None and not has_spared
            has_spared |= was_taken_out
            is_kept = replaced <= keep or was_taken_out
        if digest and not is_kept:
            to_drop.add(run)
        newer = "unknown" if is_dropped else digest
    return to_drop
