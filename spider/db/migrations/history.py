"""Documents and their history, as earlier formats kept them.

Formats 1 and 2 had no history, and kept most originals as the edits that turn a file back into one.
Format 3 kept each earlier document whole, as a row of `documents` is.
"""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress

import brotli

from spider.content.links import Kind
from spider.db import schema
from spider.db.database import Database, state_path
from spider.db.documents import Documents, Packed, Stored, ids_in, pack, stored_from
from spider.db.editions import Editions, edition_of, flattened
from spider.db.history import COLUMNS
from spider.db.migrations import values


class DocumentsAsEdits(Documents):
    """Those of formats 1 and 2."""

    def __init__(self, db: Database, table: str = "documents") -> None:
        super().__init__(db)
        self._table = table

    def get(self, id: int) -> Stored | None:
        for targets, layout, original, path, digest in self._db.rows(
            f"SELECT targets, layout, original, path, digest FROM {self._table}"
            " JOIN urls USING (id) WHERE id = ?",
            id,
        ):
            fields = json.loads(layout)
            if original is None and path:
                undo = fields[3:]  # format 1 had none
                original = _undone(self._db.file(path), undo[0] if undo else [], digest)
            return values.document_of(stored_from(ids_in(targets), fields[:3], original))
        return None


class DocumentsOfFormat3(Documents):
    def get(self, id: int) -> Stored | None:
        stored = super().get(id)
        return stored and values.document_of(stored)


class WholeEditions(Editions):
    """Those of format 3."""

    def get(self, id: int, run: int) -> Stored:
        sql = "SELECT targets, packed FROM main.versions WHERE id = ? AND run = ?"
        return values.document_of(Packed._make(self._db.rows(sql, id, run)[0]).unpacked())

    def all_of(self, id: int) -> Iterator[tuple[int, Stored | None]]:
        sql = "SELECT run, targets, packed FROM main.versions WHERE id = ? AND packed NOT NULL"
        for run, *packed in self._db.rows(sql, id):
            yield run, _unless_damaged(Packed(*packed))


def store_differences(db: Database) -> None:
    _part_kinds_of_links(db)
    db.run("DROP INDEX versions_by_run")
    for table in ("runs", "versions"):
        db.run(f"ALTER TABLE {table} RENAME TO old_{table}")
    for statement in schema.statements(schema.HISTORY):
        db.run(statement)
    db.run("INSERT INTO runs SELECT *, NULL FROM old_runs")
    # The runs of the last pass are known, and it may yet go on.
    db.run(
        "UPDATE runs SET pass = (SELECT value FROM meta WHERE key = 'pass')"
        " WHERE command = 'update'"
        " AND number > (SELECT value + 0 FROM meta WHERE key = 'before_pass')"
    )
    db.run("REPLACE INTO meta SELECT 'last_forced', coalesce(max(number), 0) FROM runs")
    columns = ", ".join(("id", "run", *COLUMNS, "same_text", "lost_text", "dropped"))
    db.run(f"INSERT INTO versions ({columns}) SELECT {columns} FROM old_versions")
    documents = Documents(db)
    for (id,) in db.rows("SELECT DISTINCT id FROM old_versions WHERE packed NOT NULL"):
        current = documents.packed(id)
        newer = current and _unless_damaged(current)
        sql = "SELECT run, targets, packed FROM old_versions WHERE id = ? AND packed NOT NULL"
        for run, *packed in db.rows(f"{sql} ORDER BY run DESC", id):
            stored = _unless_damaged(Packed(*packed))
            # Format 3 kept few, so there is no need of whole ones among them.
            edition = stored and edition_of(flattened(stored), newer and flattened(newer))
            frame = edition[:2] if edition else (packed[1], True)  # `check` then finds it.
            db.run(
                "UPDATE versions SET edition = ?, is_whole = ? WHERE id = ? AND run = ?",
                *frame,
                id,
                run,
            )
            newer = stored
    for id, digest in db.rows(
        "SELECT DISTINCT id, v.digest FROM versions v JOIN urls u USING (id)"
        " WHERE v.digest NOT NULL AND v.digest IS NOT u.digest"
    ):
        if not os.path.exists(state_path(db.folder, f"history/{digest}")):
            db.run("UPDATE versions SET file_digest = NULL WHERE id = ? AND digest = ?", id, digest)
    for table in ("runs", "versions"):
        db.run(f"DROP TABLE old_{table}")


def _part_kinds_of_links(db: Database) -> None:
    """Only a document that links to a URL with such bits can have them."""
    sql = "SELECT id FROM urls WHERE kinds & ?"
    judged, documents = {id for (id,) in db.rows(sql, values.NO_LONGER_KINDS)}, Documents(db)
    holders = [row[:2] for row in documents.all_targets() if not judged.isdisjoint(row[2])]
    for id, written_at in holders:
        if (packed := documents.packed(id)) and (stored := _unless_damaged(packed)):
            documents.put(id, written_at, pack(stored))


def _unless_damaged(packed: Packed) -> Stored | None:
    with suppress(brotli.error, ValueError, TypeError):
        return values.document_of(packed.unpacked())
    return None


def add_history(db: Database) -> None:
    db.run("ALTER TABLE documents RENAME TO old_documents")
    for statement in schema.statements(schema.DOCUMENTS + schema.HISTORY + schema.NEW_IN_3):
        db.run(statement)
    old, new = DocumentsAsEdits(db, "old_documents"), Documents(db)
    # An outage could make those formats forget why a URL was wanted, though links to it remained.
    forgotten = {id for (id,) in db.rows("SELECT id FROM urls WHERE NOT kinds")}
    for id, written_at in db.rows("SELECT id, written_at FROM old_documents"):
        if stored := old.get(id):
            new.put(id, written_at, pack(stored))
            for target, link in zip(stored.targets, stored.links, strict=True):
                if target in forgotten and not link.opinion:
                    db.run("UPDATE urls SET kinds = kinds | ? WHERE id = ?", link.kind, target)
    db.run("DROP TABLE old_documents")
    fill_new_tables(db)


def fill_new_tables(db: Database) -> None:
    """All that the mirror holds counts as its first run."""
    [(files, last_fetch)] = db.rows("SELECT count(path), max(fetched_at) FROM urls")
    changes = json.dumps({"added": files})
    db.run(
        "INSERT INTO runs VALUES (1, 'crawl', ?, 'finished', ?, NULL)",
        last_fetch or time.time(),
        changes,
    )
    db.run(
        "INSERT INTO guesses SELECT referrer, id FROM urls WHERE kinds & ? AND referrer",
        Kind.GUESS,
    )


def _undone(file: str, undo: list[tuple[int, int, str]], digest: str) -> bytes | None:
    """Each edit has the bytes kept since the last, the bytes added, and the text removed."""
    data, pieces, at = b"", [], 0
    with (
        suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError),
        open(file, "rb") as saved,
    ):
        data = saved.read()
    for kept, added, removed in undo:
        pieces += [data[at : at + kept], removed.encode("latin-1")]
        at += kept + added
    original = b"".join([*pieces, data[at:]])
    return original if hashlib.sha256(original).hexdigest() == digest else None
