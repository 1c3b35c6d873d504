"""Cuts a page into passages, to tell whether it says anything that other pages do not.

No language is known here. Regular expressions do the cutting, since a parser would be ten times
slower, and a passage that is cut a little wrongly is cut so on every page.
"""

import re
from typing import NamedTuple

READ_AT_MOST = 1024 * 1024
PIECE_END = "\0"  # stands where an inline tag stood, as between two links or two cells

_UNSEEN = re.compile(
    r"<!--.*?(?:-->|\Z)|<style\b.*?(?:</style|\Z)"
    r"""|<input\b(?=[^<>]*+>)[^<>]*?\stype=["']?hidden[^<>]*+>""",  # a form's state, or a token
    re.I | re.S,
)
_SCRIPT = re.compile(r"<script\b[^<>]*+>(.*?)(?:</script|\Z)", re.I | re.S)
_DATA_ATTRIBUTE = re.compile(
    r"""\s((?:data-[\w-]++|alt|title|value|content|d|points)=(?:"[^"<>]*+"|'[^'<>]*+'))"""
)
_BLOCK = re.compile(r"</?(?:p|div|li|tr|h[1-6]|br|title|option|d[td]|item|entry)\b[^<>]*+>", re.I)
_TAGS = re.compile(r"(?:(?<!\s)\s++)?(?:<[^<>]*+>\s*+)++")
_END_OF_DATUM = re.compile(r"[,;{}\n]")
_FIGURE = re.compile(r"(?<![\w+/=.:-])(?=[a-zA-Z_+/=.:-]*+\d)[\w+/=.:-]++", re.A)
_TERM = re.compile(r"\d++(?:[.,]\d++)?+(?![a-z])|[a-z]*+[0-9][a-z0-9]*+|[^\W\d_]++")


class Passages(NamedTuple):
    text: list[str]  # paragraphs, headings, list items and table rows, in their order
    data: list[str]  # what scripts and attributes hold, which a script may show


def passages_of(page: str, *, is_markup: bool = True) -> Passages:
    page = page[:READ_AT_MOST]
    if not is_markup:
        return Passages([line for line in page.splitlines() if line], [])
    page = _UNSEEN.sub("", page)
    markup, *scripts_and_markup = _SCRIPT.split(page)
    markup = "".join([markup, *scripts_and_markup[1::2]])
    data = _END_OF_DATUM.split("\n".join(scripts_and_markup[::2])) + _DATA_ATTRIBUTE.findall(markup)
    blocks = (" ".join(_TAGS.sub(PIECE_END, block).split()) for block in _BLOCK.split(markup))
    text = [passage for block in blocks if (passage := block.strip(PIECE_END))]
    return Passages(text, [datum for each in data if (datum := each.strip())])


def skeleton_of(passage: str) -> str:
    """Without its figures, which are numbers, times and tokens."""
    return _FIGURE.sub("#", passage)


def terms_in(text: str) -> list[str]:
    """Words and figures, in lower case. `12.5` is one, and `2031-05-03` is three."""
    return _TERM.findall(text.lower())
