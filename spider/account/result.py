"""How a run ended. These are part of the public API."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from spider.account.left_out import LeftOut
from spider.account.outside import Outside
from spider.db import queries
from spider.errors import INTERRUPTED
from spider.policy.states import SKIPPED


class CrawlWarning(str):
    """Whole sentences, with a `cause` by which a program can tell them apart."""

    cause: str

    def __new__(cls, cause: str, text: str) -> Self:
        warning = super().__new__(cls, text)
        warning.cause = cause
        return warning

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.cause, self.text

    @property
    def text(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Problem:
    """The URLs that were not saved for one reason."""

    state: str  # failed, gone or skipped
    reason: str
    incomplete: bool  # the mirror lacks something that the site has
    count: int
    examples: list[tuple[str, str | None]]  # a URL, and a page that links to it
    code: str = ""  # The sentence in `reason` may be reworded, but this stays.

    @classmethod
    def of(cls, cause: queries.Cause) -> "Problem":
        state, reason = cause.state, cause.reason
        return cls(state, str(reason), cause.incomplete, cause.total, cause.examples, reason.code)


@dataclass(frozen=True)
class CrawlResult:
    out: Path
    entry: Path | None  # the file to open; None if no seed could be saved
    fetched: int  # URLs, in this run
    saved: int  # files in the mirror
    bytes: int
    remaining: int  # URLs that still wait
    seconds: float
    interrupted: bool
    changes: dict[str, int] | None  # added, changed, gone and so on; None if it was no update
    problems: list[Problem]
    lost_seeds: dict[str, str]  # seeds that were not saved, and why
    needs_server: bool
    warnings: list[CrawlWarning] = field(default_factory=list)
    held_back: bool = False
    blocked: bool = False
    same_text: int = 0  # of the changed pages, those in which a reader sees no change
    mended: int = 0  # files that were missing or altered
    logged_in: bool = False  # The login was seen to work.
    strict: bool = False
    outside: Outside = field(default_factory=lambda: Outside({}, {}, {}))
    left_out: list[LeftOut] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)  # see `needs_of`
    would_save: list[str] | None = None  # the URLs, if it was a dry run

    @property
    def exit_status(self) -> int:
        if self.interrupted:
            return INTERRUPTED
        nothing_saved = not (self.entry or self.would_save) and bool(self.lost_seeds)
        is_incomplete = any(problem.incomplete for problem in self.problems)
        has_dead_links = any(problem.state != SKIPPED for problem in self.problems)
        fails_strictly = self.strict and bool(self.warnings or has_dead_links or self.lost_seeds)
        return int(
            nothing_saved or is_incomplete or self.held_back or self.blocked or fails_strictly
        )

    @property
    def ok(self) -> bool:
        return not self.exit_status
