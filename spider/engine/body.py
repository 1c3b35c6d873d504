"""Where a response's body goes: memory while it is small, then a spool file.

A spool file is named `KEY.VALIDATOR`, with the ETag or date in hex. So whatever an interrupted
download leaves behind says by its name alone how to ask for the rest (RFC 9110, 13.1.5).
"""

import io
import os
from contextlib import suppress
from typing import BinaryIO

MEMORY_LIMIT = 256 * 1024
WORTH_RESUMING = 32 * 1024
LONGEST_VALIDATOR = 100  # twice this, and the key, must fit a file name


class Body:
    """The bytes as served: chunking is undone, a Content-Encoding is not."""

    def __init__(self, spool: str = "", limit: int | None = None, truncate: bool = False) -> None:
        """`spool` is the path up to the key; without one, all stays in memory.

        Past `limit` the fetch fails or, with `truncate`, ends early and well.
        """
        self.limit = limit
        self.truncate = truncate
        self.too_large = "larger than --max-size"
        self.limits_by_type: dict[str, tuple[int, str]] = {}  # in place of those two, if lower
        self.size = 0
        self.path = ""
        self.validator = ""
        self._spool = spool
        self._chunks: list[bytes] = []
        self._file: BinaryIO | None = None

    def adopt(self, path: str, size: int) -> None:
        """Continue from a spool file that an earlier try left."""
        self.path, self.size = path, size
        self.validator = bytes.fromhex(path.rpartition(".")[2]).decode("latin-1")

    def restart(self, validator: str = "") -> None:
        self.discard()
        self.validator = validator if len(validator) <= LONGEST_VALIDATOR else ""

    def expect(self, content_type: str) -> None:
        lower = self.limits_by_type.get(content_type.partition(";")[0].lower())
        if lower and (self.limit is None or lower[0] < self.limit):
            self.limit, self.too_large = lower

    def append(self, data: bytes) -> None:
        self._chunks.append(data)
        self.size += len(data)
        if self._spool and (self.path or self.size > MEMORY_LIMIT):
            self._spill()

    def keep_for_resuming(self) -> bool:
        """After a failure: leave what came in a spool file, if the rest can be asked for."""
        if not (self._spool and self.validator and self.size >= WORTH_RESUMING):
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
        if self.path:
            with suppress(FileNotFoundError):  # it has moved into the mirror
                os.unlink(self.path)
        self.path, self.size, self._chunks = "", 0, []

    def _spill(self) -> None:
        if not self._file:
            mode = "ab" if self.path else "wb"
            self.path = self.path or f"{self._spool}.{self.validator.encode('latin-1').hex()}"
            self._file = open(self.path, mode)  # type: ignore[assignment]  # noqa: SIM115
        assert self._file
        self._file.writelines(self._chunks)
        self._file.flush()
        self._chunks.clear()
