"""The words of a page: its title, its text, and the text of its links."""

import html
import re

from lxml import etree

from spider.content.encoding import View
from spider.content.links import Kind, Link

PLACES_READ = 3
LONGEST_ANCHOR = 100
SILENT = frozenset(("script", "style", "template", "noscript", "svg", "title"))
INLINE = frozenset(
    {"a", "abbr", "b", "code", "em", "font", "i", "kbd", "mark", "s", "small", "span"}
    | {"strong", "sub", "sup", "tt", "u", "var", "wbr", "acronym", "bdi", "bdo", "big"}
    | {"cite", "data", "del", "dfn", "ins", "nobr", "q", "samp", "strike", "time"}
)
_ANCHOR_TEXT = re.compile(r"[^<>]{0,1000}+>(.{0,1000}?)(?:</a\b|<a\s|\Z)", re.I | re.S)
_TAG = re.compile(r"""<img\s[^<>]*?\balt=["']([^"'<>]*+)[^<>]*+>|<[^<>]*+>?""", re.I)
_PASSWORD_FIELD = re.compile(r"""<input\s[^<>]{0,1000}?\btype\s*=\s*["']?password""", re.I)
_TAG_NAME = re.compile("[a-zA-Z]++")
_TITLE = re.compile(r"<title[^<>]*+>(.{0,1000}?)</title", re.I | re.S)


class _Words:
    """A parser target, since lxml's tree drops what lies very deep or after </html>."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._silent = 0
        self._preformatted = 0

    def start(self, tag: str, _attributes: object) -> None:
        self._cross(tag, 1)

    def end(self, tag: str) -> None:
        self._cross(tag, -1)

    def data(self, text: str) -> None:
        if not self._silent:
            self._pieces.append(text if self._preformatted else text.replace("\n", " "))

    def close(self) -> str:
        return "".join(self._pieces)

    def _cross(self, tag: str, step: int) -> None:
        if tag in SILENT:
            self._silent += step
        elif tag == "pre":
            self._preformatted += step
        if tag not in INLINE:
            self._pieces.append(" " if tag in ("td", "th", "img") else "\n")


def lines_of(page: str) -> list[str]:
    """What a reader sees, a line for each paragraph, heading, list item or table row."""
    parser = etree.HTMLParser(target=_Words(), encoding="utf-8", huge_tree=True)  # type: ignore[arg-type]
    text = str(etree.fromstring(b"<html>" + page.encode(errors="replace"), parser))
    return [" ".join(words) for line in text.split("\n") if (words := line.split())]


def text_of(page: str) -> str:
    return " ".join(lines_of(page))


def asks_for_password(page: str) -> bool:
    return bool(_PASSWORD_FIELD.search(page))


def title_of(page: str) -> str:
    title = _TITLE.search(page)
    return _tidy(title[1]) if title else ""


def anchor_texts(view: View, link: Link) -> list[str]:
    """What a reader clicks on, at the first few places where the link stands."""
    page, texts = view.text, []
    for start in link.starts[:PLACES_READ] if link.kind & Kind.PAGE else ():
        tag = page.rfind("<", max(start - 1000, 0), start)
        is_anchor = page[tag + 1 : tag + 3].lower().rstrip() == "a"
        if is_anchor and (inner := _ANCHOR_TEXT.match(page, start)):
            without_tags = _TAG.sub(lambda tag: tag[1] or "", view.decode(inner[1]))
            texts.append(_tidy(without_tags)[:LONGEST_ANCHOR])
    return list(dict.fromkeys(filter(None, texts)))


def tag_around(page: str, offset: int) -> str:
    """The name of the tag in which a link stands."""
    name = _TAG_NAME.match(page, page.rfind("<", max(offset - 5000, 0), offset) + 1)
    return name[0].lower() if name else ""


def _tidy(markup: str) -> str:
    return " ".join(html.unescape(markup).encode(errors="replace").decode().split())
