"""The crawl db's format. To change it, raise VERSION and add a migration from the one before."""

VERSION = 2  # 1 lacks only the undo in `layout`, so a writer need only raise the number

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
    reason TEXT,
    incomplete INTEGER NOT NULL DEFAULT 0,  -- a failure that is not the site's own dead link
    status INTEGER,
    location TEXT,                      -- of a redirect, with its fragment
    fetched_at REAL,
    elapsed REAL,
    change TEXT,                        -- in the last pass: added, changed, gone or unlinked
    -- Its copy, which outlives a later failure
    path TEXT,
    media TEXT,
    content_type TEXT,
    size INTEGER,
    digest TEXT,                        -- SHA-256, in hex, of what was served
    file_digest TEXT,                   -- and of the file, which has been relinked
    etag TEXT,
    modified TEXT,
    must_read INTEGER NOT NULL DEFAULT 0,   -- its links were read under other options
    moved_at INTEGER NOT NULL DEFAULT 0,    -- the tick when links to it last had to change
    -- Its schedule
    interval REAL,                      -- negative if fixed
    due_at REAL,
    lastmod REAL
);
CREATE INDEX queue ON urls (host, priority, weight DESC, depth, id) WHERE waiting;
CREATE INDEX redirects ON urls (location) WHERE location IS NOT NULL;

CREATE TABLE documents (
    id INTEGER PRIMARY KEY,             -- of urls
    written_at INTEGER NOT NULL,        -- a tick, to compare with moved_at
    targets BLOB NOT NULL,              -- ids of urls, 8 bytes each, little-endian
    layout TEXT NOT NULL,               -- JSON: codec, a Link for each target, repairs, undo
    original BLOB                       -- as served; NULL while its file and the undo give that
);

-- Every file and folder name given out, by the key under which a case-blind disk would file it.
CREATE TABLE names (key TEXT PRIMARY KEY, path TEXT NOT NULL, owner INTEGER) WITHOUT ROWID;
-- Where else to look if a guess turns out wrong.
CREATE TABLE fallbacks (id INTEGER, urls TEXT, PRIMARY KEY (id, urls)) WITHOUT ROWID;
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;  -- JSON values
COMMIT;
"""
