"""Opens the crawl db: one SQLite file in WAL mode, with one writer and any number of readers."""

import fcntl
import json
import os
import sqlite3
import struct
import threading
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any, Self
from urllib.parse import quote

from spider.engine.trace import NO_TRACE, Tracer
from spider.errors import SpiderError, UsageError
from spider.frontier import schema

FOLDER = ".spider"
_FLOCK = struct.Struct("hhqqi4x")  # struct flock: type, whence, start, length, pid
_WHOLE_FILE = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)


def state_path(folder: str, name: str) -> str:
    return os.path.join(folder, FOLDER, name)


def has_mirror(folder: str) -> bool:
    return os.path.isfile(state_path(folder, "crawl.db"))


def is_being_written(folder: str) -> bool:
    """Asks about the lock without taking it, which could turn a starting crawl away."""
    try:
        with open(state_path(folder, "lock"), "rb") as file:
            answer = fcntl.fcntl(file, fcntl.F_OFD_GETLK, _WHOLE_FILE)
    except OSError:
        return False
    return bool(_FLOCK.unpack(answer)[0] != fcntl.F_UNLCK)


class Database:
    """Whoever calls a method holds `lock`, if other threads share the object."""

    def __init__(self, folder: str, *, write: bool = False, trace: Tracer = NO_TRACE) -> None:
        self.folder = folder
        self.lock = trace.watch(threading.Lock(), "crawl db")
        self._broken = False
        self._lock_fd: int | None = None
        version = self._version() if has_mirror(folder) else 0
        if version > schema.VERSION:
            raise UsageError(
                f"{folder} was written by a newer spider (format {version}; this one reads "
                f"{schema.VERSION}): upgrade spider, or choose another folder"
            )
        if not write:
            if not version:
                raise UsageError(
                    f"{folder} holds no mirror: `spider crawl URL --out DIR` makes one"
                )
            self._sql = self._connect_read_only()
            return
        self._take_folder()
        try:
            path = state_path(folder, "crawl.db")
            self._sql = sqlite3.connect(path, isolation_level="IMMEDIATE", check_same_thread=False)
            # With WAL, NORMAL survives a killed process whole, and a power cut without corruption.
            self._sql.execute("PRAGMA synchronous = NORMAL")
            self._sql.execute("PRAGMA cache_size = -6000")  # KiB
            self._sql.execute("PRAGMA wal_autocheckpoint = 4000")
            if not self.value("PRAGMA user_version"):
                self._sql.executescript(schema.SCHEMA)
            elif version < schema.VERSION:
                self._sql.execute(f"PRAGMA user_version = {schema.VERSION}")
        except BaseException:
            self._release_folder()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Whatever has not been committed is dropped."""
        self._sql.close()
        self._release_folder()

    def file(self, name: str) -> str:
        """The path of a file of the mirror. Its name is UTF-8 on disk, whatever the locale."""
        return f"{self.folder}/{name if name.isascii() else os.fsdecode(name.encode())}"

    def commit(self) -> None:
        if self._broken:  # SQLite may have rolled back a part, and the rest must not go in alone
            raise SpiderError("the crawl db could not be written")
        self._broken = True
        self._sql.commit()
        self._broken = False

    def run(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        try:
            return self._sql.execute(sql, parameters)
        except sqlite3.Error:
            self._broken = True
            raise

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._sql.executemany(sql, rows)
        except sqlite3.Error:
            self._broken = True
            raise

    def value(self, sql: str, *parameters: object) -> Any:
        rows = self.run(sql, *parameters).fetchall()
        return rows[0][0] if rows else None

    def recall(self, key: str, default: Any = None) -> Any:
        stored = self.value("SELECT value FROM meta WHERE key = ?", key)
        return default if stored is None else json.loads(stored)

    def remember(self, key: str, value: object) -> None:
        self.run("REPLACE INTO meta VALUES (?, ?)", key, json.dumps(value))

    def _connect_read_only(self, at_a_glance: bool = False) -> sqlite3.Connection:
        path = os.path.abspath(state_path(self.folder, "crawl.db"))
        # A reader of a WAL db makes files beside it, unless told that nothing can change.
        untouched = at_a_glance or not os.access(os.path.dirname(path), os.W_OK)
        frozen = untouched and not os.path.exists(f"{path}-wal")
        uri = f"file:{quote(os.fsencode(path))}?mode=ro&immutable={frozen:d}"
        return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)

    def _version(self) -> int:
        with closing(self._connect_read_only(at_a_glance=True)) as sql:
            try:
                return int(sql.execute("PRAGMA user_version").fetchone()[0])
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_READONLY_ROLLBACK":
                    raise
                return 0  # killed while the db was being made

    def _take_folder(self) -> None:
        """The kernel drops this lock when the process ends, however it ends."""
        os.makedirs(state_path(self.folder, "spool"), exist_ok=True)
        self._lock_fd = os.open(state_path(self.folder, "lock"), os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.fcntl(self._lock_fd, fcntl.F_OFD_SETLK, _WHOLE_FILE)
        except BlockingIOError:
            self._release_folder()
            raise UsageError(f"another spider is already running in {self.folder}") from None

    def _release_folder(self) -> None:
        if self._lock_fd is not None:
            os.close(self._lock_fd)
            self._lock_fd = None
