"""Weighs the answers of doubted URLs, from what the crawl db has stored of them.

Callers hold the crawl db's lock, and no URL of the host is under way.
"""

import re
from functools import cached_property, reduce
from posixpath import splitext
from typing import NamedTuple
from urllib.parse import unquote

from spider.content import types
from spider.content.links import Kind, Link
from spider.content.passages import READ_AT_MOST, Passages, passages_of, skeleton_of
from spider.content.urls import host_of, parameters_of, target_of, without_parameter
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.doubts import Stage
from spider.db.rows import Known, Row
from spider.policy import reasons
from spider.policy.families import Family, Provenance, Worth, grows, pattern_of
from spider.policy.novelty import MOST_FOR_FURNITURE, Knowledge
from spider.policy.states import FAILED, GONE

# A query most often shows other pages' items again, so those pages must be known. Reading them all
# could take longer than it saves, so it is done in step with the answers that are weighed.
FIRST_LEARNT, LEARNT_FOR_AN_ANSWER, MOST_LEARNT = 300, 30, 20_000
LONGEST_SHELL = 200  # characters of text
# A calendar offers feeds for each day, however empty, so their figures are always new.
_FEEDS, _TABLES = (types.XML, "text/calendar"), ("text/csv", "text/tab-separated-values")
_TAG_OF_A_FILE = re.compile(r'(?:W/)?"((?:[0-9a-f]{1,16}-){1,2}[0-9a-f]{1,16})(?:-\w+)?"').fullmatch


class Page(NamedTuple):
    url: str
    passages: Passages
    files: set[int]
    signature: int
    targets: list[Known]
    is_shell: bool  # It has scripts, and next to no words.


class Weighed(NamedTuple):
    worth: Worth
    onward: int = 0  # how many new members of its own family it links to
    is_growing: bool = False


