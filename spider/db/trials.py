"""The families of links that are on trial, and their members. See `crawler.trials`."""

from collections.abc import Iterator
from typing import NamedTuple

from spider.db.database import Database

OPEN, READS, ACTS = "open", "reads", "acts"


class Trial(NamedTuple):
    family: str
    is_titled: bool
    strikes_left: int
    verdict: str = OPEN
    member: int | None = None  # the one that was tried last
    awaited: int | None = None  # the URL whose answer decides: that member, or where it leads
    holder: int | None = None  # the page on which that member stood
    judged_in: int | None = None  # a pass


class TrialBook:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, family: str) -> Trial | None:
        return next(self._where("family = ?", family), None)

    def put(self, trial: Trial) -> None:
        self._db.run(f"REPLACE INTO trials VALUES ({', '.join('?' * len(trial))})", *trial)

    def still_open(self) -> list[Trial]:
        return list(self._where("verdict = ?", OPEN))

    def acted_in(self, number_of_pass: int) -> list[Trial]:
        return list(self._where("verdict = ? AND judged_in = ?", ACTS, number_of_pass))

    def add_member(self, id: int, family: str, holder: int) -> None:
        """Unless it belongs to a family already."""
        sql = "INSERT OR IGNORE INTO members (id, family, holder) VALUES (?, ?, ?)"
        self._db.run(sql, id, family, holder)

    def is_member(self, id: int) -> bool:
        return bool(self._db.value("SELECT 1 FROM members WHERE id = ?", id))

    def take_untried(self, family: str, *, from_the_end: bool) -> tuple[int, int] | None:
        """The ids of the next member and of its holder."""
        sql = "SELECT id, holder FROM members WHERE family = ? AND was_tried = 0 ORDER BY id"
        for id, holder in self._db.rows(f"{sql} {'DESC' * from_the_end} LIMIT 1", family):
            self._db.run("UPDATE members SET was_tried = 1 WHERE id = ?", id)
            return id, holder
        return None

    def members_of(self, family: str) -> dict[int, int]:
        """The id of each one's holder, by its own."""
        return dict(self._db.rows("SELECT id, holder FROM members WHERE family = ?", family))

    def forget_members(self, family: str) -> None:
        self._db.run("DELETE FROM members WHERE family = ?", family)

    def _where(self, condition: str, *values: object) -> Iterator[Trial]:
        return map(Trial._make, self._db.rows(f"SELECT * FROM trials WHERE {condition}", *values))
