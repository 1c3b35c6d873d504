"""Responses as servers really send them, made fit for h11.

h11 refuses a whole response for a slip that browsers pass over, such as a space before a colon.
So we read the head leniently here, and show h11 a clean one that holds only what decides where
the body ends. Two lengths that disagree stay an error: nobody can know which is right.
"""

import re
from typing import NamedTuple

from spider.engine.messages import Fault, FetchError, Headers

MAX_HEAD = 256 * 1024  # Chromium's limit too
MAX_CHUNK_LINE = 16 * 1024

HEAD_END = re.compile(rb"\n\r?\n")
_STATUS_LINE = re.compile(r"HTTP/?(\d(?:\.\d)?)?[ \t]++(\d{3})(?!\d)[ \t]*+(.*)", re.I | re.A)
_FOLD = re.compile(r"\n[ \t]++")  # a line that begins with a space continues the one before
_FIELD = re.compile(r"^[ \t\r]*+([^\s:]++)[ \t\r]*+:[ \t]*+((?:.*[^ \t\r\n])?)", re.M | re.A)
_LENGTH = re.compile(r"[0-9]{1,19}")


class Head(NamedTuple):
    status: int
    phrase: str
    fields: Headers
    headers: dict[str, str]
    chunked: bool
    length: int | None
    for_h11: bytes


def read_head(raw: bytes) -> Head:
    first, _, lines = raw.decode("latin-1").replace("\0", " ").partition("\n")
    status_line = _STATUS_LINE.match(first.strip())
    if not status_line or int(status_line[2]) < 100:
        raise FetchError(Fault.PROTOCOL, "the answer is not HTTP")
    fields: Headers = _FIELD.findall(_FOLD.sub(" ", lines.replace("\r\n", "\n")))
    headers = {name.lower(): value for name, value in fields}

    transfer = _tokens(fields, headers, "transfer-encoding")
    codings = _tokens(fields, headers, "content-encoding") + transfer
    headers["content-encoding"] = ",".join(c for c in codings if c not in ("chunked", "identity"))
    chunked = "chunked" in transfer
    lengths = {int(n) for n in _tokens(fields, headers, "content-length") if _LENGTH.fullmatch(n)}
    if len(lengths) > 1 and not chunked:
        raise FetchError(Fault.PROTOCOL, "the answer has conflicting Content-Length headers")
    length = lengths.pop() if lengths and not chunked else None

    version = "1.0" if status_line[1] in ("1.0", "0.9", None) else "1.1"
    clean = f"HTTP/{version} {status_line[2]} -\r\n"
    if chunked:
        clean += "Transfer-Encoding: chunked\r\n"
    elif length is not None:
        clean += f"Content-Length: {length}\r\n"
    if "close" in headers.get("connection", "").lower():
        clean += "Connection: close\r\n"
    status, phrase = int(status_line[2]), status_line[3]
    return Head(status, phrase, fields, headers, chunked, length, f"{clean}\r\n".encode())


def _tokens(fields: Headers, headers: dict[str, str], wanted: str) -> list[str]:
    """The comma-separated values of a header, over all its lines."""
    if wanted not in headers:
        return []
    values = ",".join(value for name, value in fields if name.lower() == wanted)
    return values.lower().replace(",", " ").split()


class ChunkRepair:
    """Ends the framing lines of a chunked body with CRLF, and drops their extensions."""

    def __init__(self) -> None:
        self._line = b""
        self._data_left = 0
        self._in_trailer = False

    def __call__(self, data: bytes) -> bytes:
        repaired, at = [], 0
        while at < len(data):
            if self._data_left:
                piece = data[at : at + self._data_left]
                self._data_left -= len(piece)
                repaired.append(piece if self._data_left else piece + b"\r\n")
                at += len(piece)
                continue
            end = data.find(b"\n", at) + 1 or len(data)
            self._line += data[at:end]
            at = end
            if len(self._line) > MAX_CHUNK_LINE:
                raise FetchError(Fault.PROTOCOL, "the answer has a malformed chunk")
            if self._line.endswith(b"\n"):
                repaired.append(self._framing(self._line.strip()))
                self._line = b""
        return b"".join(repaired)

    def _framing(self, line: bytes) -> bytes:
        if self._in_trailer:
            return b"" if line else b"\r\n"
        if not line:  # the line break after a chunk's data, which we wrote ourselves
            return b""
        size = line.partition(b";")[0].strip()
        if not re.fullmatch(rb"[0-9A-Fa-f]{1,16}", size):
            raise FetchError(Fault.PROTOCOL, "the answer has a malformed chunk")
        self._data_left = int(size, 16)
        self._in_trailer = not self._data_left
        return size + b"\r\n"
