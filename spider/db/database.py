"""Opens the crawl db: one SQLite file in WAL mode, with one writer and any number of readers."""

import fcntl
import json
import os
import sqlite3
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache
from typing import Any, Self
from urllib.parse import quote

from spider.db import schema
from spider.engine.trace import Lock, Trace, watched
from spider.errors import SpiderError, UsageError
from spider.policy.reasons import Reason
from spider.wording import command

FOLDER = ".spider"
_RESUME = "Nothing is lost: mend that, and the same command goes on from here."
_FLOCK = struct.Struct("hhqqi4x")  # struct flock: type, whence, start, length, pid
_FOR_WRITING = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)  # the whole file
_FOR_READING = _FLOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, 0, 0, 0)

# A reason goes into its column as JSON. `rows.reason_in` reads it back.
sqlite3.register_adapter(Reason, lru_cache(1024)(json.dumps))


def state_path(folder: str, name: str) -> str:
    return os.path.join(folder, FOLDER, name)


def can_write(path: str) -> bool:
    """Whether the file may be made, or written if it is there."""
    is_open = os.access(path, os.W_OK) or not os.path.exists(path)
    return is_open and os.access(os.path.dirname(path), os.W_OK)


def has_mirror(folder: str) -> bool:
    path = state_path(folder, "crawl.db")
    return os.path.isfile(path) and os.path.getsize(path) > 0


def no_mirror(folder: str) -> UsageError:
    if os.path.exists(state_path(folder, "options.json")):
        return lost_db(folder)
    return UsageError(f"{folder} holds no mirror: `spider crawl URL --out DIR` makes one")


def lost_db(folder: str) -> UsageError:
    return UsageError(f"the crawl db in {folder} is lost. {_how_to_repair(folder)}")


def damaged_db(folder: str, cause: object) -> SpiderError:
    return SpiderError(f"the crawl db in {folder} is damaged: {cause}. {_how_to_repair(folder)}")


def _how_to_repair(folder: str) -> str:
    repair = command("update", folder, "--repair")
    return f"The mirror's files are safe, and {repair} makes a new db for them."


def is_being_written(folder: str) -> bool:
    """Asks about the lock without taking it, which could turn a starting crawl away."""
    try:
        with open(state_path(folder, "lock"), "rb") as file:
            answer = fcntl.fcntl(file, fcntl.F_OFD_GETLK, _FOR_READING)
    except OSError:
        return False
    return bool(_FLOCK.unpack(answer)[0] != fcntl.F_UNLCK)


@contextmanager
def held_still(folder: str) -> Iterator[None]:
    """Keeps writers out, for a reader that must see the files and the crawl db agree."""
    with ExitStack() as holding:
        with suppress(FileNotFoundError):  # Then no writer has been here since it was copied.
            file = holding.enter_context(open(state_path(folder, "lock"), "rb"))
            try:
                fcntl.fcntl(file, fcntl.F_OFD_SETLK, _FOR_READING)
            except BlockingIOError:
                raise UsageError(
                    f"another spider is running in {folder}: wait until it has ended"
                ) from None
        yield


@contextmanager
def explaining_disk_errors(folder: str) -> Iterator[None]:
    """For whoever writes to a mirror."""
    try:
        yield
    except sqlite3.Error as error:
        raise _explained(error, folder, writing=True) from None
    except OSError as error:
        where = error.filename2 or error.filename or folder
        raise SpiderError(f"cannot write {where}: {error.strerror or error}. {_RESUME}") from None


@contextmanager
def explaining_read_errors(folder: str) -> Iterator[None]:
    """For whoever only looks at one."""
    try:
        yield
    except sqlite3.Error as error:
        raise _explained(error, folder, writing=False) from None


def _explained(error: sqlite3.Error, folder: str, *, writing: bool) -> SpiderError:
    if not isinstance(error, sqlite3.OperationalError):
        return damaged_db(folder, error)
    if writing:
        return SpiderError(f"cannot write the crawl db in {folder}: {error}. {_RESUME}")
    return SpiderError(f"cannot use the crawl db or index in {folder}: {error}")


class OwnedLock:
    """A lock that knows which thread holds it, so that the code that needs it can check."""

    def __init__(self, lock: Lock) -> None:
        self._lock = lock
        self._owner: int | None = None

    def __enter__(self) -> None:
        self._lock.__enter__()
        self._owner = threading.get_ident()

    def __exit__(self, *_: object) -> None:
        self._owner = None
        self._lock.__exit__(None, None, None)

    @contextmanager
    def released(self) -> Iterator[None]:
        """For a holder that has something slow to do, much as `Condition.wait` lets go to sleep."""
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def is_mine(self) -> bool:
        return self._owner == threading.get_ident()


