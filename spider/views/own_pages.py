"""The pages that `spider serve` has of its own, under /_spider/."""

import math
from collections.abc import Callable

from spider.content import types
from spider.content.text import title_of
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.mirror.pages import characters_of
from spider.views.history import Run, runs_of
from spider.views.render import render
from spider.views.report import report_page, state_of
from spider.views.search import Hit, Index

HITS_ON_A_PAGE, MOST_SEEDS_OF_A_HOST = 30, 20

LinkTo = Callable[[str], str]


def own_page(db: CrawlDb, name: str, asked: dict[str, str], link_to: LinkTo) -> bytes | None:
    if name == "report":
        return report_page(db, lambda row: link_to(row.url), served=True)
    if name == "state":
        return state_of(db).encode()
    if name == "search" or (not name and "q" in asked):
        number = asked.get("page", "")[:9]
        page = int(number) if number.isascii() and number.isdigit() else 1
        return _search(db, asked.get("q", ""), page, link_to)
    return None if name else _sites(db, link_to)


def run_shown(db: CrawlDb) -> Run | None:
    """Unless it is the newest."""
    return runs_of(db)[db.at - 1] if db.at and db.is_past else None


def _sites(db: CrawlDb, link_to: LinkTo) -> bytes:
    """The seeds that are pages, and a way in to each other host that has any."""
    by_host: dict[str, list[str]] = {}
    for row in filter(None, (queries.landing_row(db, url) for url in db.meta.seeds)):
        if row.path and row.media in types.PAGES:
            by_host.setdefault(row.host, []).append(row.url)
    for host, url in queries.first_page_of_each_host(db):
        by_host.setdefault(host, [url])
    urls = dict.fromkeys(url for urls in by_host.values() for url in urls[:MOST_SEEDS_OF_A_HOST])
    rows = filter(None, (queries.row_of(db, url) for url in urls))
    sites = [(link_to(row.url), row.url, title_of(characters_of(db, row))) for row in rows]
    return render("sites.html", served=True, at=run_shown(db), words="", sites=sites)


def _search(db: CrawlDb, words: str, page: int, link_to: LinkTo) -> bytes:
    hits, total, last_page = [], 0, 1
    if words.strip():
        with Index(db) as index:
            ranked = index.rank(words)
            total, last_page = len(ranked), max(math.ceil(len(ranked) / HITS_ON_A_PAGE), 1)
            page = min(max(page, 1), last_page)
            hits = index.hits(words, ranked[(page - 1) * HITS_ON_A_PAGE :][:HITS_ON_A_PAGE])
    return render(
        "search.html",
        served=True,
        at=run_shown(db),
        words=words,
        hits=[(_at_the_words(link_to(hit.url), hit), hit) for hit in hits],
        total=total,
        page=page,
        last_page=last_page,
    )


def _at_the_words(link: str, hit: Hit) -> str:
    return f"{link}{'' if '#' in link else '#'}{hit.fragment}" if hit.fragment else link
