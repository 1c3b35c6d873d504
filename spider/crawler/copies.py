"""URLs that were served the very same page. One file serves for them all.

This runs at the end of a run, because while workers run, either of two may be the first to arrive.
The caller holds the crawl db's lock.
"""

from spider.content.urls import index_twin
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.mirror import history
from spider.mirror.store import Store
from spider.policy.states import SAVED


def fold(db: CrawlDb, store: Store) -> None:
    """Take out the new files that are copies, and lead their links on."""
    for row in queries.new_second_indexes(db):
        twin = queries.row_of(db, index_twin(row.url) or "")
        if twin and twin.state == SAVED and twin.digest == row.digest:
            _fold_into(db, store, row.url, twin.url)
    for url, real in queries.new_twins_by_bytes(db):
        _fold_into(db, store, url, real)


def _fold_into(db: CrawlDb, store: Store, url: str, real: str) -> None:
    known = db.entry(url)
    history.take_out(db, store, known)
    db.turn_into_alias(known, real)
