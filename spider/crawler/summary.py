"""How a run ended. `CrawlResult` and `Problem` are part of the public API."""

from dataclasses import dataclass, field
from pathlib import Path

from spider.content.urls import host_of
from spider.crawler.outside import Outside, left_outside
from spider.crawler.warnings import CrawlWarning, why_login_fails
from spider.crawler.workspace import Workspace
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.policy import reasons
from spider.policy.states import SKIPPED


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
    needs: list[str] = field(default_factory=list)  # see `needs_of`
    would_save: list[str] | None = None  # the URLs, if it was a dry run

    @property
    def exit_status(self) -> int:
        if self.interrupted:
            return 130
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


@dataclass
class Tally:
    """What the run has worked out by its end. The crawl db has the rest."""

    fetched: int
    interrupted: bool
    entry: str | None = None
    pruned: int = 0
    tidied: int = 0
    mended: int = 0
    held_back: bool = False
    blocked: bool = False
    logged_in: bool = False
    warnings: list[CrawlWarning] = field(default_factory=list)
    causes: list[queries.Cause] = field(default_factory=list)

    def ending(self, complete: bool) -> str:
        """As `spider history` gives it."""
        if self.held_back:
            return "held back"
        if self.blocked:
            return "blocked"
        if any(cause.incomplete for cause in self.causes):
            return "incomplete"
        return "finished" if complete else "stopped"


def summarize(space: Workspace, tally: Tally, seconds: float) -> CrawlResult:
    db = space.db
    db.reload()  # for SQLite to sort in
    totals, changes = queries.host_totals(db), queries.change_totals(db)
    if tally.pruned:
        changes["pruned"] = tally.pruned
    if tally.tidied:
        changes["tidied"] = tally.tidied
    lost = {seed.url: why for seed in space.seeds if (why := _why_lost(space, seed.url))}
    return CrawlResult(
        out=Path(db.folder),
        entry=Path(tally.entry) if tally.entry else None,
        fetched=tally.fetched,
        saved=sum(total.files for total in totals),
        bytes=sum(total.bytes for total in totals),
        remaining=sum(total.waiting for total in totals),
        seconds=seconds,
        interrupted=tally.interrupted,
        changes=changes if db.current_pass > 1 else None,
        problems=[Problem.of(cause) for cause in tally.causes],
        lost_seeds=lost,
        needs_server=db.meta.needs_server,
        warnings=tally.warnings,
        held_back=tally.held_back,
        blocked=tally.blocked,
        same_text=queries.same_text_total(db),
        mended=tally.mended,
        logged_in=tally.logged_in,
        strict=space.settings.strict,
        outside=left_outside(db),
        needs=needs_of(db),
    )


def needs_of(db: CrawlDb) -> list[str]:
    """What it would take for all of the site to work: `serve`, `--external-assets`, `--browser`."""
    has_shell = any(warning["cause"] == "empty_shell" for warning in db.meta.warnings)
    if state := db.meta.browsed_state:
        needs_browser = queries.has_renderings(db) and state != queries.state_of_copies(db)
    else:
        needs_browser = db.meta.makes_up_urls or has_shell
    needs = {
        "serve": db.meta.needs_server,
        "--external-assets": any(queries.left_out(db, reasons.OTHER_HOST_ASSET, ~0)),
        "--browser": needs_browser,
    }
    return [need for need, is_needed in needs.items() if is_needed]


def _why_lost(space: Workspace, url: str) -> str | None:
    row = queries.landing_row(space.db, url)
    if not row or row.waiting:
        return None
    if row.location:
        return str(reasons.REDIRECT_LOOP)
    if row.path or row.reason == reasons.NOT_KEPT:
        return None
    if row.state == SKIPPED and row.reason in reasons.ELSEWHERE and row.url != url:
        return f"it redirects to another site. To mirror that, use {row.url}"
    if row.status in (401, 403) and row.host != host_of(url):
        return f"{row.reason}. Credentials go only to the host named, so use {row.url}"
    if row.reason == reasons.HTTP.of(401) and not space.access.logged_in:
        return f"{row.reason}. To log in, put user:password@ before the host, or give --cookies"
    if (
        row.status in (401, 403)
        and space.access.logged_in
        and row.reason == reasons.HTTP.of(row.status)
    ):
        return f"{row.reason}. The site did not take the login: {why_login_fails(space)}"
    return str(row.reason) if row.url == url else f"it redirects to {row.url}: {row.reason}"
