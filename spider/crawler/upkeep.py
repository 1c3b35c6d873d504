"""What an update does to the mirror besides fetching: mending, pruning and tidying.

All of it runs while no worker does, and with the crawl db's lock.
"""

import os
from collections.abc import Iterable

from spider.content.links import Kind
from spider.content.urls import host_of
from spider.db import graph, queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.mirror import history
from spider.mirror.store import Store, digest_of
from spider.policy import reasons
from spider.policy.reasons import Reason
from spider.policy.scope import Scope
from spider.policy.states import GONE, SKIPPED


class Upkeep:
    def __init__(self, db: CrawlDb, store: Store, scope: Scope, seeds: list[str]) -> None:
        self._db, self._store, self._scope, self._seeds = db, store, scope, seeds

    def distrust_damaged(self, rows: Iterable[Row]) -> list[Row]:
        """Find the files that are missing or altered. Their next turn downloads them."""
        damaged = [row for row in rows if self._is_damaged(row)]
        for row in damaged:
            self._db.distrust_copy(self._db.entry(row.url))
        return damaged

    def mend(self, rows: Iterable[Row]) -> list[int]:
        """As `distrust_damaged`, but it puts back what the crawl db holds. Returns their ids."""
        damaged = self.distrust_damaged(rows)
        for row in damaged:
            history.restore_file(self._db, self._store, self._db.entry(row.url))
        return [row.id for row in damaged]

    def beyond_mending(self, ids: list[int]) -> list[Row]:
        """Those that are still damaged. A missing file that the site has lost too is given up."""
        rows = [
            row for id in ids if (row := queries.row_of(self._db, id)) and self._is_damaged(row)
        ]
        for row in rows:
            if row.state == GONE and not os.path.lexists(self._store.path(row.path or "")):
                history.take_out(self._db, self._store, self._db.entry(row.url))
        return rows

    def prune(self) -> int:
        """Take out the copies of URLs that answer 404 or 410. Returns how many."""
        down = self._hosts_that_are_down()
        gone = self._db.by_ids(graph.gone_with_files(self._db)).values()
        pruned = [known for known in gone if host_of(known.url) not in down]
        for known in pruned:
            history.take_out(self._db, self._store, known)
        return len(pruned)

    def tidy(self) -> int:
        """Take out the copies that the options exclude, then those that nothing links to."""
        db, count, down = self._db, 0, self._hosts_that_are_down()
        # What lies outside this run's seeds may belong to the folder's other seeds.
        has_every_seed = self._scope.seeds.issuperset(db.meta.seeds)
        for row in queries.saved_rows(db):
            kinds = Kind.PAGE if row.kinds & Kind.ROUTE else row.kinds
            state, reason = self._scope.verdict(row._replace(kinds=kinds))
            if state != SKIPPED and not self._scope.selection.wants(
                row.path or "", row.media or ""
            ):
                state, reason = SKIPPED, reasons.UNWANTED
            if state == SKIPPED and (has_every_seed or not self._is_elsewhere(row, reason)):
                self._take_out(row, reason)
                count += 1
        graph.mark_unlinked(db, db.meta.seeds)
        for row in queries.saved_rows(db):
            if not row.linked and row.host not in down:
                self._take_out(row, reasons.UNLINKED)
                count += 1
        return count

    def _hosts_that_are_down(self) -> set[str]:
        """Their seeds could not be reached, so what we know of their other URLs is old."""
        chains = (
            self._db.redirect_chain(known) for seed in self._seeds if (known := self._db.find(seed))
        )
        rows = (queries.row_of(self._db, step.id) for chain in chains for step in chain)
        return {row.host for row in rows if row and row.incomplete}

    def _is_elsewhere(self, row: Row, reason: Reason | None) -> bool:
        return reason in reasons.ELSEWHERE or not self._scope.root_of(row.url)

    def _take_out(self, row: Row, reason: Reason | None) -> None:
        known = self._db.entry(row.url)
        history.take_out(self._db, self._store, known)
        if not known.location:
            self._db.refuse(known, SKIPPED, reason)

    def _is_damaged(self, row: Row) -> bool:
        return bool(row.path) and digest_of(self._store.path(row.path or "")) != row.file_digest
