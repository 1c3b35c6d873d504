"""The numbered runs, and the earlier versions of each URL.

Before a run first changes what the mirror shows for a URL, the URL's row is copied into `versions`
under that run's number. So the URL as it was after run N is its first version with a higher number
or, if there is none, its row as it is now.
"""

import json
import time
from dataclasses import dataclass
from typing import NamedTuple

from spider.db.database import Database
from spider.errors import UsageError

KILLED = "killed"
# A page that flips between two versions makes no new ones, but its rows must not pile up either.
MOST_ROWS_FOR_EACH_KEPT = 4
_COLUMNS = (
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


class _Version(NamedTuple):
    run: int
    digest: str | None
    size: int
    lost_text: bool
    dropped: bool


class History:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.run = 0  # the number of the run under way

    # Runs

    def begin_run(self, command: str) -> None:
        if unended := self._db.value("SELECT number FROM runs WHERE ending IS NULL"):
            self.run = unended
            self.end_run(KILLED)
        self.run = self.last_run() + 1
        sql = "INSERT INTO runs (number, command, began) VALUES (?, ?, ?)"
        self._db.run(sql, self.run, command, time.time())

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
            " WHEN v.packed IS NOT NULL THEN 'relinked'"
            " WHEN u.state = 'gone' AND v.state != 'gone' AND u.path IS NOT NULL THEN 'gone'"
            " END AS what, count(*) FROM versions v JOIN urls u USING (id)"
            " WHERE run = ? GROUP BY what HAVING what IS NOT NULL",
            last_run,
        )
        return dict(rows)

    # Keeping versions. The first run replaces nothing, so it keeps none.

    def keep_row(self, id: int) -> None:
        if self.run > 1:
            columns = ", ".join(_COLUMNS)
            self._db.run(
                f"INSERT OR IGNORE INTO versions (id, run, {columns})"
                f" SELECT id, ?, {columns} FROM urls WHERE id = ?",
                self.run,
                id,
            )

    def keep_copy(self, id: int, *, same_text: bool = False, lost_text: bool = False) -> None:
        """Its row and its document, both of which are about to be replaced."""
        self.keep_row(id)
        self._db.run(
            "UPDATE versions SET same_text = ?3, lost_text = ?4,"
            " (targets, packed) = (SELECT targets, packed FROM documents WHERE id = ?1)"
            " WHERE id = ?1 AND run = ?2 AND packed IS NULL"
            " AND digest = (SELECT digest FROM urls WHERE id = ?1)",
            id,
            self.run,
            same_text,
            lost_text,
        )

    def forget_this_run(self, ids: list[int]) -> None:
        """These URLs are as they were before it."""
        for id in ids:
            self._db.run("DELETE FROM versions WHERE id = ? AND run = ?", id, self.run)

    def forget_if_as_before(self, id: int) -> None:
        """For a URL that has no file, though it has had one during this run."""
        self._db.run(
            "DELETE FROM versions WHERE id = ?1 AND run = ?2 AND path IS NULL"
            " AND (state, location) = (SELECT state, location FROM urls WHERE id = ?1)",
            id,
            self.run,
        )

    def drop_old_versions(self, keep: int) -> None:
        crowded = self._db.rows(
            "SELECT id, u.digest FROM versions v JOIN urls u USING (id)"
            " WHERE v.digest IS NOT NULL GROUP BY id HAVING count(*) > ?",
            keep,
        )
        for id, digest in crowded:
            sql = "SELECT run, digest, size, lost_text, dropped FROM versions WHERE id = ?"
            versions = [
                _Version._make(row) for row in self._db.rows(f"{sql} ORDER BY run DESC", id)
            ]
            self._drop(id, versions, _runs_to_drop(versions, digest, keep))

    def _drop(self, id: int, versions: list[_Version], runs: set[int]) -> None:
        """Of dropped versions in a row, the newest stays as a mark for them all."""
        is_marked = False
        for version in versions:
            is_dropped = version.dropped or version.run in runs
            if is_dropped and is_marked:
                self._db.run("DELETE FROM versions WHERE id = ? AND run = ?", id, version.run)
            elif version.run in runs:
                sql = "REPLACE INTO versions (id, run, dropped) VALUES (?, ?, 1)"
                self._db.run(sql, id, version.run)
            is_marked = is_dropped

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

    def lost_text_since(self, run: int, most: int) -> list[int]:
        """The ids of the URLs whose text the later runs took away, the latest first."""
        sql = "SELECT id FROM versions WHERE run > ? AND lost_text GROUP BY id"
        return [id for (id,) in self._db.rows(f"{sql} ORDER BY max(run) DESC LIMIT ?", run, most)]

    def dropped_since(self, run: int) -> int:
        """How many URLs no longer have the version that they had after this run."""
        sql = "SELECT dropped, min(run) FROM versions WHERE run > ? GROUP BY id"
        return self._db.value(f"SELECT sum(dropped) FROM ({sql})", run) or 0

    def first_whole_run(self) -> int:
        """From this run on, no version has been dropped."""
        return self._db.value("SELECT max(run) FROM versions WHERE dropped") or 1

    def look_back_to(self, run: int) -> None:
        """From now on this reader sees `urls` and `documents` as they were after that run.

        SQLite looks for a name among the temporary tables and views first, so every query follows.
        Where a version has been dropped, the oldest that is left stands in for it.
        """
        self.check_run(run)
        if run == self.last_run():
            return
        names = [column[1] for column in self._db.rows("PRAGMA table_info(urls)")]
        columns = ", ".join(
            f"CASE WHEN v.id IS NULL THEN u.{name} ELSE v.{name} END AS {name}"
            if name in _COLUMNS
            else f"u.{name} AS {name}"
            for name in names
        )
        first_later = (
            f"SELECT rowid FROM versions WHERE id = u.id AND run > {run:d} AND {{}}"
            " ORDER BY run LIMIT 1"
        )
        self._db.run(
            f"CREATE TEMP VIEW urls AS SELECT {columns} FROM main.urls u"
            f" LEFT JOIN versions v ON v.rowid = ({first_later.format('NOT dropped')})"
        )
        has_document = "digest = u.digest AND packed IS NOT NULL"
        self._db.run(
            "CREATE TEMP VIEW documents AS SELECT u.id AS id, 0 AS written_at,"
            " coalesce(v.targets, d.targets) AS targets, coalesce(v.packed, d.packed) AS packed"
            " FROM temp.urls u"
            f" LEFT JOIN versions v ON v.rowid = ({first_later.format(has_document)})"
            " LEFT JOIN main.documents d"
            " ON d.id = u.id AND u.digest = (SELECT digest FROM main.urls WHERE id = u.id)"
            " WHERE v.id IS NOT NULL OR d.id IS NOT NULL"
        )


def _runs_to_drop(versions: list[_Version], current: str | None, keep: int) -> set[int]:
    """`versions` has the newest first. The last good copy stays, however old it is.

    That is the newest copy of a URL that has none now. Of those whose text was then lost, it is the
    newest, and also the largest, since one error page may follow another.
    """
    to_drop, seen, replaced = set(), set(), 0
    ruined = [version for version in versions if version.lost_text]
    last_good = [ruined[0], max(ruined, key=lambda version: version.size)] if ruined else []
    newer, is_kept = current, True
    for version in versions:
        if version.digest and version.digest != newer:  # else it shares the fate of the newer one
            seen.add(version.digest)
            replaced += 1
            has_room = len(seen) <= keep and replaced <= MOST_ROWS_FOR_EACH_KEPT * keep
            is_only_copy = not current and replaced == 1
            is_kept = has_room or is_only_copy or version in last_good
        if version.digest and not is_kept:
            to_drop.add(version.run)
        newer = version.digest
    return to_drop
