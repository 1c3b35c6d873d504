"""Watches a run for the two things that must stop it: a disaster on the site, and a block.

The rules are in `policy.disaster` and `policy.blocking`. This file shows them each outcome beside
the copy that it would replace. Callers hold the crawl db's lock, which guards this object too.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from spider.content import types
from spider.content.text import asks_for_password, lines_of, title_of
from spider.content.urls import host_of, split_fragment, www_twin
from spider.crawler.workspace import Workspace
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.fetch.examine import Outcome
from spider.fetch.payload import Payload
from spider.frontier.job import Job
from spider.policy import blocking, robots
from spider.policy.blocking import BOT_CHECK, Refusals
from spider.policy.disaster import Damage, Finding, TextChange, looks_like_login
from spider.policy.scope import may_follow_seed
from spider.policy.states import FAILED, GONE, REDIRECT, SAVED, SKIPPED
from spider.wording import size

SEEDS_WATCHED = 20  # for each host
REPLACEMENTS_RECALLED = 200
LONGEST_QUOTE = 160
TURNED_INTO_PAGE = "answered by a page, so its copy was kept"
_HAS_A_HASH = re.compile(r"[/.-](?=[a-z_-]*[\dA-Z])[\w-]{8,32}(?:\.chunk)?\.(?:m?js|css)\Z").search


class SeedAnswer(NamedTuple):
    trouble: str = ""  # empty if all is well
    target: str = ""  # if it redirects


class Judge:
    def __init__(self, space: Workspace) -> None:
        self._db, self._scope, self._is_forced = space.db, space.scope, space.settings.force
        self.held_back: dict[str, Finding] = {}  # by host
        self.blocked: dict[str, Finding] = {}
        self.refusals: defaultdict[str, Refusals] = defaultdict(Refusals)
        self.damage: dict[tuple[str, bool], Damage] = {}  # by host, and whether it is of pages
        for host, (pages, files) in queries.copies_by_host(self._db).items():
            self.damage[host, True] = Damage("pages", pages)
            self.damage[host, False] = Damage("files", files)
        self._newly_stopped: list[str] = []
        self._seed_answers: dict[str, SeedAnswer] = {}
        self._good_seeds: dict[str, list[str]] = {}  # by the host that they led to
        self._former_landings: set[str] = set()
        for seed in space.seeds:
            landing = queries.landing_row(self._db, seed.url)
            if landing and _has_good_copy(landing):
                self._good_seeds.setdefault(landing.host, []).append(seed.url)
                self._former_landings.add(landing.url)

    def recall(self, before_pass: int) -> None:
        """An update may take several runs, so count what the earlier ones did to its pages."""
        ids = self._db.history.lost_text_since(before_pass, REPLACEMENTS_RECALLED)
        if not ids or self._is_forced:
            return
        with CrawlDb(self._db.folder, at=before_pass) as past:
            for id in ids:
                old, new = queries.row_of(past, id), queries.row_of(self._db, id)
                if old and new and old.media in types.PAGES:
                    before, after = stored_page(past, id), stored_page(self._db, id)
                    self._compare_text(old, before, after)
        for host, count in queries.pages_fetched(self._db).items():
            if (host, True) in self.damage:
                self.damage[host, True].answered += count

    def ruined_copies(self) -> list[int]:
        """The ids of those that have turned into one thing, on the hosts that are held back."""
        held = [damage for (host, _), damage in self.damage.items() if host in self.held_back]
        return [id for damage in held for id in damage.merged_ids()]

    def has_stopped(self, host: str) -> bool:
        return host in self.held_back or host in self.blocked

    def hold_back(self, host: str, finding: Finding) -> None:
        self._stop(self.held_back, host, finding)

    def weigh(self, job: Job, outcome: Outcome) -> list[str]:
        """Returns the hosts that must now be asked no more. It may also turn down the outcome."""
        if job.prerequisite:
            if outcome.reason == BOT_CHECK:
                example = _what_happened(job.url, outcome)
                self._stop(self.blocked, job.host, Finding("it refused even robots.txt", example))
        elif not job.is_guess or job.digest:
            self._watch_for_block(job, outcome)
            if job.digest:
                self._watch_copy(job, outcome)
            if job.url in self._scope.seeds and self._good_seeds and not self._is_forced:
                self._seed_answers[job.url] = self._answer_of_seed(job, outcome)
                self._watch_seeds(job.host)
        stopped, self._newly_stopped = self._newly_stopped, []
        return stopped

    def conclude(self) -> None:
        """At the end, a host that has refused most of its pages has blocked us, in any order."""
        copies = queries.copies_by_host(self._db) if self.refusals else {}
        for host, refusals in self.refusals.items():
            pages, _ = copies.get(host, (0, 0))
            if refusals.outnumber(pages) and not self._is_forced and not self.has_stopped(host):
                what = f"it refused {refusals.total} pages, and the mirror has only {pages}"
                self.blocked[host] = Finding(what, refusals.example)

    def _stop(self, verdicts: dict[str, Finding], host: str, finding: Finding) -> None:
        if host not in verdicts:
            verdicts[host] = finding
            self._newly_stopped.append(host)

    # Blocks

    def _watch_for_block(self, job: Job, outcome: Outcome) -> None:
        """Only pages count for 403s: many sites refuse their pictures to all but a browser."""
        if outcome.reason != BOT_CHECK and not (outcome.status == 403 and job.is_page):
            is_welcome = outcome.state == SAVED and job.is_page
            if is_welcome and job.host in self.refusals and not self.has_stopped(job.host):
                self.refusals[job.host].note_welcome()
            return
        refusals = self.refusals[job.host]
        row = queries.row_of(self._db, job.id)
        is_new = not row or row.status != 403
        refusals.note_refusal(job.id, job.url, outcome.reason, is_new=is_new)
        if self._is_forced or self.has_stopped(job.host):
            return
        could_be_block = len(refusals.in_a_row) >= blocking.REFUSALS_IN_A_ROW
        is_corner = could_be_block and not queries.has_copy_under(self._db, refusals.folder)
        if refusals.is_block(in_private_corner=is_corner):
            what = f"it refused {len(refusals.in_a_row)} requests in a row"
            self._stop(self.blocked, job.host, Finding(what, refusals.example))

    # Copies

    def _damage_of(self, host: str, is_page: bool) -> Damage:
        return self.damage.get((host, is_page)) or Damage("files", 0)

    def _watch_copy(self, job: Job, outcome: Outcome) -> None:
        payload = outcome.payload
        if outcome.state == SAVED and (not payload or payload.digest == job.digest):
            # It is unchanged, as most are, so its URL must do in place of reading its row.
            is_page = job.is_page and types.expected_type(job.url) in types.PAGES
            self._damage_of(job.host, is_page).answered += 1
            return
        old = queries.row_of(self._db, job.id)
        if not old or not old.path:
            return
        damage = self._damage_of(job.host, old.media in types.PAGES)
        damage.answered += 1
        if outcome.state == SAVED and payload:
            watch = self._watch_page if old.media in types.PAGES else self._watch_file
            watch(old, outcome, payload)
        elif outcome.state == REDIRECT and not old.location:
            damage.note_redirect(old.id, old.url, split_fragment(outcome.location or "")[0])
        elif _is_lost(outcome) and job.is_page and _has_good_copy(old):
            # Assets do not count: each release of a site leaves its old bundles behind.
            damage.note_gone(_what_happened(old.url, outcome))
        if not self._is_forced and (disaster := damage.disaster()):
            self._stop(self.held_back, job.host, disaster)

    def _watch_page(self, old: Row, outcome: Outcome, payload: Payload) -> None:
        change = self._compare_text(old, stored_page(self._db, old.id), _text_in(outcome))
        outcome.same_text = not change and payload.media in types.PAGES
        outcome.loses_text = bool(change and change.loses_text)

    def _compare_text(self, old: Row, old_page: str, new_page: str) -> TextChange | None:
        """None if a reader sees no change."""
        title, before, after = title_of(old_page), lines_of(old_page), lines_of(new_page)
        if (title, before) == (title_of(new_page), after):
            return None
        change = TextChange(old.url, title, " ".join(before), " ".join(after))
        old_lines = set(before)
        new_lines = [line for line in after if line not in old_lines]
        example = _now_says(old.url, new_lines or after)
        self._damage_of(old.host, True).note_text(old.id, change, example)
        return change

    def _watch_file(self, old: Row, outcome: Outcome, payload: Payload) -> None:
        damage = self._damage_of(old.host, False)
        outcome.loses_text = payload.media != old.media or payload.size < (old.size or 0) / 2
        if payload.media not in types.PAGES:
            example = f"{old.url} is now {size(payload.size)} of {payload.media}"
            damage.note_bytes(old.id, old.digest or "", payload.digest, example)
            return
        # Plain text at the address of a page was most likely the error, and this is the page.
        is_page_again = (
            old.media in (types.TEXT, types.JSON) and types.expected_type(old.url) in types.PAGES
        )
        if self._is_forced or is_page_again:
            return
        # An application answers any path with its page, also those of its last release's bundles.
        is_old_bundle = old.media in (types.SCRIPT, types.CSS) and _HAS_A_HASH(old.url)
        if old.reason != TURNED_INTO_PAGE and not is_old_bundle:
            damage.note_turned_into_page(_now_says(old.url, lines_of(_text_in(outcome))))
        # A file that is answered by a page has most likely gone, so it keeps its copy.
        outcome.state, outcome.reason, outcome.document = FAILED, TURNED_INTO_PAGE, None

    # Seeds

    def _answer_of_seed(self, job: Job, outcome: Outcome) -> SeedAnswer:
        if outcome.state == REDIRECT:
            target, _ = split_fragment(outcome.location or "")
            if not may_follow_seed(job.url, target):
                return SeedAnswer(f"{job.url} redirects to another site, {target}")
            if looks_like_login(target) and target not in self._former_landings:
                return SeedAnswer(f"{job.url} redirects to a login, {target}")
            return SeedAnswer(target=target)
        if _is_lost(outcome) or outcome.reason == BOT_CHECK:
            return SeedAnswer(_what_happened(job.url, outcome))
        if outcome.loses_text or job.url not in self._former_landings:
            page = _text_in(outcome)
            if is_login_page(page):
                return SeedAnswer(f"{_now_says(job.url, lines_of(page))}, and asks for a password")
        return SeedAnswer()

    def _watch_seeds(self, host: str) -> None:
        for name in self._good_seeds.keys() & {host, www_twin(host)}:
            seeds = self._good_seeds[name][:SEEDS_WATCHED]
            troubles = [trouble for seed in seeds if (trouble := self._trouble_of(seed))]
            if len(troubles) > len(seeds) / 2:
                finding = Finding("the seed no longer leads to the site", troubles[0])
                for each in {name, host_of(seeds[0]), host}:
                    self._stop(self.held_back, each, finding)

    def _trouble_of(self, url: str) -> str:
        """At the end of its redirects, as far as this run has followed them."""
        for _ in range(len(self._seed_answers)):
            answer = self._seed_answers.get(url) or self._seed_answers.get(
                self._scope.spelling_of(url)
            )
            if not answer or not answer.target:
                return answer.trouble if answer else ""
            url = answer.target
        return ""


def stored_page(db: CrawlDb, id: int) -> str:
    stored = db.documents.get(id)
    return stored.characters if stored else ""


def is_login_page(page: str) -> bool:
    """A front page with a login box has much else to say."""
    return asks_for_password(page) and sum(len(line.split()) for line in lines_of(page)) < 150


def _has_good_copy(row: Row) -> bool:
    """Whether, for all we know, the site still served it before this run."""
    return bool(row.path) and not row.location and (row.state == SAVED or bool(row.incomplete))


def _is_lost(outcome: Outcome) -> bool:
    """Whether the site has said no, as opposed to not answering."""
    if outcome.state == SKIPPED:
        return outcome.reason == robots.DISALLOWED
    return outcome.state in (GONE, FAILED) and not outcome.incomplete


def _text_in(outcome: Outcome) -> str:
    """The markup of a page, or the text of whatever small thing has come in its place."""
    data = outcome.payload and outcome.payload.data
    return (
        data.decode(outcome.document.codec if outcome.document else "utf-8", "replace")
        if data
        else ""
    )


def _what_happened(url: str, outcome: Outcome) -> str:
    return f"{url} {'is' if outcome.state == SKIPPED else 'answers with'} {outcome.reason}"


def _now_says(url: str, lines: list[str]) -> str:
    text = " ".join(lines)
    quote = text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}..."
    return f'{url} now says "{quote}"' if quote else f"{url} is now a page without text"
