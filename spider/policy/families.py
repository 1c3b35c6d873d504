"""Families: the URLs that share a pattern, and how long each is worth asking for.

Calendars, filters, sorts, reply copies and wrong guesses are one problem: many URLs of one pattern
that bring nothing new. Each barren answer costs its family some patience, and news gives it all
back. `crawler.doubt` does the asking.
"""

import math
import re
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum

from spider.content import types
from spider.content.urls import origin_of, parameters_of, target_of

SMALL = 32  # No family of pages is given up before so many of its answers in a row were barren.
# What a barren answer costs. The patience is --trap-limit, so 500 steps, or 32 of the dearest.
STEP, VARIED, DEAR = 1, 4, 16
MISSED = 52  # So guesses get 10 tries.
LONGER_THAN_USUAL, MOST_PATIENCE = 12, 8  # see `Family.patience`
LARGEST_ROUND = 5000
NEIGHBOURS = 2  # A page of a chain links to the one before it, and to the next.
FEW_ONWARD = 16  # A page that adds more members than this makes its family explode.

DEEP = 8  # links from a seed, or segments of a path
PLAIN_PAGES = 4  # times --trap-limit, in each family
MOST_PATTERNS = 1000
MAX_REDIRECTS, MAX_ASSET_HOPS, MAX_GUESS_HOPS = 30, 200, 8  # in a row

_IS_NAME = re.compile(r"[^\W\d]{1,20}(?:\.\w{2,4})?").fullmatch
_DIGITS = re.compile(r"\d+")
_TOKEN = re.compile(r"[^/?&;,=+]+")


class Worth(IntEnum):
    """What an answer has brought. The crawl db stores these numbers."""

    MISS = -1  # a wrong guess
    NOTHING = 0  # an error
    COPY = 1  # the same as a page or file of the mirror
    REPEAT = 2  # only passages that the mirror has, in another choice or order
    VARIETY = 3  # only known words, and what its own address says
    FIGURES = 4  # some small numbers, which may be dates or counts
    UNKNOWN = 5  # The site failed, which shows nothing.
    NEWS = 6  # words, figures, data or a file that the mirror lacked, or a link that led to such


class Provenance(StrEnum):
    """Where a family's members come from. Only barren pages can feed one without end."""

    LISTED = "listed"  # on pages that brought news
    SELF_FED = "self-fed"  # on barren pages
    GUESSED = "guessed"  # from the strings of scripts


def pattern_of(url: str, *, names_folder: bool = True) -> str:
    """As in http://shop.test/catalogue/*/?page&sort.

    Only the first segment and a program's name stay, and only if they are one word.
    """
    path, has_query, _ = target_of(url).partition("?")
    *folders, last = path.split("/")[1:]
    shape = ["*"] * min(len(folders), DEEP)
    if folders and names_folder and _IS_NAME(folders[0]):
        shape[0] = folders[0]
    if last and not (has_query and _IS_NAME(last) and ("." in last or not folders)):
        ending = types.ending_of(path)
        last = f"*.{ending}" if ending in types.KNOWN_ENDINGS else "*"
    pattern = f"{origin_of(url)}/{'/'.join([*shape, last])}"
    if not has_query:
        return pattern
    names = {_DIGITS.sub("*", name) if value else "*" for name, value in parameters_of(url)}
    return f"{pattern}?{'&'.join(sorted(names))}"


def without_depth(pattern: str) -> str:
    """Filters that combine are the same on the pages of any depth, as on those of categories."""
    path, has_query, names = pattern.partition("?")
    folder = "/".join(path.split("/")[:4])
    return f"{folder}/**?{names}" if has_query and path.count("/") > 3 else pattern


