"""Text and its bytes. w3lib picks the codec; we keep every byte, and label files for offline."""

import re

from w3lib.encoding import (
    html_body_declared_encoding,
    html_encoding,
    http_content_type_encoding,
    read_bom,
    resolve_encoding,
)

from spider.content import types
from spider.content.links import Edit

STATEFUL = "iso2022_jp"  # a piece of such a text cannot be encoded apart from the rest

_NOT_IN_PYTHON = ("replacement", "x-user-defined")
_LABEL = re.compile(r"""charset=["']?([\w-]+)""", re.I | re.A)
_CSS_LABEL = re.compile(r'@charset "([\w-]{1,40})";', re.A)
_XML_DECLARATION = re.compile(r"<\?xml [^>]*+>")
_BEFORE_META = re.compile(
    r"(?:\s*+(?:<!--.*?-->|<(?:\?|!doctype|html\b|head\b)[^>]*+>))*+", re.I | re.S
)


def codec_of(data: bytes, content_type: str, media: str) -> str:
    if media in (*types.PAGES, types.SVG):
        codec = html_encoding(content_type, data)
    else:
        codec = read_bom(data)[0] or http_content_type_encoding(content_type) or _css_codec(data)
    return "latin-1" if codec in _NOT_IN_PYTHON else codec


def decode(data: bytes, codec: str) -> str:
    """Keeps the byte order mark and invalid bytes, so that offsets lead back to the original."""
    return data.decode(codec, _errors(codec))


def encode(text: str, codec: str) -> bytes:
    return text.encode(codec, _errors(codec))


def label_for_offline(data: bytes, text: str, content_type: str, media: str) -> list[Edit]:
    """A file has no header, so it must say itself what the header said."""
    codec, named = http_content_type_encoding(content_type), _LABEL.search(content_type)
    if not codec or not named or read_bom(data)[0]:
        return []
    if codec.startswith("utf-16"):
        return [(0, 0, "\ufeff")]
    if media == types.HTML and html_body_declared_encoding(data[:1024]) != codec:
        before = _BEFORE_META.match(text)  # the first label wins, so a wrong one may stay
        assert before
        return [(before.end(), before.end(), f'<meta charset="{named[1]}">')]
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


def _errors(codec: str) -> str:
    # surrogateescape cannot stand in for bytes below 128, which these two may find invalid.
    return "replace" if codec.startswith(("utf-16", STATEFUL)) else "surrogateescape"


def _css_codec(data: bytes) -> str:
    label = _CSS_LABEL.match(data[:60].decode("latin-1"))
    codec = label and resolve_encoding(label[1])
    return codec if codec and not codec.startswith("utf-16") else "utf-8"
