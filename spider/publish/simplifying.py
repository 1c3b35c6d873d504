"""Takes out of a page's events what Markdown has no form for, or would spoil."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from spider.content.layout import Event

_CONTROLS = ("select", "button", "textarea", "iframe", "object")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_PARTS_OF_A_TABLE = ("table", "thead", "tbody", "tfoot", "tr", "td", "th", "caption")
# As Pygments, Chroma, Rouge, Prism, SyntaxHighlighter, VitePress and cgit name them
_NUMBERS_LINES = re.compile(
    r"(?<!\S)(?:linenos?|linenumbers|lnt?|(?:rouge-)?gutter|line-numbers-(?:rows|wrapper))(?!\S)"
).search


def simplified(events: list[Event]) -> Iterator[Event]:
    ends, frames = _ends_of(events), _tables_for_layout(events)
    at = end_of_heading = end_of_code = 0
    is_frame: list[bool] = []  # for each open table
    while at < len(events):
        what, tag, attributes = event = events[at]
        start, at = at, at + 1
        if what == "start":
            end = ends.get(start, start)
            if tag in _HEADINGS:
                end_of_heading = end
            elif tag in ("pre", "table"):
                end_of_code = max(end, end_of_code)
            if tag == "table":
                is_frame.append(start in frames)
            is_question = tag == "button" and start < end_of_heading  # as in a list of answers
            is_by_code = end_of_code and start <= end_of_code + 1
            is_number = is_by_code and _NUMBERS_LINES(attributes.get("class", ""))
            if (tag in _CONTROLS and not is_question) or (is_number and tag != "table"):
                at = end + 1
                continue
            if tag == "math":
                formula = attributes.get("alttext") or _formula_in(events[start:end])
                yield from (("start", "code", {}), ("text", formula, {}), ("end", "code", {}))
                at = end + 1
                continue
            if tag == "input" and attributes.get("type") == "checkbox" and "disabled" in attributes:
                yield "text", "☑ " if "checked" in attributes else "☐ ", {}
        if what == "text":
            yield event
        elif tag in _PARTS_OF_A_TABLE and is_frame[-1:] == [True]:
            yield what, "div", attributes
        elif tag not in ("button", "input"):
            yield event
        if (what, tag) == ("end", "table"):
            is_frame[-1:] = []


def _ends_of(events: list[Event]) -> dict[int, int]:
    ends: dict[int, int] = {}
    starts: list[int] = []
    for at, (what, tag, _) in enumerate(events):
        if what == "start":
            starts.append(at)
        elif what == "end" and starts and events[starts[-1]][1] == tag:
            ends[starts.pop()] = at
    return ends


@dataclass
class _Table:
    start: int
    has_heads: bool = False
    has_blocks: bool = False
    paragraphs: int = 0  # in the present cell


def _tables_for_layout(events: list[Event]) -> set[int]:
    """A cell of Markdown has one line, so these are written as plain blocks. Gives their starts."""
    found, tables = set(), [_Table(-1)]
    for at, (what, tag, _) in enumerate(events):
        table = tables[-1]
        if (what, tag) == ("end", "table") and tables[1:]:
            if tables.pop().has_blocks and not table.has_heads:
                found.add(table.start)
        elif what == "start":
            table.paragraphs = 0 if tag == "td" else table.paragraphs + (tag == "p")
            table.has_heads |= tag == "th"
            table.has_blocks |= tag in (*_HEADINGS, "pre", "table") or table.paragraphs > 1
            if tag == "table":
                tables.append(_Table(at))
    return found


def _formula_in(events: list[Event]) -> str:
    """Its source, if it brings that along."""
    starts = (at for at, event in enumerate(events) if event[:2] == ("start", "annotation"))
    texts = (text.strip() for what, text, _ in events[next(starts, 0) :] if what == "text")
    return " ".join(filter(None, texts))
