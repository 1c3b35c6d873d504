"""When a site moves to https or www, the copies that no link has led to there move with it.

This runs at the end of an update, while no worker does, and with the crawl db's lock.
"""

from spider.content.links import Kind
from spider.content.urls import host_of, origin_of, split_fragment, target_of
from spider.db import queries
from spider.db.crawldb import CrawlDb, NewUrl
from spider.db.rows import Known, Row
from spider.frontier.job import Job
from spider.mirror import history
from spider.mirror.store import Store
from spider.policy import reasons
from spider.policy.scope import Scope
from spider.policy.states import GONE, REDIRECT, SAVED, SKIPPED


def follow_the_site(db: CrawlDb, store: Store, scope: Scope) -> None:
    for origin in queries.origins_with_copies(db):
        new_origin = origin_of(scope.spelling_of(f"{origin}/"))
        if new_origin != origin and queries.has_copy_under(db, f"{new_origin}/"):
            for row in queries.rows_under(db, f"{origin}/"):
                _move(db, store, scope, row, new_origin + target_of(row.url))


def _move(db: CrawlDb, store: Store, scope: Scope, row: Row, url: str) -> None:
    leads_elsewhere = row.location and _respelt(scope, row.location) != url
    if not (row.path or leads_elsewhere) or row.kinds & Kind.ROUTE:
        return
    old = db.entry(row.url)
    new = db.find(url) or _new_row(db, row, url)
    if not (new.path or new.location):
        if row.is_rendered:
            db.note_rendered(new)
        if row.path and not history.hand_over(db, store, old, new):
            return  # Its file is damaged, so it stays for `check` to report.
        if leads_elsewhere:
            location = _respelt(scope, row.location or "")
            db.take_ending(new, row._replace(state=REDIRECT, location=location))
        elif not new.fetched:
            db.take_ending(
                new, row._replace(state=GONE if row.state == GONE else SAVED, location=None)
            )
    history.take_out(db, store, old)
    db.turn_into_redirect(old, url)


def _new_row(db: CrawlDb, row: Row, url: str) -> Known:
    known = db.blank(url)
    known.kinds, known.depth, known.state = row.kinds & ~Kind.SEED, row.depth, SKIPPED
    known.opinions = row.opinions
    job = Job(known.id, url, host_of(url), known.kinds, row.depth)
    db.insert(NewUrl(job, None, SKIPPED, reasons.UNLINKED, row.opinions))
    return known


def _respelt(scope: Scope, location: str) -> str:
    url, fragment = split_fragment(location)
    return scope.spelling_of(url) + fragment
