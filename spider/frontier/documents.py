"""Each document's links, as one packed row with their offsets, and its original bytes.

A row for each link would be far slower to write, and few crawls ever ask who links to a URL.
"""

import json
import struct
from collections.abc import Iterator
from typing import NamedTuple

from spider.content.links import Document, Edit, Link
from spider.frontier.database import Database


class Stored(NamedTuple):
    targets: tuple[int, ...]
    codec: str
    links: list[Link]
    repairs: list[Edit]
    original: bytes | None


def layout_of(document: Document) -> str:
    parts = [document.codec, document.links, document.repairs]
    return json.dumps(parts, separators=(",", ":"), check_circular=False)


class Documents:
    def __init__(self, db: Database) -> None:
        self._db = db

    def put(
        self, id: int, written_at: int, targets: list[int], layout: str, original: bytes | None
    ) -> None:
        packed = struct.pack(f"<{len(targets)}q", *targets)
        sql = "REPLACE INTO documents VALUES (?, ?, ?, ?, ?)"
        self._db.run(sql, id, written_at, packed, layout, original)

    def get(self, id: int, *, with_original: bool = True) -> Stored | None:
        original = "original" if with_original else "NULL"
        sql = f"SELECT targets, layout, {original} FROM documents WHERE id = ?"
        for targets, layout, data in self._db.run(sql, id).fetchall():
            codec, links, repairs = json.loads(layout)
            edits = [tuple(edit) for edit in repairs]
            return Stored(_unpack(targets), codec, list(map(Link._make, links)), edits, data)
        return None

    def file_that_is_original(self, id: int) -> tuple[str, str] | None:
        """The path and digest of a document that has no original here."""
        sql = (
            "SELECT path, digest FROM documents JOIN urls USING (id)"
            " WHERE id = ? AND typeof(original) = 'null'"
        )
        return next(iter(self._db.run(sql, id).fetchall()), None)

    def keep_original(self, id: int, original: bytes) -> None:
        self._db.run("UPDATE documents SET original = ? WHERE id = ?", original, id)

    def has(self, id: int) -> bool:
        return bool(self._db.value("SELECT 1 FROM documents WHERE id = ?", id))

    def delete(self, id: int) -> None:
        self._db.run("DELETE FROM documents WHERE id = ?", id)

    def all_targets(self) -> Iterator[tuple[int, int, tuple[int, ...]]]:
        """Each document's id, when its file was written, and what it links to."""
        for id, written_at, targets in self._db.run(
            "SELECT id, written_at, targets FROM documents"
        ):
            yield id, written_at, _unpack(targets)


def _unpack(targets: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(targets) // 8}q", targets)
