"""How a run ended. These classes are part of the public API."""

from dataclasses import dataclass
from pathlib import Path

from spider.content.urls import host_of
from spider.crawler.workspace import Workspace
from spider.db import queries
from spider.policy.scope import ELSEWHERE
from spider.policy.states import REDIRECT_LOOP, SKIPPED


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
    space: Workspace,
    entry: str | None,
    fetched: int,
    pruned: int,
    seconds: float,
    interrupted: bool,
) -> CrawlResult:
    db = space.db
    db.make_room(everything=True)  # for SQLite to sort in
    totals = queries.host_totals(db)
    changes = queries.change_totals(db) | ({"pruned": pruned} if pruned else {})
    lost = {seed.url: why for seed in space.seeds if (why := _why_lost(space, seed.url))}
    return CrawlResult(
        out=Path(db.folder),
        entry=Path(entry) if entry else None,
        fetched=fetched,
        saved=sum(total.files for total in totals),
        bytes=sum(total.bytes for total in totals),
        remaining=sum(total.waiting for total in totals),
        seconds=seconds,
        interrupted=interrupted,
        changes=changes if db.current_pass > 1 else None,
        problems=[Problem(*cause) for cause in queries.causes(db, db.current_pass)],
        lost_seeds=lost,
        needs_server=db.meta.needs_server,
    )


def _why_lost(space: Workspace, url: str) -> str | None:
    row = queries.landing_row(space.db, url)
    if not row or row.waiting:
        return None
    if row.location:
        return REDIRECT_LOOP
    if row.path:
        return None
    if row.state == SKIPPED and row.reason in ELSEWHERE and row.url != url:
        return f"it redirects to another site. To mirror that, use {row.url}"
    if row.status in (401, 403) and row.host != host_of(url):
        return f"{row.reason}. Credentials go only to the host named, so use {row.url}"
    return row.reason if row.url == url else f"it redirects to {row.url}: {row.reason}"
