"""A login's *mark*: what a page has with the login, and lacks without it.

It may be a greeting, a link to log out, or the very fact that the page is shown.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from spider.policy import keys
from spider.policy.parts import parts_of

# The space in front keeps these apart from a page's words.
SHOWN, OFFERS_LOGOUT, OFFERS_LOGIN = " shown", " offers to log out", " offers to log in"
CERTAIN = frozenset((SHOWN, OFFERS_LOGOUT))  # Words may also differ by chance.
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.S)  # A cache signs only what it gives to visitors.
_WORD = re.compile(r"[\w+/-]+")


class Answer(NamedTuple):
    """What one request for one URL has shown."""

    traits: frozenset[str] = frozenset()  # empty unless the URL itself was shown
    text: str = ""
    status: int = 0


def traits_of(text: str, offer: str = "") -> frozenset[str]:
    """Of its markup too, since scripts may write the greeting. Dates and tokens are left out."""
    words = {
        word
        for word in set(_WORD.findall(_COMMENT.sub("", text)))
        if not any(map(str.isdigit, word)) and not keys.is_opaque(word)
    }
    return frozenset({SHOWN, *words, offer or SHOWN})


def most_unlike(pages: Iterable[tuple[str, str]], most: int) -> list[str]:
    """Of these URLs, each with its type, one of each shape before a second of any."""
    shapes: dict[tuple[object, ...], list[str]] = {}
    for url, media in pages:
        parts = parts_of(url)
        folder = parts.segments[:-1][:2] if url.count("/") > 3 or parts.parameters else ()
        top = parts.segments[:1] if url.endswith("/") else ()
        shapes.setdefault((media, folder or top, parts.outline), []).append(url)
    turns = [(turn, url) for urls in shapes.values() for turn, url in enumerate(urls[:most])]
    return [url for _, url in sorted(turns, key=lambda each: each[0])[:most]]
