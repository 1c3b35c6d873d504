"""Sitemaps and sitemap indexes (sitemaps.org), in any namespace, gzipped or not."""

import gzip
import io
import re
import zlib
from datetime import UTC, datetime

from lxml import etree
from w3lib.encoding import html_to_unicode

from spider.content.links import MAX_LINKS, Document, Kind, UnreadableError, too_many_links
from spider.content.urls import resolve
from spider.content.xml import well_formed

TOO_LARGE = "a sitemap larger than 50 MiB"
MAX_SIZE = 52_428_800  # the protocol's own limit, after decompression
SNIFFED = 64 * 1024
_IS_URL = re.compile(r"https?://\S").match
_ROOT = re.compile(rb"<(?:[\w.-]+:)?(?:urlset|sitemapindex)[\s>]")


def is_sitemap(start: bytes) -> bool:
    if start.startswith(b"\x1f\x8b"):
        try:
            start = zlib.decompressobj(31).decompress(start, SNIFFED)
        except zlib.error:
            return False
    return bool(_ROOT.search(start, 0, SNIFFED))


def is_url_list(start: bytes) -> bool:
    """Whether a text has only URLs, one a line, and perhaps comments."""
    lines = [line for line in _lines(start[:4096]) if line and not line.startswith("#")]
    whole_lines = lines if len(start) < 4096 else lines[:-1]
    return bool(whole_lines) and all(map(_IS_URL, whole_lines))


def read_sitemap(data: bytes, url: str) -> Document:
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_SIZE + 1)
        except (OSError, EOFError, zlib.error):
            raise UnreadableError("the sitemap's gzip is damaged") from None
    if len(data) > MAX_SIZE:
        raise UnreadableError(TOO_LARGE)
    document = Document(base=url, is_sitemap=True)
    if b"<" not in data[:1024]:  # the protocol also allows plain text, one URL a line
        for line in _lines(data):
            if _IS_URL(line):
                _add(document, line, Kind.LISTED, "")
        return document
    entries = etree.iterparse(
        io.BytesIO(well_formed(data)),
        tag=("{*}url", "{*}sitemap"),
        resolve_entities=False,
        recover=True,
    )
    try:
        for _, entry in entries:
            kind = Kind.SITEMAP if entry.tag.endswith("sitemap") else Kind.LISTED
            location = entry.find("{*}loc")
            if location is not None and not len(location):  # an entity would be a child
                _add(document, location.text or "", kind, entry.findtext("{*}lastmod") or "")
            entry.clear()
    except etree.XMLSyntaxError:
        raise UnreadableError("the sitemap is not XML") from None
    return document


def _lines(text: bytes) -> list[str]:
    return [line.strip() for line in html_to_unicode(None, text)[1].splitlines()]


def _add(document: Document, location: str, kind: int, last_modified: str) -> None:
    if not (location.strip() and (url := resolve(document.base, location))):
        return
    if len(document.urls) == MAX_LINKS:
        raise too_many_links()
    document.add_unwritten(url, kind)
    try:
        moment = datetime.fromisoformat(last_modified.strip())
    except ValueError:
        return
    document.last_modified[url] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
