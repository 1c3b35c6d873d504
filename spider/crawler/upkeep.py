"""What an update does to the mirror besides fetching: mending, pruning and tidying.

All of it runs while no worker does, and with the crawl db's lock.
"""

import os
from collections.abc import Iterable

from spider.content.links import Kind
from spider.content.urls import host_of
from spider.crawler.workspace import Workspace
from spider.db import graph, queries
from spider.db.rows import Row
from spider.mirror import history
from spider.mirror.store import digest_of
from spider.policy import reasons
from spider.policy.reasons import Reason
from spider.policy.states import GONE, SKIPPED


def distrust_damaged(space: Workspace, rows: Iterable[Row]) -> list[Row]:
    """Find the files that are missing or altered. They will be downloaded at their next turn."""
    damaged = [row for row in rows if _is_damaged(space, row)]
    for row in damaged:
        space.db.distrust_copy(space.db.entry(row.url))
    return damaged


def mend(space: Workspace, rows: Iterable[Row]) -> list[int]:
    """As `distrust_damaged`, but what the crawl db holds is put back at once. Returns their ids."""
    damaged = distrust_damaged(space, rows)
    for row in damaged:
        history.restore_file(space.db, space.store, space.db.entry(row.url))
    return [row.id for row in damaged]


def beyond_mending(space: Workspace, ids: list[int]) -> list[Row]:
    """Those that are still damaged. A missing file that the site has lost too is given up."""
    rows = [row for id in ids if (row := queries.row_of(space.db, id)) and _is_damaged(space, row)]
    for row in rows:
        if row.state == GONE and not os.path.lexists(space.store.path(row.path or "")):
            history.take_out(space.db, space.store, space.db.entry(row.url))
    return rows


def prune(space: Workspace) -> int:
    """Take out the copies of URLs that answer 404 or 410. Returns how many."""
    down = _hosts_that_are_down(space)
    gone = space.db.by_ids(graph.gone_with_files(space.db)).values()
    pruned = [known for known in gone if host_of(known.url) not in down]
    for known in pruned:
        history.take_out(space.db, space.store, known)
    return len(pruned)


def tidy(space: Workspace) -> int:
    """Take out the copies that the options exclude, then those that nothing links to."""
    db, count, down = space.db, 0, _hosts_that_are_down(space)
    # What lies outside this run's seeds may belong to the folder's other seeds.
    has_every_seed = space.scope.seeds.issuperset(db.meta.seeds)
    for row in queries.saved_rows(db):
        kinds = Kind.PAGE if row.kinds & Kind.ROUTE else row.kinds
        state, reason = space.scope.verdict(row._replace(kinds=kinds))
        if state != SKIPPED and not space.scope.selection.wants(row.path or "", row.media or ""):
            state, reason = SKIPPED, reasons.UNWANTED
        if state == SKIPPED and (has_every_seed or not _is_elsewhere(space, row, reason)):
            _take_out(space, row, reason)
            count += 1
    graph.mark_unlinked(db, db.meta.seeds)
    for row in queries.saved_rows(db):
        if not row.linked and row.host not in down:
            _take_out(space, row, reasons.UNLINKED)
            count += 1
    return count


def _hosts_that_are_down(space: Workspace) -> set[str]:
    """Their seeds could not be reached, so what we know of their other URLs is old."""
    chains = (
        space.db.redirect_chain(known) for seed in space.seeds if (known := space.db.find(seed.url))
    )
    rows = (queries.row_of(space.db, step.id) for chain in chains for step in chain)
    return {row.host for row in rows if row and row.incomplete}


def _is_elsewhere(space: Workspace, row: Row, reason: Reason | None) -> bool:
    return reason in reasons.ELSEWHERE or not space.scope.root_of(row.url)


def _take_out(space: Workspace, row: Row, reason: Reason | None) -> None:
    known = space.db.entry(row.url)
    history.take_out(space.db, space.store, known)
    if not known.location:
        space.db.refuse(known, SKIPPED, reason)


def _is_damaged(space: Workspace, row: Row) -> bool:
    return bool(row.path) and digest_of(space.store.path(row.path or "")) != row.file_digest