class Scales:
    """For one host, and one run."""

    def __init__(self, db: CrawlDb, host: str) -> None:
        self._db, self._book = db, db.doubts
        self._digests: set[str | None] = set()
        self._learnt: set[int] = set()
        self._host = host
        self._unlearnt: list[int] | None = None  # the nearest last

    @cached_property
    def _knowledge(self) -> Knowledge:
        knowledge, ids = Knowledge(), self._book.ordinary_pages(self._host, MOST_FOR_FURNITURE)
        for known in self._db.by_ids(ids).values():
            if stored := self._db.documents.get(known.id):
                knowledge.note_furniture(passages_of(stored.characters), is_seed=not known.depth)
        return knowledge

    def weigh(self, family: Family, known: Known) -> Weighed:
        row = queries.row_of(self._db, self._db.redirect_chain(known)[-1].id)
        assert row
        if row.reason and row.reason.involves(reasons.WRONG_GUESS, reasons.UNANSWERED_GUESS):
            return Weighed(Worth.MISS)
        if family.provenance == Provenance.GUESSED:
            return Weighed(Worth.NEWS if row.path else Worth.UNKNOWN)
        if row.incomplete or row.waiting or not row.fetched_at:
            return Weighed(Worth.UNKNOWN)
        if row.state in (GONE, FAILED):
            return Weighed(Worth.NOTHING)
        if row.id != known.id and self._db.referrer_of(self._db.entry(row.url)) != known.id:
            self._narrow_ways(family, known, self.page_of(row.id))
            return Weighed(Worth.COPY)  # It redirects to what the mirror had.
        if self._lies_on_disk(row) and self._is_new_file(row):
            return Weighed(Worth.NEWS)  # A disk holds only so many, however alike they read.
        page = self.page_of(row.id) if row.media in (None, *types.PAGES) else None
        if not page:
            is_news = self._is_new_file(row) and not self._exports_a_barren_page(known)
            return Weighed(Worth.NEWS if is_news else Worth.VARIETY)
        self._learn_around(known)
        worth = self._learn(row.id, page)
        children = self._children_of(row.id, page)
        if worth == Worth.COPY and page.is_shell and not children:
            return Weighed(Worth.UNKNOWN)  # An application sends one page for all its addresses.
        if worth == Worth.COPY:
            self._narrow_ways(family, known, page)
        elif worth == Worth.REPEAT:
            family.ways = []
        # Where all the pages read the same, only their downloads can be what they are for.
        pages_vary = worth != Worth.COPY or family.ways == []
        exports = [each for each in children if pages_vary and self._is_export(page.url, each)]
        if worth < Worth.NEWS and any(self._is_news(to) for to in children if to not in exports):
            worth = Worth.NEWS
        onward = [
            child
            for child in children
            if child.waiting and pattern_of(child.url) == pattern_of(page.url)
        ]
        if row.id != known.id:  # So that the links of where it redirects to count as its own.
            self._book.add(row.id, family.key, stage=Stage.WEIGHED)
            self._book.set_worth(row.id, worth)
        return Weighed(worth, len(onward), any(grows(page.url, child.url) for child in onward))

    def page_of(self, id: int) -> Page | None:
        if not (stored := self._db.documents.get(id)) or stored.original is None:
            return None
        entries = self._db.by_ids([id, *stored.targets])
        url, targets = entries[id].url, [entries[target] for target in stored.targets]
        pairs = zip(targets, stored.links, strict=True)
        files = {self._identity_of(to) for to, link in pairs if self._is_content(url, to, link)}
        passages = passages_of(stored.characters)
        signature = self._knowledge.signature_of(url, passages, files)
        is_shell = sum(map(len, passages.text)) < LONGEST_SHELL and b"<script" in stored.original
        return Page(url, passages, files, signature, targets, is_shell)

    def _is_content(self, page: str, target: Known, link: Link) -> bool:
        """What it embeds, offers or points to elsewhere. A button to share it only repeats it."""
        if unquote(target_of(page)) in unquote(target.url.partition("?")[2]):
            return False
        is_download = types.ending_of(target.url) in types.DOWNLOAD_ENDINGS
        is_outward = link.kind & Kind.PAGE and host_of(target.url) != self._host
        return bool(link.kind & Kind.FREE or is_outward or (is_download and "?" not in target.url))

    def _identity_of(self, file: Known) -> int:
        """A query may only beat caches, so such a file is known by its bytes."""
        copy = self._db.copy_of(file) if "?" in file.url else None
        return hash(copy.digest) if copy else file.id

    # What the mirror has

    def _learn(self, id: int, page: Page) -> Worth:
        self._learnt.add(id)
        links = [target.url for target in page.targets]
        return self._knowledge.weigh(page.url, page.passages, page.signature, links)

    def _learn_around(self, known: Known) -> None:
        ids = [self._db.referrer_of(known)]
        if "?" in known.url:
            bare = self._db.find(known.url.partition("?")[0])
            ids.append(bare.id if bare else None)
            count = LEARNT_FOR_AN_ANSWER
            if self._unlearnt is None:
                self._unlearnt = self._book.ordinary_pages(self._host, MOST_LEARNT)[::-1]
                count = FIRST_LEARNT
            ids += self._unlearnt[: -count - 1 : -1]
            del self._unlearnt[-count:]
        for id in ids:
            if id and id not in self._learnt and id != known.id and not self._awaits_verdict(id):
                self._learnt.add(id)
                if page := self.page_of(id):
                    self._learn(id, page)

    def _awaits_verdict(self, id: int) -> bool:
        member = self._book.get(id)
        return member is not None and member.stage in (Stage.TRIED, Stage.FRESH)

    # Where it leads

    def _children_of(self, id: int, page: Page) -> list[Known]:
        targets = {target.id: target for target in page.targets}
        return [targets[child] for child in self._book.children_among(id, targets)]

    def _is_export(self, page: str, child: Known) -> bool:
        """As /list.pdf?sort=name is of /list?sort=name, by its name or as there is a /list.pdf.

        Each such file has other bytes, but it shows no more than its page does.
        """
        shared = set(parameters_of(page)) & set(parameters_of(child.url))
        if child.kinds & Kind.FREE or not shared:
            return False
        plain = reduce(without_parameter, (name for name, _ in shared), child.url)
        if _stem_of(page) != _stem_of(child.url) and not self._db.find(plain):
            return False
        row = queries.row_of(self._db, child.id)
        return bool(row and row.path and row.media not in types.PAGES and not _is_readable(row))

    def _exports_a_barren_page(self, known: Known) -> bool:
        holder = self._book.get(self._db.referrer_of(known))
        if not (holder and holder.is_barren) or holder.worth == Worth.COPY:
            return False
        return self._is_export(self._db.by_ids([holder.id])[holder.id].url, known)

    def _is_news(self, child: Known) -> bool:
        """A doubted page tells only once it has been weighed itself."""
        row = queries.row_of(self._db, self._db.redirect_chain(child)[-1].id)
        if not row or not row.path:
            # Another host has it, whose turn may not have come.
            is_plain_file = child.kinds & Kind.ASSET and "?" not in child.url
            return bool(is_plain_file and host_of(child.url) != self._host)
        if row.media not in types.PAGES:
            return self._is_new_file(row)
        is_unknown = not self._book.get(child.id) and row.id not in self._learnt
        page = self.page_of(row.id) if is_unknown else None
        return page is not None and self._learn(row.id, page) == Worth.NEWS

    def _lies_on_disk(self, row: Row) -> bool:
        """nginx, Apache and their like date a file, and make its ETag of that date and its size."""
        copy = self._db.copy_of(self._db.entry(row.url))
        if "?" in row.url or not (copy and copy.modified and copy.media in types.PAGES):
            return False
        numbers = _TAG_OF_A_FILE(copy.etag or "")
        return bool(numbers and f"{copy.size:x}" in numbers[1].split("-"))

    def _is_new_file(self, row: Row) -> bool:
        is_new = row.digest not in self._digests
        self._digests.add(row.digest)
        if not (is_new and row.path and _is_readable(row)):
            return is_new
        with open(self._db.file(row.path), encoding="utf-8", errors="replace") as file:
            lines = passages_of(file.read(READ_AT_MOST), is_markup=row.media == types.XML).text
        if row.media in _TABLES:
            return self._knowledge.learn_lines(lines)
        words = Passages(list(map(skeleton_of, lines)), [])
        return self._knowledge.weigh(row.url, words, hash(row.digest), []) == Worth.NEWS

    # Which page a copy copies

    def _narrow_ways(self, family: Family, known: Known, copied: Page | None) -> None:
        if not copied:
            family.ways = []
            return
        ways = family.ways
        if ways is None:
            names = dict.fromkeys(name for name, _ in parameters_of(known.url))
            first = self._knowledge.first_with(copied.signature) or copied.url
            ways = [*(f"without {name}" for name in names), "without", "holder", f"page {first}"]
        family.ways = [way for way in ways if self._leads_to(known, way, copied.signature)]

    def _leads_to(self, known: Known, way: str, signature: int) -> bool:
        target = self._db.find(url) if (url := by_way_of(self._db, known, way)) else None
        page = (
            target and target is not known and self.page_of(self._db.redirect_chain(target)[-1].id)
        )
        return bool(page and page.signature == signature)


def _stem_of(url: str) -> str:
    return splitext(url.partition("?")[0])[0]


def _is_readable(row: Row) -> bool:
    return row.media in (*_FEEDS, *_TABLES)


def by_way_of(db: CrawlDb, known: Known, way: str) -> str | None:
    """The URL of the page that this one copies, if that way holds for it. See `Family.ways`."""
    how, _, what = way.partition(" ")
    if how == "holder":
        holder = db.referrer_of(known)
        return db.by_ids([holder])[holder].url if holder else None
    if how == "without":
        return without_parameter(known.url, what) if what else known.url.partition("?")[0]
    return what