def turns_of(urls: list[str]) -> list[int]:
    """The order in which to try new members: by their hashes, and one of each sort first.

    URLs are of one sort if they agree wherever the family has only a few values, as for `action`
    in ?action=view&id=7.
    """
    values = defaultdict[int, set[str]](set)
    for url in urls:
        for place, token in enumerate(_TOKEN.findall(target_of(url))):
            if len(values[place]) <= SMALL // 2:
                values[place].add(token)
    few = {place for place, found in values.items() if len(found) <= SMALL // 2}
    hashes = [zlib.crc32(target_of(url).encode()) for url in urls]
    turns, taken = [0] * len(urls), Counter[tuple[str, ...]]()
    for at in sorted(range(len(urls)), key=hashes.__getitem__):
        tokens = _TOKEN.findall(target_of(urls[at]))  # Keeping all would take much memory.
        sort = tuple(token for place, token in enumerate(tokens) if place in few)
        turns[at] = taken[sort] << 32 | hashes[at]
        taken[sort] += 1
    return turns


def grows(url: str, onward: str) -> bool:
    """Filters and nested folders add a part with each link. A calendar only changes one."""
    before, after = (len(_TOKEN.findall(each.replace("%", "/"))) for each in (url, onward))
    return after > before


@dataclass
class Family:
    """Every value is plain JSON, so that what it has spent can be stored."""

    pattern: str
    provenance: Provenance
    members: int = 0
    tries: int = 0
    news: int = 0
    spent: int = 0  # since its last news
    paid: int = 0  # for all its news
    run: int = 0  # It grows while answers cost nothing, and so does the next round.
    richness: int = 0  # The same, but only news makes it grow.
    is_chain: bool = False  # Its last barren answer led on to only a member or two.
    # The ways to the page that a member copies, which have held for all its copies so far. They
    # are "holder", "page URL" and "without NAME". None until there has been a copy.
    ways: list[str] | None = None
    controls: list[int] = field(default_factory=list)  # see `crawler.controls`
    visitor_id: str | None = None  # the name of that parameter; empty if it has none
    is_made_up: bool | None = None  # The site invents a page for any such URL.
    has_rested: bool = False  # Some barren members have made way for fresh ones.

    @property
    def key(self) -> str:
        return f"{self.provenance} {self.pattern}"

    @property
    def is_rich(self) -> bool:
        return self.richness >= SMALL

    def cost_of(self, worth: Worth, onward: int, is_growing: bool) -> int:
        """`onward` is how many new members the answer has added."""
        if worth >= Worth.UNKNOWN:
            return 0
        if worth == Worth.MISS:
            return MISSED
        if self.provenance != Provenance.SELF_FED:
            # Such a family has an end. Links to its members must work, so one that differs at
            # all is kept, and a copy is left out only if it is known what it copies.
            is_needed = worth > Worth.REPEAT or (worth == Worth.COPY and not self.ways)
            return 0 if is_needed else DEAR
        if is_growing:
            return DEAR
        if 0 < onward <= NEIGHBOURS or worth == Worth.FIGURES:
            return STEP  # A chain cannot be sampled, only followed.
        return VARIED if worth == Worth.VARIETY and onward <= FEW_ONWARD else DEAR

    def note(self, worth: Worth, cost: int) -> None:
        if worth == Worth.UNKNOWN:
            return
        self.spent += cost
        self.richness = self.richness + 1 if worth == Worth.NEWS else max(self.richness - 2, 0)
        self.run = max(self.run - 2, 0) if cost else self.run + 1
        if worth == Worth.NEWS:
            self.note_news()

    def note_news(self) -> None:
        self.news += 1
        self.paid += self.spent
        self.spent = 0

    def patience(self, trap_limit: int) -> float:
        """Where news has been rare, a long wait for it is no sign that it has ended."""
        if self.provenance == Provenance.SELF_FED:
            least = trap_limit or math.inf
        elif self.provenance == Provenance.LISTED:
            least = DEAR * max(SMALL, 3 * math.isqrt(self.members))
        else:
            least = DEAR * SMALL
        usual = self.paid / self.news if self.news else 0
        return min(max(LONGER_THAN_USUAL * usual, least), MOST_PATIENCE * least)

    def room(self, trap_limit: int) -> int:
        """How many members may be tried together. 0 means that it is given up."""
        left = min(self.patience(trap_limit) - self.spent, DEAR * 4 * SMALL)
        if self.is_made_up or left <= 0:
            return 0
        dearest = MISSED if self.provenance == Provenance.GUESSED else DEAR
        return min(math.ceil(left / dearest) + self.run, LARGEST_ROUND)


class Suspicion:
    """Which new pages wait for their family's turn. That only puts them last.

    A site can go on for ever only by queries, by ever longer ways or paths, or by sheer numbers.
    """

    def __init__(self, trap_limit: int, doubted_before: set[str]) -> None:
        self.trusted: Counter[str] = Counter()  # by pattern: so many more may pass
        self._most_plain = PLAIN_PAGES * trap_limit or math.inf
        self._doubted = doubted_before
        self._plain: Counter[str] = Counter()

    def pattern_of(self, url: str) -> str:
        """A site may make up its folders' names too."""
        pattern = pattern_of(url)
        is_crowded = len(self._plain) >= MOST_PATTERNS and pattern not in self._plain
        return pattern_of(url, names_folder=False) if is_crowded else pattern

    def suspects(self, url: str, depth: int, holder: str, *, is_holder_doubted: bool) -> bool:
        pattern = self.pattern_of(url)
        self._plain[pattern] += 1
        if self.trusted.get(pattern):
            self.trusted[pattern] -= 1
            return False
        if "?" in url or is_holder_doubted or depth >= DEEP or pattern in self._doubted:
            return True
        is_longer = depth > 2 and url.count("/") > holder.count("/") and not types.is_static(url)
        return is_longer or self._plain[pattern] > self._most_plain
