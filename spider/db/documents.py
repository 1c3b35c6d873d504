"""Each document as it was served, and its links with their offsets, packed into one row.

A document is whatever was read for links: a page, style sheet, script or sitemap. Its file can be
written again from this row at any time. A row for each link would be far slower to write, and few
crawls ever ask who links to a URL.

A page that its scripts fill in also has a *rendering*: what a browser made of it, with links of its
own. Its file is then written from that.
"""

import json
import struct
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import brotli

from spider.content.links import Document, Edit, Link
from spider.db.database import Database
from spider.db.rows import Known, Row

_as_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Stored(NamedTuple):
    targets: tuple[int, ...]
    codec: str
    links: list[Link]
    repairs: list[Edit]
    original: bytes | None  # None if only its file holds it, as for a very large sitemap
    rendering: "Stored | None" = None

    @classmethod
    def of(cls, document: Document, targets: Iterable[Known], original: bytes | None) -> "Stored":
        ids = tuple(target.id for target in targets)
        return cls(ids, document.codec, document.links, document.repairs, original)

    @property
    def all_targets(self) -> tuple[int, ...]:
        return self.targets + (self.rendering.targets if self.rendering else ())

    @property
    def characters(self) -> str:
        """The original, decoded. Empty if only its file holds it."""
        return (self.original or b"").decode(self.codec, "replace")

    @property
    def shown(self) -> "Stored":
        return self.rendering or self


class Packed(NamedTuple):
    """A document's row, which any thread may unpack with no lock."""

    targets: bytes
    data: bytes

    def unpacked(self) -> Stored:
        layout, has_original, original = brotli.decompress(self.data).partition(b"\n")
        return stored_from(
            ids_in(self.targets), json.loads(layout), original if has_original else None
        )


def pack(stored: Stored, data: bytes = b"") -> Packed:
    """It needs no lock. A caller may have worked out `data_of` it already."""
    ids = stored.all_targets
    return Packed(struct.pack(f"<{len(ids)}q", *ids), data or data_of(stored))


def data_for(document: Document, original: bytes) -> bytes:
    """It depends on no ids, so it can be made before the links have been looked up."""
    return data_of(Stored.of(document, (), original))


def data_of(stored: Stored) -> bytes:
    """A line of JSON and then the original, compressed.

    Brotli's level 0 takes a fifth less time than level 1, for a result that is 2 to 6% larger.
    """
    line = _as_json(layout_of(stored)).encode()
    data = line if stored.original is None else b"%b\n%b" % (line, stored.original)
    compressed: bytes = brotli.compress(data, quality=0)
    return compressed


def layout_of(stored: Stored) -> list[Any]:
    fields: list[Any] = [stored.codec, stored.links, stored.repairs]
    if rendering := stored.rendering:
        page = (rendering.original or b"").decode()
        fields.append({"links": rendering.links, "repairs": rendering.repairs, "page": page})
    return fields


def stored_from(ids: tuple[int, ...], layout: list[Any], original: bytes | None) -> Stored:
    codec, links, repairs, *more = layout
    stored = _stored(ids[: len(links)], codec, links, repairs, original)
    if not more:
        return stored
    [rendered] = more
    page = rendered["page"].encode()
    rendering = _stored(ids[len(links) :], "utf-8", rendered["links"], rendered["repairs"], page)
    return stored._replace(rendering=rendering)


def _stored(
    targets: tuple[int, ...], codec: str, links: list[Any], repairs: list[Any], data: bytes | None
) -> Stored:
    edits = [tuple(edit) for edit in repairs]
    return Stored(targets, codec, [Link(*link) for link in links], edits, data)


class Documents:
    def __init__(self, db: Database) -> None:
        self._db = db

    def put(self, id: int, written_at: int, packed: Packed) -> None:
        """For a URL that may have had one, use `History.replace_document`."""
        self._db.run("REPLACE INTO documents VALUES (?, ?, ?, ?)", id, written_at, *packed)

    def rendering_of(self, known: Known | Row) -> Stored | None:
        stored = self.get(known.id) if known.is_rendered else None
        return stored.rendering if stored else None

    def get(self, id: int) -> Stored | None:
        packed = self.packed(id)
        return packed and packed.unpacked()

    def packed(self, id: int) -> Packed | None:
        rows = self._db.rows("SELECT targets, packed FROM documents WHERE id = ?", id)
        return Packed._make(rows[0]) if rows else None

    def targets_of(self, id: int) -> tuple[int, ...]:
        return ids_in(self._db.value("SELECT targets FROM documents WHERE id = ?", id) or b"")

    def has(self, id: int) -> bool:
        return bool(self._db.value("SELECT 1 FROM documents WHERE id = ?", id))

    def note_written(self, id: int, tick: int) -> None:
        self._db.run("UPDATE documents SET written_at = ? WHERE id = ?", tick, id)

    def delete(self, id: int) -> None:
        self._db.run("DELETE FROM documents WHERE id = ?", id)

    def all_targets(self) -> Iterator[tuple[int, int, tuple[int, ...]]]:
        """Each document's id, when its file was written, and what it links to."""
        for id, written_at, targets in self._db.run(
            "SELECT id, written_at, targets FROM documents"
        ):
            yield id, written_at, ids_in(targets)


def ids_in(targets: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(targets) // 8}q", targets)
