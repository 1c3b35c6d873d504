"""Seeds, from the command line or a list: a URL a line, with Nutch's `key=value` fields or not."""

import base64
import re
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

import can_ada

from spider.config import values
from spider.config.options import OPTIONS
from spider.config.text import numbered_lines, unquoted
from spider.content.urls import normalize, resolve
from spider.errors import UsageError

_FIELD_SEPARATOR = re.compile(r"\t| (?=nutch\.)")
_ANOTHER_URL = re.compile(r"\s[\"']?https?://")


class Seed(NamedTuple):
    url: str  # normalized, without a password
    authorization: str = ""
    score: float | None = None
    interval: float | None = None
    fixed_interval: bool = False
    written: str = ""  # the URL as it was given, if that spells its escapes otherwise

    @property
    def fields(self) -> dict[str, float]:
        """Those that the list gave, as the crawl db stores them. A fixed interval is negative."""
        interval = -self.interval if self.interval and self.fixed_interval else self.interval
        given = {"weight": self.score, "interval": interval}
        return {name: value for name, value in given.items() if value is not None}


def read_seeds(urls: list[str], path: str | None) -> list[Seed]:
    seeds = [_seed(url) for url in urls]
    for place, line in numbered_lines(path) if path else ():
        if is_heading_or_comment(line):
            continue
        try:
            seeds.append(seed_in(line))
        except ValueError as error:
            raise UsageError(f"{place}: {error}") from None
    if path and not seeds:
        raise UsageError(f"{path} holds no URL")
    return seeds


def is_heading_or_comment(line: str) -> bool:
    """A spreadsheet's empty row counts too."""
    return line.startswith(("#", ";")) or line.lower().strip("\"',;") in ("", "url", "urls")


def basic_authorization(url: str) -> str:
    """The header value for a URL's `user:password@`, if it has one (RFC 7617)."""
    parsed = can_ada.parse(url)
    if not (parsed.username or parsed.password):
        return ""
    login = unquote_to_bytes(f"{parsed.username}:{parsed.password}")
    return f"Basic {base64.b64encode(login).decode()}"


def _seed(url: str) -> Seed:
    normal, written = normalize(url) or url, resolve(url, url) or url
    return Seed(normal, basic_authorization(url), written="" if written == normal else written)


def seed_in(line: str) -> Seed:
    url, *fields = _FIELD_SEPARATOR.split(re.split(r"\s#", line, maxsplit=1)[0])
    if _ANOTHER_URL.search(line.partition("#")[0]):
        raise ValueError("expected one URL a line")
    seed = _seed(OPTIONS["url"].parse(unquoted(url.strip().rstrip(",;"))))
    for field in fields:
        key, _, value = (part.strip() for part in field.lower().partition("="))
        try:
            if key == "nutch.score":
                seed = seed._replace(score=values.number(value))
            elif key in ("nutch.fetchinterval", "nutch.fetchinterval.fixed"):
                interval = values.positive_duration(value)
                seed = seed._replace(interval=interval, fixed_interval=key.endswith("fixed"))
        except ValueError as error:
            raise ValueError(f"{key}: {error}, not {value[:60]!r}") from None
    return seed
