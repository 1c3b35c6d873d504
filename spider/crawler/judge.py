"""Watches a run for the two things that must stop it: a disaster on the site, and a block.

The rules are in `policy.disaster` and `policy.blocking`. This file shows them each outcome beside
the copy that it would replace. Callers hold the crawl db's lock, which guards this object too.
"""

from collections import defaultdict
from typing import NamedTuple

from spider.content import types
from spider.content.links import Kind
from spider.content.text import asks_for_password, lines_of, title_of
from spider.content.urls import host_of, split_fragment
from spider.crawler.workspace import Workspace
from spider.db import queries
from spider.db.rows import Row
from spider.fetch.examine import Outcome
from spider.frontier.job import Job
from spider.policy import blocking, robots
from spider.policy.blocking import BOT_CHECK, Refusals
from spider.policy.disaster import Damage, Finding, TextChange, looks_like_login
from spider.policy.scope import may_follow_seed
from spider.policy.states import FAILED, GONE, REDIRECT, SAVED, SKIPPED

SEEDS_WATCHED = 20  # for each host
LONGEST_QUOTE = 160
TURNED_INTO_PAGE = "answered by a page, so its copy was kept"


class SeedAnswer(NamedTuple):
    trouble: str = ""  # empty if all is well
    target: str = ""  # if it redirects


class Judge:
    def __init__(self, space: Workspace) -> None:
        self._db, self._scope, self._is_forced = space.db, space.scope, space.settings.force
        self.held_back: dict[str, Finding] = {}  # by host
        self.blocked: dict[str, Finding] = {}
        self.refusals: defaultdict[str, Refusals] = defaultdict(Refusals)
        self.damage = {
            host: Damage(pages, files)
            for host, (pages, files) in queries.copies_by_host(self._db).items()
        }
        self._newly_stopped: list[str] = []
        self._seed_answers: dict[str, SeedAnswer] = {}
        self._good_seeds: dict[str, list[str]] = {}  # by the host that they led to
        self._former_landings: set[str] = set()
        for seed in space.seeds:
            landing = queries.landing_row(self._db, seed.url)
            if landing and _has_good_copy(landing):
                self._good_seeds.setdefault(landing.host, []).append(seed.url)
                self._former_landings.add(landing.url)

    def has_stopped(self, host: str) -> bool:
        return host in self.held_back or host in self.blocked

    def weigh(self, job: Job, outcome: Outcome) -> list[str]:
        """Returns the hosts that must now be asked no more. It may also turn down the outcome."""
        if job.prerequisite:
            if outcome.reason == BOT_CHECK:
                example = _what_happened(job.url, outcome)
                self._stop(self.blocked, job.host, Finding("it refused even robots.txt", example))
        elif job.kinds != Kind.GUESS or job.digest:
            self._watch_for_block(job, outcome)
            new_page = self._watch_copy(job, outcome) if job.digest else ""
            if job.url in self._scope.seeds and self._good_seeds and not self._is_forced:
                self._seed_answers[job.url] = self._answer_of_seed(job, outcome, new_page)
                self._watch_seeds(job.host)
        stopped, self._newly_stopped = self._newly_stopped, []
        return stopped

    def conclude(self) -> None:
        """At the end, a host that has refused most of its pages has blocked us, in any order."""
        for host, refusals in self.refusals.items():
            if refusals.outnumber_pages and not self._is_forced and not self.has_stopped(host):
                what = f"it refused {refusals.total} pages, and served {refusals.welcomes}"
                self.blocked[host] = Finding(what, refusals.example)

    def _stop(self, verdicts: dict[str, Finding], host: str, finding: Finding) -> None:
        if host not in verdicts:
            verdicts[host] = finding
            self._newly_stopped.append(host)

    # Blocks

    def _watch_for_block(self, job: Job, outcome: Outcome) -> None:
        """Only pages count for 403s: many sites refuse their pictures to all but a browser."""
        refusals = self.refusals[job.host]
        if outcome.reason != BOT_CHECK and not (outcome.status == 403 and job.is_page):
            if outcome.state == SAVED and job.is_page and not self.has_stopped(job.host):
                refusals.note_welcome()
            return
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

    def _watch_copy(self, job: Job, outcome: Outcome) -> str:
        """Returns the new page, if it is one that differs from the copy."""
        damage, payload = self.damage.get(job.host) or Damage(0, 0), outcome.payload
        if outcome.state == SAVED and (not payload or payload.digest == job.digest):
            if job.is_page:
                damage.answered += 1
            return ""
        old = queries.row_of(self._db, job.id)
        if not old or not old.path:
            return ""
        page = _page_in(outcome)
        if old.media in types.PAGES:
            self._watch_page(old, outcome, page, damage)
        elif payload and payload.media in types.PAGES:
            self._watch_file(old, outcome, page, damage)
        if not self._is_forced and (disaster := damage.disaster()):
            self._stop(self.held_back, job.host, disaster)
        return page

    def _watch_page(self, old: Row, outcome: Outcome, page: str, damage: Damage) -> None:
        damage.answered += 1
        if outcome.state == SAVED and outcome.document:
            self._compare_text(old, outcome, page, damage)
        elif outcome.state == REDIRECT and not old.location:
            damage.note_redirect(old.url, split_fragment(outcome.location or "")[0])
        elif _is_lost(outcome) and outcome.status != 403 and _has_good_copy(old):
            damage.gone += 1
            damage.gone_example = _what_happened(old.url, outcome)

    def _compare_text(self, old: Row, outcome: Outcome, page: str, damage: Damage) -> None:
        stored = self._db.documents.get(old.id)
        if not stored or stored.original is None:
            return
        old_page = stored.original.decode(stored.codec, "replace")
        title, before, after = title_of(old_page), lines_of(old_page), lines_of(page)
        outcome.same_text = (title, before) == (title_of(page), after)
        if not outcome.same_text:
            change = TextChange(old.url, title, " ".join(before), " ".join(after))
            outcome.loses_text = change.loses_text
            known_lines = set(before)
            new_lines = [line for line in after if line not in known_lines]
            damage.note_text(change, _now_says(old.url, new_lines or after))

    def _watch_file(self, old: Row, outcome: Outcome, page: str, damage: Damage) -> None:
        """A file that is answered by a page has most likely gone, so it keeps its copy."""
        if self._is_forced:
            outcome.loses_text = True
            return
        if old.reason != TURNED_INTO_PAGE:
            damage.turned_files += 1
            damage.turned_example = _now_says(old.url, lines_of(page))
        outcome.state, outcome.reason, outcome.document = FAILED, TURNED_INTO_PAGE, None

    # Seeds

    def _answer_of_seed(self, job: Job, outcome: Outcome, new_page: str) -> SeedAnswer:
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
            page = new_page or _page_in(outcome)
            if is_login_page(page):
                return SeedAnswer(f"{_now_says(job.url, lines_of(page))}, and asks for a password")
        return SeedAnswer()

    def _watch_seeds(self, host: str) -> None:
        twin = host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"
        for name in self._good_seeds.keys() & {host, twin}:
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


def _page_in(outcome: Outcome) -> str:
    payload, document = outcome.payload, outcome.document
    if not (payload and document and payload.data and payload.media in types.PAGES):
        return ""
    return payload.data.decode(document.codec, "replace")


def _what_happened(url: str, outcome: Outcome) -> str:
    return f"{url} {'is' if outcome.state == SKIPPED else 'answers with'} {outcome.reason}"


def _now_says(url: str, lines: list[str]) -> str:
    text = " ".join(lines)
    quote = text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}..."
    return f'{url} now says "{quote}"' if quote else f"{url} is now a page without text"
