"""Whether an update looks like a disaster: a lapsed login, a maintenance page, a parked domain.

History makes a wrong verdict harmless either way, so the rules are few. For one host's pages, and
apart from those for its other files, they count:

- those that used to differ, and now say the same or redirect to the same place;
- those that are gone;
- files, such as pictures, that have turned into pages.

Only what the site still links to counts, since the rest has been removed. Each limit is a share of
all that the mirror had, so the order of the answers does not matter.
"""

import math
import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote

from spider.content.text import asks_for_password
from spider.content.urls import target_of
from spider.policy.changes import TextChange, words_shown

FEWEST, MANY = 3, 20
WORTH_A_WARNING = 5  # pages that have turned into the same text
GROUPS_WATCHED = 6
_LOGIN = re.compile(
    r"(?<![a-z])(?:user|wp-)?(?:log[-_]?[io]n|sign[-_]?in|sso|o?auth2?|saml)(?![a-z])"
)


class Finding(NamedTuple):
    what: str  # as in "12 pages have turned into the same text"
    example: str  # a URL, and what the site answered for it
    ids: tuple[int, ...] = ()


@dataclass(eq=False)
class _Group:
    """Copies that have turned into one thing."""

    what: str
    first: TextChange | None = None
    examples: dict[int, str] = field(default_factory=dict)  # by id
    has_seed: bool = False
    is_of_redirects: bool = False


class Damage:
    """What an update has seen of one host's pages, or of its files. The mirror had `total`."""

    def __init__(self, noun: str, total: int) -> None:
        self.suspects = 0  # how many copies have been noted
        self._noun, self._total = noun, total
        self._gone = _Group(f"of its {total} {noun} are gone or refused")
        self._turned = _Group("files have turned into pages")
        self._by_text: list[_Group] = []
        self._by_answer: dict[str, _Group] = {}  # by the new digest, or by where they redirect to
        self._sources: set[tuple[str, str]] = set()
        self._largest = _Group("")

    def note_gone(self, id: int, example: str) -> None:
        self._gone.examples[id] = example
        self.suspects += 1

    def note_turned_into_page(self, id: int, example: str) -> None:
        self._turned.examples[id] = example
        self.suspects += 1

    def note_text(
        self, id: int, change: TextChange, example: str, *, is_seed: bool = False
    ) -> None:
        if not (group := self._group_of(change)):
            if len(self._by_text) == GROUPS_WATCHED:
                self._by_text.remove(min(self._by_text, key=_suspicion))
            group = _Group(f"{self._noun} have turned into the same text", change)
            self._by_text.append(group)
        group.has_seed |= is_seed
        self._add(group, id, example)

    def note_earlier_text(self, id: int, change: TextChange, example: str) -> None:
        """For a page that an earlier update changed. It counts only along with one of this."""
        if group := self._group_of(change):
            self._add(group, id, example)

    def note_bytes(self, id: int, old_digest: str, new_digest: str, example: str) -> None:
        """Files that were equal before, as under /latest/ and /v2/, count as one."""
        if (old_digest, new_digest) not in self._sources:
            self._sources.add((old_digest, new_digest))
            group = _Group(f"{self._noun} have turned into the same bytes")
            self._add(self._by_answer.setdefault(new_digest, group), id, example)

    def note_redirect(self, id: int, url: str, target: str) -> None:
        place, _, query = target.partition("?")
        source = unquote(target_of(url))
        says_where_from = source != "/" and source in unquote(unquote(query))
        key = place if says_where_from or looks_like_login(place) else target
        group = _Group(f"{self._noun} now redirect to the same place", is_of_redirects=True)
        self._add(self._by_answer.setdefault(key, group), id, f"{url} redirects to {target}")

    def ruined(self) -> set[int]:
        """The ids of those that are gone, or that have turned into one thing with others."""
        merged = (g for g in (*self._by_text, *self._by_answer.values()) if len(g.examples) > 1)
        groups = [self._gone, *merged]
        return {id for group in groups for id in group.examples}

    @property
    def has_changed_texts(self) -> bool:
        return bool(self._by_text)

    @property
    def may_be_disaster(self) -> bool:
        """It is one if the site links to all of them. That is quick to ask, unlike the links."""
        return any(len(group.examples) >= limit for group, limit in self._limits([self._largest]))

    def disaster(self, linked: Container[int], *, lists_may_fail: bool = False) -> Finding | None:
        """An error may empty the lists along with the pages. Then all that say the same count."""
        found = (
            _finding(group, group.examples if group.first and lists_may_fail else linked, limit)
            for group, limit in self._limits([*self._by_text, *self._by_answer.values()])
        )
        return next(filter(None, found), None)

    def merged(self) -> Finding | None:
        """Linked or not, since their copies were replaced. A redirect replaces none."""
        groups = [*self._by_text, *(g for g in self._by_answer.values() if not g.is_of_redirects)]
        return next(filter(None, (_finding(g, g.examples, WORTH_A_WARNING) for g in groups)), None)

    def _limits(self, groups: list[_Group]) -> list[tuple[_Group, float]]:
        """A third is many. On a large site a fifth is, or just 20 if the seed is among them."""
        third = max(math.ceil(self._total / 3), FEWEST)
        many = min(third, max(MANY, self._total / 5))
        limits: list[tuple[_Group, float]] = []
        for group in groups:
            is_tiny_site = group.first and self._total <= FEWEST
            limits.append(
                (group, 2 if is_tiny_site else min(many, MANY) if group.has_seed else many)
            )
        most = max(self._total // 2 + 1, FEWEST)
        return [*limits, (self._turned, min(third, MANY)), (self._gone, most)]

    def _group_of(self, change: TextChange) -> _Group | None:
        return next((g for g in self._by_text if g.first and change.has_merged_with(g.first)), None)

    def _add(self, group: _Group, id: int, example: str) -> None:
        group.examples[id] = example
        self.suspects += 1
        if len(group.examples) > len(self._largest.examples):
            self._largest = group


def looks_like_login(url: str) -> bool:
    path, _, query = unquote(target_of(url)).lower().partition("?")
    return bool(_LOGIN.search(path) or _LOGIN.search(query.partition("&")[0]))


def _suspicion(group: _Group) -> tuple[int, float]:
    """An error's page is mostly shorter than what it replaces."""
    return len(group.examples), -(group.first.share_left if group.first else 0)


def _finding(group: _Group, linked: Container[int], at_least: float) -> Finding | None:
    ids = tuple(id for id in group.examples if id in linked)
    if len(ids) < at_least:
        return None
    return Finding(f"{len(ids)} {group.what}", group.examples[ids[0]], ids)


def is_login_page(page: str) -> bool:
    """A front page with a login box has much else to say."""
    return asks_for_password(page) and len(words_shown(page).split()) < 150
