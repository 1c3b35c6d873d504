"""The shapes of a URL's row.

`Known` is the little that every link to a URL needs, and `Row` is all that a person may ask. A
fetch reads a `Job` from the row, and writes back an `Ending` and perhaps a `Copy`.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from spider.policy import reasons
from spider.policy.reasons import Reason
from spider.policy.states import QUEUED


@dataclass(slots=True, weakref_slot=True, eq=False)
class Known:
    """An entry of the URL cache. There is one object for a row at a time."""

    id: int
    url: str
    kinds: int = 0
    opinions: int = 0
    depth: int = 0
    state: str = ""  # empty until the row has been inserted
    waiting: bool = False
    fetched: bool = False
    path: str | None = None
    location: str | None = None
    is_rendered: bool = False
    expected_path: str = ""  # not in the row: `mirror.relink` works it out when first asked

    @property
    def is_expected(self) -> bool:
        """It has no copy yet, but links are written as if it had: see `mirror.relink`."""
        return self.waiting and self.state == QUEUED and not (self.path or self.location)

    @property
    def link_facts(self) -> tuple[object, ...]:
        """All that decides how a link to it is written. When this changes, the URL has moved."""
        return self.path, self.location, self.is_expected


class Copy(NamedTuple):
    """A URL's file in the mirror."""

    path: str
    media: str
    content_type: str
    size: int
    digest: str
    file_digest: str
    etag: str | None
    modified: str | None


class Ending(NamedTuple):
    """What came of a URL's last fetch."""

    state: str
    reason: Reason
    incomplete: bool = False
    status: int | None = None
    location: str | None = None
    fetched_at: float | None = None
    elapsed: float | None = None
    change: str | None = None
    interval: float | None = None
    due_at: float | None = None


class Row(NamedTuple):
    id: int
    url: str
    host: str
    kinds: int
    opinions: int
    depth: int
    referrer: str | None
    state: str
    reason: Reason | None
    waiting: bool
    incomplete: bool
    linked: bool
    status: int | None
    location: str | None
    fetched_at: float | None
    elapsed: float | None
    change: str | None
    path: str | None
    media: str | None
    content_type: str | None
    size: int | None
    digest: str | None
    file_digest: str | None
    due_at: float | None
    must_read: bool
    is_rendered: bool
    same_text: bool  # it has changed, but only in what no reader sees

    @classmethod
    def of(cls, columns: Sequence[Any]) -> "Row":
        return cls._make((*columns[:_REASON], reason_in(columns[_REASON]), *columns[_REASON + 1 :]))


_REASON = Row._fields.index("reason")


@lru_cache(1024)
def reason_in(column: str | None) -> Reason | None:
    return reasons.from_json(json.loads(column)) if column else None


class Guess(NamedTuple):
    """A string of a script, on its way through the URLs that it may mean."""

    urls: list[str]  # those that are still to be tried
    kind: int
    source: int  # the id of the script
