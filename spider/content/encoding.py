"""Text and its bytes. w3lib picks the codec; we keep every byte, and label files for offline."""

import io
import re
from collections.abc import Callable
from functools import cached_property

from w3lib.encoding import (
    html_body_declared_encoding,
    html_encoding,
    http_content_type_encoding,
    read_bom,
    resolve_encoding,
)

from spider.content import types
from spider.content.links import Edit

_NOT_IN_PYTHON = ("replacement", "x-user-defined")
_LABEL = re.compile(r"""charset=["']?([\w-]+)""", re.I | re.A)
_CSS_LABEL = re.compile(r'@charset "([\w-]{1,40})";', re.A)
_XML_DECLARATION = re.compile(r"<\?xml [^>]*+>")
_BEFORE_META = re.compile(
    r"(?:\xef\xbb\xbf)?(?:\s*+(?:<!--.*?-->|<(?:\?|!doctype|html\b|head\b)[^>]*+>))*+",
    re.I | re.S | re.A,
)


def codec_of(data: bytes, content_type: str, media: str, page_codec: str = "") -> str:
    if media in (*types.PAGES, types.SVG):
        codec = html_encoding(content_type, data)
    else:  # in the order of CSS Syntax, 3.2
        labelled = read_bom(data)[0] or http_content_type_encoding(content_type)
        codec = labelled or _css_codec(data, page_codec)
    return "latin-1" if codec in _NOT_IN_PYTHON else codec


class View:
    """A document whose markup can be found, and cut, byte by byte.

    `text` has one character for each byte, so its offsets are byte offsets, and making it costs
    no more than a copy. The few pieces whose meaning matters go through `decode`.
    """

    def __init__(self, served: bytes, codec: str) -> None:
        self.served, self.codec = served, codec
        # In these, ASCII bytes may be halves of other characters, so we work on them as UTF-8.
        self._is_transcoded = codec.startswith(("utf-16", "iso2022"))
        self.data = served.decode(codec, "replace").encode() if self._is_transcoded else served
        self._codec = "utf-8" if self._is_transcoded else codec

    @cached_property
    def text(self) -> str:
        return self.data.decode("latin-1")

    def decode(self, piece: str) -> str:
        """A piece of `text`, as the characters that it stands for. Invalid bytes are kept."""
        return (
            piece
            if piece.isascii()
            else piece.encode("latin-1").decode(self._codec, "surrogateescape")
        )

    def sizes(self, decoded: str) -> Callable[[int], int]:
        """Maps offsets in a decoded piece back to bytes. It is quick for offsets that ascend."""
        if decoded.isascii():
            return int
        at = size = 0

        def in_bytes(offset: int) -> int:
            nonlocal at, size
            step = len(
                decoded[min(at, offset) : max(at, offset)].encode(self._codec, "surrogateescape")
            )
            at, size = offset, size + step if offset >= at else size - step
            return size

        return in_bytes

    def spliced(self, edits: list[Edit]) -> bytes:
        """The served bytes with these sorted edits of `data`."""
        data, at = memoryview(self.data), 0
        out = io.BytesIO()  # a list of pieces would cost two objects a link
        for start, end, new in edits:
            if start >= at:  # two links of one tag may both ask to drop an attribute
                out.write(data[at:start])
                out.write(new.encode())
                at = end
        out.write(data[at:])
        if self._is_transcoded:
            return out.getvalue().decode(errors="replace").encode(self.codec, "replace")
        return out.getvalue()


def label_for_offline(view: View, content_type: str, media: str) -> list[Edit]:
    """A file has no header, so it must say itself what the header said."""
    data, text = view.served, view.text
    codec, named = http_content_type_encoding(content_type), _LABEL.search(content_type)
    if not codec or not named or read_bom(data)[0]:
        return []
    if codec.startswith("utf-16"):
        return [(0, 0, "\ufeff")]
    if media == types.HTML and html_body_declared_encoding(data[:1024]) != codec:
        at = start_of_head(view)  # the first label wins, so a wrong one may stay
        return [(at, at, f'<meta charset="{named[1]}">')]
    if data.isascii():
        return []
    if media == types.CSS and not (_CSS_LABEL.match(text) and _css_codec(data) == codec):
        old = _CSS_LABEL.match(text)
        return [(0, old.end() if old else 0, f'@charset "{named[1]}";')]
    if media in (types.XHTML, types.SVG):
        old = _XML_DECLARATION.match(text)
        if ((old and html_body_declared_encoding(old[0])) or "utf-8") != codec:
            return [(0, old.end() if old else 0, f'<?xml version="1.0" encoding="{named[1]}"?>')]
    return []


def start_of_head(view: View) -> int:
    """Where a tag can go that is to come before all of the page's own."""
    before = _BEFORE_META.match(view.text)
    assert before
    return before.end()


def _css_codec(data: bytes, inherited: str = "") -> str:
    label = _CSS_LABEL.match(data[:60].decode("latin-1"))
    codec = (label and resolve_encoding(label[1])) or inherited
    return codec if codec and not codec.startswith("utf-16") else "utf-8"
