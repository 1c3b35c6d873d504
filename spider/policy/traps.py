"""Sites without an end. The shape of a URL only raises suspicion; sameness of pages confirms it.

A calendar, a set of filters or a visitor id yields page after page with the same words, which
link only to more of their kind. Such pages may add a limited number of URLs. A real archive is
not charged, because its pages differ, or bring something new, or are listed by an index. And where
a link that was charged leads to a new file or a new text, the charge is paid back, and links that
were cut are followed after all.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Collection

from spider.content import types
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

_REVISION = re.compile(r"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b|(?<=[?&;])(?:path)?rev(?:ision)?=\w+")
_EXPORTS = ("ics", "vcf", "rss", "atom")  # a calendar offers these for every day, however empty

Budget = tuple[str, str]  # a host, and the name of a suspicion
SAME_REVISION = "same revision", 0  # no suspicion, but no proof of innocence either


class Traps:
    """The crawl db's lock guards this. It lasts for one run."""

    def __init__(self, limit: int, spent: dict[str, int]) -> None:
        """`spent` is what `spending` gave at the end of the last pass."""
        self._limit = limit
        self._seen: set[int] = set()  # the fingerprints of pages
        self._spent: Counter[Budget] = Counter()
        for budget, count in spent.items():
            host, _, suspicion = budget.partition(" ")
            self._spent[host, suspicion] = count
        self._charged: dict[str, Budget] = {}  # the URLs whose answers may pay something back
        self._paid_for: set[int | str] = set()  # the fingerprints and digests that have done so
        self._cut: defaultdict[Budget, deque[tuple[str, int]]] = defaultdict(deque)
        self._revived: list[tuple[str, int]] = []
        self._orders: dict[int, int] = {}  # by its parts in any order: the first URL that had them
        self._filters: dict[str, set[int]] = {}  # by host: parts that have come in two orders

    def cut(self, page: str, body: bytes, depth: int, new: dict[str, int]) -> set[str]:
        """Which of a page's new links, each given with its kinds, are not to be followed."""
        if not self._limit:
            return set()
        if max(len(self._seen), len(self._orders), len(self._charged)) > MAX_REMEMBERED:
            for memory in (self._seen, self._orders, self._charged, self._paid_for):
                memory.clear()
        cut = {url for url in new if _path_grows(page, url)}
        if page in self._charged:
            self._note_files(page, new)
        suspects = _suspects(page, depth, new)
        if not suspects:
            return cut
        fingerprint = _fingerprint(page, body)
        for url, (name, leeway) in suspects.items():
            if name in ("queries", "folders") and self._is_made_of_filters(url):
                name = "filters"
            elif fingerprint not in self._seen:
                if name != "dates" or _NUMBER.sub("", url) != _NUMBER.sub("", page):
                    continue
                name, leeway = "dates alone", MERELY_DATED  # a calendar with a tip of the day
            if not self._charge(url, new[url], (host_of(url), name), leeway):
                cut.add(url)
        self._seen.add(fingerprint)
        return cut - self._one_way_down(page, suspects, cut)

    def note_page(self, url: str, body: bytes) -> None:
        """Call this before `cut`."""
        if (budget := self._charged.get(url)) and budget[1] not in ("filters", "dates alone"):
            fingerprint = _fingerprint(url, body)
            if fingerprint not in self._seen and fingerprint not in self._paid_for:
                self._paid_for.add(fingerprint)
                self._pay_back(budget, 1)

    def note_file(self, url: str, media: str, digest: str, linked_from: str) -> None:
        """It pays for itself and for one page more, since some folders are empty."""
        is_export = media == types.XML or types.ENDINGS.get(media, ("",))[0] in _EXPORTS
        if (budget := self._charged.pop(url, None)) and not is_export:
            is_listed = linked_from.endswith("/") and url.startswith(linked_from)
            if is_listed or digest not in self._paid_for:
                self._paid_for.add(digest)
                self._pay_back(budget, 2)

    def spending(self) -> dict[str, int]:
        """Of the budgets that are used up. Each update would otherwise go on into the trap."""
        spent = {budget: count for budget, count in self._spent.items() if count >= self._limit}
        return {" ".join(budget): count for budget, count in spent.items()}

    def take_revived(self) -> list[tuple[str, int]]:
        """Links that were cut and are now paid for, each with its kinds."""
        revived, self._revived = self._revived, []
        return revived

    def _charge(self, url: str, kinds: int, budget: Budget, leeway: int) -> bool:
        if self._spent[budget] < self._limit * leeway:
            self._spent[budget] += 1
            self._charged[url] = budget
            return True
        if kinds & Kind.FETCHED:  # else it was cut before, and has its place in the line
            self._cut[budget].append((url, kinds))
        return False

    def _pay_back(self, budget: Budget, count: int) -> None:
        for _ in range(count):
            if self._cut[budget]:
                self._revived.append(link := self._cut[budget].popleft())
                self._charged[link[0]] = budget
            else:
                self._spent[budget] = max(self._spent[budget] - 1, 0)

    def _note_files(self, page: str, new: dict[str, int]) -> None:
        """Downloads pay once they have come. The files of a revision are pages, and pay now."""
        budget = self._charged[page]
        self._charged |= {url: budget for url in new if _is_download(url)}
        if budget[1] == "folders" and any(_suspicion(page, 0, url) == SAME_REVISION for url in new):
            self._pay_back(budget, 1)

    def _one_way_down(self, page: str, suspects: Collection[str], cut: set[str]) -> set[str]:
        """The years and months of an archive may use up the budget before any day is reached."""
        if not page.endswith("/") or not _DATE.search(target_of(page) + "01"):
            return set()
        below = [url for url in suspects if url.startswith(page) and not _path_grows(page, url)]
        if len(below) < len(suspects) or not cut.issuperset(below):
            return set()  # a listing has no "next month"
        self._charged[below[0]] = host_of(page), "dates"
        return {below[0]}

    def _is_made_of_filters(self, url: str) -> bool:
        """Filters give themselves away by coming in any order: /red/big/ and /big/red/."""
        host, target = host_of(url), target_of(url)
        parts = sorted(re.split("[/?&,;+|]" if "&" in target else "[/?=,;+|]", target))
        filters = self._filters.setdefault(host, set())
        if self._orders.setdefault(hash((host, *parts)), hash(url)) != hash(url):
            filters.update(map(hash, parts))
        return filters.issuperset(map(hash, parts))


