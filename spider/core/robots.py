"""robots.txt, as RFC 9309 has it: the longest rule that matches wins, and Allow wins a tie."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

AGENT = "spider"
LIFETIME = 86_400.0
MAX_SIZE = 1024 * 1024  # the RFC asks for at least 500 KiB
MAX_REDIRECTS = 5

# An owner who misspells a key, or forgets its colon, still means it.
_LINE = re.compile(
    r"\s*+(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>di(?:ss?a|as)ll?[oa]w)"
    r"|(?P<delay>crawl[- ]?delay)|(?P<sitemap>site-?maps?))(?:\s*+:|\s)",
    re.I,
)
# All that a URL may hold unescaped, but for the two characters that mean something in a rule.
_LEFT_UNESCAPED = "%/?:@!&'()+,;=[]|^"
_ESCAPE = re.compile(r"%[0-9a-f]{2}", re.I)


class _Rule(NamedTuple):
    length: int
    allows: bool
    pieces: list[str]  # what stands between its stars
    is_anchored: bool  # it ends in $

    def matches(self, target: str) -> bool:
        """Taking each piece at its first place is never wrong, so there is no backtracking."""
        first, *others = self.pieces
        if not target.startswith(first):
            return False
        at = len(first)
        for piece in others:
            if (at := target.find(piece, at)) < 0:
                return False
            at += len(piece)
        if not self.is_anchored:
            return True
        return target.endswith(others[-1]) if others else at == len(target)


class Robots:
    """The rules of one origin. They do not change once made."""

    def __init__(self, text: str, expires: float = math.inf, user_agent: str = AGENT) -> None:
        self.text = text
        self.expires = expires
        self.crawl_delay = 0.0
        records = list(_records(text))
        self.sitemaps = [value for key, value in records if key == "sitemap" and value]
        names = {AGENT, _product(user_agent)} - {"mozilla", ""}
        if not any(key == "agent" and _product(value) in names for key, value in records):
            names = {"*"}
        rules = []
        for key, value in _addressed_to(names, records):
            if key == "delay":
                with suppress(ValueError):
                    self.crawl_delay = float(value) if 0 < float(value) < math.inf else 0.0
            elif value:
                rules.append(_rule(value, allows=key == "allow"))
        self._rules = sorted(rules, reverse=True)
        self.bars_any = not all(rule.allows for rule in rules)

    def allows(self, url: str) -> bool:
        """`url` is absolute, and has a path."""
        if (target := _comparable(f"/{url.split('/', 3)[3]}")) == "/robots.txt":
            return True
        return next((rule.allows for rule in self._rules if rule.matches(target)), True)


def _records(text: str) -> Iterator[tuple[str, str]]:
    for line in re.split(r"[\r\n]", text):
        if key := _LINE.match(line):
            yield key.lastgroup or "", line[key.end() :].partition("#")[0].strip()


def _addressed_to(names: set[str], records: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """A group is a run of User-agent lines, and all that follows it up to the next such run."""
    is_ours = is_heading = False
    for key, value in records:
        if key == "agent":
            is_ours, is_heading = (is_ours and is_heading) or _product(value) in names, True
        elif key != "sitemap":
            is_heading = False
            if is_ours:
                yield key, value


def _product(user_agent: str) -> str:
    """`Spider/1.0` is spider, and `*bot*` is nobody."""
    return "*" if user_agent.split()[:1] == ["*"] else re.split(r"[^\w-]", user_agent.lower())[0]


def _rule(pattern: str, *, allows: bool) -> _Rule:
    pattern = re.sub(r"^https?://[^/]*+", "", pattern) or "/"  # some write the whole URL
    is_anchored = pattern.endswith("$")
    pieces = [_comparable(piece) for piece in pattern.removesuffix("$").split("*")]
    return _Rule(len("*".join(pieces)) + is_anchored, allows, pieces, is_anchored)


def _comparable(text: str) -> str:
    """/café and /caf%c3%a9 are one path, but %3F is no question mark (2.2.2)."""
    escaped = quote(text, _LEFT_UNESCAPED, errors="replace")
    return _ESCAPE.sub(lambda escape: quote(unquote_to_bytes(escape[0]), safe=""), escaped)
