"""The crawl db's format. To change it, raise VERSION and add a step to `migrations`."""

VERSION = 4

DOCUMENTS = """
CREATE TABLE documents (
    id INTEGER PRIMARY KEY,             -- of urls
    written_at INTEGER NOT NULL,        -- a tick, to compare with moved_at
    targets BLOB NOT NULL,              -- ids of urls, 8 bytes each, little-endian
    packed BLOB NOT NULL                -- its links and the bytes served: see `documents.pack`
);
"""

HISTORY = """
CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    command TEXT NOT NULL,
    began REAL NOT NULL,
    ending TEXT,                        -- NULL while it is under way
    changes TEXT NOT NULL DEFAULT '{}', -- JSON: how many URLs were added, changed and so on
    pass INTEGER                        -- the crawl or update that it was a part of, if any
);

-- A URL as it was before a run changed it. Columns with the names of those in urls mean the same.
CREATE TABLE versions (
    id INTEGER NOT NULL,
    run INTEGER NOT NULL,
    state TEXT, reason TEXT, incomplete INTEGER, status INTEGER, location TEXT,
    path TEXT, media TEXT, content_type TEXT, size INTEGER, digest TEXT,
    file_digest TEXT,                       -- NULL if no file was kept, as for an edition
    same_text INTEGER NOT NULL DEFAULT 0,   -- the run changed its bytes, but not its text
    lost_text INTEGER NOT NULL DEFAULT 0,   -- the run took a phrase or more of its text away
    dropped INTEGER NOT NULL DEFAULT 0,     -- by --keep; the row only says that there was one
    is_whole INTEGER NOT NULL DEFAULT 0,    -- the edition depends on no other
    edition BLOB,                           -- its document, if the run replaced it: see `editions`
    UNIQUE (id, run)
);
CREATE INDEX versions_by_run ON versions (run);
"""

NEW_IN_3 = """
-- Guesses stand in no document's links. The source is the script or page that has the string.
CREATE TABLE guesses (source INTEGER, target INTEGER, PRIMARY KEY (source, target)) WITHOUT ROWID;
-- The path and query to ask for, if the first link spelt their escapes otherwise than urls does.
CREATE TABLE spellings (id INTEGER PRIMARY KEY, written TEXT NOT NULL);
-- The URL that a page gives as its real one, if that is another on its host.
CREATE TABLE canonicals (id INTEGER PRIMARY KEY, url TEXT NOT NULL);
-- The pages that the browser has been to since it last began, and what went wrong there.
CREATE TABLE browsed (id INTEGER PRIMARY KEY, trouble TEXT NOT NULL);
"""

NEW_IN_4 = """
-- A family of links that may act. The columns are those of `trials.Trial`.
CREATE TABLE trials (
    family TEXT PRIMARY KEY,
    is_titled INTEGER NOT NULL,
    strikes_left INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    member INTEGER, awaited INTEGER, holder INTEGER, judged_in INTEGER
);
-- Its URLs, until they are known only to read. The holder is the page that had the link.
CREATE TABLE members (
    id INTEGER PRIMARY KEY,
    family TEXT NOT NULL,
    holder INTEGER NOT NULL,
    was_tried INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX members_by_family ON members (family, was_tried);
-- A family of doubted URLs, as the JSON of a `families.Family`.
CREATE TABLE families (key TEXT PRIMARY KEY, state TEXT NOT NULL);
CREATE TABLE doubts (
    id INTEGER PRIMARY KEY,
    family TEXT NOT NULL,
    stage INTEGER NOT NULL,             -- a `doubts.Stage`
    turn INTEGER NOT NULL,              -- lower is tried first
    worth INTEGER                       -- a `families.Worth`, once its answer has been weighed
);
CREATE INDEX doubts_by_family ON doubts (family, stage, turn);
"""

SCHEMA = f"""
PRAGMA page_size = 8192;
PRAGMA journal_mode = WAL;
BEGIN;
PRAGMA user_version = {VERSION};

CREATE TABLE urls (
    id INTEGER PRIMARY KEY,
    url TEXT NOT NULL UNIQUE,
    host TEXT NOT NULL,
    -- How it was found
    kinds INTEGER NOT NULL,             -- bits of content.links.Kind
    opinions INTEGER NOT NULL DEFAULT 0,    -- bits of policy.opinions.Opinion
    depth INTEGER NOT NULL,
    hops INTEGER NOT NULL,
    referrer INTEGER,
    context TEXT,
    linked INTEGER NOT NULL DEFAULT 1,  -- 0 once no chain of links from a seed reaches it
    -- Its place in the queue. It stays there until it is finished, so a crash loses nothing.
    waiting INTEGER NOT NULL,
    priority INTEGER NOT NULL,
    weight REAL NOT NULL,               -- the score given by a seed list or a plug-in
    cash REAL NOT NULL DEFAULT 0,       -- OPIC's word for the score that links pass on
    leased_until REAL,
    pass INTEGER NOT NULL,              -- the crawl or update that last queued it
    -- What came of it
    state TEXT NOT NULL,
    reason TEXT,                        -- JSON: a code of policy.reasons, and its details
    incomplete INTEGER NOT NULL DEFAULT 0,  -- a failure that is not the site's own dead link
    status INTEGER,
    location TEXT,                      -- of a redirect, with its fragment
    fetched_at REAL,
    elapsed REAL,
    change TEXT,                        -- in the last pass: added, changed, token, gone, unlinked
    -- Its copy, which outlives a later failure
    path TEXT,
    media TEXT,
    content_type TEXT,
    size INTEGER,
    digest TEXT,                        -- SHA-256, in hex, of what was served
    file_digest TEXT,                   -- and of the file, which has been relinked
    etag TEXT,
    modified TEXT,
    must_read INTEGER NOT NULL DEFAULT 0,   -- download and read it even if it has not changed
    is_rendered INTEGER NOT NULL DEFAULT 0, -- its document may hold what its scripts made of it
    moved_at INTEGER NOT NULL DEFAULT 0,    -- the tick when links to it last had to change
    -- Its schedule
    interval REAL,                      -- negative if fixed
    due_at REAL,
    lastmod REAL,
    misses INTEGER NOT NULL DEFAULT 0   -- how often it has been a wrong guess
);
CREATE INDEX queue ON urls (host, priority, weight DESC, depth, id) WHERE waiting;
CREATE INDEX redirects ON urls (location) WHERE location IS NOT NULL;

{DOCUMENTS}
{HISTORY}
{NEW_IN_3}
{NEW_IN_4}
-- Every file and folder name given out, by the key under which a case-blind disk would file it.
CREATE TABLE names (key TEXT PRIMARY KEY, path TEXT NOT NULL, owner INTEGER) WITHOUT ROWID;
-- The guesses that wait for the answer to another, each as the JSON of a `rows.Guess`.
CREATE TABLE fallbacks (id INTEGER, urls TEXT, PRIMARY KEY (id, urls)) WITHOUT ROWID;
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;  -- JSON values
COMMIT;
"""


def statements(script: str) -> list[str]:
    """sqlite3 would commit before it ran a whole script."""
    return [statement for statement in script.split(";\n") if statement.strip()]
