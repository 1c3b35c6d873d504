"""How a run ended. These classes are part of the public API."""

from dataclasses import dataclass
from pathlib import Path

from spider.content.urls import host_of
from spider.crawler.workspace import Workspace
from spider.frontier import queries
from spider.frontier.job import SKIPPED
from spider.frontier.scope import ELSEWHERE
from spider.frontier.traps import MAX_REDIRECTS


@dataclass(frozen=True)
class Problem:
    """The URLs that were not saved for one reason."""

    state: str  # failed, gone or skipped
    reason: str
    incomplete: bool  # the mirror lacks something that the site has
    count: int
    examples: list[tuple[str, str | None]]  # a URL, and a page that links to it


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
    changes: dict[str, int] | None  # added, changed, gone, unlinked, pruned; None if no update
    problems: list[Problem]
    lost_seeds: dict[str, str]  # seeds that were not saved, and why
    needs_server: bool

    @property
    def exit_status(self) -> int:
        if self.interrupted:
            return 130
        nothing_saved = self.entry is None and bool(self.lost_seeds)
        return int(nothing_saved or any(problem.incomplete for problem in self.problems))

    @property
    def ok(self) -> bool:
        return not self.exit_status


def summarize(
    space: Workspace, entry: str | None, fetched: int, seconds: float, interrupted: bool
) -> CrawlResult:
    db = space.db
    db.make_room(everything=True)  # for SQLite to sort in
    totals = queries.host_totals(db)
    changes = queries.change_totals(db) | ({"pruned": space.pruned} if space.pruned else {})
    lost = {seed.url: why for seed in space.seeds if (why := _why_lost(space, seed.url))}
    return CrawlResult(
        out=Path(db.folder),
        entry=Path(entry) if entry else None,
        fetched=fetched,
        saved=sum(total[4] for total in totals),
        bytes=sum(total[5] for total in totals),
        remaining=sum(total[3] for total in totals),
        seconds=seconds,
        interrupted=interrupted,
        changes=changes if space.is_update else None,
        problems=[Problem(*cause) for cause in queries.causes(db, db.current_pass)],
        lost_seeds=lost,
        needs_server=db.recall("needs_server", False),
    )


def _why_lost(space: Workspace, url: str) -> str | None:
    row = queries.row_of(space.db, url)
    for _ in range(MAX_REDIRECTS + 2):
        if not row or row.waiting or (row.path and not row.location):
            return None
        if not row.location:
            if row.state == SKIPPED and row.reason in ELSEWHERE and row.url != url:
                return f"it redirects to another site. To mirror that, use {row.url}"
            if row.status in (401, 403) and row.host != host_of(url):
                return f"{row.reason}. Credentials go only to the host named, so use {row.url}"
            return row.reason if row.url == url else f"it redirects to {row.url}: {row.reason}"
        row = queries.row_of(space.db, row.location.partition("#")[0])
    return "a redirect loop"
