"""Takes stock of what an update does to the copies, for `policy.disaster` to judge.

Callers hold the crawl db's lock, which guards this object too.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from spider.content import types
from spider.content.urls import split_fragment
from spider.crawler.comparison import TEXTS, Comparison, text_in
from spider.db import graph, queries
from spider.db.crawldb import CrawlDb
from spider.db.editions import DamagedEditionError
from spider.db.rows import Row
from spider.engine.body import MEMORY_LIMIT
from spider.fetch.examine import Outcome
from spider.fetch.payload import Payload
from spider.frontier.job import Job
from spider.policy import reasons
from spider.policy.changes import TextChange, words_shown
from spider.policy.disaster import Damage, Finding
from spider.policy.scope import Scope
from spider.policy.states import FAILED, GONE, REDIRECT, SAVED, SKIPPED
from spider.wording import size

TEXTS_RECALLED = 1000  # from earlier updates
LONGEST_QUOTE = 160
_HAS_A_HASH = re.compile(r"[/.-](?=[a-z_-]*[\dA-Z])[\w-]{8,32}(?:\.chunk)?\.(?:m?js|css)\Z").search


class DamageWatch:
    def __init__(self, db: CrawlDb, scope: Scope, *, is_forced: bool) -> None:
        self._db, self._scope, self._is_forced = db, scope, is_forced
        self._damage: dict[tuple[str, bool], Damage] = {}  # by host, and whether it is of pages
        for host, (pages, files) in queries.copies_by_host(self._db).items():
            self._damage[host, True] = Damage("pages", pages)
            self._damage[host, False] = Damage("files", files)
        self.last_good_runs: dict[int, int] = {}  # of the pages that earlier updates have ruined
        self._emptied_seeds: set[int] = set()  # They have lost their text, or now redirect.
        self._has_notice_in_front = False  # One of those says something else instead.
        self._may_be_moving = False  # Then only the end will show whether the new place is well.
        self._touched: set[tuple[str, bool]] = set()  # since the last look
        self._next_look = 0  # The links are followed again once there are so many suspects.

    def note(self, job: Job, outcome: Outcome, comparison: Comparison) -> None:
        """For a URL that has a copy. It may turn down the outcome."""
        payload, text = outcome.payload, comparison.text
        is_unchanged = not payload or payload.digest == job.digest
        if outcome.state == SAVED and (is_unchanged or (text and not text.may_be_ruin)):
            return
        old = queries.row_of(self._db, job.id)
        if not old or not old.path:
            return
        if text:
            self._note_text(old, text)
        elif outcome.state == SAVED and payload:
            self._note_file(old, outcome, payload)
        elif outcome.state == REDIRECT and not old.location:
            if old.url in self._scope.seeds:
                self._emptied_seeds.add(old.id)
                self._may_be_moving = True
            self._of(old).note_redirect(old.id, old.url, split_fragment(outcome.location or "")[0])
        elif is_lost(outcome) and job.is_page and has_good_copy(old):
            # Assets do not count: each release of a site leaves its old bundles behind.
            self._of(old).note_gone(old.id, what_happened(old.url, outcome))

    def recall(self, before_pass: int) -> None:
        """An update may take several runs, so count what the earlier ones did."""
        for now, was, has_lost_text in queries.changed_since(self._db, before_pass):
            if now.location and not was.location:
                self._of(was).note_redirect(was.id, was.url, split_fragment(now.location)[0])
            elif now.state in (GONE, FAILED) and not now.incomplete and has_good_copy(was):
                self._of(was).note_gone(was.id, f"{was.url} answers with {now.reason}")
            elif was.media not in types.PAGES and now.digest and now.digest != was.digest:
                self._note_bytes(was, now.digest, now.size or 0, now.media or "")
            elif (
                has_lost_text
                and now.media in TEXTS
                and (text := self._change_since(was, before_pass))
            ):
                self._note_text(was, text)

    def recall_earlier_updates(self) -> None:
        """A site may decay by a few pages a night. What --force has accepted does not count."""
        meta = self._db.meta
        if not any(damage.has_changed_texts for damage in self._damage.values()):
            return
        for id, run in self._db.history.lost_text(
            meta.last_forced, meta.before_pass, TEXTS_RECALLED
        ):
            row = queries.row_of(self._db, id)
            if row and row.media in TEXTS and (text := self._change_since(row, run - 1)):
                self.last_good_runs[id] = run - 1
                self._of(row._replace(media=types.HTML)).note_earlier_text(
                    id, text, now_says(row.url, text.news)
                )

    def disasters(self, *, is_complete: bool, is_last_look: bool) -> Iterator[tuple[str, Finding]]:
        """Each with its host. Following the links is slow, so it is done ever less often."""
        if self._may_be_moving and not is_complete:
            return
        touched, self._touched = self._touched, set()
        keys = self._damage if is_last_look else touched
        doubtful = {key: self._damage[key] for key in keys if self._damage[key].may_be_disaster}
        suspects = sum(damage.suspects for damage in doubtful.values())
        if doubtful and (is_last_look or suspects >= self._next_look):
            self._next_look = suspects + suspects // 8 + 1
            linked = self._linked(is_complete)
            has_notice = is_complete and self._has_notice_in_front
            lists_may_fail = has_notice and "added" not in queries.change_totals(self._db)
            for (host, _), damage in doubtful.items():
                if finding := damage.disaster(linked, lists_may_fail=lists_may_fail):
                    yield host, finding

    def merged(self) -> Iterator[tuple[str, Finding]]:
        """Those that have turned into one thing, though too few for a disaster."""
        for (host, _), damage in self._damage.items():
            if finding := damage.merged():
                yield host, finding

    def _of(self, row: Row) -> Damage:
        if (key := (row.host, row.media in types.PAGES)) not in self._damage:
            return Damage("files", 0)
        self._touched.add(key)
        return self._damage[key]

    def _note_text(self, old: Row, text: TextChange) -> None:
        is_seed = old.url in self._scope.seeds
        if is_seed and text.loses_text:
            self._emptied_seeds.add(old.id)
            self._has_notice_in_front |= text.has_news
        self._of(old).note_text(old.id, text, now_says(old.url, text.news), is_seed=is_seed)

    def _note_bytes(self, old: Row, digest: str, length: int, media: str) -> None:
        example = f"{old.url} is now {size(length)} of {media}"
        self._of(old).note_bytes(old.id, old.digest or "", digest, example)

    def _note_file(self, old: Row, outcome: Outcome, payload: Payload) -> None:
        if payload.media not in types.PAGES:
            self._note_bytes(old, payload.digest, payload.size, payload.media)
            return
        # Plain text at the address of a page was most likely the error, and this is the page.
        is_page_again = (
            old.media in (types.TEXT, types.JSON) and types.expected_type(old.url) in types.PAGES
        )
        if self._is_forced or is_page_again:
            return
        # An application answers any path with its page, also those of its last release's bundles.
        is_old_bundle = old.media in (types.SCRIPT, types.CSS) and _HAS_A_HASH(old.url)
        if old.reason != reasons.TURNED_INTO_PAGE and not is_old_bundle:
            example = now_says(old.url, words_shown(text_in(outcome)))
            self._of(old).note_turned_into_page(old.id, example)
        # A file that is answered by a page has most likely gone, so it keeps its copy.
        outcome.state, outcome.reason, outcome.document = FAILED, reasons.TURNED_INTO_PAGE, None

    def _change_since(self, row: Row, run: int) -> TextChange | None:
        try:
            before = self._db.editions.get(row.id, run + 1).characters
        except DamagedEditionError:
            return None
        now = self._db.documents.get(row.id)
        text = TextChange(row.url, before, now.characters if now else self._plain_text(row.id))
        return text if text.may_be_ruin else None

    def _linked(self, is_complete: bool) -> set[int]:
        """What the site leads to, if each page that looks ruined still had its links.

        Until the update is complete, only the links of the pages that have answered are sure.
        """
        ruined = {id for damage in self._damage.values() for id in damage.ruined()}
        links = graph.outlinks(self._db, only_answered=not is_complete)
        links |= {id: (*links.get(id, ()), *self._old_links(id)) for id in ruined}
        linked = graph.reached(self._db, self._db.meta.seeds, links)
        seeds = {known.id for url in self._scope.seeds if (known := self._db.find(url))}
        if queries.has_current_page_among(self._db, linked - seeds - ruined):
            # If it has moved to https or www, what it does with its old URLs is no matter.
            old = self._db.by_ids(ruined).values()
            return linked - {
                each.id for each in old if self._scope.spelling_of(each.url) != each.url
            }
        if is_complete:  # A front page that has lost its text, and leads nowhere, is not healthy.
            links |= {id: (*links.get(id, ()), *self._old_links(id)) for id in self._emptied_seeds}
            linked = graph.reached(self._db, self._db.meta.seeds, links)
        return linked

    def _plain_text(self, id: int) -> str:
        """Of a page that has turned into a small file, as `text_in` had it when it came."""
        row = queries.row_of(self._db, id)
        with suppress(OSError):
            if row and row.path and (row.size or 0) <= MEMORY_LIMIT:
                return Path(self._db.file(row.path)).read_text("utf-8", "replace")
        return ""

    def _old_links(self, id: int) -> tuple[int, ...]:
        run = self.last_good_runs.get(id, self._db.meta.before_pass)
        try:
            return self._db.editions.get(id, run + 1).all_targets
        except DamagedEditionError:  # A file has no document at all.
            return ()


def has_good_copy(row: Row) -> bool:
    """Whether, for all we know, the site still served it before this run."""
    is_served = row.state == SAVED or (row.incomplete and row.state != GONE)
    return bool(row.path and not row.location and is_served)


def is_lost(outcome: Outcome) -> bool:
    """Whether the site has said no, as opposed to not answering."""
    if outcome.state == SKIPPED:
        return outcome.reason == reasons.ROBOTS
    return outcome.state in (GONE, FAILED) and not outcome.incomplete


def what_happened(url: str, outcome: Outcome) -> str:
    return f"{url} {'is' if outcome.state == SKIPPED else 'answers with'} {outcome.reason}"


def now_says(url: str, text: str) -> str:
    text = " ".join(text.split(maxsplit=LONGEST_QUOTE)[:LONGEST_QUOTE])
    quote = text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}..."
    return f'{url} now says "{quote}"' if quote else f"{url} is now a page without text"
