"""Gives out file names, and puts files in place whole or not at all."""

import errno
import hashlib
import os
import threading
from contextlib import suppress

from spider.content.urls import host_of
from spider.db.crawldb import CrawlDb
from spider.db.database import state_path
from spider.db.rows import Known
from spider.errors import UsageError
from spider.mirror import names

MAX_REMEMBERED_FOLDERS = 10_000


class ForeignFolderError(UsageError):
    pass


def digest_of(path: str) -> str | None:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


class Store:
    """The methods that give out names need the crawl db's lock. Those that write do not."""

    def __init__(self, db: CrawlDb) -> None:
        self.folder = db.folder
        self.spool = state_path(db.folder, "spool")
        self._db = db
        self._folders: dict[str, str] = {}  # the name wanted, and the name given

    def path(self, name: str) -> str:
        return self._db.file(name)

    def size_of(self, name: str) -> int | None:
        return os.path.getsize(self.path(name)) if os.path.isfile(self.path(name)) else None

    def check_host(self, host: str) -> None:
        """Refuse a host's folder that spider did not make."""
        path = self.path(name := names.host_folder(host))
        if os.path.lexists(path) and not self._db.has_name(names.key_of(name)):
            is_empty_folder = (
                os.path.isdir(path) and not os.path.islink(path) and not os.listdir(path)
            )
            if not is_empty_folder:
                raise ForeignFolderError(
                    f"{path} exists, and spider did not make it: move it, or choose another --out"
                )

    def claim(self, known: Known, media: str) -> str:
        """A name that is this URL's alone. Asked again, it gives the same."""
        folder, _, name = names.name_for(known.url, media).rpartition("/")
        wanted = f"{self._claim_folder(folder, known.url)}/{name}"
        path, attempt = wanted, 0
        while (given := self._db.claim_name(names.key_of(path), path, known.id))[1] != known.id:
            path = names.marked(wanted, known.url + "+" * attempt)
            attempt += 1
        return given[0]

    def give_up_name(self, name: str) -> None:
        self._db.release_name(names.key_of(name))

    def write(self, name: str, data: bytes) -> None:
        # One file for each thread: a worker writes one page at a time.
        temporary = f"{self.spool}/writing-{threading.get_ident()}"
        fd = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(fd, rest) :]
        finally:
            os.close(fd)
        self.move_in(temporary, name)

    def write_if_different(self, name: str, data: bytes) -> None:
        with suppress(OSError), open(self.path(name), "rb") as file:
            if file.read(len(data) + 1) == data:
                return
        self.write(name, data)

    def move_in(self, temporary: str, name: str) -> None:
        """A rename is atomic: a reader, or a crash, sees the old file or the new one."""
        path = self.path(name)
        try:
            try:
                os.replace(temporary, path)
            except FileNotFoundError:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                os.replace(temporary, path)
        except (IsADirectoryError, NotADirectoryError, FileExistsError):
            self._clear_the_way(name)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.replace(temporary, path)

    def remove(self, name: str) -> None:
        """Delete a file, and the folders that this empties. It needs the crawl db's lock."""
        with suppress(FileNotFoundError):
            os.unlink(self.path(name))
        self.give_up_name(name)
        with suppress(OSError):
            while name := os.path.dirname(name):
                os.rmdir(self.path(name))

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
        while (given := self._db.claim_name(names.key_of(path), path, None))[1] is not None:
            path = names.marked(path, path, is_folder=True)
        if not parent:
            self._db.commit()  # or after a crash we would take our own folder for someone else's
        if len(self._folders) > MAX_REMEMBERED_FOLDERS:
            self._folders.clear()
        self._folders[wanted] = given[0]
        return given[0]

    def _clear_the_way(self, name: str) -> None:
        """A killed run can leave a file or folder whose name the crawl db never got to record.

        It is moved aside, not deleted, in case it was a person who put it there.
        """
        blocker = name
        while "/" in blocker and not os.path.lexists(self.path(blocker)):
            blocker = os.path.dirname(blocker)
        if blocker != name and os.path.isdir(self.path(blocker)):
            return  # another worker has just cleared it
        if "/" not in blocker:
            raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), self.path(blocker))
        import tempfile

        aside = tempfile.mkdtemp(prefix="displaced-", dir=state_path(self.folder, ""))
        with suppress(FileNotFoundError):
            os.rename(self.path(blocker), os.path.join(aside, os.path.basename(blocker)))
