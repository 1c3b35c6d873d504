"""Gets back what was served from what was saved."""

import hashlib
from collections.abc import Iterable

from spider.content.encoding import unspliced
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.documents import Stored
from spider.db.rows import Row
from spider.mirror.store import digest_of


def original_of(db: CrawlDb, id: int, stored: Stored) -> bytes | None:
    """The bytes that a document's offsets refer to. None if someone has changed its file."""
    if stored.original is not None:
        return stored.original
    row = queries.row_of(db, id)
    if not row or not row.path:
        return None
    original = unspliced(read_copy(db, row.path), stored.undo)
    return original if hashlib.sha256(original).hexdigest() == row.digest else None


def read_copy(db: CrawlDb, path: str) -> bytes:
    """Empty if it is missing."""
    try:
        with open(db.file(path), "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return b""


def distrust_damaged(db: CrawlDb, rows: Iterable[Row]) -> None:
    """A file that is not as we left it must be downloaded, even if the site has not changed."""
    for row in rows:
        if row.path and digest_of(db.file(row.path)) != row.file_digest:
            db.distrust_copy(db.entry(row.url))
