"""Crawl dbs of earlier formats. A writer upgrades one in place. A reader leaves it untouched.

Formats 1 and 2 had no history, and kept most originals as the edits that turn a file back into one.
Format 3 lacked the tables of `schema.NEW_IN_4`.
"""

import hashlib
import json
import time
from contextlib import suppress

from spider.content.links import Kind
from spider.db import schema
from spider.db.database import Database
from spider.db.documents import Documents, Stored, stored_from


class OldDocuments(Documents):
    def __init__(self, db: Database, table: str = "documents") -> None:
        super().__init__(db)
        self._table = table

    def get(self, id: int) -> Stored | None:
        for targets, layout, original, path, digest in self._db.rows(
            f"SELECT targets, layout, original, path, digest FROM {self._table}"
            " JOIN urls USING (id) WHERE id = ?",
            id,
        ):
            if original is None and path:
                undo = json.loads(layout)[3:]  # format 1 had none
                original = _undone(self._db.file(path), undo[0] if undo else [], digest)
            return stored_from(targets, layout, original)
        return None


def read_as_current(db: Database) -> Documents:
    """Stand-ins for the newer tables, which last as long as this connection."""
    lacking = schema.NEW_IN_4 if db.version == 3 else schema.NEW_IN_3 + schema.NEW_IN_4
    for statement in _statements(lacking):
        db.run(statement.replace("CREATE TABLE", "CREATE TEMP TABLE"))
    if db.version == 3:
        return Documents(db)
    _fill_new_tables(db)
    return OldDocuments(db)


def upgrade(db: Database) -> None:
    """One transaction, so a kill leaves the old format whole."""
    db.run("BEGIN IMMEDIATE")
    if db.version < 3:
        _upgrade_to_3(db)
    for statement in _statements(schema.NEW_IN_4):
        db.run(statement)
    db.run(f"PRAGMA user_version = {schema.VERSION}")
    db.commit()


def _upgrade_to_3(db: Database) -> None:
    db.run("ALTER TABLE documents RENAME TO old_documents")
    for statement in _statements(schema.DOCUMENTS + schema.NEW_IN_3):
        db.run(statement)
    old, new = OldDocuments(db, "old_documents"), Documents(db)
    # An outage could make those formats forget why a URL was wanted, though links to it remained.
    forgotten = {id for (id,) in db.rows("SELECT id FROM urls WHERE NOT kinds")}
    for id, written_at in db.rows("SELECT id, written_at FROM old_documents"):
        if stored := old.get(id):
            new.put_stored(id, written_at, stored)
            for target, link in zip(stored.targets, stored.links, strict=True):
                if target in forgotten:
                    db.run("UPDATE urls SET kinds = kinds | ? WHERE id = ?", link.kind, target)
    db.run("DROP TABLE old_documents")
    _fill_new_tables(db)


def _fill_new_tables(db: Database) -> None:
    """All that the mirror holds counts as its first run."""
    [(files, last_fetch)] = db.rows("SELECT count(path), max(fetched_at) FROM urls")
    changes = json.dumps({"added": files})
    db.run(
        "INSERT INTO runs VALUES (1, 'crawl', ?, 'finished', ?)", last_fetch or time.time(), changes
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


def _statements(script: str) -> list[str]:
    """sqlite3 would commit before it ran a whole script."""
    return [statement for statement in script.split(";\n") if statement.strip()]
