"""A page as lines of text, each with its place, and the regions that hold them.

A line is a paragraph, a heading, a list item, a table's row or a line of code. Its place is the
path of tags that leads to it. `policy.furniture` tells from these what is the page's own.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from lxml import etree

from spider.content.text import INLINE, SILENT, title_of

TITLE = 0  # the place of the line that has the page's title
_CELLS = ("td", "th", "img")
_FIELDS = ("input", "select", "optgroup", "option")
_TYPED_IN = ("text", "number", "date", "email", "url", "tel")
_FRAMING_TAGS = ("nav", "header", "footer", "aside", "address")
_FRAMING_ROLES = ("navigation", "banner", "contentinfo", "complementary", "search")
_NAMES_A_FRAME = re.compile(
    r"nav|menu|foot|header|masthead|side.?(?:bar|panel)|breadcrumb|toolbar|banner", re.I
).search
_NAMES_NAVIGATION = re.compile(r"(?<![a-z])nav|breadcrumb", re.I).search
_MARKS = ("¶", "#", "§", "\N{LINK SYMBOL}", "\u200b", "\uf0c1")  # The last is Font Awesome's link.

Event = tuple[str, str, dict[str, str]]  # "start", "end" or "text"; the tag or the text; attributes


class Line(NamedTuple):
    text: str
    place: int
    is_links: bool = False  # It has little but the words of links.
    heading: int = 0  # its level
    is_code: bool = False
    is_item: bool = False  # of a list

    @property
    def form(self) -> tuple[str, bool, int]:
        """A page's heading is another thing than the link to it in every page's menu."""
        return self.text, self.is_links, -1 if self.place == TITLE else self.heading


@dataclass(slots=True)
class Region:
    """An element that is not inline. It holds `lines[start:end]`."""

    tag: str
    place: int
    start: int
    first_event: int = 0
    end: int = 0
    last_event: int = 0
    is_framing: bool = False  # Its tag or its name says that it is a menu, a footer or the like.
    is_navigation: bool = False
    is_main: bool = False
    children: list["Region"] = field(default_factory=list)  # those that have lines


@dataclass
class Layout:
    lines: list[Line]
    root: Region
    main: Region | None
    article: Region | None  # if there is but one
    last_rule: int | None  # the number of the line that follows the last <hr>
    pictures: list[str]  # the address of each, as written
    # Only if they were asked for: what was parsed, and for each event the line that it is part of
    events: list[Event]
    event_lines: list[int]


def layout_of(page: str, *, keeps_events: bool = False) -> Layout:
    reader = _Reader(title_of(page), keeps_events)
    parser = etree.HTMLParser(target=reader, encoding="utf-8", huge_tree=True)  # type: ignore[arg-type]
    etree.fromstring(b"<html>" + page.encode(errors="replace"), parser)
    return reader.layout()


class _Reader:
    """A parser's target, since lxml's tree drops what lies very deep or after </html>."""

    def __init__(self, title: str, keeps_events: bool) -> None:
        self._lines = [Line(title, TITLE)] if title else []
        self._open = [Region("", 1, len(self._lines))]
        self._mains: list[Region] = []
        self._articles: list[Region] = []
        self._last_rule: int | None = None
        self._pictures: list[str] = []
        self._pieces: list[str] = []
        self._linked = 0  # how many of their characters stand in links
        self._links: list[str] = []  # where each open <a> leads
        self._silent = self._preformatted = self._heading = 0
        self._keeps_events = keeps_events
        self._events: list[Event] = []
        self._event_lines: list[int] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        is_field = self._open[-1].tag == "td" and _is_field(tag, attributes)
        is_unchosen = is_field and tag == "option" and "selected" not in attributes
        if self._silent or is_unchosen or _is_silent(tag, attributes):
            self._silent += 1
            return
        if is_field:  # A tracker shows a ticket to its members as a table of fields.
            self.data(f" {attributes.get('value', '')} " if tag == "input" else " ")
            return
        if tag == "a":
            self._links.append(attributes.get("href", ""))
        elif tag not in INLINE:
            self._break_at(tag)
            self._open.append(self._region(tag, attributes))
        self._note("start", tag, attributes)

    def end(self, tag: str) -> None:
        if self._silent:
            self._silent -= 1
            return
        if tag in _FIELDS and self._open[-1].tag == "td":
            return
        self._note("end", tag, {})
        if tag == "a":
            self._links[-1:] = []
        elif tag not in INLINE and len(self._open) > 1:
            self._break_at(tag)
            self._close(self._open.pop())

    def data(self, text: str) -> None:
        # A heading's link to itself, such as ¶, is shown only under the mouse.
        link = self._links[-1] if self._links else ""
        if self._silent or (text.strip() in _MARKS and "#" in link and not self._preformatted):
            return
        self._note("text", text, {})
        if link and not self._heading:
            self._linked += len("".join(text.split()))
        *whole, rest = text.split("\n") if self._preformatted else (text,)
        for piece in whole:
            self._pieces.append(piece)
            self._end_line()
        self._pieces.append(rest)

    def close(self) -> None:
        self._end_line()
        while len(self._open) > 1:
            self._close(self._open.pop())

    def layout(self) -> Layout:
        [root] = self._open
        root.end = len(self._lines)
        main, article = _only_one(self._mains or self._articles), _only_one(self._articles)
        return Layout(
            self._lines,
            root,
            main,
            article,
            self._last_rule,
            self._pictures,
            self._events,
            self._event_lines,
        )

    def _region(self, tag: str, attributes: dict[str, str]) -> Region:
        region = Region(tag, hash((self._open[-1].place, tag)), len(self._lines), len(self._events))
        role = attributes.get("role", "") if attributes else ""
        region.is_navigation = tag == "nav" or role == "navigation"
        region.is_main = tag == "main" or role == "main"
        region.is_framing = tag in _FRAMING_TAGS or role in _FRAMING_ROLES
        if attributes and tag not in ("html", "body", "section"):  # A section's id is its heading.
            names = f"{attributes.get('id', '')} {attributes.get('class', '')}"
            region.is_framing |= bool(_NAMES_A_FRAME(names))
            region.is_navigation |= region.is_framing and bool(_NAMES_NAVIGATION(names))
        if tag == "pre":
            self._preformatted += 1
        elif tag == "img":
            lazy = (value for name, value in attributes.items() if is_lazy_source(name))
            self._pictures.append(next(lazy, "") or attributes.get("src", ""))
        elif tag == "hr":
            self._last_rule = len(self._lines)
        elif len(tag) == 2 and tag[0] == "h" and tag[1] in "123456":
            self._heading = int(tag[1])
        return region

    def _close(self, region: Region) -> None:
        region.end, region.last_event = len(self._lines), len(self._events)
        self._preformatted -= region.tag == "pre"
        if region.tag == f"h{self._heading}":
            self._heading = 0
        if region.is_main or region.tag == "article":
            (self._mains if region.is_main else self._articles).append(region)
        if region.end > region.start:
            self._open[-1].children.append(region)

    def _break_at(self, tag: str) -> None:
        if tag in _CELLS:
            self._pieces.append(" ")
        elif self._pieces:
            self._end_line()

    def _end_line(self) -> None:
        written = "".join(self._pieces).replace("\u200b", "").replace("\N{SOFT HYPHEN}", "")
        if words := written.split():
            region, is_code = self._open[-1], bool(self._preformatted)
            text = written.rstrip() if is_code else " ".join(words)
            is_links = 3 * self._linked >= 2 * (len(text) - len(words) + 1) and not is_code
            line = Line(text, region.place, is_links, self._heading, is_code, region.tag == "li")
            self._lines.append(line)
        self._pieces.clear()
        self._linked = 0

    def _note(self, what: str, content: str, attributes: dict[str, str]) -> None:
        if self._keeps_events:
            self._events.append((what, content, attributes))
            self._event_lines.append(len(self._lines))


def _only_one(regions: list[Region]) -> Region | None:
    """One may lie within another, but several side by side are the items of a list."""
    filled = [each for each in regions if each.end > each.start]
    return filled[-1] if filled and filled[-1].start <= filled[0].start else None


def _is_silent(tag: str, attributes: dict[str, str]) -> bool:
    """A rendering has each shadow root as a template."""
    return tag in SILENT and not (tag == "template" and "shadowrootmode" in attributes)


def _is_field(tag: str, attributes: dict[str, str]) -> bool:
    """One whose value a reader sees as text."""
    return tag in _FIELDS and attributes.get("type", "text").lower() in _TYPED_IN


def is_lazy_source(attribute: str) -> bool:
    """A lazy picture has a stand-in as its `src`, and its real address in such an attribute."""
    return attribute.startswith("data-") and "src" in attribute