class Database:
    """Opened for writing, it is shared by the workers, and every use of it asserts `lock`.

    Opened for reading, it belongs to one thread at a time, and needs no lock.
    """

    def __init__(
        self, folder: str, *, write: bool = False, repair: bool = False, trace: Trace | None = None
    ) -> None:
        """With `repair`, a writer sets a damaged db aside and starts a new one."""
        self.folder = folder
        self.lock = OwnedLock(watched(threading.Lock(), "crawl db", trace))
        self._is_writer = write
        self._broken = False
        self._lock_fd: int | None = None
        if not write:
            self.version = self._stored_version()
            if not self.version:
                raise no_mirror(folder)
            self._sql = self._connect_read_only()
            return
        if not repair:
            self._stored_version()  # so that a newer format is refused untouched
        self._take_folder()
        try:
            if repair and not self._is_sound():
                self._set_aside()
            self.version = self._stored_version() or schema.VERSION
            self._connect_to_write()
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

    def assert_locked(self) -> None:
        assert self.lock.is_mine() or not self._is_writer, "the crawl db's lock is not held"

    def commit(self) -> None:
        self.assert_locked()
        if self._broken:  # SQLite may have rolled back a part, and the rest must not go in alone
            raise SpiderError("the crawl db could not be written")
        try:
            self._sql.commit()
        except sqlite3.Error as error:
            raise self._failed(error) from None

    # The rest of `db/` reaches SQLite through these. Nothing outside that folder calls them.

    def run(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        self.assert_locked()
        try:
            return self._sql.execute(sql, parameters)
        except sqlite3.Error as error:
            raise self._failed(error) from None

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        try:
            return self.run(sql, *parameters).fetchall()
        except sqlite3.Error as error:
            raise self._failed(error) from None

    def value(self, sql: str, *parameters: object) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def define(self, name: str, function: Callable[[Any], Any]) -> None:
        """Let SQL call this pure function of one value."""
        self._sql.create_function(name, 1, function, deterministic=True)

    def _failed(self, error: sqlite3.Error) -> SpiderError:
        self._broken = True
        return _explained(error, self.folder, writing=self._is_writer)

    def _connect_read_only(self, at_a_glance: bool = False) -> sqlite3.Connection:
        path = os.path.abspath(state_path(self.folder, "crawl.db"))
        # A reader of a WAL db makes files beside it, unless told that nothing can change.
        untouched = at_a_glance or not os.access(os.path.dirname(path), os.W_OK)
        frozen = untouched and not os.path.exists(f"{path}-wal")
        uri = f"file:{quote(os.fsencode(path))}?mode=ro&immutable={frozen:d}"
        return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)

    def _connect_to_write(self) -> None:
        path = state_path(self.folder, "crawl.db")
        self._sql = sqlite3.connect(path, isolation_level="IMMEDIATE", check_same_thread=False)
        # With WAL, NORMAL survives a killed process whole, and a power cut without corruption.
        self._sql.execute("PRAGMA synchronous = NORMAL")
        self._sql.execute("PRAGMA cache_size = -3000")  # KiB
        self._sql.execute("PRAGMA wal_autocheckpoint = 4000")
        if not self._sql.execute("PRAGMA user_version").fetchone()[0]:
            self._sql.executescript(schema.SCHEMA)

    def _stored_version(self) -> int:
        """0 if there is no db yet."""
        if not has_mirror(self.folder):
            return 0
        with closing(self._connect_read_only(at_a_glance=True)) as sql:
            try:
                version = int(sql.execute("PRAGMA user_version").fetchone()[0])
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_READONLY_ROLLBACK":
                    raise
                return 0  # killed while the db was being made
        if version > schema.VERSION:
            raise UsageError(
                f"{self.folder} was written by a newer spider (format {version}; this one reads "
                f"{schema.VERSION}): upgrade spider, or choose another folder"
            )
        return version

    def _is_sound(self) -> bool:
        try:
            if not self._stored_version():
                return False
            with closing(self._connect_read_only()) as sql:
                return bool(sql.execute("PRAGMA integrity_check(1)").fetchone()[0] == "ok")
        except sqlite3.OperationalError:
            raise  # a disk that cannot be read says nothing of the db
        except sqlite3.DatabaseError:
            return False

    def _set_aside(self) -> None:
        """With the earlier versions, which a new db would take for rubbish and delete."""
        import tempfile

        names = ("crawl.db", "crawl.db-wal", "crawl.db-shm", "history", "index.db", "unsettled")
        if found := [name for name in names if os.path.exists(state_path(self.folder, name))]:
            aside = tempfile.mkdtemp(prefix="damaged-", dir=state_path(self.folder, ""))
            for name in reversed(found):
                os.rename(state_path(self.folder, name), os.path.join(aside, name))

    def _take_folder(self) -> None:
        """The kernel drops this lock when the process ends, however it ends."""
        os.makedirs(state_path(self.folder, "spool"), exist_ok=True)
        self._lock_fd = os.open(state_path(self.folder, "lock"), os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.fcntl(self._lock_fd, fcntl.F_OFD_SETLK, _FOR_WRITING)
        except BlockingIOError:
            self._release_folder()
            raise UsageError(f"another spider is already running in {self.folder}") from None

    def _release_folder(self) -> None:
        if self._lock_fd is not None:
            os.close(self._lock_fd)
            self._lock_fd = None
