"""`index.html` at the top of the mirror, which leads to each seed's copy."""

import os
import re
from functools import cache, partial
from html import escape, unescape

from spider.content.text import title_of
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
{advice}"""
_NEEDS_A_SERVER = """<p>Parts of this copy work only from a web server. If a page stays empty, or
says that it is loading, run this in the folder of this file, and open the address that it prints:
<pre>spider serve .</pre>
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
        return [unescape(url) for url in re.findall(r"<li>.*>(.*)</\w+>\n", file.read())]


def put_up(db: CrawlDb, store: Store) -> dict[str, str]:
    """Write it for the mirror as it is now. Returns its entrances."""
    files = entrances(db, db.meta.seeds)
    if files or db.meta.has_front_door:  # else one that is there may lead to files from a lost db
        db.meta.has_front_door = _write(db, store, files)
    return files


def _write(db: CrawlDb, store: Store, files: dict[str, str]) -> bool:
    """False if there is nothing to lead to, or a person's own index.html is in the way."""
    path = store.path(NAME)
    if not (is_ours(path) if os.path.lexists(path) else files):
        return False
    store.write_if_different(NAME, page_for(db, files))
    store.keep_from_others(NAME)  # A seed's address may be a key.
    return bool(files)


def page_for(db: CrawlDb, files: dict[str, str], *, is_served: bool = False) -> bytes:
    """It leads straight on if there is only one site, and nothing to tell."""
    items = {reference("", file): _label_of(db, url) for url, file in files.items()}
    advice = _NEEDS_A_SERVER if db.meta.needs_server and not is_served else ""
    only = next(iter(items)) if len(items) == 1 and not advice else None
    refresh = f'<meta http-equiv="refresh" content="0; url={only}">\n' if only else ""
    listed = "".join(f'<li><a href="{href}">{label}\n' for href, label in items.items())
    return (_OPENING + _PAGE.format(refresh=refresh, items=listed, advice=advice)).encode()


def _label_of(db: CrawlDb, url: str) -> str:
    row = queries.landing_row(db, url)
    stored = db.documents.get(row.id) if row and row.media in PAGES else None
    title = title_of(stored.shown.characters) if stored else ""
    return f"{escape(title)}</a> <small>{escape(url)}</small>" if title else f"{escape(url)}</a>"
