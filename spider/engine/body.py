"""Where a response's body goes: memory while it is small, then a spool file.

If the rest of a download could be asked for later, a note lies beside its spool file. It says which
version of the file this is, so that two versions are never joined (RFC 9110, 13.1.5).
"""

import io
import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO, NamedTuple

MEMORY_LIMIT = 256 * 1024
WORTH_RESUMING = 32 * 1024
NOTE = ".note"
RESERVE = 100 * 1024 * 1024  # of the disk, for other programs


class Version(NamedTuple):
    """Which version of a file a body is."""

    header: str  # etag or last-modified, whichever names it
    validator: str
    size: int  # of the whole; 0 if the server did not say
    content_type: str  # a partial answer need not repeat it


class Body:
    """The bytes as served: chunking is undone, a Content-Encoding is not."""

    def __init__(self, spool: str = "", limit: int | None = None, truncate: bool = False) -> None:
        """`spool` is the path for its spool file; without one, all stays in memory.

        Past `limit` the fetch fails or, with `truncate`, ends early and well.
        """
        self.limit = limit
        self.truncate = truncate
        self.too_large: Callable[[], Exception] | None = None  # makes the error for that
        self.deadline: float | None = None  # by time.monotonic; past it, it is too large too
        self.size = 0
        self.path = ""
        self.version: Version | None = None
        self._spool = spool
        self._chunks: list[bytes] = []
        self._file: BinaryIO | None = None

    def adopt(self) -> None:
        """Continue from the spool file that an earlier try left, if it is still of use."""
        with suppress(OSError, ValueError, TypeError), open(self._spool + NOTE) as note:
            version, size = Version(*json.load(note)), os.path.getsize(self._spool)
            self.path, self.size, self.version = self._spool, size, version

    def restart(self, version: Version | None = None) -> None:
        self.discard()
        self.version = version

    def append(self, data: bytes) -> None:
        self._chunks.append(data)
        self.size += len(data)
        if self._spool and (self.path or self.size > MEMORY_LIMIT):
            self._spill()

    def keep_for_resuming(self) -> bool:
        """After a failure: leave what came in a spool file, if the rest can be asked for."""
        if not (self._spool and self.version and self.size >= WORTH_RESUMING):
            return False
        self._spill()
        self.close()
        return True

    def open(self) -> BinaryIO:
        return open(self.path, "rb") if self.path else io.BytesIO(b"".join(self._chunks))

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError):  # only after a failed write, which was reported
                file.close()

    def discard(self) -> None:
        self.close()
        for path in (self.path + NOTE, self.path) if self.path else ():
            with suppress(FileNotFoundError):  # there was no note, or it has moved into the mirror
                os.unlink(path)
        self.path, self.size, self._chunks = "", 0, []

    def _spill(self) -> None:
        if not self._file:
            is_new, self.path = not self.path, self._spool
            self._file = open(self.path, "wb" if is_new else "ab")  # noqa: SIM115
            if is_new and self.version:  # not before, or the note could pass for older bytes
                with open(self.path + NOTE, "w") as note:
                    json.dump(self.version, note)
        assert self._file
        self._file.writelines(self._chunks)
        self._file.flush()
        self._chunks.clear()


def room_in(folder: str) -> int:
    """How many more bytes a crawl may write there."""
    usage = shutil.disk_usage(folder)
    return usage.free - min(RESERVE, usage.total // 20)
