"""Undoes a Content-Encoding, piece by piece, so that a small download cannot fill memory."""

import struct
import zlib
from collections.abc import Iterable, Iterator

import brotli

from spider.engine.messages import Fault, FetchError

PIECE = 256 * 1024
ZSTD_WINDOW_LOG = 23  # 8 MiB is all that a server may need (RFC 9659).
MOST_EMPTY_PIECES = 1000  # No limit on size stops what unpacks to ever more of nothing.
GZIP_MAGIC = b"\x1f\x8b"


def decode(pieces: Iterable[bytes], content_encoding: str) -> Iterator[bytes]:
    """A coding that we do not know is passed over, as browsers do with `UTF-8` or `none`."""
    codings = content_encoding.split(",")
    if len(codings) > 4:
        raise FetchError(Fault.PROTOCOL, "the answer is compressed more than 4 times over")
    for coding in reversed(codings):
        if coding in ("gzip", "x-gzip", "deflate"):
            pieces = _inflate(pieces)
        elif coding == "br":
            pieces = _unbrotli(pieces)
        elif coding == "zstd":
            pieces = _unzstd(pieces)
        elif coding in ("compress", "x-compress"):
            raise FetchError(Fault.PROTOCOL, f"the answer is in {coding}, which was not asked for")
    try:
        empty_in_a_row = 0
        for piece in pieces:
            empty_in_a_row = 0 if piece else empty_in_a_row + 1
            if empty_in_a_row > MOST_EMPTY_PIECES:
                raise zlib.error
            yield piece
    except (zlib.error, brotli.error):
        raise FetchError(Fault.LOST, "the compressed answer is damaged") from None


def _window_bits(start: bytes) -> int:
    """`deflate` is meant to have a zlib header (RFC 1950), but some servers leave it out."""
    if start.startswith(GZIP_MAGIC):
        return 31
    return 15 if start[0] & 0x0F == 8 and int.from_bytes(start[:2]) % 31 == 0 else -15


def _inflate(pieces: Iterable[bytes]) -> Iterator[bytes]:
    stream, data, checksum, size = None, b"", 0, 0
    for piece in pieces:
        data += piece
        while len(data) > 1 or (data and stream and not stream.eof):
            if stream and stream.eof and not data.startswith(GZIP_MAGIC):
                return  # padding after the end
            if not stream or stream.eof:  # gzip may have several members
                stream, checksum, size = zlib.decompressobj(_window_bits(data)), 0, 0
            yield (content := stream.decompress(data, PIECE))
            checksum, size = zlib.crc32(content, checksum), size + len(content)
            data = stream.unused_data if stream.eof else stream.unconsumed_tail
    while stream and not stream.eof:  # output held back by the size of a piece
        if content := stream.decompress(b"", PIECE):
            yield content
            checksum, size = zlib.crc32(content, checksum), size + len(content)
        elif not stream.eof:
            # If the data is whole and only gzip's trailer is missing, this is what zlib waits for.
            stream.decompress(struct.pack("<II", checksum, size % 2**32), 1)
            if not stream.eof:
                raise zlib.error
    if data and not stream:
        raise zlib.error


def _unbrotli(pieces: Iterable[bytes]) -> Iterator[bytes]:
    stream, begun = brotli.Decompressor(), False
    for piece in filter(None, pieces):
        begun = True
        yield stream.process(piece, output_buffer_limit=PIECE)
        while not stream.is_finished() and (more := stream.process(b"", output_buffer_limit=PIECE)):
            yield more
    if begun and not stream.is_finished():
        raise brotli.error


def _unzstd(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """A body may have several frames."""
    from spider.zstd import zstd

    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: ZSTD_WINDOW_LOG}
    frame = None
    try:
        for data in pieces:
            while data or (frame and not frame.needs_input):
                frame = frame or zstd.ZstdDecompressor(options=options)
                yield frame.decompress(data, PIECE)
                data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    except zstd.ZstdError:
        raise zlib.error from None
    if frame:
        raise zlib.error
