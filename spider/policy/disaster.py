"""Whether an update looks like a disaster: a lapsed login, a maintenance page, a parked domain.

History makes a wrong verdict harmless either way, so the rules are few. For one host's pages, and
apart from those for its other files, they count:

- those that used to differ, and now say the same or redirect to the same place;
- those that are gone;
- files, such as pictures, that have turned into pages.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote

from spider.content.urls import target_of

# "Many" is a third of the host's pages or files, but no fewer and no more than these.
FEWEST, MOST = 3, 20
LEAST_SHARE = 0.2  # of those that have answered so far
# Most of a large site is taken to be gone once this many pages are, and hardly any other answers.
GONE_SAMPLE, GONE_SHARE = 50, 0.9
WORTH_A_WARNING = 5  # pages that have turned into the same text
GROUPS_WATCHED = 6
WORDS_OF_A_PARAGRAPH = 10

# Chinese, Japanese and Thai put no spaces between words, so there each character counts as one.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+")
_AGE = re.compile(r"\b\d{1,4} (?:second|minute|hour|day|week|month|year)s?\b")  # as in "3 days ago"
_LOGIN = re.compile(
    r"(?<![a-z])(?:user|wp-)?(?:log[-_]?[io]n|sign[-_]?in|sso|o?auth2?|saml)(?![a-z])"
)

Words = Counter[str]


class Finding(NamedTuple):
    what: str  # as in "12 pages have turned into the same text"
    example: str  # a URL, and what the site answered for it


class TextChange:
    """What became of the words of one page."""

    def __init__(self, url: str, title: str, before: str, after: str) -> None:
        self.before, self.after = _words_in(_AGE.sub("", before)), _words_in(_AGE.sub("", after))
        # A refusal often repeats the name of the page that it refuses.
        self.echoes = set(_words_in(f"{unquote(url)} {title}"))
        self.words_lost = _without_numbers(self.before - self.after).total()

    @property
    def loses_text(self) -> bool:
        """Whether the old version may be the last good one."""
        had, has = _without_numbers(self.before).total(), _without_numbers(self.after).total()
        has_shrunk = self.words_lost >= WORDS_OF_A_PARAGRAPH and has < had
        return has_shrunk or self.words_lost > had / 2

    def has_merged_with(self, other: "TextChange") -> bool:
        """Whether the two pages used to differ, and now hardly do. Their frame cancels out."""
        before, after = _difference(self.before, other.before), _difference(self.after, other.after)
        if not after:
            return bool(before)
        for word in self.echoes | other.echoes:
            del before[word], after[word]
        # New numbers are times and request ids, which differ even on copies of one refusal. But
        # where it was numbers that told the pages apart, such as prices, new ones are new content.
        were_figures = _without_numbers(before).total() < before.total() / 2
        new = after - before if were_figures else _without_numbers(after - before)
        left = (before & after).total() + new.total()
        had = before.total()
        return had > 0 and left <= min(had / 3, max(had / 10, 6))


@dataclass(eq=False)
class _Group:
    """Copies that have turned into one thing."""

    what: str
    example: str
    first: TextChange | None = None
    ids: list[int] = field(default_factory=list)


class Damage:
    """What an update has seen of one host's pages, or of its files. The mirror had `total`."""

    def __init__(self, noun: str, total: int) -> None:
        self.answered = 0
        self._noun, self._total = noun, total
        self._gone: list[str] = []  # an example for each
        self._turned: list[str] = []
        self._by_text: list[_Group] = []
        self._by_answer: dict[str, _Group] = {}  # by the new digest, or by where they redirect to
        self._sources: set[tuple[str, str]] = set()
        self._largest = _Group("", "")

    def note_gone(self, example: str) -> None:
        self._gone.append(example)

    def note_turned_into_page(self, example: str) -> None:
        self._turned.append(example)

    def note_text(self, id: int, change: TextChange, example: str) -> None:
        if not change.words_lost:
            return
        merged = (g for g in self._by_text if g.first and change.has_merged_with(g.first))
        if not (group := next(merged, None)):
            if len(self._by_text) == GROUPS_WATCHED:
                self._by_text.remove(min(self._by_text, key=lambda group: len(group.ids)))
            self._by_text.append(group := _Group("have turned into the same text", example, change))
        self._add(group, id)

    def note_bytes(self, id: int, old_digest: str, new_digest: str, example: str) -> None:
        """Files that were equal before, as under /latest/ and /v2/, count as one."""
        if (old_digest, new_digest) not in self._sources:
            self._sources.add((old_digest, new_digest))
            group = _Group("have turned into the same bytes", example)
            self._add(self._by_answer.setdefault(new_digest, group), id)

    def note_redirect(self, id: int, url: str, target: str) -> None:
        place, _, query = target.partition("?")
        source = unquote(target_of(url))
        says_where_from = source != "/" and source in unquote(unquote(query))
        key = place if says_where_from or looks_like_login(place) else target
        group = _Group("now redirect to the same place", f"{url} redirects to {target}")
        self._add(self._by_answer.setdefault(key, group), id)

    def disaster(self) -> Finding | None:
        many = min(max(math.ceil(self._total / 3), FEWEST), MOST)
        if merged := self.merged(at_least=max(many, LEAST_SHARE * self.answered)):
            return merged
        if len(self._turned) >= many:
            return Finding(f"{len(self._turned)} files have turned into pages", self._turned[0])
        gone = len(self._gone)
        is_most = gone >= FEWEST and gone > self._total / 2
        will_be_most = gone >= GONE_SAMPLE and gone >= GONE_SHARE * self.answered
        if is_most or will_be_most:
            asked = f"the {self.answered} {self._noun} that were asked for"
            return Finding(f"{gone} of {asked} are gone or refused", self._gone[0])
        return None

    def merged(self, at_least: float = WORTH_A_WARNING) -> Finding | None:
        group = self._largest
        if len(group.ids) < at_least:
            return None
        return Finding(f"{len(group.ids)} {self._noun} {group.what}", group.example)

    def merged_ids(self) -> list[int]:
        return self._largest.ids if len(self._largest.ids) >= FEWEST else []

    def _add(self, group: _Group, id: int) -> None:
        group.ids.append(id)
        if len(group.ids) > len(self._largest.ids):
            self._largest = group


def looks_like_login(url: str) -> bool:
    path, _, query = unquote(target_of(url)).lower().partition("?")
    return bool(_LOGIN.search(path) or _LOGIN.search(query.partition("&")[0]))


def _words_in(text: str) -> Words:
    return Counter(_WORD.findall(text.lower()))


def _difference(one: Words, other: Words) -> Words:
    return (one - other) + (other - one)


def _without_numbers(words: Words) -> Words:
    return Counter({word: count for word, count in words.items() if word.isalpha()})
