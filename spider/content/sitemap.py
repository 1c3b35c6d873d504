"""Sitemaps and sitemap indexes (sitemaps.org), in any namespace, gzipped or not."""

import gzip
import io
import re
import zlib
from datetime import UTC, datetime

from lxml import etree

from spider.content.links import MAX_LINKS, Document, Kind, UnreadableError, too_many_links
from spider.content.urls import resolve

MAX_SIZE = 52_428_800  # the protocol's own limit, after decompression
SNIFFED = 64 * 1024
_ROOT = re.compile(rb"<(?:[\w.-]+:)?(?:urlset|sitemapindex)[\s>]")


def is_sitemap(start: bytes) -> bool:
    if start.startswith(b"\x1f\x8b"):
        try:
            start = zlib.decompressobj(31).decompress(start, SNIFFED)
        except zlib.error:
            return False
    return bool(_ROOT.search(start, 0, SNIFFED))


def read_sitemap(data: bytes, url: str) -> Document:
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_SIZE + 1)
        except (OSError, EOFError, zlib.error):
            raise UnreadableError("the sitemap's gzip is damaged") from None
    if len(data) > MAX_SIZE:
        raise UnreadableError("a sitemap larger than 50 MiB")
    document = Document(base=url, is_sitemap=True)
    if b"<" not in data[:1024]:  # the protocol also allows plain text, one URL a line
        for line in data.decode("utf-8-sig", "replace").splitlines():
            if line.strip().startswith(("http://", "https://")):
                _add(document, line, Kind.PAGE, "")
        return document
    entries = etree.iterparse(
        io.BytesIO(data.lstrip()),
        tag=("{*}url", "{*}sitemap", "{*}item", "{*}entry"),
        resolve_entities=False,
        recover=True,
    )
    try:
        for _, entry in entries:
            kind = Kind.SITEMAP if entry.tag.endswith("sitemap") else Kind.PAGE
            # A feed may serve as a sitemap: RSS has the URL as text, and Atom in `href`.
            location = next(entry.iterchildren("{*}loc"), entry.find("{*}link"))
            if location is not None and not len(location):  # an entity would be a child
                text = location.text or location.get("href", "")
                _add(document, text, kind, entry.findtext("{*}lastmod") or "")
            entry.clear()
    except etree.XMLSyntaxError:
        raise UnreadableError("the sitemap is not XML") from None
    return document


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
