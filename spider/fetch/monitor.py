"""How a crawl tells a watcher what it is doing."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Progress:
    """The numbers are read one after another, so they may be a moment apart."""

    done: int = 0
    pending: int = 0
    bytes: int = 0
    connections: int = 0
    busy_workers: int = 0
    workers: int = 0
    hosts: int = 0
    waits: list[tuple[str, str]] = field(default_factory=list)  # a host, and why it is held back


class Monitor:
    """This one shows nothing. Any thread may call any method."""

    shows_every_fetch = False  # If not, it need only be told of those that had a problem.

    def watch(self, progress: Callable[[], Progress]) -> None:
        """The crawl has begun."""

    def say(self, message: str) -> None:
        """Something that the user should know."""

    def fetched(self, line: str, url: str, problem: str | None) -> None:
        """One try has ended. `line` is the crawl log's."""

    def browsing(self, visited: int, left: int) -> None:
        """The browser is at work. It may pass over many of the pages that are left."""

    def working(self, verb: str, things: str, done: int, total: int) -> None:
        """A step that fetches nothing is under way, as in "relinking 3 of 9 pages"."""
