"""`spider check`: every file and version against its digest, and every link against the disk.

The links are read afresh from the files, as a browser would, and not taken from the crawl db.
"""

import os
from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from urllib.parse import quote, unquote

from spider.content import types
from spider.content.links import Kind, UnreadableError
from spider.content.read import read
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.mirror import front_door
from spider.mirror.history import kept_file
from spider.mirror.store import digest_of

# Where we pretend that the mirror lies. A link that starts with / or climbs out leaves the folder.
_HOST = "http://mirror.invalid/"
_TOP = f"{_HOST}folder/"


class Checker:
    def __init__(self, db: CrawlDb) -> None:
        self.files = self.links = self.damaged_versions = 0
        self._db = db
        self._exists = lru_cache(65_536)(lambda name: os.path.isfile(self._db.file(name)))

    def faults(self) -> Iterator[str]:
        for row in queries.saved_rows(self._db):
            assert row.path and row.media
            self.files += 1
            digest = digest_of(self._db.file(row.path))
            if digest != row.file_digest:
                yield f"{'altered' if digest else 'missing'}: {row.path}"
            if digest and row.media in types.READABLE and self._db.documents.has(row.id):
                yield from self._dead_links(row.path, row.media)
        if front_door.is_ours(self._db.file(front_door.NAME)):
            yield from self._dead_links(front_door.NAME, types.HTML)
        elif self._db.meta.has_front_door and not os.path.lexists(self._db.file(front_door.NAME)):
            yield f"missing: {front_door.NAME}"
        for url, run in self._damaged_versions():
            self.damaged_versions += 1
            yield f"damaged version: {url}, from before run {run}"

    def _damaged_versions(self) -> Iterator[tuple[str, int]]:
        digest_of_kept = lru_cache(4096)(lambda name: digest_of(kept_file(self._db.folder, name)))
        for id, url, versions in self._db.history.all_versions():
            originals = {
                run: stored and stored.original is not None and sha256(stored.original).hexdigest()
                for run, stored in self._db.editions.all_of(id)
            }
            held = set(originals.values())
            for version in versions:
                original = originals.get(version.run, False)  # None if it cannot be read
                is_wrong = original is None or (original and original != version.digest)
                is_elsewhere = version.is_current or version.digest in held
                needs_file = version.file_digest and not is_elsewhere
                if is_wrong or (
                    needs_file and digest_of_kept(version.digest) != version.file_digest
                ):
                    yield url, version.run

    def _dead_links(self, name: str, media: str) -> Iterator[str]:
        with open(self._db.file(name), "rb") as file:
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
