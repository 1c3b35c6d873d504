"""Reads one start tag: lxml decodes its attributes, and `places` says which of them hold links."""

import re
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, urljoin

from lxml import etree

from spider.content import css, lexer, places, scripts, strings
from spider.content.links import Kind, Reference, Syntax, bounded, found_in
from spider.content.places import Holds, place_of
from spider.content.strings import Setting
from spider.content.types import (
    ASSET_ENDINGS,
    ATTACHMENT_ENDINGS,
    BY_ENDING,
    JSON,
    SCRIPT,
    ending_of,
)
from spider.content.urls import resolve

LONGEST_REMEMBERED = 600
MOST_MADE_UP_ATTRIBUTES = 100
WIDEST_PICTURE = 1600  # the width that is put into a template, unless the tag lists others
_LOADED_BY_PLAYERS = ASSET_ENDINGS | ATTACHMENT_ENDINGS
# A program that scales pictures has one in its query too, and gives all that a reader sees of it.
_SHOWN_BY_VIEWERS = frozenset(
    each for each in ATTACHMENT_ENDINGS if not BY_ENDING[each].startswith("image/")
)
_per_thread = threading.local()  # a parser that two threads share makes them take turns

_NOT_FOR_LXML = re.compile("[\0\ud800-\udfff]")
_NEEDS_DECODING = re.compile("[&\r]")
_COMMON_ENTITY = re.compile("&(?:amp|quot);")
_JAVASCRIPT = re.compile(r"\s*+javascript:", re.I)
_IS_CODE = re.compile(r"\s*+(?:\Z|module|\S*script)", re.I).match
_WIDTH = re.compile(r"\{width\}|%7Bwidth%7D", re.I)
_SRCSET_CANDIDATE = re.compile(r"[\t\n\f\r ,]*+([^\t\n\f\r ]*+)")
_SRCSET_DESCRIPTORS = re.compile(r"(?:[^,(]++|\([^)]*+\)?)*+")
_REFRESH = re.compile(
    r"""\s*+[\d.]++\s*+[;,]?+\s*+(?:url\s*+=\s*+)?+(?:"([^"]*+)|'([^']*+)|(.++))""", re.I | re.S
)


class Reading(NamedTuple):
    """Offsets count from the start of the tag."""

    values: dict[str, str]
    found: tuple[Reference, ...]
    spans: dict[str, tuple[int, int]]  # of whole attributes
    offline_blockers: tuple[tuple[int, int], ...]
    runs_code: bool


def read_tag(name: str, text: str) -> Reading:
    """The result is shared between pages, which repeat most of their tags: do not change it."""
    return (_remembered if len(text) <= LONGEST_REMEMBERED else _read_tag)(name, text)


def _read_tag(name: str, text: str, nested: bool = False) -> Reading:
    written: dict[str, lexer.Attribute] = {}
    for attribute in lexer.attributes(text, name, places.READ_ATTRIBUTES):
        if len(written) < MOST_MADE_UP_ATTRIBUTES or attribute.name in places.READ_ATTRIBUTES:
            written.setdefault(attribute.name, attribute)  # of two with one name, the first counts
    values = {a.name: a.value for a in written.values()}
    if any(_NEEDS_DECODING.search(v) or _NOT_FOR_LXML.search(v) for v in values.values()):
        # Only these go to lxml, which takes quadratic time over a great many attributes.
        wanted = " ".join(text[a.start : a.end] if a.value else a.name for a in written.values())
        values = _decode(f"{wanted} >")
    found: list[Reference] = []
    for attribute in written.values():
        place = place_of(name, attribute.name)
        if name == "param" and values.get("name", "").lower() == "flashvars" and place:
            place = Holds.QUERY, Kind.GUESS
        if not place or attribute.value_start < 0 or (nested and place[0] is Holds.HTML):
            continue
        value = values.get(attribute.name, "")
        inner = bounded(_find(value, *_refine(name, attribute.name, values, *place)))
        offset = _offsets(attribute) if inner else int
        for start, end, reference, kind, syntax in inner:
            if attribute.name.startswith("data-"):
                reference = _with_width(reference, values)
            syntax = syntax and syntax.removeprefix(Syntax.PLAIN) + Syntax.ATTRIBUTE
            found.append(Reference(offset(start), offset(end), reference, kind, syntax))
    spans = {a.name: (a.start, a.end) for a in written.values()}
    offline_blockers = tuple(spans[name] for name in places.OFFLINE_BLOCKERS if name in spans)
    is_script = name == "script" and _IS_CODE(values.get("type", ""))
    runs_code = bool(is_script) or any(each.startswith("on") for each in values)
    return Reading(values, tuple(found), spans, offline_blockers, runs_code)


