"""Crawl dbs of earlier formats. A writer upgrades one in place. A reader leaves it untouched.

Nothing outside this folder knows how those formats differ. Segments have `rounds.migrations`, and
the login has `crawler.migrations`.
"""

import json
from contextlib import suppress
from typing import Any

from spider.content.links import Kind
from spider.db import schema
from spider.db.database import Database, state_path
from spider.db.documents import Documents
from spider.db.editions import Editions
from spider.db.meta import Meta
from spider.db.migrations import history, values
from spider.db.rows import Guess

OLD_LOGIN = "credentials.json"  # in .spider/
_URL_COLUMNS = {  # Each as it is now, from the columns as they were.
    "kinds": "kinds_in(kinds)",
    "opinions": "opinions_in(kinds)",
    "is_rendered": f"kinds & {values.RENDERED} != 0",
    "reason": "reason_of(reason)",
}


def upgrade(db: Database) -> None:
    """One transaction, so a kill leaves the old format whole."""
    _define_functions(db)
    db.run("BEGIN IMMEDIATE")
    if db.version < 3:
        history.add_history(db)
    else:
        history.store_differences(db)
    for statement in schema.statements(schema.NEW_IN_4):
        db.run(statement)
    for column in ("opinions", "is_rendered", "misses"):
        db.run(f"ALTER TABLE urls ADD COLUMN {column} INTEGER NOT NULL DEFAULT 0")
    db.run(f"UPDATE urls SET {', '.join(map(' = '.join, _URL_COLUMNS.items()))}")
    db.run("UPDATE versions SET reason = reason_of(reason)")
    _keep_import_maps_once(db)
    _keep_only_what_guesses_need(db)
    _write_new_facts(db, "meta")
    db.run("DELETE FROM meta WHERE key IN ('running', 'must_start_over', 'spent_on_traps')")
    db.run("DROP TABLE IF EXISTS samples")
    db.run(f"PRAGMA user_version = {schema.VERSION}")
    db.commit()


def read_as_current(db: Database) -> tuple[Documents, Editions]:
    """Stand-ins for all but `urls`, which last as long as this connection."""
    _define_functions(db)
    lacking = "" if db.version == 3 else schema.HISTORY + schema.NEW_IN_3
    for statement in schema.statements(lacking + schema.NEW_IN_4):
        db.run(statement.replace("CREATE TABLE", "CREATE TEMP TABLE"))
    db.run("CREATE TEMP TABLE new_facts (key TEXT PRIMARY KEY, value TEXT)")
    _write_new_facts(db, "new_facts")
    db.run(
        "CREATE TEMP VIEW meta AS SELECT * FROM new_facts UNION ALL"
        " SELECT * FROM main.meta WHERE key NOT IN (SELECT key FROM new_facts)"
    )
    if db.version < 3:
        history.fill_new_tables(db)
        documents: Documents = history.DocumentsAsEdits(db)
        return documents, Editions(db, documents)
    columns = _columns(db, "versions", {"reason": "reason_of(reason)", "edition": "packed"})
    db.run(f"CREATE TEMP VIEW versions AS SELECT {columns} FROM main.versions")
    documents = history.DocumentsOfFormat3(db)
    return documents, history.WholeEditions(db, documents)


def urls_as_current(db: Database, urls: str) -> str:
    """For a reader: a subquery that shows this table, or subquery, in the current format."""
    return f"(SELECT {_columns(db, 'urls', _URL_COLUMNS)} FROM {urls})"


def _columns(db: Database, table: str, changed: dict[str, str]) -> str:
    stored = {name: name for _, name, *_ in db.rows(f"PRAGMA main.table_info({table})")}
    return ", ".join(f"{value} AS {name}" for name, value in (stored | changed).items())


def _define_functions(db: Database) -> None:
    def reason_of(stored: str | None) -> str | None:
        # A writer may upgrade the db while a reader has it open.
        if stored is None or stored.startswith('["'):
            return stored
        return json.dumps(values.parsed_reason(stored))

    db.define("reason_of", reason_of)
    db.define("kinds_in", values.kinds_in)
    db.define("opinions_in", values.opinions_in)


def _keep_import_maps_once(db: Database) -> None:
    for id, context in db.rows("SELECT id, context FROM urls WHERE instr(context, '{')"):
        if import_map := values.import_map_in(context):
            Meta(db).keep_import_prefixes(import_map)
        db.run("UPDATE urls SET context = ? WHERE id = ?", values.context_of(context), id)


def _keep_only_what_guesses_need(db: Database) -> None:
    """Formats 1 and 2 had only a list of URLs. Format 3 also held guesses back here."""
    sql = "SELECT id, f.urls, coalesce(referrer, id) FROM fallbacks f JOIN urls USING (id)"
    rows = db.rows(sql)
    db.run("DELETE FROM fallbacks")
    for id, stored, source in rows:
        old = json.loads(stored)
        if isinstance(old, list):
            old = {"urls": old, "kind": Kind.GUESS, "source": source}
        if old.get("is_held"):  # Reading its script again brings it back.
            sql = "UPDATE urls SET must_read = 1, etag = NULL, modified = NULL WHERE id = ?"
            db.run(sql, old["source"])
        else:
            guess = Guess(old["urls"], old["kind"], old["source"])
            db.run("REPLACE INTO fallbacks VALUES (?, ?)", id, json.dumps(guess._asdict()))


def _write_new_facts(db: Database, table: str) -> None:
    old = {key: json.loads(value) for key, value in db.rows("SELECT * FROM main.meta")}
    login: dict[str, Any] = {}
    with suppress(OSError, ValueError, TypeError), open(state_path(db.folder, OLD_LOGIN)) as file:
        login = dict(json.load(file))
    for key, value in values.new_facts(old, login).items():
        db.run(f"REPLACE INTO {table} VALUES (?, ?)", key, json.dumps(value))
