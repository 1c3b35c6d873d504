"""The families of doubted URLs, and their members. See `crawler.doubt`."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from enum import IntEnum
from typing import NamedTuple

from spider.content.links import Kind
from spider.db.database import Database
from spider.frontier.job import DOUBTED, SUSPECTED
from spider.policy.families import Family, Provenance, Worth
from spider.policy.opinions import Opinion


class Stage(IntEnum):
    """The crawl db stores these numbers."""

    WAITING = 0  # for its turn
    TRIED = 1  # It has gone to the frontier, and its answer has not been weighed.
    WEIGHED = 2
    LEFT = 3  # Its family has been given up.
    FRESH = 4  # An update tries it, although its family has been given up.
    RESTING = 5  # It is saved and barren, and a fresh member is asked for in its place.
    CONTROL = 6  # It is no member, but was asked for to test its family.
    INVENTED = 7  # Such a control that we have made up. Its links are not followed.


class Member(NamedTuple):
    id: int
    family: str
    stage: int
    worth: int | None

    @property
    def is_barren(self) -> bool:
        return self.worth is not None and self.worth < Worth.UNKNOWN


class Suspect(NamedTuple):
    id: int
    url: str
    kinds: int
    depth: int
    was_member: bool
    holder: str | None
    holders_kinds: int
    holders_worth: int
    prior_worth: int  # that of the holder's own holder

    @property
    def is_beyond_a_vain_try(self) -> bool:
        """Only a script led to its holder, as a drop-down of sorts does, and that was no news."""
        return bool(self.holders_kinds & Kind.ASKED) and self.holders_worth <= Worth.REPEAT

    @property
    def is_self_fed(self) -> bool:
        """A barren page may list others, as a revision lists its files, but only once in a row."""
        if self.holders_worth >= Worth.UNKNOWN:
            return False
        is_same_path = self.url.partition("?")[0] == (self.holder or "").partition("?")[0]
        return (
            is_same_path or self.holders_worth <= Worth.REPEAT or self.prior_worth < Worth.UNKNOWN
        )


class DoubtBook:
    def __init__(self, db: Database) -> None:
        self._db = db

    # Families

    def families(self) -> list[Family]:
        found = [
            Family(**json.loads(row[0])) for row in self._db.rows("SELECT state FROM families")
        ]
        for family in found:
            family.provenance = Provenance(family.provenance)
        return found

    def patterns(self) -> set[str]:
        return {key.partition(" ")[2] for (key,) in self._db.rows("SELECT key FROM families")}

    def put(self, family: Family) -> None:
        self._db.run("REPLACE INTO families VALUES (?, ?)", family.key, json.dumps(asdict(family)))

    def keys_with(self, *stages: Stage) -> list[str]:
        sql = "SELECT DISTINCT family FROM doubts WHERE stage IN (SELECT value FROM json_each(?))"
        return [key for (key,) in self._db.rows(sql, json.dumps(stages))]

    # Hosts

    def hosts_with_doubts(self) -> set[str]:
        sql = "SELECT DISTINCT host FROM urls WHERE waiting AND priority >= ?"
        return {host for (host,) in self._db.rows(sql, SUSPECTED)}

    def is_idle(self, host: str) -> bool:
        """Whether none of its URLs waits, but those that are doubted."""
        sql = "SELECT 1 FROM urls WHERE waiting AND host = ? AND priority < ? LIMIT 1"
        return not self._db.value(sql, host, SUSPECTED)

    # Members

    def is_doubted(self, id: int) -> bool:
        sql = "SELECT waiting AND priority >= ? FROM urls WHERE id = ?"
        return bool(self._db.value(sql, SUSPECTED, id))

    def take_suspects(self, host: str) -> list[Suspect]:
        """Those that have no family yet, in the order of their URLs. The caller enrols them."""
        rows = self._db.rows(
            "SELECT u.id, u.url, u.kinds, u.depth, own.id NOT NULL, holder.url,"
            " coalesce(holder.kinds, 0),"
            " coalesce(weighed.worth, ?1), coalesce(prior.worth, ?1)"
            " FROM urls u LEFT JOIN doubts own USING (id)"
            " LEFT JOIN urls holder ON holder.id = u.referrer"
            " LEFT JOIN doubts weighed ON weighed.id = holder.id"
            " LEFT JOIN doubts prior ON prior.id = holder.referrer"
            " WHERE u.waiting AND u.host = ?2 AND u.priority = ?3 ORDER BY u.url",
            Worth.UNKNOWN,
            host,
            SUSPECTED,
        )
        sql = "UPDATE urls SET priority = ? WHERE waiting AND host = ? AND priority = ?"
        self._db.run(sql, DOUBTED, host, SUSPECTED)
        return list(map(Suspect._make, rows))

    def forget(self, id: int) -> None:
        self._db.run("DELETE FROM doubts WHERE id = ?", id)

    def add(self, id: int, family: str, turn: int = 0, stage: Stage = Stage.WAITING) -> None:
        self._db.run("REPLACE INTO doubts VALUES (?, ?, ?, ?, NULL)", id, family, stage, turn)

    def get(self, id: int | None) -> Member | None:
        rows = self._db.rows("SELECT id, family, stage, worth FROM doubts WHERE id = ?", id)
        return Member._make(rows[0]) if rows else None

    def is_invented(self, id: int) -> bool:
        return (member := self.get(id)) is not None and member.stage == Stage.INVENTED

    def ids_in(self, family: str, stage: Stage, most: int = -1) -> list[int]:
        """In their turn."""
        sql = "SELECT id FROM doubts WHERE family = ? AND stage = ? ORDER BY turn LIMIT ?"
        return [id for (id,) in self._db.rows(sql, family, stage, most)]

    def untried_left(self, family: str, most: int) -> list[int]:
        rows = self._db.rows(
            "SELECT id FROM doubts JOIN urls USING (id) WHERE family = ? AND stage = ? AND linked"
            " AND opinions & ? AND fetched_at IS NULL ORDER BY turn LIMIT ?",
            family,
            Stage.LEFT,
            Opinion.LEFT,
            most,
        )
        return [id for (id,) in rows]

    def last_barren(self, family: str, most: int) -> list[int]:
        sql = "SELECT id FROM doubts WHERE family = ? AND stage = ? AND worth < ?"
        rows = self._db.rows(
            f"{sql} ORDER BY turn DESC LIMIT ?", family, Stage.WEIGHED, Worth.UNKNOWN, most
        )
        return [id for (id,) in rows]

    def resting(self) -> set[int]:
        sql = "SELECT id FROM doubts WHERE stage >= ?"
        return {id for (id,) in self._db.rows(sql, Stage.RESTING)}

    def move(self, ids: Iterable[int], stage: Stage, worth: Worth | None = None) -> None:
        self._db.run(
            "UPDATE doubts SET stage = ?, worth = coalesce(?, worth)"
            " WHERE id IN (SELECT value FROM json_each(?))",
            stage,
            worth,
            json.dumps(list(ids)),
        )

    def set_worth(self, id: int, worth: Worth) -> None:
        self._db.run("UPDATE doubts SET worth = ? WHERE id = ?", worth, id)

    # For weighing

    def children_among(self, id: int, targets: Iterable[int]) -> list[int]:
        """The URLs that this page was the first, or the nearest, to link to."""
        sql = "SELECT id FROM urls WHERE id IN (SELECT value FROM json_each(?)) AND referrer = ?"
        return [child for (child,) in self._db.rows(sql, json.dumps(list(targets)), id)]

    def ordinary_pages(self, host: str, most: int) -> list[int]:
        """Those of this pass that wait for no verdict, the nearest first."""
        rows = self._db.rows(
            "SELECT u.id FROM urls u JOIN documents USING (id) LEFT JOIN doubts d USING (id)"
            " LEFT JOIN doubts holder ON holder.id = u.referrer"
            " WHERE host = ?1 AND u.linked AND u.pass = ?6"
            " AND coalesce(media, 'html') LIKE '%html%'"
            " AND coalesce(d.stage, ?2) IN (?2, ?3)"
            " AND (d.id OR holder.stage IS NOT ?4) ORDER BY depth, url LIMIT ?5",
            host,
            Stage.WEIGHED,
            Stage.RESTING,
            Stage.TRIED,
            most,
            self._db.value("SELECT value + 0 FROM meta WHERE key = 'pass'"),
        )
        return [id for (id,) in rows]
