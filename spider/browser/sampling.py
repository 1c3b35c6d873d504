"""Which pages are worth a visit. A visit takes a second or more, and most bring nothing new.

Pages are sorted into groups by their scripts and controls. Once several of a group in a row have
been *barren*, ever fewer of it are visited; one that yields anything starts the count again.
"""

import math
import re
from collections import Counter
from typing import NamedTuple

from spider.content import lexer
from spider.content.links import Kind
from spider.crawler.renderings import is_shell
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.policy.families import pattern_of

_HAS_SCRIPTS = re.compile(rb"<script|\son[a-z]{3,20}=", re.I).search
_CONTROLS = (  # A pattern that begins with a literal is found many times faster.
    re.compile(r"<(?:button|select|details|video|audio|canvas|[a-z]++-[a-z-]++)"),
    re.compile(r"data-[a-z-]{1,60}+="),
    re.compile(r" on[a-z]++="),
)
_LITERAL = re.compile(r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|\d++""")
_MODULE_NAME = re.compile(r"""["'][a-z][a-zA-Z-]*+(?:\.[a-zA-Z][\w-]*+)++["']""")
_WORD = re.compile(r"[a-zA-Z_$]{2,}+")


class Group(NamedTuple):
    name: object
    patience: int  # so many barren visits in a row, and it is only sampled


SHELLS = Group("pages whose scripts may write their text", 40)
ROUTES = Group("routes", 40)
NEW_CODE = Group("pages with a script or a control that no other has had", 30)
NEW_MIXTURE = Group("pages with known scripts and controls, in a new mixture", 12)
REPEATS_PATIENCE = 3
LARGE_PAGE = 100_000  # bytes; a smaller one of its group shows as much, and sooner


class Sampler:
    """It belongs to the companion's thread."""

    def __init__(self, trap_limit: int) -> None:
        self._trap_limit = trap_limit or math.inf
        self._routes: Counter[str] = Counter()  # by what they have besides their numbers
        self._cut: set[int] = set()
        self._groups: dict[int, Group | None] = {}
        self._known_code: set[object] = set()
        self._known_mixtures: set[int] = set()
        self._barren: Counter[Group] = Counter()
        self._passed_over: Counter[Group] = Counter()

    def plan(self, db: CrawlDb, rows: list[Row]) -> list[Row]:
        """Those that have scripts, the most promising first."""
        for row in rows:
            if row.id not in self._groups:
                self._groups[row.id] = ROUTES if row.kinds & Kind.ROUTE else self._sort(db, row)
        scripted = [(group, row) for row in rows if (group := self._groups[row.id])]
        scripted.sort(key=lambda each: (-each[0].patience, (each[1].size or 0) > LARGE_PAGE))
        return [row for _, row in scripted]

    def kind_of(self, row: Row) -> object:
        """For a row that was planned. A page with code that no other has had is of its own kind."""
        group = self._groups[row.id]
        return row.id if group is NEW_CODE else (group, pattern_of(row.url))

    def wants(self, row: Row) -> bool:
        """Past its group's patience: every fourth page, then every sixteenth, and so on."""
        group = self._group_of(row)
        if group is ROUTES and not row.path:
            self._routes[shape := re.sub(r"\d+", "0", row.url)] += 1
            if self._routes[shape] > self._trap_limit:
                self._cut.add(row.id)
                return False
        if row.is_rendered or self._barren[group] < group.patience:
            return True
        self._passed_over[group] += 1
        if self._passed_over[group] < 4 ** (self._barren[group] - group.patience + 1):
            return False
        self._passed_over[group] = 0
        return True

    def note(self, row: Row, *, has_yielded: bool) -> None:
        group = self._group_of(row)
        self._barren[group] = 0 if has_yielded else self._barren[group] + 1

    def is_patient_with(self, row: Row) -> bool:
        group = self._group_of(row)
        return self._barren[group] < group.patience and row.id not in self._cut

    def _group_of(self, row: Row) -> Group:
        group = self._groups[row.id]
        assert group
        return group

    def _sort(self, db: CrawlDb, row: Row) -> Group | None:
        stored = db.documents.get(row.id)
        if not stored or not stored.original or not _HAS_SCRIPTS(stored.original):
            return None
        page = stored.characters
        if is_shell(page):
            return SHELLS
        pairs = list(zip(stored.targets, stored.links, strict=True))
        scripts = frozenset(id for id, link in pairs if link.kind & Kind.SCRIPT)
        sheets = {id for id, link in pairs if link.kind & Kind.STYLE}
        inline = [
            tag.content for tag in lexer.scan(page, lexer.Anchors(list)) if tag.name == "script"
        ]
        lower = page.lower()
        controls = (found for pattern in _CONTROLS for found in pattern.findall(lower))
        code = {*scripts, *controls, *map(_outline, inline)}
        mixture = hash(frozenset({*code, *sheets, *_MODULE_NAME.findall(" ".join(inline))}))
        if not code <= self._known_code:
            group = NEW_CODE
        else:
            is_new = mixture not in self._known_mixtures
            group = NEW_MIXTURE if is_new else Group(scripts, REPEATS_PATIENCE)
        self._known_code |= code
        self._known_mixtures.add(mixture)
        return group


def _outline(script: str) -> int:
    """Equal for scripts that differ only in their data."""
    return hash(frozenset(_WORD.findall(_LITERAL.sub("", script))))
