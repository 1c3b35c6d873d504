"""The folder that is published to. We change only files that are still as we wrote them.

`.spider-published` lists them, with their digests. A line goes in before its file is written, so
that after a kill the file is still known to be ours.
"""

import fcntl
import hashlib
import json
import os
import shutil
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from spider.errors import UsageError
from spider.mirror.store import digest_of

RECORD = ".spider-published"


class Destination:
    def __init__(self, folder: str) -> None:
        self.written = self.unchanged = self.removed = 0
        self.in_the_way: list[str] = []  # files that are not ours, or no longer
        self._folder = folder
        self._record = os.path.join(folder, RECORD)
        self._temporary = f"{self._record}.new"
        self._ours = defaultdict[str, set[str]](set)
        os.makedirs(folder, exist_ok=True)
        self._lock = os.open(folder, os.O_RDONLY)
        try:
            self._take_folder()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        os.close(self._lock)

    def _take_folder(self) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another spider is publishing to {self._folder}") from None
        with suppress(FileNotFoundError), open(self._record, errors="replace") as record:
            for line in record:
                if line.endswith("\n"):  # else a kill cut it short
                    self._recall(line)
        with suppress(FileNotFoundError):
            os.unlink(self._temporary)  # if it is a link, we would write through it
        self._write_record()

    def remove_all_but(self, names: Collection[str]) -> None:
        """If the names are known, call this first: a file may have to make way for a folder."""
        for name in sorted(self._ours.keys() - names):
            if self._is_reachable(name) and digest_of(self._path(name)) in self._ours[name]:
                os.unlink(self._path(name))
                self.removed += 1
                with suppress(OSError):
                    while name := os.path.dirname(name):
                        os.rmdir(self._path(name))
        self._ours = defaultdict(
            set, {name: self._ours[name] for name in self._ours.keys() & names}
        )

    def write(self, name: str, data: bytes) -> None:
        if self._needs(name, digest := hashlib.sha256(data).hexdigest()):
            with open(self._temporary, "wb") as file:
                file.write(data)
            self._move_in(name, digest)

    def copy(self, name: str, source: str, digest: str) -> bool:
        """False if the source is missing, or has another digest."""
        if self._needs(name, digest):
            if digest_of(source) != digest:
                return False
            shutil.copyfile(source, self._temporary)
            self._move_in(name, digest)
        return True

    def finish(self) -> None:
        self._write_record()

    def _needs(self, name: str, digest: str) -> bool:
        path = self._path(name)
        on_disk = digest_of(path) if (is_reachable := self._is_reachable(name)) else None
        if on_disk == digest:
            self.unchanged += 1
            self._ours[name] &= {digest}
        elif is_reachable and (on_disk in self._ours[name] or not os.path.lexists(path)):
            return True
        else:
            self.in_the_way.append(path)
        return False

    def _move_in(self, name: str, digest: str) -> None:
        with open(self._record, "a") as record:
            record.write(f"{json.dumps([name, digest])}\n")
        os.makedirs(os.path.dirname(self._path(name)), exist_ok=True)
        os.replace(self._temporary, self._path(name))
        self._ours[name] = {digest}
        self.written += 1

    def _is_reachable(self, name: str) -> bool:
        """Through real folders, since a link could lead anywhere."""
        if os.path.islink(self._path(name)):
            return False
        while name := os.path.dirname(name):
            path = self._path(name)
            if os.path.islink(path) or (os.path.lexists(path) and not os.path.isdir(path)):
                return False
        return True

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _recall(self, line: str) -> None:
        try:
            name, digest = json.loads(line)
            if {"", ".", ".."}.intersection(name.split("/")) or "\0" in name:
                raise ValueError(f"{name} lies outside the folder")
            self._ours[name].add(digest)
        except (ValueError, TypeError, AttributeError) as error:
            raise UsageError(
                f"{self._record} is damaged ({error}): publish to a new folder"
            ) from None

    def _write_record(self) -> None:
        with open(self._temporary, "w") as record:
            for name, digests in sorted(self._ours.items()):
                record.writelines(f"{json.dumps([name, digest])}\n" for digest in sorted(digests))
        os.replace(self._temporary, self._record)
