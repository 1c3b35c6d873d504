"""Sites without an end. The shape of a URL only raises suspicion; sameness of pages confirms it.

A calendar, a set of filters or a visitor id yields page after page with the same words, which
link only to more of their kind. Such pages may add a limited number of URLs. A real archive is
not charged, because its pages differ, or lead to something new, or are listed by an index.
"""

import re
from collections import Counter
from collections.abc import Callable

from spider.content.urls import folder_of, host_of, target_of

MAX_REPEATS = 4  # of one segment in a path
MAX_SEGMENTS = 64
MAX_REDIRECTS = 30
MAX_GUESS_HOPS = 8
MAX_ASSET_HOPS = 200
SUSPECT_DEPTH = 2000
MAX_PARAMETER_LISTS = 100  # different sequences of parameter names for one path
MAX_REMEMBERED = 100_000

_DATE = re.compile(
    r"(?<![0-9a-z])(?:\d{4}[-/_.]\d\d?|\d\d?[-/_.]\d{4}|(?:19|2\d)\d\d[01]\d(?:[0-3]\d)?)(?![0-9a-z])"
    r"|[?&;][\w-]{0,20}(?:year|month|week|day|date)=|calendar|[?&]y=\d{4}(?!\d)",
    re.I,
)
_TOKEN = re.compile(r"[=/](?=[\w-]{0,64}\d)(?=[\w-]{0,64}[a-z])[\w-]{16,}+(?:[&;/]|$)", re.I)


def path_refusal(url: str) -> str | None:
    if url.count("/") <= 2 + MAX_REPEATS:
        return None
    segments = target_of(url).partition("?")[0].split("/")[1:]
    if len(segments) > MAX_SEGMENTS:
        return f"a path of more than {MAX_SEGMENTS} parts (--trap-limit 0)"
    # Tiles and hashed stores really do have paths like /0/0/0/0/0/, but not much longer.
    counts = Counter(segments).items()
    if any(n > MAX_REPEATS * (1 if len(segment) > 1 else 3) for segment, n in counts):
        return "a path that repeats itself (--trap-limit 0)"
    return None


class Traps:
    """The crawl db's lock guards this. It lasts for one run."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._seen: set[int] = set()
        self._spent: Counter[tuple[str, str]] = Counter()
        self._parameter_lists: dict[str, set[tuple[str, ...]]] = {}

    def cut(self, page: str, depth: int, new: list[str], likeness: Callable[[], int]) -> set[str]:
        """Which of a page's new links are not to be followed. Pages alike share a `likeness`."""
        if not self._limit:
            return set()
        # /a/b/ links to /a/b/b/: the server may give this page, relative links and all, anywhere.
        folder = folder_of(page)
        name = folder[:-1].rpartition("/")[2]
        nests = not name.isdigit() and any(url.startswith(f"{folder}{name}/") for url in new)
        suspects = {url: why for url in new if (why := _suspicion(page, depth, url, nests))}
        if not suspects:
            return set()
        if max(len(self._seen), len(self._parameter_lists)) > MAX_REMEMBERED:
            self._seen.clear()
            self._parameter_lists.clear()
        cut = {url for url in suspects if self._is_one_permutation_too_many(page, url)}
        fingerprint = hash((host_of(page), likeness()))
        if fingerprint in self._seen and len(suspects) == len(new):
            for url, (pattern, leeway) in suspects.items():
                self._spent[host_of(url), pattern] += 1
                if self._spent[host_of(url), pattern] > self._limit * leeway:
                    cut.add(url)
        self._seen.add(fingerprint)
        return cut

    def _is_one_permutation_too_many(self, page: str, url: str) -> bool:
        path, _, query = url.partition("?")
        if "&" not in query or not page.startswith(f"{path}?"):
            return False
        lists = self._parameter_lists.setdefault(path, set())
        names = tuple(parameter.partition("=")[0] for parameter in query.split("&"))
        if len(lists) < MAX_PARAMETER_LISTS:
            lists.add(names)
        return names not in lists


def _suspicion(page: str, depth: int, url: str, nests: bool) -> tuple[str, int] | None:
    """The budget that this link would be charged to, and how many times the limit that holds."""
    target = target_of(url)
    path, _, query = url.partition("?")
    if _DATE.search(target):
        return "dates", 1
    if _TOKEN.search(target):
        return "tokens", 1
    if "&" in query and page.startswith(f"{path}?"):
        return path, 1 if query.count("&") > 1 else 10  # two parameters are often a real catalogue
    if url.startswith(folder := folder_of(page)):
        added = path[len(folder) :].split("/")[:-1]
        if nests or any(f"/{segment}/" in target_of(folder) for segment in added):
            return "repeats", 1
    return ("depth", 1) if depth >= SUSPECT_DEPTH else None
