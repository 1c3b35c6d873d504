"""Gets back what was served from what was saved."""

import hashlib

from spider.content.encoding import unspliced
from spider.frontier import queries
from spider.frontier.crawldb import CrawlDb
from spider.frontier.documents import Stored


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
