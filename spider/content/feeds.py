"""Links in XML: a feed's entries and enclosures, a document's style sheet, and what that loads.

Only the link to the style sheet is rewritten. A feed reader needs a feed's URLs to stay absolute.
"""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from lxml import etree

from spider.content import strings
from spider.content.collect import Collector
from spider.content.encoding import View
from spider.content.links import MAX_LINKS, Document, Kind, Syntax, too_many_links
from spider.content.sniff import xml_root
from spider.content.tags import read_tag
from spider.content.urls import resolve
from spider.content.xml import well_formed

_FEEDS, _SHEETS = (b"rss", b"feed", b"RDF"), (b"stylesheet", b"transform")
_PROLOG = 4096
_STYLE_SHEET = re.compile(r"<\?xml-stylesheet\s[^>]*+>")
_ENCLOSURE = Kind.PAGE | Kind.ATTACHMENT
_BY_RELATION = {"alternate": Kind.PAGE, "enclosure": _ENCLOSURE, "next": _ENCLOSURE}
# An element, with the attribute that holds its URL and why.
_MEDIA = {
    "enclosure": ("url", _ENCLOSURE),
    "content": ("url", _ENCLOSURE),  # Media RSS, as is the next
    "thumbnail": ("url", Kind.ASSET),
    "image": ("href", Kind.ASSET),  # a podcast's cover
}


def has_links(start: bytes) -> bool:
    root = xml_root(start)
    return root in _FEEDS + _SHEETS or bool(root and b"<?xml-stylesheet" in start[:_PROLOG])


def read_xml(data: bytes, url: str, document: Document | None = None) -> Document:
    """`document` has the links of a sitemap, if it is one."""
    document, root = document or Document(), xml_root(data)
    view = View(data, document.codec)
    collector = Collector(document, view)
    for instruction in _STYLE_SHEET.finditer(data[:_PROLOG].decode("latin-1")):
        tag = view.decode(instruction[0])
        collector.add(tag, instruction.start(), read_tag("?xml-stylesheet", tag).found)
    if root in _SHEETS:
        # What it writes counts from the document that it styles, so these are guesses.
        text = view.decode(view.text)
        collector.add(text, 0, strings.find_in_markup(text, 0, len(text), Syntax.FIXED))
    collector.finish(url)
    if root in _FEEDS:
        document.is_list = True
        for base, reference, kind in _links_of_feed(data):
            if len(document.urls) == MAX_LINKS:
                raise too_many_links()
            if reference.strip() and (target := resolve(resolve(url, base) or url, reference)):
                document.add_unwritten(target, kind)
    return document


def _links_of_feed(data: bytes) -> Iterator[tuple[str, str, int]]:
    """Each with the xml:base that it counts from, if there is one, and its kind."""
    elements = etree.iterparse(io.BytesIO(well_formed(data)), resolve_entities=False, recover=True)
    with suppress(etree.XMLSyntaxError):  # what came before the fault still counts
        for _, element in elements:
            for reference, kind in _link_in(element):
                yield element.base or "", reference, kind
            element.clear()


def _link_in(element: Any) -> Iterator[tuple[str, int]]:
    name = str(element.tag).rpartition("}")[2].rpartition(":")[2]
    if name == "link" and "href" in element.attrib:  # Atom
        if kind := _BY_RELATION.get(element.get("rel", "alternate")):
            yield element.get("href"), kind
    elif name == "link" and not len(element):  # RSS; an entity would be a child
        yield element.text or "", Kind.PAGE
    elif name in _MEDIA:
        attribute, kind = _MEDIA[name]
        yield element.get(attribute, ""), kind
