"""What a reader sees of a link: its words or, failing those, its tooltip and its icon."""

import html
import re
from functools import lru_cache
from typing import NamedTuple

from spider.content.encoding import View
from spider.content.links import Link

PLACES_READ = 3
LONGEST_TAG = 1000
# From within a start tag to the end of its element, or to whatever ends that as a browser sees it.
_REST_OF_ELEMENT = re.compile(
    r"[^<>]{0,1000}+>(?:[^<]{1,300}+|<(?!/?(?:a|area|button|option|td|li)\b)[^<>]{0,2000}+>){0,20}+",
    re.I,
)
_BUTTON = re.compile(r"""<(?:button\b|a\s[^<>]{0,300}?href=["']?(?:#|javascript:))""", re.I)
_TAG = re.compile(r"<[^<>]*+>")
_ATTRIBUTE = re.compile(
    r"""\s(alt|title|aria-label|value|class|src|data-(?:icon|feather|lucide)|icon|name|(?:xlink:)?href)\s*+=\s*+"""
    r"""(?:"([^"]*+)"|'([^']*+)'|([^\s>]++))""",
    re.I,
)
_NAME_OF_PICTURE = re.compile(r"([\w-]++)(?:\.\w{3,4})?(?:\?.*)?\Z")


class Label(NamedTuple):
    text: str
    icons: tuple[str, ...]  # its classes, and the names of its pictures


def labels_of(view: View, link: Link) -> list[Label]:
    """At the first few places where the link stands."""
    page, labels = view.text, []
    for start in link.starts[:PLACES_READ]:
        tag = page.rfind("<", max(start - LONGEST_TAG, 0), start)
        is_seen = tag >= 0 and page[tag : tag + 5].lower() != "<link"
        if is_seen and (rest := _REST_OF_ELEMENT.match(page, start + link.length)):
            # Without its address, the element is the same in each row and on each page.
            labels.append(_label_in(view.decode(page[tag:start] + rest[0])))
    return labels


def button_labels(view: View) -> list[Label]:
    """Of the buttons, and the links that lead nowhere, which only scripts and forms work."""
    page = view.text
    rests = (_REST_OF_ELEMENT.match(page, start.start() + 1) for start in _BUTTON.finditer(page))
    return [_label_in(view.decode(f"<{rest[0]}")) for rest in rests if rest]


def has_fragment(view: View, link: Link) -> bool:
    return any(view.text.startswith("#", start + link.length) for start in link.starts[:1])


@lru_cache(4096)
def _label_in(element: str) -> Label:
    text = " ".join(html.unescape(_TAG.sub(" ", element)).split())
    tooltips, icons = [], []
    for match in _ATTRIBUTE.finditer(element):
        name, value = match[1].lower(), match[2] or match[3] or match[4] or ""
        if name in ("alt", "title", "aria-label", "value"):
            tooltips.append(html.unescape(value))
        elif name == "src" or (name.endswith("href") and element.rfind("<", 0, match.start())):
            icons += _NAME_OF_PICTURE.findall(value[-100:])
        elif not name.endswith("href"):
            icons += value.split()
    if not any(map(str.isalnum, text)):
        icons += text.split()
        text = next(filter(None, tooltips), "")
    return Label(text, tuple(icons))
