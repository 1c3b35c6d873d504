"""Sites without an end. The shape of a URL only raises suspicion; sameness of pages confirms it.

A calendar, a set of filters or a visitor id yields page after page with the same words, which
link only to more of their kind. Such pages may add a limited number of URLs. A real archive is
not charged, because its pages differ, or bring something new, or are listed by an index.
"""

import re
from collections import Counter

from spider.content.likeness import likeness
from spider.content.links import Kind
from spider.content.urls import folder_of, host_of, target_of

MAX_REPEATS = 4  # of one segment in a path that grows
MAX_SEGMENTS = 64
MAX_REDIRECTS = 30
MAX_GUESS_HOPS = 8
MAX_ASSET_HOPS = 200
SUSPECT_DEPTH = 2000
MAX_REMEMBERED = 100_000
# How many times the limit is allowed for numbered pages, and for dated pages that are not alike.
NUMBERED = MERELY_DATED = 10

_DATE = re.compile(
    r"(?<![0-9a-z])(?:\d{4}[-/_.]\d\d?|\d\d?[-/_.]\d{4}|(?:19|2\d)\d\d[01]\d(?:[0-3]\d)?|1\d{9})"
    r"(?![0-9a-z])|[?&;][\w-]{0,20}(?:year|month|week|day|date)=|calendar|[?&]y=\d{4}(?!\d)",
    re.I,
)
_TOKEN = re.compile(r"/(?=[\w-]{0,64}\d)(?=[\w-]{0,64}[a-z])[\w-]{16,}+(?:[;/]|$)", re.I)
_NUMBER = re.compile(r"(?<![\da-f])\d{1,8}(?![\da-f])", re.I)


class Traps:
    """The crawl db's lock guards this. It lasts for one run."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._seen: set[int] = set()
        self._spent: Counter[tuple[str, str]] = Counter()
        self._orders: dict[int, int] = {}  # by its parts in any order: the first URL that had them
        self._filters: dict[str, set[int]] = {}  # by host: parts that have come in two orders

    def cut(self, page: str, body: bytes, depth: int, new: dict[str, int]) -> set[str]:
        """Which of a page's new links, each given with its kinds, are not to be followed."""
        if not self._limit:
            return set()
        if max(len(self._seen), len(self._orders)) > MAX_REMEMBERED:
            self._seen.clear()
            self._orders.clear()
        cut = {url for url in new if _path_grows(page, url)}
        suspects = {}
        for url in new:
            # A picture is new content, unless its query only serves to get past caches.
            is_file = not new[url] & (Kind.PAGE | Kind.TRAP)
            if not (budget := None if is_file and "?" not in url else _suspicion(page, depth, url)):
                return cut  # one link of another kind is enough
            if not is_file:
                suspects[url] = budget
        if not suspects:
            return cut
        fingerprint = hash((host_of(page), likeness(body, page)))
        for url, (name, leeway) in suspects.items():
            if name in ("queries", "folders") and self._is_made_of_filters(url):
                name = "filters"
            elif fingerprint not in self._seen:
                if name != "dates" or _NUMBER.sub("", url) != _NUMBER.sub("", page):
                    continue
                name, leeway = "dates alone", MERELY_DATED  # a calendar with a tip of the day
            self._spent[host_of(url), name] += 1
            if self._spent[host_of(url), name] > self._limit * leeway:
                cut.add(url)
        self._seen.add(fingerprint)
        return cut

    def _is_made_of_filters(self, url: str) -> bool:
        """Filters give themselves away by coming in any order: /red/big/ and /big/red/."""
        host, target = host_of(url), target_of(url)
        parts = sorted(re.split("[/?&,;+|]" if "&" in target else "[/?=,;+|]", target))
        filters = self._filters.setdefault(host, set())
        if self._orders.setdefault(hash((host, *parts)), hash(url)) != hash(url):
            filters.update(map(hash, parts))
        return filters.issuperset(map(hash, parts))


def _path_grows(page: str, url: str) -> bool:
    """A path may repeat itself, as /00/00/00/00/00/ does, but not ever more with each link."""
    if url.count("/") <= 2 + MAX_REPEATS:
        return False
    before, after = (Counter(folder_of(each).split("/")[3:-1]) for each in (page, url))
    repeats = any(MAX_REPEATS <= before[segment] < count for segment, count in after.items())
    return repeats or MAX_SEGMENTS <= before.total() < after.total()


def _suspicion(page: str, depth: int, url: str) -> tuple[str, int] | None:
    """The budget that this link would be charged to, and how many times the limit that holds."""
    target = target_of(url)
    if _DATE.search(target):
        return "dates", 1
    if "?" in target:  # ?id=7 leading to ?id=8 is often a real catalogue
        return (
            ("numbers", NUMBERED)
            if _NUMBER.sub("", url) == _NUMBER.sub("", page)
            else ("queries", 1)
        )
    if _TOKEN.search(target):
        return "tokens", 1
    added = url.removeprefix(folder_of(page))
    if added != url and added.endswith("/"):
        return ("numbers", NUMBERED) if added[:-1].isdigit() else ("folders", 1)
    return ("depth", 1) if depth >= SUSPECT_DEPTH else None
