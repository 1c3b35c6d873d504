"""Responses as servers really send them, made fit for h11.

h11 refuses a whole response for a slip that browsers pass over, such as a space before a colon.
Such a head is written out again here without the slip. Two lengths that disagree stay an error:
nobody can know which is right.
"""

import re

from spider.engine.messages import Fault, FetchError, Headers

MAX_FRAMING = 64 * 1024  # between two chunks, or after the last

_STATUS_LINE = re.compile(
    r"(?:HTTP|ICY)/?(\d(?:\.\d)?)?[ \t]++(\d{3})(?!\d)[ \t]*+(.*)", re.I | re.A
)
_FOLD = re.compile(r"\n[ \t]++")  # a line that begins with a space continues the one before
_FIELD = re.compile(r"^ *+([\w!#$%&'*+.^`|~-]++)[ \t]*+:(.*)", re.M | re.A)
_AS_SPACES = str.maketrans("\0\r\v\f", "    ")
_LENGTH = re.compile(r"[0-9]{1,19}")
_FRAMING = ("transfer-encoding", "content-length")


def repaired_head(sent: bytes) -> bytes:
    """A valid head that means what this one would mean to a browser."""
    first, _, lines = sent.decode("latin-1").replace("\r\n", "\n").partition("\n")
    status_line = _STATUS_LINE.match(first.translate(_AS_SPACES).strip())
    if not status_line or int(status_line[2]) < 100:
        raise FetchError(Fault.PROTOCOL, "the answer is not HTTP")
    if int(status_line[2]) < 200:
        return b"HTTP/1.1 100 Continue\r\n\r\n"  # nothing in an interim response matters to us

    fields: Headers = _FIELD.findall(_FOLD.sub(" ", lines).translate(_AS_SPACES))
    kept = [(name, value) for name, value in fields if name.lower() not in _FRAMING]
    version = "1.0" if status_line[1] in ("1.0", "0.9", None) else "1.1"
    head = f"HTTP/{version} {status_line[2]} {status_line[3]}\r\n"
    for name, value in kept + _framing(fields):
        head += f"{name}:{value}\r\n"
    return f"{head}\r\n".encode("latin-1")


def _framing(fields: Headers) -> Headers:
    """The headers that say where the body ends, in the only forms that h11 takes."""
    transfer = _tokens(fields, "transfer-encoding")
    # A transfer coding such as gzip is undone just as a content coding is.
    framing = [("Content-Encoding", coding) for coding in transfer if coding != "chunked"]
    if "chunked" in transfer:
        return [*framing, ("Transfer-Encoding", "chunked")]
    lengths = {int(n) for n in _tokens(fields, "content-length") if _LENGTH.fullmatch(n)}
    if len(lengths) > 1:
        raise FetchError(Fault.PROTOCOL, "the answer has conflicting Content-Length headers")
    return framing + [("Content-Length", str(length)) for length in lengths]


def _tokens(fields: Headers, wanted: str) -> list[str]:
    """The comma-separated values of a header, over all its lines."""
    values = ",".join(value for name, value in fields if name.lower() == wanted)
    return values.lower().replace(",", " ").split()


class ChunkRepair:
    """Ends the framing lines of a chunked body with CRLF, and drops what we never read.

    That is chunk extensions and trailers. This cannot wait for h11 to refuse a line, as the repair
    of a head does, because by then h11 has consumed a part of the body.
    """

    def __init__(self) -> None:
        self._line = b""
        self._framing_size = 0  # since the last data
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
                self._framing_size = 0
                continue
            end = data.find(b"\n", at) + 1 or len(data)
            self._line += data[at:end]
            self._framing_size += end - at
            at = end
            if self._framing_size > MAX_FRAMING:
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
