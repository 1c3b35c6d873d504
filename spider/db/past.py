"""The mirror as it was after an earlier run, for a reader."""

from collections.abc import Iterator
from functools import lru_cache

from spider.db.database import Database
from spider.db.documents import Documents, Stored
from spider.db.editions import Editions
from spider.db.history import COLUMNS


def urls_after(db: Database, run: int) -> str:
    """A subquery that shows `urls` as it was after that run.

    Where a version has been dropped, the oldest that is left stands in for it.
    """
    names = [column[1] for column in db.rows("PRAGMA main.table_info(urls)")]
    columns = ", ".join(
        f"CASE WHEN v.id IS NULL THEN u.{name} ELSE v.{name} END AS {name}"
        if name in COLUMNS
        else f"u.{name} AS {name}"
        for name in names
    )
    return (
        f"(SELECT {columns} FROM main.urls u"
        " LEFT JOIN main.versions v ON v.rowid = (SELECT rowid FROM main.versions"
        f"  WHERE id = u.id AND run > {run:d} AND NOT dropped ORDER BY run LIMIT 1))"
    )


def as_it_ended(db: Database, urls: str, last_id: int) -> str:
    """A query for those of `urls` up to this id, without what only describes the present."""
    then = {"waiting": "0", "change": "NULL", "linked": "linked OR state != 'skipped'"}
    names = [column[0] for column in db.run(f"{urls} LIMIT 0").description]
    columns = ", ".join(f"{then[name]} AS {name}" if name in then else name for name in names)
    return f"SELECT {columns} FROM ({urls}) WHERE id <= {last_id:d}"


class PastDocuments(Documents):
    def __init__(self, db: Database, run: int, editions: Editions) -> None:
        super().__init__(db)
        self._run = run
        self._edition = lru_cache(1)(editions.get)  # Callers ask several things of one in a row.

    def get(self, id: int) -> Stored | None:
        if run := self._replaced_in(id):
            return self._edition(id, run)
        return super().get(id) if self._is_current(id) else None

    def has(self, id: int) -> bool:
        return bool(self._replaced_in(id)) or (self._is_current(id) and super().has(id))

    def targets_of(self, id: int) -> tuple[int, ...]:
        if run := self._replaced_in(id):
            return self._edition(id, run).all_targets
        return super().targets_of(id) if self._is_current(id) else ()

    def all_targets(self) -> Iterator[tuple[int, int, tuple[int, ...]]]:
        sql = "SELECT id FROM documents UNION SELECT id FROM versions WHERE edition NOT NULL"
        return ((id, 0, self.targets_of(id)) for (id,) in self._db.rows(sql) if self.has(id))

    def _replaced_in(self, id: int) -> int | None:
        run: int | None = self._db.value(
            "SELECT run FROM versions WHERE id = ?1 AND run > ?2 AND edition NOT NULL"
            " AND digest = (SELECT digest FROM urls WHERE id = ?1) ORDER BY run LIMIT 1",
            id,
            self._run,
        )
        return run

    def _is_current(self, id: int) -> bool:
        sql = (
            "SELECT digest IS (SELECT digest FROM main.urls WHERE id = ?1) FROM urls WHERE id = ?1"
        )
        return bool(self._db.value(sql, id))
