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
from http import HTTPStatus
from typing import Any, BinaryIO

from warcio.archiveiterator import ArchiveIterator
from warcio.exceptions import ArchiveLoadFailed
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from spider import __version__
from spider.errors import UsageError

Headers = list[tuple[str, str]]

_RECORD_HEAD = re.compile(rb"WARC/(?:.+\r\n)*?Content-Length: (\d+)\r\n(?:.+\r\n)*?\r\n")
_RECORD_START = re.compile(rb"WARC/1\.1\r\n|\x1f\x8b\x08\0")
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_PROFILE = "http://netpreserve.org/warc/1.1/revisit/"
_SECRET_IN_REQUEST = {"authorization", "proxy-authorization", "cookie"}
# We store a body whole and without its chunk framing, so the head must not say otherwise.
_UNTRUE_OR_SECRET = {"transfer-encoding", "content-range"}
_UNTRUE_OR_SECRET |= {"set-cookie", "set-cookie2", "authentication-info"}


class _Head(StatusAndHeaders):  # type: ignore[misc]
    """warcio would escape the bytes beyond ASCII, and an archive should hold them as they came."""

    def to_ascii_bytes(self, filter_func: object = None) -> bytes:
        return str(self.to_str(filter_func)).encode("latin-1") + b"\r\n"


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
        self._originals: dict[str, tuple[str, str]] | None = None  # read for the first revisit

    def add(
        self,
        url: str,
        when: float,
        request: tuple[str, Headers, bytes],
        response: tuple[str, int, str, Headers],
        body: BinaryIO,
        size: int,
        *,
        address: str = "",
        truncated: bool = False,
    ) -> int:
        """`request` has the method with the target, the headers and the body.

        `response` has the version, status, phrase and headers.

        Returns the offset of its record, which is a revisit for a 304.
        """
        (line, sent, content), (version, status, phrase, received) = request, response
        fields = [field for field in received if _is_true_and_public(*field, size)]
        if not any(name.lower() == "content-length" for name, _ in fields):
            fields.append(("Content-Length", str(size)))
        facts = {"WARC-Date": _date(when)} | ({"WARC-IP-Address": address} if address else {})
        if version == "2":  # players know only the older syntax
            facts["WARC-Protocol"], version, phrase = "h2", "1.1", _PHRASES.get(status, "Unknown")
        head = _Head(f"{status} {phrase}".strip(), fields, f"HTTP/{version}")
        asked = self._record(
            url,
            "request",
            _Head(
                f"{line} HTTP/1.1",
                [field for field in sent if field[0].lower() not in self._secret],
                is_http_request=True,
            ),
            facts,
            *((io.BytesIO(content), len(content)) if content else ()),
        )
        if status == 304:
            facts |= {
                "WARC-Profile": f"{_PROFILE}server-not-modified",
                "WARC-Refers-To-Target-URI": url,
            }
            # With no head of its own, a revisit is replayed with the original's, and not as a 304.
            answer = self._record(url, "revisit", None, facts)
        else:
            if truncated:
                facts["WARC-Truncated"] = "length"
            answer = self._record(url, "response", head, facts, body, size)
        asked.rec_headers.add_header("WARC-Concurrent-To", answer.rec_headers["WARC-Record-ID"])
        with self._lock:
            if not self._introduced:
                about = {"software": f"spider/{__version__}", "format": "WARC File Format 1.1"}
                self._writer.write_record(self._writer.create_warcinfo_record(self._name, about))
                self._introduced = True
            offset = self._file.tell()
            self._write(answer)
            self._writer.write_record(asked)
            self._file.flush()
            self._whole_up_to = self._file.tell()
        return offset

    def copy_from(self, path: str) -> None:
        """Append the records of another archive."""
        with open(path, "rb") as file, self._lock:
            for record in ArchiveIterator(file, no_record_parse=True):
                self._write(record)
            self._file.flush()
            self._whole_up_to = self._file.tell()

    @property
    def length(self) -> int:
        """Of the records that are whole. One read of one attribute needs no lock."""
        return self._whole_up_to

    def close(self) -> None:
        self._file.close()

    def _write(self, record: Any) -> None:
        """With the lock. A revisit names the date and the digest of the record that it repeats."""
        facts = record.rec_headers
        if record.rec_type == "revisit":
            if self._originals is None:
                self._file.flush()
                self._originals = _last_responses(self._file.name)
            if original := self._originals.get(facts["WARC-Target-URI"]):
                facts["WARC-Refers-To-Date"], facts["WARC-Payload-Digest"] = original
        self._writer.write_record(record)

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
        head: _Head | None,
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


def _last_responses(path: str) -> dict[str, tuple[str, str]]:
    """By URL: the date and the payload's digest of its last good response."""
    responses = {}
    with open(path, "rb") as file, suppress(ArchiveLoadFailed):
        for record in ArchiveIterator(file):
            facts, head = record.rec_headers, record.http_headers
            if record.rec_type == "response" and head and head.get_statuscode() == "200":
                digest = facts.get_header("WARC-Payload-Digest")
                if digest:
                    responses[facts["WARC-Target-URI"]] = facts["WARC-Date"], digest
    return responses


def _is_true_and_public(name: str, value: str, size: int) -> bool:
    if name.lower() == "content-length":
        return value == str(size)
    return name.lower() not in _UNTRUE_OR_SECRET


def _date(when: float) -> str:
    return datetime.fromtimestamp(when, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
