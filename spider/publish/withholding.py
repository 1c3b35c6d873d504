"""Keeps whatever opens the live site out of what is handed on. The rules are in `policy.keys`."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from spider.account.result import CrawlWarning
from spider.content import types
from spider.crawler.known_secrets import has_had_login, known_secrets
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.errors import SpiderError
from spider.mirror.history import file_of
from spider.policy import keys
from spider.wording import command

LARGEST_TEXT = 64 * 1024 * 1024
MOST_UNPACKED = 1024**3  # of one archive; a small one can unpack to any size
PIECE, OVERLAP = 4 * 1024 * 1024, 8192
_UNREADABLE = (OSError, EOFError, RuntimeError, ValueError, zlib.error, zipfile.BadZipFile)
_IS_TEXT = re.compile(r"text/.*|.*(?:[/+]xml|[/+]json|javascript|mpegurl)").fullmatch


class Withholding:
    def __init__(self, db: CrawlDb) -> None:
        self._db = db
        self.secrets = known_secrets(db)
        if has_had_login(db):
            # A site that shows a member nothing more may show a visitor the member's keys.
            public = set(db.meta.public_keys if db.meta.login_marks else ())
            for row in queries.all_rows(db):
                found = keys.keys_in_link(row.url) | keys.keys_in_text(self._text_of(row))
                self.secrets.add_found({key: found[key] for key in found.keys() - public})

    def check(self, rows: Iterator[Row]) -> None:
        """Refuse, before anything is written, if a file holds a secret and cannot be changed."""
        for row in rows if self.secrets else ():
            if not is_text(row):
                with suppress(FileNotFoundError), open(file_of(self._db, row), "rb") as file:
                    self.check_file(file, row.url)

    def check_file(self, file: IO[bytes], url: str) -> None:
        for piece in _pieces_of(file):
            if name := self.secrets.name_in(piece):
                place = re.escape(url.partition("://")[2].partition("?")[0])
                pattern = re.sub("[A-Za-z0-9]+", self._unless_secret, place)
                take_out = command("update", self._db.folder, "--exclude", pattern, "--tidy")
                raise SpiderError(
                    f"{self.secrets.masked(url)} holds a secret ({name}) that cannot be taken out"
                    f" of such a file, so spider has stopped. {take_out} moves it into history."
                )

    def content_of(self, row: Row) -> bytes | None:
        """Its file, without secrets. None if the file can go as it is."""
        if not (self.secrets and is_text(row)):
            return None
        with open(file_of(self._db, row), "rb") as file:
            data = file.read()
        return cleaned if (cleaned := self.secrets.without(data)) != data else None

    def warnings(self) -> list[CrawlWarning]:
        if not (names := list(self.secrets.names_met)):
            return []
        listed = ", ".join(names[:5]) + (" and others" if names[5:] else "")
        text = f"What could open the live site was replaced by made-up values: {listed}."
        return [CrawlWarning("secrets", text)]

    def _unless_secret(self, word: re.Match[str]) -> str:
        return word[0] if self.secrets.masked(word[0]) == word[0] else r"\w+"

    def _text_of(self, row: Row) -> str:
        """The file has only a rendering's text, and the crawl db only what was read for links."""
        if not (row.path and is_text(row)):
            return ""
        stored = self._db.documents.get(row.id)
        if stored and stored.original is not None:
            return stored.characters + (stored.rendering.characters if stored.rendering else "")
        with suppress(FileNotFoundError), open(file_of(self._db, row), "rb") as file:
            return file.read().replace(b"\0", b"").decode("latin-1")  # UTF-16 too
        return ""


def is_text(row: Row) -> bool:
    is_data = types.ending_of(row.url) in types.DATA_ENDINGS
    is_zipped = types.ending_of(row.url) in ("gz", "svgz")
    is_textual = bool(_IS_TEXT(row.media or "") or is_data) and not is_zipped
    return is_textual and (row.size or 0) <= LARGEST_TEXT


def _pieces_of(file: IO[bytes]) -> Iterator[bytes]:
    """Its bytes, and what they hold if they are gzip or zip, as an office document is."""
    start = file.read(4)
    file.seek(0)
    yield from _read(file, None)
    file.seek(0)
    with suppress(*_UNREADABLE):
        if start.startswith(b"\x1f\x8b"):
            yield from _read(gzip.GzipFile(fileobj=file), MOST_UNPACKED)  # type: ignore[arg-type]
        elif start == b"PK\3\4":
            archive, room = zipfile.ZipFile(file), MOST_UNPACKED
            for member in archive.infolist():
                with suppress(*_UNREADABLE):
                    yield from _read(archive.open(member), room)
                room -= member.file_size


def _read(file: IO[bytes], most: int | None) -> Iterator[bytes]:
    """Each piece begins with the end of the last, so that no secret is cut in two."""
    last, size = b"", 0
    while (most is None or size < most) and (piece := file.read(PIECE)):
        yield last + piece
        last, size = piece[-OVERLAP:], size + len(piece)
