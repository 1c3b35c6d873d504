"""Reads a whole HTML or SVG document: its links, and what it needs to be viewed offline."""

import re
from functools import lru_cache

from spider.content import css, lexer, scripts
from spider.content.collect import Collector
from spider.content.links import Document, Found, Syntax, spell
from spider.content.tags import Reading, read_tag
from spider.content.urls import resolve

ROBOT_NAMES = ("robots", "spider")
LONGEST_REMEMBERED = 20_000
_SCRIPT_TYPE = re.compile(r"|module|.*(?:script|json)")


def read_markup(page: str, url: str, document: Document, *, xml: bool) -> Document:
    collector = Collector(document)
    for tag in lexer.scan(page, collector.anchors, xml=xml):
        reading = read_tag(tag.name, tag.text)
        if reading.found:
            hindrances = tuple((tag.start + a, tag.start + b) for a, b in reading.hindrances)
            collector.add(page, reading.found, tag.start, hindrances)
        if tag.content and tag.name in ("style", "script"):
            collector.add(page, _inside(tag, reading, document), tag.start + len(tag.text))
        _note_effects(tag, reading, url, document)
    return collector.finish(url)


def says_nofollow(directives: str) -> bool:
    return not {"nofollow", "none"}.isdisjoint(directives.lower().replace(",", " ").split())


def _inside(tag: lexer.Tag, reading: Reading, document: Document) -> tuple[Found, ...]:
    if tag.name == "script":
        type = reading.values.get("type", "").lower().partition(";")[0].strip()
        if type == "importmap":
            return tuple(scripts.find_in_import_map(tag.content, document.import_prefixes))
        if not _SCRIPT_TYPE.fullmatch(type):
            return ()  # a template, or other data
    short = len(tag.content) <= LONGEST_REMEMBERED
    return (_remembered if short else _find_in_code)(tag.name, tag.content)


def _find_in_code(element: str, code: str) -> tuple[Found, ...]:
    return tuple((css if element == "style" else scripts).find_links(code))


_remembered = lru_cache(128)(_find_in_code)


def _note_effects(tag: lexer.Tag, reading: Reading, url: str, document: Document) -> None:
    values = reading.values
    if tag.name == "base" and "href" in reading.spans:
        # Only the first counts. But each must go, or offline the next would take its place.
        document.base = document.base or resolve(url, values.get("href", "")) or url
        start, end = reading.spans["href"]
        document.repairs.append((tag.start + start, tag.start + end, ""))
    elif tag.name == "meta" and values.get("name", "").lower() in ROBOT_NAMES:
        document.nofollow |= says_nofollow(values.get("content", ""))
    elif tag.name == "form" and values.get("method", "").lower() == "post":
        if not values.get("action", "").partition("#")[0].strip():  # it posts to the page itself
            after_name = len("<form")
            start, end = reading.spans.get("action", (after_name, after_name))
            action = f' action="{spell(url, Syntax.ATTRIBUTE)}"'
            document.repairs.append((tag.start + start, tag.start + end, action))
    elif tag.name == "script":
        document.needs_server |= values.get("type", "").lower() == "module"
    elif tag.name == "use":
        document.needs_server |= any(found.reference for found in reading.found)
