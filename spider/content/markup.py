"""Reads a whole HTML or SVG document: its links, and what it needs to be viewed offline."""

import html
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache

from spider.content import css, lexer, referrers, scripts
from spider.content.collect import Collector
from spider.content.encoding import View
from spider.content.links import Document, Reference, Sign, Syntax
from spider.content.rewrite import spell
from spider.content.strings import Setting
from spider.content.tags import Reading, read_tag
from spider.content.types import ending_of
from spider.content.urls import resolve

ROBOT_NAMES = ("robots", "spider")
FEW_RULES = 10
DISARMED_POLICY = 'name="original-content-security-policy"'
DISARMED_HINT = 'rel="original-preconnect"'
_CONNECTS_AHEAD = ("preconnect", "dns-prefetch", "preconnect dns-prefetch")
# A page's number on what is no link, as in <a href="javascript:__doPostBack(...)">2</a>
_NUMBERED_BUTTON = re.compile(
    r"""(?:<a\s[^<>]{0,300}?javascript:|<button\b)[^<>]{0,500}+>\s*+([23])\s*+<"""
    r"""|<input\s[^<>]{0,300}?\btype=["']?submit[^<>]{0,300}?\bvalue=["']?([23])\b""",
    re.I,
)
LONGEST_REMEMBERED = 20_000
_SCRIPT_TYPE = re.compile(r"|module|.*(?:script|json)")


def read_markup(view: View, url: str, document: Document, *, xml: bool) -> Document:
    collector, has_posting_form = Collector(document, view), False
    for name, start, written, content in lexer.scan(view.text, collector.anchors, xml=xml):
        reading = read_tag(name, text := view.decode(written))
        if reading.found:
            collector.add(text, start, reading.found, reading.offline_blockers)
        if content and name in ("style", "script"):
            found = _inside(name, code := view.decode(content), reading, url, document)
            escaped = xml and "<![CDATA[" not in code
            collector.add(code, start + len(written), _with_entities(found) if escaped else found)
        has_posting_form |= name == "form" and _posts(reading)
        if reading.runs_code:
            document.note(Sign.SCRIPTS)
        if name in ("base", "form", "meta", "link") and (
            repair := _repair(name, reading, url, document)
        ):
            size = view.sizes(text)
            document.repairs.append((start + size(repair[0]), start + size(repair[1]), repair[2]))
        elif name in ("link", "meta", "script", "use"):
            _note_effects(name, reading, url, document)
    if has_posting_form and len(set(_NUMBERED_BUTTON.findall(view.text))) >= 2:
        document.note(Sign.POSTING_PAGER)
    if document.base not in ("", url):  # few pages have one, so only those are read twice
        collector.anchors.clear()
        deque(lexer.scan(view.text, collector.anchors, xml=xml, has_base=True), maxlen=0)
    collector.finish(url)
    if any(spelling in view.text for spelling in referrers.SPELLINGS):
        referrers.note_policies(view.text, document)
    return document


def style_sheets_of(page: str, url: str) -> tuple[list[str], bool]:
    """Those that a page links to or imports, and whether it has many rules of its own."""
    references, own_rules, base = [], 0, ""
    for tag in lexer.scan(page, lexer.Anchors(list)):
        values = read_tag(tag.name, tag.text).values
        if tag.name == "base":
            base = base or resolve(url, values.get("href", "")) or ""
        elif tag.name == "link" and "stylesheet" in values.get("rel", "").lower().split():
            references.append(values.get("href", ""))
        elif tag.name == "style":
            own_rules += tag.content.count("{")
            found = (each.reference for each in css.find_links(tag.content))
            references += [reference for reference in found if ending_of(reference) == "css"]
    urls = [resolve(base or url, reference) for reference in references if reference]
    return [each for each in urls if each], own_rules > FEW_RULES


def says_nofollow(directives: str) -> bool:
    """`max-image-preview: none` is a setting with a value, and says nothing of links."""
    words = re.sub(r":\s*+\S*+", "", directives.lower().replace(",", " ")).split()
    return "nofollow" in words or "none" in words


def _inside(
    element: str, code: str, reading: Reading, url: str, document: Document
) -> Iterable[Reference]:
    if element == "script":
        type = reading.values.get("type", "").lower().partition(";")[0].strip()
        if type == "importmap":
            return scripts.find_in_import_map(code, document.import_prefixes)
        if not _SCRIPT_TYPE.fullmatch(type):
            return ()  # a template, or other data
        scripts.note_effects(code, url, document)
    return _remembered(element, code) if len(code) <= LONGEST_REMEMBERED else _find(element, code)


def _find(element: str, code: str) -> Iterator[Reference]:
    return css.find_links(code) if element == "style" else scripts.find_links(code, Setting.IN_PAGE)


@lru_cache(128)
def _remembered(element: str, code: str) -> tuple[Reference, ...]:
    return tuple(_find(element, code))


def _with_entities(found: Iterable[Reference]) -> Iterator[Reference]:
    """In XML, unlike HTML, the text of a style or script is escaped as an attribute is."""
    for start, end, reference, kind, syntax in found:
        yield Reference(
            start, end, html.unescape(reference), kind, syntax and syntax + Syntax.ATTRIBUTE
        )


def _repair(
    name: str, reading: Reading, url: str, document: Document
) -> tuple[int, int, str] | None:
    values = reading.values
    if name == "base" and "href" in reading.spans:
        # Only the first counts. But each must go, or offline the next would take its place.
        document.base = document.base or resolve(url, values.get("href", "")) or url
        return *reading.spans["href"], ""
    if name == "meta" and values.get("http-equiv", "").lower().strip() == "content-security-policy":
        # It admits only the live site's files, and inline scripts only as they were served.
        return *reading.spans["http-equiv"], DISARMED_POLICY
    if name == "link" and values.get("rel", "").lower() in _CONNECTS_AHEAD:
        return *reading.spans["rel"], DISARMED_HINT  # No policy stops these.
    is_for_itself = name == "form" and not values.get("action", "").partition("#")[0].strip()
    if is_for_itself and _posts(reading):
        span = reading.spans.get("action", (len("<form"), len("<form")))
        return *span, f' action="{spell(url, Syntax.ATTRIBUTE)}"'
    return None


def _posts(reading: Reading) -> bool:
    return reading.values.get("method", "").lower() == "post"


def _note_effects(name: str, reading: Reading, url: str, document: Document) -> None:
    values = reading.values
    if name == "script":
        document.needs_server |= values.get("type", "").lower() == "module"
    elif name == "link":
        if values.get("rel", "").lower() == "canonical" and not document.canonical:
            document.canonical = resolve(document.base or url, values.get("href", "")) or ""
    elif name == "use":
        document.needs_server |= any(found.reference for found in reading.found)
    elif values.get("name", "").lower() in ROBOT_NAMES:
        document.nofollow |= says_nofollow(values.get("content", ""))
