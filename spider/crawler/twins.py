"""Whether example.org and www.example.org are one site. Mostly they are, but a sample must say so.

Links to a seed's twin are left alone until the twin has been asked for the seed's own page.
Callers hold the crawl db's lock, which guards this object too.
"""

from spider.content.links import Kind
from spider.content.passages import passages_of, skeleton_of
from spider.content.urls import host_of, origin_of, target_of, www_twin
from spider.crawler.comparison import text_in
from spider.crawler.intake import Intake, Source
from spider.db.crawldb import CrawlDb
from spider.db.rows import Known
from spider.fetch.examine import Outcome
from spider.frontier.job import Job
from spider.policy import reasons
from spider.policy.scope import Scope
from spider.policy.states import REDIRECT, SAVED, SKIPPED

SHARED_TEXT = 0.5  # Two answers of one front page may differ in their news and advertisements.


class Twins:
    def __init__(self, db: CrawlDb, scope: Scope, intake: Intake) -> None:
        self._db, self._scope, self._intake = db, scope, intake
        self._seed_pages: dict[str, str] = {}  # by twin, since a seed may not be stored yet

    def probe(self, job: Job, outcome: Outcome | None) -> None:
        """For the twins that this answer is the first to link to."""
        links, self._intake.twin_links = self._intake.twin_links, []
        for twin, url in {host_of(url): url for url in links}.items():
            seed = self._seed_of(twin)
            # The twin is given no login, so its answer could not be like the seed's.
            if not seed or self._scope.may_be_logged_in:
                self._conclude(twin, is_same=True)
                continue
            if outcome and seed.id == job.id:
                self._seed_pages[twin] = text_in(outcome)
            self._intake.admit_one(
                Source(seed.id), origin_of(url) + target_of(seed.url), Kind.PROBE
            )

    def take_answer(self, job: Job, outcome: Outcome) -> None:
        """For a probe, or its robots.txt. If the twin cannot be had, the seed's host must serve."""
        if job.prerequisite and not outcome.incomplete:
            return
        if outcome.state == REDIRECT:
            is_same = host_of(outcome.location or "") == www_twin(job.host)
        elif outcome.state == SAVED:
            is_same = self._is_like_seed(job.host, text_in(outcome))
        else:
            is_same = outcome.incomplete or outcome.state == SKIPPED
        if job.prerequisite:  # The probe will never be asked for, and that is no failure.
            for probe in self._db.waiting_on(job.host):
                self._db.leave(probe, reasons.TWIN, None)
        self._conclude(job.host, is_same=is_same)
        if not job.prerequisite:
            outcome.state, outcome.incomplete, outcome.document = SKIPPED, False, None
            outcome.reason = reasons.TWIN if is_same else reasons.OTHER_HOST
            outcome.location = self._lead_on(self._db.entry(job.url)) if is_same else None

    def _seed_of(self, twin: str) -> Known | None:
        seeds = (self._db.find(url) for url in sorted(self._scope.seeds))
        own = (each for each in seeds if each and host_of(each.url) == www_twin(twin))
        return next((seed for seed in own if not seed.location), None)

    def _is_like_seed(self, twin: str, page: str) -> bool:
        seed = self._seed_of(twin)
        stored = self._db.documents.get(seed.id) if seed else None
        seed_page = self._seed_pages.pop(twin, "") or (stored.characters if stored else "")
        ours, theirs = (set(map(skeleton_of, passages_of(each).text)) for each in (seed_page, page))
        return sum(map(len, ours & theirs)) >= SHARED_TEXT * sum(map(len, ours | theirs))

    def _conclude(self, twin: str, *, is_same: bool) -> None:
        self._scope.learn_twin(twin, is_same=is_same)
        self._db.meta.twins = self._scope.twins
        self._db.forget_spellings()
        for scheme in ("http", "https"):
            for known in self._db.untried_under(f"{scheme}://{twin}/"):
                if is_same:
                    self._db.leave(known, reasons.TWIN, self._lead_on(known))
                else:
                    self._intake.judge_again(known)

    def _lead_on(self, known: Known) -> str:
        """Returns the URL as the seed's host spells it, which is now wanted in its place."""
        source = Source(self._db.referrer_of(known), None, known.depth, is_redirect=True)
        return self._intake.admit_one(source, known.url, known.kinds & ~Kind.PROBE).url
