"""Sites without an end. The shape of a URL only raises suspicion; sameness of pages confirms it.

A calendar, a set of filters or a visitor id yields page after page with the same words, which
link only to more of their kind. Such pages may add a limited number of URLs. A real archive is
not charged, because its pages differ, or bring something new, or are listed by an index.
"""

import re
from collections import Counter
from collections.abc import Callable

from spider.content.links import Kind
from spider.content.urls import folder_of, host_of, target_of

MAX_REPEATS = 4  # of one segment in a path that grows
MAX_SEGMENTS = 64
MAX_REDIRECTS = 30
MAX_GUESS_HOPS = 8
MAX_ASSET_HOPS = 200
SUSPECT_DEPTH = 2000
MAX_PARAMETER_LISTS = 100  # different sequences of parameter names for one path
MAX_REMEMBERED = 100_000
# How many times the limit is allowed for numbered pages, and for dated pages that are not alike.
NUMBERED, MERELY_DATED = 10, 30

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
        self._parameter_lists: dict[str, set[tuple[str, ...]]] = {}

    def cut(
        self, page: str, depth: int, new: dict[str, int], likeness: Callable[[], int]
    ) -> set[str]:
        """Which of a page's new links are not to be followed. Pages alike share a `likeness`."""
        if not self._limit:
            return set()
        if max(len(self._seen), len(self._parameter_lists)) > MAX_REMEMBERED:
            self._seen.clear()
            self._parameter_lists.clear()
        cut = {
            url for url in new if _path_grows(page, url) or self._is_one_order_too_many(page, url)
        }
        budgets = {}
        for url in sorted(new.keys() - cut):
            # One link of another kind is enough. A picture is news, unless it only beats caches.
            is_file = not new[url] & (Kind.PAGE | Kind.TRAP)
            if not (budget := None if is_file and "?" not in url else _suspicion(page, depth, url)):
                return cut
            if not is_file:
                budgets[url] = budget
        if not budgets:
            return cut
        fingerprint = hash((host_of(page), likeness()))
        for url, (name, leeway) in budgets.items():
            if fingerprint not in self._seen:
                if name != "dates" or _NUMBER.sub("", url) != _NUMBER.sub("", page):
                    continue
                name, leeway = "dates alone", MERELY_DATED  # a calendar with a tip of the day
            self._spent[host_of(url), name] += 1
            if self._spent[host_of(url), name] > self._limit * leeway:
                cut.add(url)
        self._seen.add(fingerprint)
        return cut

    def _is_one_order_too_many(self, page: str, url: str) -> bool:
        if "&" not in url:
            return False
        path, _, query = url.partition("?")
        if not page.startswith(f"{path}?"):
            return False
        lists = self._parameter_lists.setdefault(path, set())
        names = tuple(parameter.partition("=")[0] for parameter in query.split("&"))
        if len(lists) < MAX_PARAMETER_LISTS:
            lists.add(names)
        return names not in lists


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
