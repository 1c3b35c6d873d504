"""Whether an update looks like a disaster: a lapsed login, a maintenance page, a parked domain.

History makes a wrong verdict harmless either way, so the rules are few. They count, for one host:

- pages that used to differ, and now say the same or redirect to the same place;
- files, such as pictures, that have turned into pages;
- pages that are gone.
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
LEAST_SHARE = 0.2  # of the pages that have answered so far
# Most of a large site is taken to be gone once this many pages are, and hardly any other answers.
GONE_SAMPLE, GONE_SHARE = 50, 0.9
WORTH_A_WARNING = 5  # pages that have turned into the same text
GROUPS_WATCHED = 6
WORDS_OF_A_PARAGRAPH = 10

# Chinese, Japanese and Thai put no spaces between words, so there each character counts as one.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+")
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
        self.before, self.after = _words_in(before), _words_in(after)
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
        # New numbers are times and request ids, which differ even on copies of one refusal.
        left = (before & after).total() + _without_numbers(after - before).total()
        had = before.total()
        return had > 0 and left <= min(had / 3, max(had / 10, 6))


@dataclass
class _Group:
    first: TextChange
    example: str
    size: int = 1


@dataclass
class Damage:
    """What one run has seen of one host, of which the mirror held so many `pages` and `files`."""

    pages: int
    files: int
    answered: int = 0  # of those pages
    gone: int = 0
    gone_example: str = ""
    turned_files: int = 0
    turned_example: str = ""
    _groups: list[_Group] = field(default_factory=list)
    _redirects: Counter[str] = field(default_factory=Counter)
    _commonest_redirect: tuple[int, str] = (0, "")

    def note_text(self, change: TextChange, example: str) -> None:
        if not change.words_lost:
            return
        for group in self._groups:
            if change.has_merged_with(group.first):
                group.size += 1
                return
        if len(self._groups) == GROUPS_WATCHED:
            self._groups.remove(min(self._groups, key=lambda group: group.size))
        self._groups.append(_Group(change, example))

    def note_redirect(self, url: str, target: str) -> None:
        place, _, query = target.partition("?")
        says_where_from = target_of(url) != "/" and unquote(target_of(url)) in unquote(
            unquote(query)
        )
        key = place if says_where_from or looks_like_login(place) else target
        self._redirects[key] += 1
        example = f"{url} redirects to {target}"
        self._commonest_redirect = max(self._commonest_redirect, (self._redirects[key], example))

    def disaster(self) -> Finding | None:
        many = min(_many_of(self.pages), max(self.pages, 2))
        if merged := self.merged_pages(at_least=max(many, LEAST_SHARE * self.answered)):
            return merged
        if self.turned_files >= _many_of(self.files):
            return Finding(f"{self.turned_files} files have turned into pages", self.turned_example)
        is_most = self.gone >= FEWEST and self.gone > self.pages / 2
        will_be_most = self.gone >= GONE_SAMPLE and self.gone >= GONE_SHARE * self.answered
        if is_most or will_be_most:
            what = (
                f"{self.gone} of the {self.answered} pages that were asked for are gone or refused"
            )
            return Finding(what, self.gone_example)
        return None

    def merged_pages(self, at_least: float = WORTH_A_WARNING) -> Finding | None:
        for group in self._groups:
            if group.size >= at_least:
                return Finding(f"{group.size} pages have turned into the same text", group.example)
        count, example = self._commonest_redirect
        if count >= at_least:
            return Finding(f"{count} pages now redirect to the same place", example)
        return None


def looks_like_login(url: str) -> bool:
    path, _, query = unquote(target_of(url)).lower().partition("?")
    return bool(_LOGIN.search(path) or _LOGIN.search(query.partition("&")[0]))


def _many_of(total: int) -> int:
    return min(max(math.ceil(total / 3), FEWEST), MOST)


def _words_in(text: str) -> Words:
    return Counter(_WORD.findall(text.lower()))


def _difference(one: Words, other: Words) -> Words:
    return (one - other) + (other - one)


def _without_numbers(words: Words) -> Words:
    return Counter({word: count for word, count in words.items() if word.isalpha()})
