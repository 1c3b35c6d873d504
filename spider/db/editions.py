"""The earlier editions of a document, each stored as its difference from the next.

    run 2        run 5        run 9        documents
    edition <--- edition <--- edition <--- the current one

An edition lies in the row of `versions` of the run that replaced it. It is a zstd frame whose
prefix is the next edition, so a new token costs some dozens of bytes. Now and then one is stored
whole, so that reading an old one never takes many steps, and damage reaches only a few.
"""

import json
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from spider.db.database import Database
from spider.db.documents import Documents, Stored, ids_in, layout_of, stored_from
from spider.errors import SpiderError

MOST_STEPS, FEWEST_STEPS = 100, 4  # from a whole edition to the farthest that depends on it
MOST_BYTES_READ = 256 * 1024 * 1024  # on that way
_WINDOW_LOGS = range(17, 31)  # A 32-bit zstd takes no more than 30.
_LONG_MATCHES_FROM = 512 * 1024  # Without that search, zstd finds little in a large prefix.


class DamagedEditionError(SpiderError):
    pass


class Edition(NamedTuple):
    frame: bytes
    is_whole: bool
    size: int  # before it was compressed


def flattened(stored: Stored) -> bytes:
    """The form in which editions are compared. It is part of the stored format.

    Each offset counts from the one before, so that a longer token changes one number and not all.
    """
    fields = layout_of(stored)
    fields[1] = _with_gaps(stored.links)
    if stored.rendering:
        fields[3] |= {"links": _with_gaps(stored.rendering.links)}
    targets = struct.pack(f"<{len(stored.all_targets)}q", *stored.all_targets)
    head = json.dumps(fields, separators=(",", ":")).encode()
    tail = () if stored.original is None else (b"\n", stored.original)
    return b"".join((struct.pack("<I", len(targets)), targets, head, *tail))


def unflattened(flat: bytes) -> Stored:
    start = 4 + struct.unpack_from("<I", flat)[0]
    end = flat.find(b"\n", start)
    fields = json.loads(flat[start:] if end < 0 else flat[start:end])
    for links in (fields[1], *(rendering["links"] for rendering in fields[3:])):
        last = 0
        for link in links:
            starts = link[3]
            for at, gap in enumerate(starts):
                starts[at] = gap + (starts[at - 1] if at else last)
            last = starts[0] if starts else last
    return stored_from(ids_in(flat[4:start]), fields, None if end < 0 else flat[end + 1 :])


def edition_of(old: bytes, new: bytes | None) -> Edition:
    """It needs no lock. Without `new`, the edition is whole."""
    zstd = _zstd()
    flags, needed = zstd.CompressionParameter, (len(old) + len(new or b"")).bit_length()
    options = {
        flags.checksum_flag: 1,
        flags.window_log: min(max(needed, _WINDOW_LOGS[0]), _WINDOW_LOGS[-1]),
        flags.enable_long_distance_matching: len(old) >= _LONG_MATCHES_FROM,
    }
    return Edition(zstd.compress(old, options=options, zstd_dict=_prefix(new)), not new, len(old))


