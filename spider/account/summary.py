"""Sums a run up."""

from pathlib import Path

from spider.account.facts import Facts
from spider.account.left_out import left_out_of
from spider.account.logins import why_login_fails
from spider.account.outside import left_outside
from spider.account.result import CrawlResult, CrawlWarning, Problem
from spider.content.urls import host_of
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.policy import reasons
from spider.policy.states import SKIPPED


def causes_of(db: CrawlDb) -> list[queries.Cause]:
    db.make_room_to_sort()
    return queries.causes(db, db.current_pass)


def ending_of_run(facts: Facts, causes: list[queries.Cause]) -> str:
    """As `spider history` gives it."""
    if facts.held_back:
        return "held back"
    if facts.blocked:
        return "blocked"
    if any(cause.incomplete for cause in causes):
        return "incomplete"
    return "finished" if facts.complete else "stopped"


def summarize(
    facts: Facts, causes: list[queries.Cause], warnings: list[CrawlWarning], seconds: float
) -> CrawlResult:
    db = facts.db
    totals, changes = queries.host_totals(db), queries.change_totals(db)
    if facts.pruned:
        changes["pruned"] = facts.pruned
    if facts.tidied:
        changes["tidied"] = facts.tidied
    return CrawlResult(
        out=Path(db.folder),
        entry=Path(facts.entry) if facts.entry else None,
        fetched=facts.fetched,
        saved=sum(total.files for total in totals),
        bytes=sum(total.bytes for total in totals),
        remaining=sum(total.waiting for total in totals),
        seconds=seconds,
        interrupted=facts.interrupted,
        changes=changes if db.current_pass > 1 else None,
        problems=[Problem.of(cause) for cause in causes],
        lost_seeds={url: why for url in facts.seeds if (why := _why_lost(facts, url))},
        needs_server=db.meta.needs_server,
        warnings=warnings,
        held_back=bool(facts.held_back),
        blocked=bool(facts.blocked),
        same_text=queries.same_text_total(db),
        mended=facts.mended,
        logged_in=facts.login.works,
        strict=facts.options.strict,
        outside=left_outside(db),
        left_out=left_out_of(db),
        needs=needs_of(db),
    )


def needs_of(db: CrawlDb) -> list[str]:
    """What it would take for all of the site to work: `serve`, `--external-assets`, `--browser`."""
    needs_browser = db.meta.has_scripts and db.meta.browsed_state != queries.state_of_copies(db)
    needs = {
        "serve": db.meta.needs_server,
        "--external-assets": any(queries.left_out(db, reasons.OTHER_HOST_ASSET, ~0)),
        "--browser": needs_browser,
    }
    return [need for need, is_needed in needs.items() if is_needed]


def _why_lost(facts: Facts, url: str) -> str | None:
    row = queries.landing_row(facts.db, url)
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
    if row.reason == reasons.HTTP.of(401) and not facts.login.is_given:
        return f"{row.reason}. To log in, put user:password@ before the host, or use `spider login`"
    if (
        row.status in (401, 403)
        and facts.login.is_given
        and row.reason == reasons.HTTP.of(row.status)
    ):
        return f"{row.reason}. The site did not take the login: {why_login_fails(facts)}"
    return str(row.reason) if row.url == url else f"it redirects to {row.url}: {row.reason}"