_remembered = lru_cache(4096)(_read_tag)


def _decode(rest_of_tag: str) -> dict[str, str]:
    """Under the name of a void element, a tag means nothing special to the parser."""
    if not hasattr(_per_thread, "parser"):
        _per_thread.parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
    markup = _NOT_FOR_LXML.sub("\ufffd", f"<img {rest_of_tag}").encode()
    image = next(etree.fromstring(markup, _per_thread.parser).iter("img"), None)
    return {} if image is None else dict(image.items())  # type: ignore[arg-type]


@lru_cache(4096)
def _decoded_length(piece: str) -> int:
    quotes_as_spaces = piece.replace('"', " ")
    return len(_decode(f'a="{quotes_as_spaces}">').get("a", ""))


def _offsets(attribute: lexer.Attribute) -> Callable[[int], int]:
    """Maps an offset in the decoded value to one in the tag. `&amp;` and CRLF make them differ."""
    value = attribute.value
    if "&" not in value and "\r" not in value:
        return attribute.value_start.__add__
    decoded_at, written_at = [0], [0]
    cuts = [mark.start() for mark in _NEEDS_DECODING.finditer(value)]
    for cut, next_cut in zip(cuts, [*cuts[1:], len(value)], strict=False):
        piece = value[cut : min(next_cut, cut + 40)]  # room for the longest entity
        common = _COMMON_ENTITY.match(piece)
        if shrunk := common.end() - 1 if common else len(piece) - _decoded_length(piece):
            decoded_at.append(decoded_at[-1] + cut - written_at[-1] + 1)
            written_at.append(cut + 1 + shrunk)

    def offset(decoded: int) -> int:
        step = bisect_right(decoded_at, decoded) - 1
        return attribute.value_start + written_at[step] + decoded - decoded_at[step]

    return offset


def _refine(
    tag: str, attribute: str, values: dict[str, str], holds: Holds, kind: int
) -> tuple[Holds | None, int]:
    """The few cases in which another attribute changes the table's answer."""
    if tag == "link" and attribute == "href":
        relations = values.get("rel", "").lower().split()
        fetched_ahead = "prefetch" in relations and ending_of(values["href"]) in ASSET_ENDINGS
        if fetched_ahead or places.ASSET_RELATIONS.intersection(relations):
            return holds, Kind.ASSET | Kind.STYLE if "stylesheet" in relations else Kind.ASSET
        if places.LIVE_RELATIONS.intersection(relations):
            return holds, Kind.LIVE
        if re.search("rss|atom|feed", values.get("type", "")) and "alternate" in relations:
            return holds, Kind.PAGE | Kind.ATTACHMENT
    elif kind & Kind.VISITED and _does_something(values):
        is_plain_link = holds is Holds.URL and not _JAVASCRIPT.match(values.get(attribute, ""))
        return holds if is_plain_link else None, Kind.ACTION
    elif kind == Kind.PAGE and "download" in values:
        return holds, Kind.PAGE | Kind.ATTACHMENT
    elif tag == "script" and attribute.endswith("src"):
        return holds, Kind.ASSET | Kind.SCRIPT
    elif attribute == "action" and values.get("method", "").lower() == "post":
        return holds, Kind.LIVE
    elif holds is Holds.REFRESH and values.get("http-equiv", "").lower().strip() != "refresh":
        name = values.get("property") or values.get("name", "")
        return (Holds.URL if name.lower() in places.META_IMAGES else None), Kind.ASSET
    return holds, kind


def _does_something(values: dict[str, str]) -> bool:
    methods = {values.get(name, "").strip().lower() for name in places.METHOD_OVERRIDES}
    is_marked = any(name in values for name in places.ACTION_MARKS)
    asks_first = any("confirm(" in values.get(name, "") for name in ("onclick", "href"))
    return is_marked or asks_first or bool(methods & {"post", "put", "patch", "delete"})


