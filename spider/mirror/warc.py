"""Archives exchanges as WARC 1.1 records, through warcio."""

import fcntl
import io
import os
import re
import shutil
import threading
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, BinaryIO

from warcio.archiveiterator import ArchiveIterator
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from spider import __version__
from spider.errors import UsageError

Headers = list[tuple[str, str]]

_RECORD_HEAD = re.compile(rb"WARC/(?:.+\r\n)*?Content-Length: (\d+)\r\n(?:.+\r\n)*?\r\n")
_RECORD_START = re.compile(rb"WARC/1\.1\r\n|\x1f\x8b\x08\0")
_PROFILE = "http://netpreserve.org/warc/1.1/revisit/"
_SECRET_IN_REQUEST = {"authorization", "proxy-authorization", "cookie"}
# We store a body whole and without its chunk framing, so the head must not say otherwise.
_UNTRUE_OR_SECRET = {"transfer-encoding", "content-length", "content-range"}
_UNTRUE_OR_SECRET |= {"set-cookie", "set-cookie2", "authentication-info"}


class Archive:
    """`_lock` guards the file: warcio's writer garbles the records of threads that share it."""

    def __init__(
        self, path: str, secret_headers: Collection[str] = (), keep: int | None = None
    ) -> None:
        """Appends. A killed run knew the file to be whole up to `keep`; the rest is checked."""
        self._secret = _SECRET_IN_REQUEST | {name.lower() for name in secret_headers}
        self._lock = threading.Lock()
        compressed = path.endswith(".gz")
        self._file = open(path, "a+b")  # noqa: SIM115
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise UsageError(f"another spider is writing {path}") from None
        if keep is not None and keep < os.path.getsize(path):
            self._file.seek(keep)
            whole = keep
            while (_skip_member if compressed else _skip_record)(self._file):
                whole = self._file.tell()
            self._set_aside(whole, f"{path}.cut")
        self._file.seek(0)
        start = self._file.read(5)
        if start and not start.startswith(b"\x1f\x8b" if compressed else b"WARC/"):
            self._file.close()
            raise UsageError(f"{path} exists and is not a WARC file: choose another name")
        self.is_new = not start
        self._name = os.path.basename(path)
        self._whole_up_to = self._file.seek(0, os.SEEK_END)
        self._writer = WARCWriter(self._file, gzip=compressed, warc_version="1.1")
        self._introduced = False

    def add(
        self,
        url: str,
        when: float,
        request: tuple[str, Headers],
        response: tuple[int, str, Headers],
        body: BinaryIO,
        size: int,
        *,
        address: str = "",
        truncated: bool = False,
    ) -> int:
        """Returns the offset of the response's record, which is a revisit for a 304."""
        (target, sent), (status, phrase, received) = request, response
        fields = [_field(*field) for field in received if field[0].lower() not in _UNTRUE_OR_SECRET]
        if status != 304:
            fields.append(("Content-Length", str(size)))
        head = StatusAndHeaders(f"{status} {_ascii(phrase)}".strip(), fields, "HTTP/1.1")
        facts = {"WARC-Date": _date(when)} | ({"WARC-IP-Address": address} if address else {})
        asked = self._record(
            url,
            "request",
            StatusAndHeaders(
                f"GET {target} HTTP/1.1",
                [_field(*field) for field in sent if field[0].lower() not in self._secret],
                is_http_request=True,
            ),
            facts,
        )
        if status == 304:
            facts |= {
                "WARC-Profile": f"{_PROFILE}server-not-modified",
                "WARC-Refers-To-Target-URI": url,
            }
            answer = self._record(url, "revisit", head, facts)
        else:
            facts |= {"WARC-Truncated": "length"} if truncated else {}
            answer = self._record(url, "response", head, facts, body, size)
        asked.rec_headers.add_header("WARC-Concurrent-To", answer.rec_headers["WARC-Record-ID"])
        with self._lock:
            if not self._introduced:
                about = {"software": f"spider/{__version__}", "format": "WARC File Format 1.1"}
                self._writer.write_record(self._writer.create_warcinfo_record(self._name, about))
                self._introduced = True
            offset = self._file.tell()
            self._writer.write_record(answer)
            self._writer.write_record(asked)
            self._file.flush()
            self._whole_up_to = self._file.tell()
        return offset

    def copy_from(self, path: str) -> None:
        """Append the records of another archive."""
        with open(path, "rb") as file, self._lock:
            for record in ArchiveIterator(file, no_record_parse=True):
                self._writer.write_record(record)
            self._file.flush()
            self._whole_up_to = self._file.tell()

    @property
    def length(self) -> int:
        """Of the records that are whole. One read of one attribute needs no lock."""
        return self._whole_up_to

    def close(self) -> None:
        self._file.close()

    def _set_aside(self, start: int, path: str) -> None:
        """Cut off a broken end. Any records behind it are another crawl's, so keep those."""
        self._file.seek(start + 1)
        if any(
            _RECORD_START.search(piece) for piece in iter(lambda: self._file.read(1 << 20), b"")
        ):
            self._file.seek(start)
            with open(path, "ab") as aside:
                shutil.copyfileobj(self._file, aside)
        self._file.truncate(start)

    def _record(
        self,
        url: str,
        kind: str,
        head: StatusAndHeaders,
        facts: dict[str, str],
        body: BinaryIO | None = None,
        size: int = 0,
    ) -> Any:
        return self._writer.create_warc_record(
            url, kind, body or io.BytesIO(), size, http_headers=head, warc_headers_dict=dict(facts)
        )


@contextmanager
def open_body(path: str, offset: int) -> Iterator[BinaryIO]:
    """The body of the response that `Archive.add` wrote there, as it was served."""
    with open(path, "rb") as file:
        file.seek(offset)
        yield next(iter(ArchiveIterator(file))).raw_stream


def _skip_member(file: BinaryIO) -> bool:
    """Move past one gzip member, if a whole one follows."""
    member = zlib.decompressobj(31)
    with suppress(zlib.error):
        while not member.eof and (piece := member.unconsumed_tail or file.read(65_536)):
            member.decompress(piece, 1 << 20)
    file.seek(-len(member.unused_data), os.SEEK_CUR)
    return member.eof


def _skip_record(file: BinaryIO) -> bool:
    start, head = file.tell(), _RECORD_HEAD.match(file.read(65_536))
    if head:
        file.seek(start + head.end() + int(head[1]))
    return bool(head) and file.read(4) == b"\r\n\r\n"


def _field(name: str, value: str) -> tuple[str, str]:
    return _ascii(name), _ascii(value)


def _ascii(text: str) -> str:
    """warcio writes a head in ASCII."""
    return re.sub(r"[^\t -~]", lambda char: f"%{ord(char[0]):02X}", text)


def _date(when: float) -> str:
    return datetime.fromtimestamp(when, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
