"""Gives out file names, and puts files in place whole or not at all."""

import errno
import hashlib
import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from spider.content.urls import host_of
from spider.db.crawldb import CrawlDb
from spider.db.database import FOLDER, state_path
from spider.db.rows import Known
from spider.errors import UsageError
from spider.mirror import names

MAX_REMEMBERED_FOLDERS = 10_000
# The shelves for what is moved aside: a person's files, and those that a killed run did not record.
DISPLACED, UNRECORDED = "displaced", "unrecorded"


class ForeignFolderError(UsageError):
    pass


def digest_of(path: str) -> str | None:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def keep_from_others(path: str) -> None:
    with suppress(PermissionError):  # Some file systems have no modes.
        os.chmod(path, os.stat(path).st_mode & 0o700)


class Store:
    """Names are given out under the crawl db's lock. Files are written without it.

    A file changes at once, but its row only at the next commit. So the name of each file that is
    about to change is first noted in `.spider/unsettled`. After a kill, those are the only files
    that can disagree with their rows, and `history.reconcile` puts them right.
    """

    def __init__(self, db: CrawlDb, *, native: bool = False) -> None:
        self.folder = db.folder
        self.spool = state_path(db.folder, "spool")
        self._db = db
        self.native = native
        if native and not db.meta.native_names:
            db.tell_names_apart_by_case()
        self._tells_case = db.meta.native_names  # once two such names may exist, for ever
        self._is_private = db.meta.was_logged_in  # It changes only while no worker runs.
        self._folders: dict[str, str] = {}  # the name wanted, and the name given
        self._unsettled = state_path(db.folder, "unsettled")
        self._unsettled_fd: int | None = None
        self.has_unsynced = False  # A copy has been replaced or removed since the last commit.
        db.before_commit = self._sync_replacements

    def close(self) -> None:
        if self._unsettled_fd is not None:
            os.close(self._unsettled_fd)
            self._unsettled_fd = None

    def path(self, name: str) -> str:
        return self._db.file(name)

    def make_private(self) -> None:
        """Close our own folders to other accounts. The output folder itself may hold much else."""
        self._is_private = True
        entries = [each.name for each in os.scandir(self.folder) if not each.is_symlink()]
        for name in entries:
            if name == FOLDER or self._db.has_name(self.key_of(name)):
                self.keep_from_others(name)

    def keep_from_others(self, name: str) -> None:
        if self._is_private:
            keep_from_others(self.path(name))

    def sync(self) -> None:
        """Put all that has been written to this file system on its disk: see syncfs(2)."""
        import ctypes  # `os` has only fsync, which would take a call and a wait for each file.

        fd = os.open(self.spool, os.O_RDONLY)
        try:
            if ctypes.CDLL(None, use_errno=True).syncfs(fd):
                raise OSError(code := ctypes.get_errno(), os.strerror(code), self.folder)
        finally:
            os.close(fd)

    def _sync_replacements(self) -> None:
        """The crawl db must not forget an old file until the new one, and its history, are safe."""
        if self.has_unsynced:
            self.has_unsynced = False
            self.sync()

    # With the lock: which files may disagree with their rows

    def unsettle(self, name: str) -> None:
        """Call this before the file is written or removed."""
        self._db.assert_locked()
        if self._unsettled_fd is None:
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
            self._unsettled_fd = os.open(self._unsettled, flags, 0o666)
        _write_all(self._unsettled_fd, f"{name}\n".encode())

    def settle(self, but: Iterable[str] = ()) -> None:
        """Call this after a commit, with the files that workers are still writing."""
        self._db.assert_locked()
        self.close()
        if still_unsettled := "".join(f"{name}\n" for name in but):
            os.replace(self._temporary(still_unsettled.encode()), self._unsettled)
        else:
            with suppress(FileNotFoundError):
                os.unlink(self._unsettled)

    def unsettled_names(self) -> list[str]:
        """The folder may be someone else's, so only names inside our own host folders count."""
        try:
            with open(self._unsettled, encoding="utf-8", errors="replace", newline="") as file:
                *listed, _cut_short = file.read().split("\n")
        except FileNotFoundError:
            return []
        return [
            name
            for name in dict.fromkeys(listed)
            if names.is_inside_host_folder(name)
            and self._db.has_name(self.key_of(name.partition("/")[0]))
        ]

    # With the lock: names

    def key_of(self, name: str) -> str:
        """Equal for the names that cannot stand side by side."""
        return name if self._tells_case else names.key_of(name)

    def check_host(self, host: str) -> None:
        """Refuse a host's folder that spider did not make."""
        path = self.path(name := names.host_folder(host))
        if os.path.lexists(path) and not self._db.has_name(self.key_of(name)):
            is_empty_folder = (
                os.path.isdir(path) and not os.path.islink(path) and not os.listdir(path)
            )
            if not (is_empty_folder or self._db.meta.takes_over_folders):
                raise ForeignFolderError(
                    f"{path} exists, and spider did not make it: move it, or choose another --out"
                )

    def claim(self, known: Known, media: str, filename: str = "") -> str:
        """A name that is this URL's alone. Asked again, it gives the same."""
        best = names.name_for(known.url, media, filename, native=self.native)
        folder, _, name = best.rpartition("/")
        wanted = f"{self._claim_folder(folder, known.url)}/{name}"
        path, attempt = wanted, 0
        while (given := self._db.claim_name(self.key_of(path), path, known.id))[1] != known.id:
            path = names.marked(wanted, known.url + "+" * attempt)
            attempt += 1
        return given[0]

    def claim_again(self, known: Known, name: str, media: str) -> str:
        """The name that it had, if that is free. No worker may be writing meanwhile."""
        key, parts = self.key_of(name), name.split("/")
        folders = ["/".join(parts[:end]) for end in range(1, len(parts))]
        if not self._db.owner_of(key) and not os.path.isdir(self.path(name)):
            self._db.release_name(key)  # a folder may have had it since, and be gone again
            self._folders.clear()
        are_free = (self._db.claim_name(self.key_of(f), f, None)[1] is None for f in folders)
        if all(are_free) and self._db.claim_name(key, name, known.id)[1] == known.id:
            return name
        return self.claim(known, media)

    def remove(self, name: str) -> None:
        """Delete a file, give up its name, and delete the folders that this empties."""
        self.unsettle(name)
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            os.unlink(self.path(name))
        self._db.release_name(self.key_of(name))
        self.remove_empty_folders(name)

    def remove_empty_folders(self, name: str) -> None:
        with suppress(OSError):
            while name := os.path.dirname(name):
                os.rmdir(self.path(name))

    # With no lock: files

    def write(self, name: str, data: bytes, last_modified: str | None = None) -> None:
        self.move_in(self._temporary(data), name, last_modified)

    def write_if_different(self, name: str, data: bytes) -> None:
        with suppress(OSError), open(self.path(name), "rb") as file:
            if file.read(len(data) + 1) == data:
                return
        self.write(name, data)

    def move_in(self, temporary: str, name: str, last_modified: str | None = None) -> None:
        """A rename is atomic: a reader, or a crash, sees the old file or the new one."""
        path = self.path(name)
        if last_modified and (when := _seconds_of(last_modified)):
            with suppress(PermissionError):  # some file systems keep no dates
                os.utime(temporary, (when, when))
        try:
            try:
                os.replace(temporary, path)
            except FileNotFoundError:
                self._make_folders(name)
                os.replace(temporary, path)
        except (IsADirectoryError, NotADirectoryError, FileExistsError):
            self._clear_the_way(name)
            self._make_folders(name)
            os.replace(temporary, path)

    def move_aside(self, name: str, shelf: str = DISPLACED) -> None:
        """Whatever has this name is not ours to overwrite, so it goes into `.spider/`."""
        place = os.path.join(self.shelf(shelf), os.fsdecode(name.encode()))
        while os.path.lexists(place):
            place += "~"
        os.makedirs(os.path.dirname(place), exist_ok=True)
        with suppress(FileNotFoundError):  # another worker has just moved it
            os.rename(self.path(name), place)

    def shelf(self, kind: str) -> str:
        """The folder for what this run moves aside."""
        return state_path(self.folder, f"{kind}-{self._db.history.run}")

    def _make_folders(self, name: str) -> None:
        if self._is_private and "/" in name:
            os.makedirs(self.path(name.partition("/")[0]), 0o700, exist_ok=True)
        os.makedirs(os.path.dirname(self.path(name)), exist_ok=True)

    def _temporary(self, data: bytes) -> str:
        # One file for each thread: a worker writes one page at a time.
        path = f"{self.spool}/writing-{threading.get_ident()}"
        fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        try:
            _write_all(fd, data)
        finally:
            os.close(fd)
        return path

    def _claim_folder(self, wanted: str, url: str) -> str:
        if wanted in self._folders:
            return self._folders[wanted]
        parent, _, name = wanted.rpartition("/")
        if parent:
            path = f"{self._claim_folder(parent, url)}/{name}"
        else:
            self.check_host(host_of(url))
            path = name
        # /Docs/ and /docs/ share a folder, as they would on another disk. A file is in the way.
        while (given := self._db.claim_name(self.key_of(path), path, None))[1] is not None:
            path = names.marked(path, path, is_folder=True)
        if not parent:
            self._db.commit()  # or after a crash we would take our own folder for someone else's
        if len(self._folders) > MAX_REMEMBERED_FOLDERS:
            self._folders.clear()
        self._folders[wanted] = given[0]
        return given[0]

    def _clear_the_way(self, name: str) -> None:
        """Someone has put a folder where a file must go, or a file where a folder must."""
        blocker = name
        while "/" in blocker and not os.path.lexists(self.path(blocker)):
            blocker = os.path.dirname(blocker)
        if blocker != name and os.path.isdir(self.path(blocker)):
            return  # another worker has just cleared it
        if "/" not in blocker:
            raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), self.path(blocker))
        self.move_aside(blocker)


@lru_cache(256)
def _seconds_of(http_date: str) -> int | None:
    from email.utils import mktime_tz, parsedate_tz

    try:
        seconds = mktime_tz(parts) if (parts := parsedate_tz(http_date)) else 0
    except (ValueError, OverflowError):
        return None
    return seconds if 0 < seconds <= time.time() else None


def _write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]
