"""What became of the pages' own text between two runs, and what became of their furniture.

Clocks and ages are no change. A change in the furniture is given once, for all its pages. So is an
edit of a few words that most pages have had alike, such as a new version in each title.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import compress, count
from operator import ne
from typing import NamedTuple, Self

from patiencediff import PatienceSequenceMatcher

from spider.content import types
from spider.content.layout import Line
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.mirror.pages import characters_of, digest_shown
from spider.mirror.texts import Texts
from spider.policy.changes import passages_changed
from spider.policy.clocks import without_clocks
from spider.policy.furniture import FEWEST_PAGES, skeleton_of

LARGEST_TEXT = 4 * 1024 * 1024
MOST_VARIANTS = 3  # of the furniture's changes in one place, which are shown


def common_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    """How many words the two begin with alike, and how many of the rest they end with."""

    def common(one: list[str], other: list[str]) -> int:
        return next(compress(count(), map(ne, one, other)), min(len(one), len(other)))

    head = common(old, new)
    return head, common(old[head:][::-1], new[head:][::-1])


class Edit(NamedTuple):
    """Some lines in a row that were replaced by others. Either side may have none."""

    start: int  # the number of the first old line
    old: tuple[str, ...]
    new: tuple[str, ...]
    place: int = 0
    is_furniture: bool = False
    is_shared: bool = False  # Other pages have, or had, one of these very lines.

    @property
    def words(self) -> tuple[object, ...] | None:
        """If it is within one line: the words that changed, with the one before them."""
        if not len(self.old) == len(self.new) == 1:
            return None
        old, new = ["", *self.old[0].split()], ["", *self.new[0].split()]
        head, tail = common_ends(old, new)
        return self.place, *(" ".join(each[head - 1 : len(each) - tail]) for each in (old, new))

    @property
    def skeleton(self) -> tuple[tuple[str, ...], ...]:
        return tuple(tuple(map(skeleton_of, side)) for side in (self.old, self.new))


@dataclass
class FurnitureChange:
    url: str  # of one page that has had it
    edits: list[Edit]
    pages: int = 1


@dataclass
class Revision:
    url: str
    host: str
    edits: list[Edit] = field(default_factory=list)

    @property
    def own_edits(self) -> list[Edit]:
        return [edit for edit in self.edits if not edit.is_furniture]


class _Side(NamedTuple):
    lines: list[Line]
    is_furniture: list[bool]
    is_shared: list[bool]

    @property
    def own(self) -> tuple[str, ...]:
        pairs = zip(self.lines, self.is_furniture, strict=True)
        return tuple(line.text for line, is_furniture in pairs if not is_furniture)


class Revisions:
    """It reads the two versions of the URLs that it is given, and keeps only their edits."""

    def __init__(self, folder: str, since: int, until: int, ids: list[int]) -> None:
        self.since, self.until = since, until
        self.by_id: dict[int, Revision] = {}  # each page, text or feed whose bytes differ
        with ExitStack() as cleanup:
            self.old = cleanup.enter_context(CrawlDb(folder, at=since))
            self.new = cleanup.enter_context(CrawlDb(folder, at=until))
            self._new_texts = Texts(self.new)
            # If so few pages have changed, the furniture has not, and is worked out once.
            self._old_texts = Texts(self.old, self._new_texts if len(ids) < FEWEST_PAGES else None)
            self._began = {run.number: run.time for run in self.new.history.runs()}
            self._read(ids)
            self._cleanup = cleanup.pop_all()
        self._weigh_across_pages()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def old_lines(self, id: int) -> list[str]:
        """Empty for a page that has come or gone as a whole."""
        row, now = queries.row_of(self.old, id), queries.row_of(self.new, id)
        if not (now and now.path):
            return []
        if row and row.media in types.PAGES:
            return [line.text for line in self._old_texts.layout_of(row).lines]
        return _plain_lines(self.old, row) if row else []

    def furniture(self) -> list[FurnitureChange]:
        """The commonest first. A counter, or a saying of the day, differs from page to page."""
        found: dict[tuple[str, int], dict[object, FurnitureChange]] = {}
        for revision in self.by_id.values():
            by_place: dict[int, list[Edit]] = {}
            for edit in revision.edits:
                if edit.is_furniture:
                    by_place.setdefault(edit.place, []).append(edit)
            for place, edits in by_place.items():
                variants = found.setdefault((revision.host, place), {})
                key = tuple(
                    edit.words if edit.words in self._common else edit.skeleton for edit in edits
                )
                variants.setdefault(key, FurnitureChange(revision.url, edits, 0)).pages += 1
        changes = []
        for variants in found.values():
            first, *others = sorted(variants.values(), key=lambda each: -each.pages)
            shown = [each for each in others[: MOST_VARIANTS - 1] if each.pages >= FEWEST_PAGES]
            first.pages += sum(each.pages for each in others[len(shown) :])
            changes += [first, *shown]
        # A site's name may stand in its title, its header and its footer.
        once: dict[object, FurnitureChange] = {}
        for change in sorted(changes, key=lambda each: -each.pages):
            once.setdefault(tuple((edit.old, edit.new) for edit in change.edits), change)
        return list(once.values())

    def _read(self, ids: list[int]) -> None:
        """A rebuild changes the same few passages of each page, so not all need be parsed."""
        alike: dict[object, list[Revision]] = {}
        for id in ids:
            before, after = queries.row_of(self.old, id), queries.row_of(self.new, id)
            if not (before and after and (_is_text(before) or _is_text(after))):
                continue
            if digest_shown(self.old, before) == digest_shown(self.new, after):
                continue
            self.by_id[id] = revision = Revision(after.url, after.host)
            key = None
            if before.media in types.PAGES and after.media in types.PAGES:
                key = passages_changed(
                    characters_of(self.old, before), characters_of(self.new, after)
                )
            others = alike.setdefault((after.host, key), []) if key is not None else []
            if len(others) == FEWEST_PAGES and all(map(_is_only_shared_furniture, others)):
                revision.edits = others[0].edits
            else:
                revision.edits = list(self._edits_of(before, after))
                if len(others) < FEWEST_PAGES:
                    others.append(revision)

    def _edits_of(self, before: Row, after: Row) -> Iterator[Edit]:
        old, new = _side(self.old, self._old_texts, before), _side(self.new, self._new_texts, after)
        if not (old.lines and new.lines):  # A page that comes or goes changes no furniture.
            was, now = old.own, new.own
            if was or now:
                yield Edit(0, was, now)
            return
        is_current = not self.new.is_past and (after.fetched_at or 0) > self._began[self.until]
        moments = (
            self._began[self.since],
            after.fetched_at if is_current else self._began[self.until],
        )
        ours, theirs = (
            [without_clocks(line.text, moment or 0, is_code=line.is_code) for line in side.lines]
            for side, moment in zip((old, new), moments, strict=True)
        )
        # A line that reads the same is the same, though it named the day of only one of the runs.
        plain = {line.text: masked for line, masked in zip(old.lines, ours, strict=True)}
        theirs = [
            plain.get(line.text, masked) for line, masked in zip(new.lines, theirs, strict=True)
        ]
        for tag, *spans in PatienceSequenceMatcher(None, ours, theirs).get_opcodes():
            if tag != "equal":
                yield from _edits_in(old, range(*spans[:2]), new, range(*spans[2:]))

    def _weigh_across_pages(self) -> None:
        pages = Counter(
            row.host for row in queries.saved_rows(self.new) if row.media in types.PAGES
        )
        words, places = Counter[tuple[str, object]](), Counter[tuple[str, int]]()
        for revision in self.by_id.values():
            words.update({(revision.host, edit.words) for edit in revision.edits if edit.words})
            places.update(
                {(revision.host, edit.place) for edit in revision.edits if edit.is_furniture}
            )
        common = {key for key, n in words.items() if n >= max(pages[key[0]] / 2, FEWEST_PAGES)}
        self._common = {edit for _, edit in common}

        def is_furniture(host: str, edit: Edit) -> bool:
            """An aside may hold what is the page's own, such as a price or a ticket's status."""
            is_replaced_for_all = edit.is_shared and edit.old and edit.new
            is_alone = places[host, edit.place] < FEWEST_PAGES and not is_replaced_for_all
            return (host, edit.words) in common or (edit.is_furniture and not is_alone)

        for revision in self.by_id.values():
            host = revision.host
            revision.edits = [
                e._replace(is_furniture=is_furniture(host, e)) for e in revision.edits
            ]


def _is_only_shared_furniture(revision: Revision) -> bool:
    return all(edit.is_furniture and edit.is_shared for edit in revision.edits)


def _is_text(row: Row) -> bool:
    is_small = (row.size or 0) <= LARGEST_TEXT
    return row.media in types.PAGES or (row.media in (types.TEXT, types.XML) and is_small)


def _side(db: CrawlDb, texts: Texts, row: Row) -> _Side:
    if row.media in types.PAGES:
        text = texts.of(row)
        return _Side(text.layout.lines, text.sorting.is_furniture, text.sorting.is_shared)
    lines = [Line(text, 0) for text in _plain_lines(db, row)]
    return _Side(lines, [False] * len(lines), [False] * len(lines))


def _plain_lines(db: CrawlDb, row: Row) -> list[str]:
    """A feed may have all its items in one line."""
    text = characters_of(db, row) if _is_text(row) else ""
    return (
        (text.replace("><", ">\n<") if row.media == types.XML else text).expandtabs().splitlines()
    )


def _edits_in(old: _Side, gone: range, new: _Side, come: range) -> Iterator[Edit]:
    """Line by line if they pair up, and otherwise the own lines apart from the furniture."""
    own = {skeleton_of(old.lines[at].text) for at in gone if not old.is_furniture[at]}
    own |= {skeleton_of(new.lines[at].text) for at in come if not new.is_furniture[at]}

    def is_furniture(side: _Side, at: int) -> bool:
        return side.is_furniture[at] and skeleton_of(side.lines[at].text) not in own

    def edit_of(ours: list[int], theirs: list[int], start: int, of_furniture: bool) -> Edit:
        lines = [old.lines[at] for at in ours], [new.lines[at] for at in theirs]
        is_shared = any(old.is_shared[at] for at in ours) or any(new.is_shared[at] for at in theirs)
        before, after = (tuple(line.text for line in side) for side in lines)
        return Edit(start, before, after, (lines[0] or lines[1])[0].place, of_furniture, is_shared)

    for of_furniture in (False, True):
        ours = [at for at in gone if is_furniture(old, at) == of_furniture]
        theirs = [at for at in come if is_furniture(new, at) == of_furniture]
        if len(ours) == len(theirs):
            for one, other in zip(ours, theirs, strict=True):
                yield edit_of([one], [other], one, of_furniture)
        else:
            *earlier, last = list(_in_a_row(ours)) or [[]]
            yield from (edit_of(row, [], row[0], of_furniture) for row in earlier)
            yield edit_of(last, theirs, last[0] if last else gone.stop, of_furniture)


def _in_a_row(numbers: Iterable[int]) -> Iterator[list[int]]:
    row: list[int] = []
    for number in numbers:
        if row and number != row[-1] + 1:
            yield row
            row = []
        row.append(number)
    if row:
        yield row
