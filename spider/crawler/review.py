"""Goes over the known URLs with this run's scope, and decides which of them wait.

This one step resumes a crawl, starts an update, and makes changed options take effect.
"""

import math
import time
from collections.abc import Container

from spider.content.links import Kind
from spider.crawler.intake import Intake, Source
from spider.db import queries
from spider.db.crawldb import CrawlDb, Decision
from spider.db.rows import Row
from spider.frontier.job import OLD_FAILURES, priority_of
from spider.policy import reasons
from spider.policy.passes import Want
from spider.policy.recrawl import AFTER_FAILURE, CLOCK_SKEW
from spider.policy.scope import Scope
from spider.policy.states import FAILED, QUEUED, SKIPPED

BATCH = 5000
_NOT_THE_LAST_WORD = (*reasons.ELSEWHERE, reasons.LEFT)  # A row keeps the reason that it has.


def has_unfinished(db: CrawlDb, scope: Scope) -> bool:
    refusals = (scope.verdict(row)[1] for row in queries.untried_rows(db))
    return any(refusal not in reasons.ELSEWHERE for refusal in refusals)


def review(db: CrawlDb, scope: Scope, intake: Intake, want: Want, resting: Container[int]) -> None:
    """The URLs whose ids are in `resting` do not wait."""
    now, decisions = time.time(), []
    for row in queries.all_rows(db):
        decision = _decide(row, scope, row.id not in resting and _is_wanted(row, want, now))
        if decision.waits:
            intake.note_wanted(row)
        if decision.waits and not (row.waiting or row.fetched_at):
            source = Source(url=row.referrer)
            decision = decision._replace(
                priority=intake.priority_for(row, source, decision.priority)
            )
        before, after = (row.waiting, row.state, row.reason), decision[1:4]
        if after != before or decision.has_just_failed:
            decisions.append(decision)
        if len(decisions) >= BATCH:
            db.apply(decisions)
            decisions.clear()
    db.apply(decisions)


def _is_wanted(row: Row, want: Want, now: float) -> bool:
    if want is Want.SCHEDULED and row.due_at and not row.waiting:
        return _is_due(row, now)
    if want is Want.EVERYTHING or row.waiting or row.state == QUEUED:
        return True
    if row.incomplete or row.must_read:
        return True
    if row.state == SKIPPED and row.fetched_at is None:
        return True  # the rule that left it out may have been lifted
    # Sitemaps say what else is due, so they always are.
    return want is Want.DUE and bool(_is_due(row, now) or row.kinds & Kind.SITEMAP)


def _is_due(row: Row, now: float) -> bool:
    """A turn that was set by a clock that ran ahead would not come until that time did."""
    put_off_by = AFTER_FAILURE if row.incomplete or not row.fetched_at else math.inf
    set_at = max(row.fetched_at or 0, (row.due_at or 0) - put_off_by)
    return (row.due_at or 0) <= now or set_at > now + CLOCK_SKEW


def _decide(row: Row, scope: Scope, is_wanted: bool) -> Decision:
    verdict, refusal = scope.verdict(row)
    waits = is_wanted and not refusal and _is_still_spelt_so(row, scope)
    is_untried = row.state in (SKIPPED, QUEUED) or (row.state == FAILED and row.fetched_at is None)
    state, reason = row.state, row.reason
    if waits and is_untried:
        state, reason = QUEUED, None
    elif verdict == FAILED or (refusal and is_untried and refusal not in _NOT_THE_LAST_WORD):
        state, reason = verdict, refusal
    failed_before = row.incomplete and row.state == FAILED and not row.kinds & Kind.SEED
    return Decision(
        id=row.id,
        waits=waits,
        state=state,
        reason=reason,
        priority=OLD_FAILURES if failed_before else priority_of(row.url, row.kinds),
        has_moved=QUEUED in (state, row.state),
        has_just_failed=verdict == FAILED,
    )


def _is_still_spelt_so(row: Row, scope: Scope) -> bool:
    """After --strip-param or a move to https, links lead to another row, and this one may rest."""
    return row.waiting or row.url in scope.seeds or scope.canonical(row.url) == row.url
