"""Which row of the mirror answers a script's call. See `policy.calls`."""

from typing import NamedTuple

from spider.content.links import Kind
from spider.content.urls import host_of
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.policy.calls import Call

LONGEST_CHOICE = 60  # A longer value is a router's state, which no reader is likely to repeat.
# Most routers load the whole page if they are refused a part. These must be told to.
FULL_LOADS = {"x-inertia": (409, "X-Inertia-Location"), "hx-request": (200, "HX-Redirect")}


class Variant(NamedTuple):
    key: str | None = None  # to look for before the URL itself
    header: str | None = None  # by which the site is known to answer otherwise than the URL's copy


def variant_for(db: CrawlDb, url: str, call: Call, now: float) -> Variant:
    sent = [name for name in db.meta.varies_on.get(host_of(url), ()) if name in call.headers]
    key = call.key_for(url, sent, now)
    if call.body is not None:
        return Variant(key, "content-length")
    own = queries.landing_row(db, url)
    # A router may add a query of its own, and may ask for a page that we lack.
    page = own or queries.landing_row(db, url.partition("?")[0])
    is_page = page and page.kinds & (Kind.SEED | Kind.VISITED)
    if sent and page and is_page and (not page.path or queries.is_whole_page(db, page)):
        is_state = any(len(call.headers[name]) > LONGEST_CHOICE for name in sent)
        header = min(sent, key=lambda name: name not in FULL_LOADS)
        return Variant(None if is_state else key, header)
    # Many sites send no Vary. Others have refused the URL when it came without these headers.
    is_of_no_use = own and own.fetched_at and (not own.path or queries.is_whole_page(db, own))
    return Variant(key if is_of_no_use and not _was_called(db, url) else None)


def _was_called(db: CrawlDb, url: str) -> bool:
    return bool(db.job_of(db.entry(url)).call)
