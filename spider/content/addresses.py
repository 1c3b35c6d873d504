r"""Finds where a text names a host, in any of the spellings that programs give an address.

https://example.org    //example.org    https:\/\/example.org    https%3A%2F%2Fexample.org
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from spider.content import conventions, lexer

_COLON = r":|%(?:25){0,2}3a|&#58;|&#x3a;|\\u003a"
_SLASH = r"\\{0,3}/|\\{1,2}u002f|\\x2f|%(?:25){0,2}2f|&#0?47;|&#x2f;|%5c%2f"
_ADDRESS = re.compile(
    rf"(?:(?P<scheme>https?|wss?)(?P<colon>{_COLON})|(?<![\w:/\\]))(?P<slash>{_SLASH})(?P=slash)"
    rf"(?P<name>[\w.-]*\w|\[[\da-f:]++\])(?:(?:{_COLON})(?P<port>\d++))?(?![\w@-])",
    re.I | re.A,
)
_IS_NAMESPACE = re.compile(r"www\.w3\.org\\?/(?:199\d|20[01]\d|XML)\b").match
_OPENS_A_STRING = re.compile(r"""[^\\]["'`]""").match


class Address(NamedTuple):
    start: int
    end: int
    host: str  # as a resolved URL has it
    scheme: str  # empty if it has none
    colon: str  # as it is spelt, as is the slash
    slash: str

    @property
    def is_in_a_query(self) -> bool:
        return self.slash.startswith("%")

    def respelt(self, url: str) -> str:
        """A URL or a path, with no final slash, in the spelling of this address."""
        if self.scheme.startswith("ws"):
            url = url.replace("http", "ws", 1)
        elif not self.scheme:
            url = re.sub("^https?:", "", url)
        return url.translate({ord(":"): self.colon, ord("/"): self.slash})


def addresses_in(text: str, start: int = 0, end: int | None = None) -> Iterator[Address]:
    for found in _ADDRESS.finditer(text, start, len(text) if end is None else end):
        if _IS_NAMESPACE(text, found.start("name")):
            continue  # only a name, which a browser knows by its very letters
        scheme, slash, port = (found["scheme"] or "").lower(), found["slash"], found["port"]
        is_default = (scheme, port) in (("http", "80"), ("https", "443"))
        host = found["name"].lower() + (f":{port}" if port and not is_default else "")
        colon = found["colon"] or ("%3A" if slash.startswith("%") else ":")
        yield Address(*found.span(), host, scheme, colon, slash)


def addresses_in_page(page: str, *, in_its_text: bool) -> Iterator[Address]:
    """Those in its tags and scripts, and perhaps those that a reader sees. None in a <base>."""
    only_whole_strings, at = conventions.counts_its_own_length(page), 0
    for name, start, tag, content in lexer.scan(page, lexer.Anchors(list)):
        if in_its_text:
            yield from addresses_in(page, at, start)
        at = start + len(tag)
        if name != "base":
            yield from addresses_in(page, start, at)
        if name == "script":
            for address in addresses_in(page, at, at := at + len(content)):
                if not only_whole_strings or _OPENS_A_STRING(page, address.start - 2):
                    yield address
    if in_its_text:
        yield from addresses_in(page, at)
