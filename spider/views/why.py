"""`spider why`: what became of a URL, how the crawl got there, and who links to it."""

import os
from collections.abc import Iterator

from spider.content.links import Kind
from spider.content.text import anchor_texts
from spider.db import graph, queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.errors import SpiderError
from spider.mirror.pages import view_of
from spider.views.records import find_row, timestamp
from spider.wording import counted, size


def explain(db: CrawlDb, typed: str) -> Iterator[str]:
    if not (row := find_row(db, typed)):
        raise SpiderError(f"{typed} is unknown: no page that was read links to it")
    yield row.url
    yield f"  {row.state}: {row.reason or 'not fetched yet'}"
    facts = {
        "leads to": row.location,
        "file": row.path
        and f"{os.path.join(db.folder, row.path)} ({row.media}, {size(row.size or 0)})",
        "fetched": timestamp(row.fetched_at),
        "due": timestamp(row.due_at),
        "last update": row.change,
    }
    yield from (f"  {name}: {fact}" for name, fact in facts.items() if fact)

    chain = _chain(db, row)
    yield from ("", f"Reached at depth {row.depth}:")
    yield f"  {chain[0].url} ({_origin_of(chain[0])})"
    yield from (f"  -> {step.url}" for step in chain[1:])

    sources = graph.inlinks(db, row.id)
    yield from ("", f"Linked from {counted(len(sources), 'URL')}{':' if sources else ''}")
    for source in filter(None, (queries.row_of(db, id) for id in sources)):
        yield f"  {source.url}  {_how(db, source, row)}".rstrip()


def _origin_of(row: Row) -> str:
    """For a URL that no page has led to."""
    if row.kinds & Kind.SEED:
        return "a seed"
    return "named in robots.txt" if row.kinds & Kind.SITEMAP else "asked for by name"


def _chain(db: CrawlDb, row: Row) -> list[Row]:
    steps = {row.url: row}
    while (
        row.referrer and row.referrer not in steps and (before := queries.row_of(db, row.referrer))
    ):
        row = steps[before.url] = before
    return list(reversed(steps.values()))


def _how(db: CrawlDb, source: Row, target: Row) -> str:
    if source.location:
        return "(redirects here)"
    page, stored = view_of(db, source)
    links = zip(stored.targets, stored.links, strict=True) if stored else ()
    texts = dict.fromkeys(
        t for id, link in links if id == target.id for t in anchor_texts(page, link)
    )
    return ", ".join(f'"{text}"' for text in texts)
