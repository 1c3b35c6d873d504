"""`index.html` at the top of the mirror, which leads to each seed's copy."""

import os
import re
from functools import cache, partial
from html import escape, unescape

from spider.content.types import PAGES, expected_type
from spider.content.urls import host_of, origin_of
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.mirror.names import reference
from spider.mirror.relink import destination_of
from spider.mirror.store import Store

NAME = "index.html"
_OPENING = '<!doctype html>\n<meta charset="utf-8">\n<meta name="generator" content="spider">\n'
_PAGE = """<meta name="viewport" content="width=device-width">
{refresh}<title>Mirror</title>
<style>
  :root {{ color-scheme: light dark }}
  body {{ font: 1rem/1.7 system-ui, sans-serif; max-width: 44rem; margin: auto; padding: 2rem }}
</style>
<h1>Mirror</h1>
<ul>
{items}</ul>
"""


def entrances(db: CrawlDb, seeds: list[str]) -> dict[str, str]:
    """A file for each seed that was saved. Seeds that are no pages give way to their site's."""
    files = {
        url: file
        for url in sorted(seeds)
        if (known := db.find(url)) and (file := destination_of(db, known)[0])
    }
    pages = {url: file for url, file in files.items() if expected_type(file) in PAGES}
    hosts_with_pages = set(map(host_of, pages))
    first_page = cache(partial(queries.first_page, db))
    for url, file in files.items():
        if host_of(url) not in hosts_with_pages:
            page = first_page(origin_of(url))
            pages[origin_of(url) if page else url] = page or file
    return pages


def is_ours(path: str) -> bool:
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(_OPENING)) == _OPENING.encode()


def seeds_named(folder: str) -> list[str]:
    """Those that our front door lists, for when the crawl db is lost."""
    if not is_ours(path := os.path.join(folder, NAME)):
        return []
    with open(path, encoding="utf-8", errors="replace") as file:
        return [unescape(url) for url in re.findall(r'<li><a href="[^"]*">(.*)</a>', file.read())]


def put_up(db: CrawlDb, store: Store) -> dict[str, str]:
    """Write it for the mirror as it is now. Returns its entrances."""
    files = entrances(db, db.meta.seeds)
    if files or db.meta.has_front_door:  # else one that is there may lead to files from a lost db
        db.meta.has_front_door = _write(store, files)
    return files


def _write(store: Store, files: dict[str, str]) -> bool:
    """False if there is nothing to lead to, or a person's own index.html is in the way."""
    path = store.path(NAME)
    if not (is_ours(path) if os.path.lexists(path) else files):
        return False
    store.write_if_different(NAME, page_for(files))
    store.keep_from_others(NAME)  # A seed's address may be a key.
    return bool(files)


def page_for(files: dict[str, str]) -> bytes:
    links = {reference("", file): escape(url) for url, file in files.items()}
    items = "".join(f'<li><a href="{href}">{label}</a>\n' for href, label in links.items())
    only = next(iter(links)) if len(links) == 1 else None
    refresh = f'<meta http-equiv="refresh" content="0; url={only}">\n' if only else ""
    return (_OPENING + _PAGE.format(refresh=refresh, items=items)).encode()
