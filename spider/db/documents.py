"""Each document's links, as one packed row with their offsets, and the way back to what was served.

A row for each link would be far slower to write, and few crawls ever ask who links to a URL.

Most files differ from what was served in a few links, so the row holds the edits that undo those.
It holds the whole original only if the file is to be written again, or no edits could restore it.
"""

import json
import struct
from collections.abc import Iterator
from typing import NamedTuple

from spider.content.links import Document, Edit, Link, Undo
from spider.db.database import Database

_as_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Stored(NamedTuple):
    targets: tuple[int, ...]
    codec: str
    links: list[Link]
    repairs: list[Edit]
    undo: list[Undo]  # of the file as it was first written; of no use once there is an `original`
    original: bytes | None


def layout_of(document: Document, undo: list[Undo]) -> str:
    return _as_json([document.codec, document.links, document.repairs, undo])


class Documents:
    def __init__(self, db: Database) -> None:
        self._db = db

    def put(
        self, id: int, written_at: int, targets: list[int], layout: str, original: bytes | None
    ) -> None:
        packed = struct.pack(f"<{len(targets)}q", *targets)
        sql = "REPLACE INTO documents VALUES (?, ?, ?, ?, ?)"
        self._db.defer(sql, id, written_at, packed, layout, original)

    def get(self, id: int, *, with_original: bool = True) -> Stored | None:
        original = "original" if with_original else "NULL"
        sql = f"SELECT targets, layout, {original} FROM documents WHERE id = ?"
        for targets, layout, data in self._db.rows(sql, id):
            codec, links, repairs, *rest = json.loads(layout)
            undo = rest[0] if rest else []  # format 1 had none
            edits = [tuple(edit) for edit in repairs]
            return Stored(_unpack(targets), codec, [*map(Link._make, links)], edits, undo, data)
        return None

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
