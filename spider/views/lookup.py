"""Which saved URL answers for one that a browser asks of `spider serve`."""

import re
import time
from functools import reduce
from typing import NamedTuple

from spider.content import types
from spider.content.links import Kind
from spider.content.urls import (
    index_twin,
    parameters_of,
    split_fragment,
    target_of,
    without_parameter,
)
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.errors import UsageError
from spider.policy import clutter
from spider.policy.busters import idle_parameters, names_only_a_version, without_busters
from spider.views.records import find_row

_MARKS_WORDS = re.compile("h|_?highlight").fullmatch  # a page's own script reads these


class Answer(NamedTuple):
    row: Row | None = None
    is_lacking: bool = True  # the site may well have something else at this very URL


def look_up(db: CrawlDb, url: str) -> Answer:
    plain = without_busters(url, now := time.time())
    for spelling in dict.fromkeys([url, plain, clutter.real_page(plain)]):
        if (row := _answering(db, spelling)) and not _loops(row, url):
            return Answer(row, is_lacking=False)
    path = url.partition("?")[0]
    variants = queries.saved_variants(db, path)
    if same := [
        row for row in variants if without_busters(row.url, row.fetched_at or now) == plain
    ]:
        return Answer(same[-1], is_lacking=False)

    bare = _page_or_file(db, path) or _page_or_file(db, index_twin(path))
    if bare and plain == path:
        return Answer(bare, is_lacking=False)
    if alike := _differing_only_in_idle_parameters(plain, variants, bare):
        return Answer(alike[-1], is_lacking=False)
    if names_only_a_version(plain) and types.expected_type(url) not in types.PAGES:
        versions = [row for row in variants if names_only_a_version(row.url)]
        return Answer(bare or (versions[-1] if versions else None))
    if bare and all(row.digest == bare.digest for row in variants) and _ignores(bare, plain):
        is_search = any(_MARKS_WORDS(name) or name == "q" for name, _ in parameters_of(plain))
        return Answer(bare, is_lacking=not (is_search and bare.media in types.PAGES))
    return Answer()


def _differing_only_in_idle_parameters(
    url: str, variants: list[Row], bare: Row | None
) -> list[Row]:
    """A page's parameter that shows the same twice, as two empty months do, may yet choose."""
    rows = [row for row in [bare, *variants] if row and row.media not in types.PAGES]
    idle = idle_parameters({row.url: row.digest for row in rows})
    wanted = reduce(without_parameter, idle, url)
    return [row for row in rows if idle and reduce(without_parameter, idle, row.url) == wanted]


def _ignores(row: Row, url: str) -> bool:
    """Whether the server most likely leaves the query to the scripts, as for search.html."""
    path = target_of(url).partition("?")[0]
    if row.media not in types.PAGES:
        return types.ending_of(path) in types.BY_ENDING and row.media not in (types.JSON, types.XML)
    if all(_MARKS_WORDS(name) for name, _ in parameters_of(url)):
        return True
    if path in ("/", "/index.html", "/index.php"):
        return False
    is_search = bool(row.kinds & Kind.FORM) or path.rstrip("/").endswith("/search")
    return is_search or types.ending_of(path) in types.PAGE_ENDINGS


def _page_or_file(db: CrawlDb, url: str | None) -> Row | None:
    row = _answering(db, url) if url else None
    return None if row and row.location else row


def _loops(row: Row, url: str) -> bool:
    """A redirect from http to https would lead the browser straight back here."""
    target = split_fragment(row.location or "")[0]
    return target.partition(":")[2] == url.partition(":")[2]


def _answering(db: CrawlDb, url: str) -> Row | None:
    try:
        row = queries.row_of(db, url) or find_row(db, url)
    except UsageError:
        return None
    return queries.as_shown(db, row) if row and (row.path or row.location) else None
