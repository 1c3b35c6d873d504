"""A response's content: decompressed within limits, typed, and given its digest."""

import hashlib
import io
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO, NamedTuple

from spider.content import feeds, types
from spider.content.links import Edit, Link
from spider.content.sitemap import SNIFFED
from spider.content.sniff import Labels, media_type
from spider.engine.body import MEMORY_LIMIT
from spider.engine.decoding import GZIP_MAGIC, PIECE, decode
from spider.engine.messages import Fault
from spider.fetch.faults import BodyRefusedError
from spider.fetch.options import BodyOptions
from spider.policy import reasons

# Without --max-size, a body may expand freely up to the first size, and beyond it by the ratio.
FREE_EXPANSION, MAX_RATIO = 64 * 1024 * 1024, 200


class Packing(NamedTuple):
    """A document as it is to be stored, made ahead of time, and what went into that."""

    data: bytes
    links: list[Link]
    repairs: list[Edit]


@dataclass(slots=True)
class Payload:
    media: str
    size: int = 0
    digest: str = ""
    data: bytes | None = None  # if it is small, or is to be read for links
    file: str = ""  # in the spool, otherwise
    start: bytes = b""  # enough to tell what it is
    packing: Packing | None = None  # if the helper has read it

    @property
    def is_xml_with_links(self) -> bool:
        return self.media in (types.XML, types.TEXT, types.BINARY) and feeds.has_links(self.start)

    def read(self, most: int) -> bytes | None:
        if self.data is None and self.size <= most:
            with open(self.file, "rb") as file:
                return file.read()
        return self.data

    def discard(self) -> None:
        if self.file:
            with suppress(FileNotFoundError):
                os.unlink(self.file)


def unpack(
    served: BinaryIO,
    labels: Labels,
    coding: str,
    options: BodyOptions,
    spool: str,
    file: str = "",
) -> Payload:
    """`file` is where `served` lies, if it may be taken from there. Raises FetchError."""
    wire_size = 0

    def wire() -> Iterator[bytes]:
        nonlocal wire_size
        while piece := served.read(PIECE):
            wire_size += len(piece)
            yield piece

    pieces = wire()
    if coding in ("gzip", "x-gzip") and _is_archive(labels):
        # The server calls the archive's own gzip an encoding, unless it has really added a second.
        pieces = chain([first := next(pieces, b"")], pieces)
        if not next(decode([first], coding), b"").startswith(GZIP_MAGIC):
            coding, labels = "", labels._replace(content_type="application/gzip")
    pieces = decode(pieces, coding) if coding else pieces
    start = next(filter(None, pieces), b"")
    payload = Payload(media_type(labels, start))
    payload.start = start[:SNIFFED]
    has_links = payload.media in types.READABLE or payload.is_xml_with_links
    in_memory = options.max_parse_size if has_links else MEMORY_LIMIT
    digest, held = hashlib.sha256(), io.BytesIO()
    sink: BinaryIO | None = held
    try:
        for piece in chain([start], pieces):
            payload.size += len(piece)
            _check_size(payload.size, wire_size + PIECE, payload.media, options)
            digest.update(piece)
            if payload.size > in_memory and not payload.file:
                is_on_disk = file and not coding  # then it need only be moved into place
                payload.file = file if is_on_disk else f"{spool}/unpacked-{threading.get_ident()}"
                sink = None if is_on_disk else open(payload.file, "wb")  # noqa: SIM115
                piece = held.getvalue() + piece
            if sink:
                sink.write(piece)
        payload.data = None if payload.file else held.getvalue()
    except BaseException:
        payload.discard()
        raise
    finally:
        if sink:
            sink.close()
    payload.digest = digest.hexdigest()
    return payload


def _is_archive(labels: Labels) -> bool:
    media = media_type(labels)
    return media == "application/gzip" or (
        types.ending_of(labels.url) in ("gz", "tgz") and media not in types.READABLE
    )


def _check_size(size: int, wire_size: int, media: str, options: BodyOptions) -> None:
    if options.max_size:
        if size > options.max_size:
            raise BodyRefusedError(Fault.TOO_LARGE, reasons.TOO_LARGE)
    elif size > max(FREE_EXPANSION, MAX_RATIO * wire_size):
        raise BodyRefusedError(Fault.TOO_LARGE, reasons.EXPANDS.of(MAX_RATIO))
    if size > options.max_parse_size and media in types.PAGES:
        raise BodyRefusedError(Fault.TOO_LARGE, reasons.PAGE_TOO_LARGE)
