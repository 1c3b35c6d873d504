"""`spider check`: every file against its digest, and every local link against the disk.

The links are read afresh from the files, as a browser would, and not taken from the crawl db.
"""

import os
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import quote, unquote

from spider.content import types
from spider.content.links import Kind, UnreadableError
from spider.content.read import read
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.mirror import front_door
from spider.mirror.store import digest_of

# Where we pretend that the mirror lies. A link that starts with / or climbs out leaves the folder.
_HOST = "http://mirror.invalid/"
_TOP = f"{_HOST}folder/"


class Checker:
    def __init__(self, db: CrawlDb) -> None:
        self.files = self.links = 0
        self._db = db
        self._exists = lru_cache(65_536)(lambda name: os.path.isfile(self._path(name)))

    def faults(self) -> Iterator[str]:
        for row in queries.saved_rows(self._db):
            assert row.path and row.media
            self.files += 1
            digest = digest_of(self._path(row.path))
            if digest != row.file_digest:
                yield f"{'altered' if digest else 'missing'}: {row.path}"
            if digest and row.media in types.READABLE and self._db.documents.has(row.id):
                yield from self._dead_links(row.path, row.media)
        if front_door.is_ours(self._path(front_door.NAME)):
            yield from self._dead_links(front_door.NAME, types.HTML)
        elif self._db.meta.has_front_door and not os.path.lexists(self._path(front_door.NAME)):
            yield f"missing: {front_door.NAME}"

    def _path(self, name: str) -> str:
        return self._db.file(name)

    def _dead_links(self, name: str, media: str) -> Iterator[str]:
        with open(self._path(name), "rb") as file:
            try:
                document = read(file.read(), _TOP + quote(name), "", media)
            except UnreadableError:  # it was readable when it was saved, so it counts as altered
                return
        pairs = zip(document.urls, document.links, strict=True)
        for url in dict.fromkeys(
            url
            for url, link in pairs
            if link.syntax and not link.kind & Kind.MENTION and url.startswith(_HOST)
        ):
            self.links += 1
            target = unquote(url.partition("?")[0].removeprefix(_TOP))
            if not url.startswith(_TOP):
                yield f"dead link: {name} -> {url[len(_HOST) - 1 :]}, outside the mirror"
            elif not self._exists(target):
                yield f"dead link: {name} -> {target}"
