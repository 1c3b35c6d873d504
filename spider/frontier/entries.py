"""The parts of a URL's row that a crawl handles in memory."""

from dataclasses import dataclass
from typing import NamedTuple

from spider.frontier.job import QUEUED


@dataclass(slots=True, eq=False)
class Known:
    """As much of a URL's row as every link to it needs. There is one object for a row at a time."""

    id: int
    url: str
    kinds: int = 0
    depth: int = 0
    state: str = ""  # empty until the row has been inserted
    waiting: bool = False
    fetched: bool = False
    path: str | None = None
    location: str | None = None
    expected_path: str = ""  # not in the row: `mirror.relink` works it out when first asked

    @property
    def is_expected(self) -> bool:
        """It has no copy yet, but links are written as if it had: see `mirror.relink`."""
        return self.waiting and self.state == QUEUED and not (self.path or self.location)

    @property
    def lead(self) -> tuple[object, ...]:
        """All that decides how a link to it is written."""
        return self.path, self.location, self.is_expected


class Copy(NamedTuple):
    path: str
    media: str
    content_type: str
    size: int
    digest: str
    file_digest: str
    etag: str | None
    modified: str | None


class Ending(NamedTuple):
    state: str
    reason: str
    incomplete: bool = False
    status: int | None = None
    location: str | None = None
    fetched_at: float | None = None
    elapsed: float | None = None
    change: str | None = None
    interval: float | None = None
    due_at: float | None = None
