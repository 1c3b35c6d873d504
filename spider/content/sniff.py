"""What a response really is. Its Content-Type is believed, unless that is only a default.

PHP labels all that it sends text/html, and a server labels the endings that it does not know
text/plain or application/octet-stream.
"""

import re
from typing import NamedTuple

from spider.content import types
from spider.content.links import Kind
from spider.content.xml import without_notices

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "image/avif": rb"....ftypavi[fs]",
    "video/mp4": rb"\0...ftyp",
    "video/webm": rb"\x1a\x45\xdf\xa3",
    "audio/mpeg": rb"ID3[\2-\4]",
    "audio/ogg": rb"OggS\0",
    "audio/wav": rb"RIFF....WAVE",
    "font/woff": rb"wOFF",
    "font/woff2": rb"wOF2",
    "application/pdf": rb"%PDF-\d",
    "application/rtf": rb"\{\\rtf",
    "application/zip": rb"PK\3\4",
    "application/gzip": rb"\x1f\x8b\x08",
    types.PLAYLIST: rb"#EXTM3U",
}
# A stray blank line before `<?php` spoils such a file on the site too, but it is still no page.
_SIGNATURE = re.compile(rb"\s*+(?:(%b))" % b")|(".join(_SIGNATURES.values()), re.S)
_SPACE = rb"(?:\xef\xbb\xbf|\s)*+"
# MIME Sniffing, 7.1. We add <meta>, since what is saved as a page loses nothing by that.
_STARTS_AS_HTML = re.compile(
    _SPACE + rb"<(?:!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body"
    rb"|br|p|!--|meta)[ >]",
    re.I,
)
_STARTS_WITH_TAG = re.compile(_SPACE + rb"(?:<!--(?![^\n]*-->)[^\n]*+\s*+)?+<")  # old scripts: <!--
_DOCTYPE = rb"<!DOCTYPE[^>\[]*+(?:\[[^\]]*+\]\s*+)?+>"  # it may declare entities, in brackets
_XML_ROOT = re.compile(
    _SPACE + rb"(?:(?:<\?[^>]*+>|<!--.*?-->|%b)\s*+)*+<(?:[\w.-]+:)?(\w+)" % _DOCTYPE, re.S
)
_DECLARES_XML = re.compile(_SPACE + rb"<\?xml\s")
_DECLARES_HTML = re.compile(_SPACE + rb"<(?:!doctype html|html)", re.I)
_HAS_TAG = re.compile(rb"</\w|<(?:br|p)\b", re.I)
_XML_TYPES = dict.fromkeys((b"rss", b"feed", b"RDF", b"urlset", b"sitemapindex"), types.XML)
_NOT_TEXT = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")  # MIME Sniffing, "binary data byte"
_CODE = re.compile(rb"[;={]|\w\(")
_CODE_TYPES = (types.CSS, types.SCRIPT, types.JSON, types.MANIFEST, types.PLAYLIST)


class Labels(NamedTuple):
    """All that is known of a body before it is looked at."""

    url: str
    content_type: str = ""
    filename: str = ""  # from Content-Disposition
    kinds: int = 0  # why it was fetched


def media_type(labels: Labels, start: bytes = b"") -> str:
    """For a body that begins with `start`, or before any of it has come."""
    named = types.named_type(labels.content_type)
    by_filename = types.BY_ENDING.get(types.ending_of(labels.filename), "")
    by_ending = by_filename or types.BY_ENDING.get(types.ending_of(labels.url), "")
    if not named:
        by_start = types.HTML if _STARTS_AS_HTML.match(start) else _by_signature(start)
        if not by_start and start and not _NOT_TEXT.search(start, 0, 1445):
            by_start = types.XML if _DECLARES_XML.match(start) else types.TEXT
        return by_ending or by_start or types.BINARY
    if named in (types.TEXT, types.BINARY) and by_ending in _CODE_TYPES:
        return by_ending
    if named == types.HTML and start:
        return _behind_html_label(labels, start[:4096], by_ending) or named
    return named


def xml_root(start: bytes) -> bytes:
    """The name of the first element, without its prefix."""
    start = start[:65_536]
    root = _XML_ROOT.match(start if _DECLARES_HTML.match(start) else without_notices(start))
    return root[1] if root else b""


def _by_signature(start: bytes) -> str:
    signature = _SIGNATURE.match(start)
    return list(_SIGNATURES)[(signature.lastindex or 1) - 1] if signature else ""


def _behind_html_label(labels: Labels, start: bytes, by_ending: str) -> str:
    """Empty if it is a page after all, as an error that comes in place of a file is."""
    named_file = by_ending if by_ending not in types.PAGES else ""
    if _STARTS_WITH_TAG.match(start):
        root = xml_root(start)
        if root == b"svg" and (labels.kinds & Kind.ASSET or by_ending == types.SVG):
            return types.SVG
        is_named_as_xml = named_file.endswith("xml") and _DECLARES_XML.match(start)
        if is_named_as_xml and root.lower() not in (b"", b"html"):
            return named_file
        return _XML_TYPES.get(root, "")
    if by_signature := _by_signature(start):
        is_container = by_signature == "application/zip"  # as .docx and .epub are
        return named_file if named_file and is_container else by_signature
    is_utf16 = start[:2] in (b"\xff\xfe", b"\xfe\xff") or "utf-16" in labels.content_type.lower()
    is_binary = not is_utf16 and _NOT_TEXT.search(start, 0, 512) and b"</" not in start
    # A page may suggest a name too, and begin with a stray word.
    is_download = labels.filename and (named_file if by_ending else not _HAS_TAG.search(start))
    if is_binary or is_download:
        return named_file or types.BINARY
    if _CODE.search(start):
        if labels.kinds & (Kind.SCRIPT | Kind.STYLE):
            return types.SCRIPT if labels.kinds & Kind.SCRIPT else types.CSS
        if by_ending in _CODE_TYPES:
            return by_ending
    # An error message has a line or two, or else tags.
    is_plain_text = start.strip().count(b"\n") > 1 and not _HAS_TAG.search(start)
    is_named_as_text = named_file.startswith("text/") and named_file not in _CODE_TYPES
    return named_file if is_plain_text and is_named_as_text else ""
