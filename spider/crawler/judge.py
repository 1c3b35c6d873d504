"""Watches a run for the two things that must stop it: a disaster on the site, and a block.

The rules are in `policy.disaster` and `policy.blocking`. `crawler.damage` takes stock of the
copies, and this file of the seeds and the refusals. Callers hold the crawl db's lock.
"""

from collections import defaultdict
from typing import NamedTuple

from spider.content.urls import host_of, split_fragment, www_twin
from spider.crawler.comparison import Comparison, text_in
from spider.crawler.damage import DamageWatch, has_good_copy, is_lost, now_says, what_happened
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.fetch.examine import Outcome
from spider.frontier.job import Job
from spider.policy import blocking, reasons
from spider.policy.blocking import Refusals
from spider.policy.changes import words_shown
from spider.policy.disaster import Finding, is_login_page, looks_like_login
from spider.policy.scope import Scope, may_follow_seed
from spider.policy.states import REDIRECT, SAVED
from spider.policy.storage import has_stand_in

SEEDS_WATCHED = 20  # for each host


class SeedAnswer(NamedTuple):
    trouble: str = ""  # empty if all is well
    target: str = ""  # if it redirects


class Judge:
    def __init__(self, db: CrawlDb, scope: Scope, seeds: list[str], *, is_forced: bool) -> None:
        self._db, self._scope, self._is_forced = db, scope, is_forced
        self.held_back: dict[str, Finding] = {}  # by host
        self.blocked: dict[str, Finding] = {}
        self.refusals: defaultdict[str, Refusals] = defaultdict(Refusals)
        self.damage = DamageWatch(db, scope, is_forced=is_forced)
        self._newly_stopped: list[str] = []
        self._seed_answers: dict[str, SeedAnswer] = {}
        self._good_seeds: dict[str, list[str]] = {}  # by the host that they led to
        self._former_landings: set[str] = set()
        for seed in seeds:
            landing = queries.landing_row(self._db, seed)
            if landing and has_good_copy(landing):
                self._good_seeds.setdefault(landing.host, []).append(seed)
                self._former_landings.add(landing.url)

    def has_stopped(self, host: str) -> bool:
        return host in self.held_back or host in self.blocked

    def hold_back(self, host: str, finding: Finding) -> None:
        self._stop(self.held_back, host, finding)

    def weigh(self, job: Job, outcome: Outcome, comparison: Comparison) -> list[str]:
        """Returns the hosts that must now be asked no more. It may also turn down the outcome."""
        if job.prerequisite:
            if outcome.reason == reasons.BOT_CHECK:
                example = what_happened(job.url, outcome)
                self._stop(self.blocked, job.host, Finding("it refused even robots.txt", example))
        elif not job.is_guess or job.digest:
            self._watch_for_block(job, outcome)
            if job.digest:
                self._watch_token(job, outcome)
                self.damage.note(job, outcome, comparison)
                self._look_for_disasters(is_complete=False, is_last_look=False)
            if job.url in self._scope.seeds and self._good_seeds and not self._is_forced:
                self._seed_answers[job.url] = self._answer_of_seed(job, outcome, comparison)
                self._watch_seeds(job.host)
        stopped, self._newly_stopped = self._newly_stopped, []
        return stopped

    def conclude(self, *, is_complete: bool) -> None:
        """At the end of a run."""
        if not (self._is_forced or self.held_back):
            self.damage.recall_earlier_updates()
        self._look_for_disasters(is_complete=is_complete, is_last_look=True)
        if is_complete:
            self._look_for_blocks()

    def _look_for_disasters(self, *, is_complete: bool, is_last_look: bool) -> None:
        if not self._is_forced:
            for found in self.damage.disasters(is_complete=is_complete, is_last_look=is_last_look):
                self.hold_back(*found)

    def _look_for_blocks(self) -> None:
        """A host that has refused most of its pages has blocked us, in any order."""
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

    def _watch_token(self, job: Job, outcome: Outcome) -> None:
        """Only scripts send a token from local storage, so `login_check` cannot try it."""
        call = job.call if outcome.status == 401 and not self._is_forced else None
        if call and any(map(has_stand_in, call.headers.values())):
            example = what_happened(job.plain_url, outcome)
            self.hold_back(job.host, Finding("the login no longer works", example))

    # Blocks

    def _watch_for_block(self, job: Job, outcome: Outcome) -> None:
        """Only pages count for 403s: many sites refuse their pictures to all but a browser."""
        if outcome.reason != reasons.BOT_CHECK and not (outcome.status == 403 and job.is_page):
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

    # Seeds

    def _answer_of_seed(self, job: Job, outcome: Outcome, comparison: Comparison) -> SeedAnswer:
        if outcome.state == REDIRECT:
            target, _ = split_fragment(outcome.location or "")
            if not may_follow_seed(job.url, target):
                return SeedAnswer(f"{job.url} redirects to another site, {target}")
            if looks_like_login(target) and target not in self._former_landings:
                return SeedAnswer(f"{job.url} redirects to a login, {target}")
            return SeedAnswer(target=target)
        if is_lost(outcome) or outcome.reason == reasons.BOT_CHECK:
            return SeedAnswer(what_happened(job.url, outcome))
        if comparison.loses_text or job.url not in self._former_landings:
            page = text_in(outcome)
            if is_login_page(page):
                return SeedAnswer(
                    f"{now_says(job.url, words_shown(page))}, and asks for a password"
                )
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