def _fingerprint(page: str, body: bytes) -> int:
    return hash((host_of(page), likeness(body, page)))


def _is_download(url: str) -> bool:
    ending = types.ending_of(url)
    is_file = ending in types.DOWNLOAD_ENDINGS or ending in types.ASSET_ENDINGS
    return is_file and ending not in _EXPORTS and "?" not in url


def _suspects(page: str, depth: int, new: dict[str, int]) -> dict[str, tuple[str, int]]:
    """Each with its suspicion. There are none if even one link is of another kind."""
    suspects = {}
    for url, kinds in new.items():
        # A picture is new content, unless its query only serves to get past caches.
        is_loaded = kinds & Kind.FREE and not kinds & Kind.VISITED
        suspicion = None if is_loaded and "?" not in url else _suspicion(page, depth, url)
        if not suspicion:
            return {}
        if not is_loaded and not _is_download(url) and suspicion != SAME_REVISION:
            suspects[url] = suspicion
    return suspects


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
    if "?" in target and _NUMBER.sub("", url) == _NUMBER.sub("", page):
        return "numbers", NUMBERED  # ?id=7 leading to ?id=8 is often a real catalogue
    if _has_same_revision(page, url):
        return ("folders", 1) if url.partition("?")[0].endswith("/") else SAME_REVISION
    if "?" in target:
        return "queries", 1
    if _TOKEN.search(target):
        return "tokens", 1
    added = url.removeprefix(folder_of(page))
    if added != url and added.endswith("/"):
        return ("numbers", NUMBERED) if added[:-1].isdigit() else ("folders", 1)
    return ("depth", 1) if depth >= SUSPECT_DEPTH else None


def _has_same_revision(page: str, url: str) -> bool:
    """A trap makes up new queries and tokens. A repository hands one down to all its files."""
    query = url.partition("?")[2]
    if query and query == page.partition("?")[2]:
        return True
    return not set(_REVISION.findall(page)).isdisjoint(_REVISION.findall(url))