class Editions:
    """`run` is always that of a row of `versions`."""

    def __init__(self, db: Database, documents: Documents) -> None:
        self._db = db
        self._documents = documents

    def get(self, id: int, run: int) -> Stored:
        return unflattened(self._flat(id, run))

    def all_of(self, id: int) -> Iterator[tuple[int, Stored | None]]:
        """Each with its run, the newest first. None stands for one that is damaged."""
        newer = self._current(id)
        for run, frame, is_whole in self._db.rows(
            "SELECT run, edition, is_whole FROM versions WHERE id = ? AND edition NOT NULL"
            " ORDER BY run DESC",
            id,
        ):
            newer = _decoded(frame, None if is_whole else newer)
            yield run, unflattened(newer) if newer else None

    def has_room_for_a_difference(self, id: int, size: int, run: int) -> bool:
        steps: int = self._db.value(
            "SELECT count(*) FROM versions WHERE id = ?1 AND edition NOT NULL AND run < ?2"
            " AND run > coalesce((SELECT run FROM versions WHERE id = ?1 AND run < ?2"
            "  AND is_whole ORDER BY run DESC LIMIT 1), 0)",
            id,
            run,
        )
        return steps < min(max(MOST_BYTES_READ // max(size, 1), FEWEST_STEPS), MOST_STEPS)

    # Whoever changes a row of `documents` that has editions calls one of these two first.

    def add(self, id: int, run: int, new: Stored | None, ready: Edition | None = None) -> None:
        """The current document becomes an edition. `ready` is its difference from `new`."""
        if ready and self.has_room_for_a_difference(id, ready.size, run):
            self._put(id, run, ready)
        elif old := self._current(id):
            self._store(id, run, old, new and flattened(new))

    def rebase(self, id: int, this_run: int, new: Stored | None) -> None:
        """The current document is not kept, so the newest edition must no longer depend on it."""
        for run, is_whole in self._last_before(id, this_run + 1):
            # One that this run had to store whole, for want of a next, need not stay so.
            if (not is_whole or (new and run == this_run)) and (flat := self._sound(id, run)):
                self._store(id, run, flat, new and flattened(new))

    def remove(self, id: int, run: int) -> None:
        """Call this before its row is deleted."""
        if not self._db.value(
            "SELECT edition NOT NULL FROM versions WHERE id = ? AND run = ?", id, run
        ):
            return
        older = [(at, self._sound(id, at)) for at, whole in self._last_before(id, run) if not whole]
        was_whole = self._db.value(
            "SELECT is_whole FROM versions WHERE id = ? AND run = ?", id, run
        )
        self._db.run(
            "UPDATE versions SET edition = NULL, is_whole = 0 WHERE id = ? AND run = ?", id, run
        )
        for at, flat in older:
            if flat:
                self._store(id, at, flat, None if was_whole else self._sound(id, run))

    def _last_before(self, id: int, run: int) -> list[tuple[int, bool]]:
        return self._db.rows(
            "SELECT run, is_whole FROM versions WHERE id = ? AND run < ? AND edition NOT NULL"
            " ORDER BY run DESC LIMIT 1",
            id,
            run,
        )

    def _store(self, id: int, run: int, old: bytes, new: bytes | None) -> None:
        has_room = new and self.has_room_for_a_difference(id, len(old), run)
        self._put(id, run, edition_of(old, new if has_room else None))

    def _put(self, id: int, run: int, edition: Edition) -> None:
        sql = "UPDATE versions SET edition = ?, is_whole = ? WHERE id = ? AND run = ?"
        self._db.run(sql, edition.frame, edition.is_whole, id, run)

    def _current(self, id: int) -> bytes | None:
        stored = self._documents.get(id)
        return stored and flattened(stored)

    def _flat(self, id: int, run: int) -> bytes:
        if not (flat := self._sound(id, run)):
            url = self._db.value("SELECT url FROM main.urls WHERE id = ?", id)
            raise DamagedEditionError(f"the version of {url} from before run {run} is damaged")
        return flat

    def _sound(self, id: int, run: int) -> bytes | None:
        """The first edition from that run on, or else the current document. None if damaged."""
        steps = self._db.rows(
            "SELECT edition, is_whole FROM versions WHERE id = ?1 AND edition NOT NULL"
            " AND run BETWEEN ?2 AND coalesce((SELECT run FROM versions WHERE id = ?1 AND run >= ?2"
            "  AND is_whole ORDER BY run LIMIT 1), 1 << 62) ORDER BY run DESC",
            id,
            run,
        )
        flat = None if steps and steps[0][1] else self._current(id)
        for frame, _ in steps:
            if not (flat := _decoded(frame, flat)):
                break
        return flat


def _with_gaps(links: list[Any]) -> list[Any]:
    gapped, last = [], 0
    for kind, syntax, length, starts, *rest in links:
        gaps = [start - before for before, start in zip([last, *starts], starts, strict=False)]
        gapped.append((kind, syntax, length, gaps, *rest))
        last = starts[0] if starts else last
    return gapped


def _decoded(frame: bytes, newer: bytes | None) -> bytes | None:
    zstd = _zstd()
    options = {zstd.DecompressionParameter.window_log_max: _WINDOW_LOGS[-1]}
    try:
        return bytes(zstd.decompress(frame, zstd_dict=_prefix(newer), options=options))
    except (zstd.ZstdError, TypeError):
        return None


def _prefix(content: bytes | None) -> Any:
    return _zstd().ZstdDict(content, is_raw=True).as_prefix if content else None


def _zstd() -> Any:
    """A first crawl has no use for it."""
    from spider.zstd import zstd

    return zstd
