"""Reading saved pages back."""

import hashlib
from contextlib import suppress
from pathlib import Path

from spider.content import encoding
from spider.db.crawldb import CrawlDb
from spider.db.documents import Stored
from spider.db.rows import Row
from spider.mirror.history import file_of


def view_of(db: CrawlDb, row: Row) -> tuple[encoding.View, Stored | None]:
    """A page as a reader sees it, and its links. Failing that, its file as it is now."""
    stored = db.documents.get(row.id)
    if stored and (page := stored.shown.original) is not None:
        return encoding.View(page, stored.shown.codec), stored.shown
    data = b""
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
        data = Path(file_of(db, row)).read_bytes()
    codec = encoding.codec_of(data, row.content_type or "", row.media or "")
    return encoding.View(data, codec), None


def served_bytes(db: CrawlDb, row: Row) -> bytes | None:
    """None if only its file held them, and that is missing or altered."""
    stored = db.documents.get(row.id)
    data = stored.original if stored and stored.original else view_of(db, row)[0].served
    return data if hashlib.sha256(data).hexdigest() == row.digest else None


def digest_shown(db: CrawlDb, row: Row) -> str | None:
    """The shells of an application are all alike, but their renderings are not."""
    rendering = db.documents.rendering_of(row)
    return hashlib.sha256(rendering.original or b"").hexdigest() if rendering else row.digest


def characters_of(db: CrawlDb, row: Row) -> str:
    view, _ = view_of(db, row)
    return view.served.decode(view.codec, "replace")