def _find(value: str, holds: Holds | None, kind: int) -> Iterator[Reference]:
    whole = found_in(value, 0, len(value), kind, Syntax.PLAIN)
    if holds is Holds.URL and kind & Kind.PAGE and (scheme := _JAVASCRIPT.match(value)):
        for found in scripts.find_links(value[scheme.end() :], Setting.HANDLER):
            syntax = found.syntax and found.syntax + Syntax.URL
            yield found._replace(syntax=syntax).moved(scheme.end())
    elif holds is Holds.URL:
        yield whole
        if kind in (Kind.FRAME, Kind.ASSET) and "?" in value:  # as in viewer.html?file=a.pdf
            yield from _find_in_query(whole.reference.partition("?")[2], whole, _SHOWN_BY_VIEWERS)
    elif holds is Holds.QUERY:
        yield from _find_in_query(value, whole._replace(reference=""), _LOADED_BY_PLAYERS)
    elif holds is Holds.PICTURE:
        yield from strings.find_in_value(whole.start, whole.end, whole.reference, Syntax.PLAIN)
    elif holds is Holds.CSS:
        yield from css.find_links(value)
    elif holds is Holds.SRCSET:
        yield from (found_in(value, *span, kind, Syntax.PLAIN) for span in srcset_spans(value))
    elif holds is Holds.REFRESH and (target := _REFRESH.match(value)):
        yield found_in(value, *target.span(target.lastindex or 0), kind, Syntax.PLAIN)
    elif holds is Holds.HTML:
        yield from _find_in_srcdoc(value)
    elif holds is Holds.CODE:
        yield from scripts.find_links(value, Setting.HANDLER)
    elif holds is Holds.CHOICE and strings.looks_like_page(whole.reference):
        yield strings.opened(whole.start, whole.end, whole.reference, Syntax.PLAIN)
    elif holds in (Holds.MAYBE_URL, Holds.SOURCE, Holds.DATA):
        yield from _find_in_data(value, whole, holds)


def _find_in_query(query: str, viewer: Reference, endings: frozenset[str]) -> Iterator[Reference]:
    """Only a script would load these, so they are guesses."""
    for _, value in parse_qsl(query):
        if file := strings.looks_like_file(value, endings):
            with suppress(ValueError):
                reference = urljoin(viewer.reference, file)
                yield Reference(viewer.start, viewer.end, reference, Kind.GUESS, Syntax.FIXED)


def _find_in_data(value: str, whole: Reference, holds: Holds) -> Iterator[Reference]:
    reference = _WIDTH.sub("1", whole.reference)
    if value.lstrip().startswith(("{", "[")):
        yield from scripts.find_links(value, Setting.IN_PAGE)
    elif "<" in value:
        yield from strings.find_in_markup(value, 0, len(value), Syntax.ATTRIBUTE)
    elif "url(" in value:
        yield from css.find_links(value)
    elif _is_surely_loaded(reference, holds):
        # In data-upload-path="/uploads.js", it may well be a route that only takes a POST.
        is_code = holds is Holds.DATA and BY_ENDING.get(ending_of(reference)) in (SCRIPT, JSON)
        yield whole._replace(kind=Kind.GUESS) if is_code else whole
    else:
        yield from strings.find_in_value(whole.start, whole.end, whole.reference, Syntax.PLAIN)


def _is_surely_loaded(reference: str, holds: Holds) -> bool:
    if strings.is_rooted(reference) and ending_of(reference) in ASSET_ENDINGS:
        return True
    if holds is Holds.DATA:  # a bare name such as photo.png may just as well be a caption
        return False
    is_address = holds is Holds.SOURCE and strings.looks_like_page(reference)
    return is_address or bool(strings.looks_like_file(reference))


def _with_width(reference: str, values: dict[str, str]) -> str:
    """A theme's script would put one of the tag's widths into mug_{width}x.png. We take one."""
    if not _WIDTH.search(reference):
        return reference
    widths = [int(width) for width in re.findall("[0-9]{1,5}", values.get("data-widths", ""))]
    fitting = [width for width in widths if width <= WIDEST_PICTURE]
    return _WIDTH.sub(str(max(fitting) if fitting else min(widths or [WIDEST_PICTURE])), reference)


def _find_in_srcdoc(page: str) -> Iterator[Reference]:
    anchors = lexer.Anchors(list)
    for tag in lexer.scan(page, anchors):
        for found in _read_tag(tag.name, tag.text, nested=True).found:
            yield found.moved(tag.start)
        if tag.name == "style":
            yield from (f.moved(tag.start + len(tag.text)) for f in css.find_links(tag.content))
    for reference, starts in anchors.items():
        for start in starts:
            yield Reference(start, start + len(reference), reference, Kind.PAGE, Syntax.ATTRIBUTE)


def refresh_target(header: str, base: str) -> str | None:
    return next((resolve(base, f.reference) for f in _find(header, Holds.REFRESH, Kind.PAGE)), None)


def srcset_spans(value: str) -> Iterator[tuple[int, int]]:
    """As the HTML standard parses it: a comma ends a URL only if white space follows."""
    at = 0
    while (candidate := _SRCSET_CANDIDATE.match(value, at)) and candidate[1]:
        start, at = candidate.span(1)
        yield start, start + len(candidate[1].rstrip(","))
        if value[at - 1] != "," and (descriptors := _SRCSET_DESCRIPTORS.match(value, at)):
            at = descriptors.end()
