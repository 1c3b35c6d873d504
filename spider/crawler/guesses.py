"""Guesses: strings in a script that look like files or pages.

Such a string may count from a bundle's public path, from the script, from the page that loads it,
or from the site's folder, so each of those is tried in turn. Many are no URLs at all, and those
come in families, such as a table of 500 emoji, so all are left to `crawler.doubt`.

The crawl db's lock guards all of this.
"""

from collections.abc import Iterable
from dataclasses import replace

from spider.content.links import Document, Kind
from spider.content.types import ASSET_ENDINGS, DATA_ENDINGS, ending_of
from spider.content.urls import USUAL_ICON, USUAL_SITEMAP, folder_of, origin_of, resolve, target_of
from spider.crawler.intake import Intake, Source
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Guess, Known
from spider.fetch.examine import Outcome
from spider.frontier.job import Job, Loader
from spider.policy import reasons
from spider.policy.families import MAX_GUESS_HOPS
from spider.policy.scope import Scope
from spider.policy.states import FAILED, GONE, REDIRECT, SAVED, SKIPPED

_ICO = b"\0\0\1\0"


class Guesser:
    def __init__(self, db: CrawlDb, scope: Scope, intake: Intake) -> None:
        self._db = db
        self._scope = scope
        self._intake = intake
        self._asset_origins: set[str] = set()

    def take_guesses(self, job: Job, source: Source, document: Document) -> None:
        is_far_fetched = job.is_guess and job.hops >= MAX_GUESS_HOPS
        if self._scope.options.no_guess or is_far_fetched:
            return
        script, page = document.base, Loader.of(source.context).base
        site = (page and self._scope.root_of(page)) or f"{origin_of(job.url)}/"
        public = document.public_path and resolve(page or script, document.public_path)
        for text in document.guesses:
            bases = (public, _folder_above(script, text), script, page, site)
            self._guess(job, source, Kind.GUESS, text, bases)
        for text in document.page_guesses:
            self._guess(job, source, Kind.SCRIPTED, text, (page, site, script))

    def take_answer(self, job: Job, known: Known, outcome: Outcome) -> None:
        """A wrong guess is no failure, and what was sent in its place is not kept."""
        is_wrong = not known.path and _is_wrong(known, outcome)
        if is_wrong and outcome.incomplete:  # A 503 does not say that nothing is there.
            outcome.reason = reasons.UNANSWERED_GUESS.of(outcome.reason)
        elif is_wrong:
            cause = reasons.ANSWERED_BY_PAGE if outcome.state == SAVED else outcome.reason
            outcome.reason = reasons.WRONG_GUESS.of(cause)
            self._db.note_miss(known)
        if is_wrong:
            outcome.state, outcome.incomplete, outcome.document = SKIPPED, False, None
        # A redirect leads as often as not to a page for all that is missing.
        if is_wrong or (outcome.state == REDIRECT and job.is_guess):
            self._try_fallbacks(job, known)

    def pass_over(self, known: Known) -> None:
        """This guess is not to be tried, but its string may mean another URL."""
        self._try_fallbacks(self._db.job_of(known), known)

    def _try_fallbacks(self, job: Job, known: Known) -> None:
        for guess in self._db.fallbacks_of(known):
            depth = known.depth if guess.kind == Kind.GUESS else known.depth - 1
            source = Source(guess.source, job.referrer, depth, max(job.hops - 1, 0), job.context)
            self._try(source, guess)

    def _guess(
        self, job: Job, source: Source, kind: int, text: str, bases: Iterable[str | None]
    ) -> None:
        candidates = dict.fromkeys(resolve(base, text) for base in bases if base)
        allowed = [url for url in candidates if url and self._may_guess(url, kind)]
        self._try(source, Guess(allowed, kind, job.id))

    def _may_guess(self, url: str, kind: int) -> bool:
        """Another host only if a page is known to load something from it."""
        if self._scope.has_host(url):
            return True
        if kind != Kind.GUESS or not self._scope.options.external_assets:
            return False
        origin = origin_of(url)
        if origin not in self._asset_origins and queries.has_asset_on(self._db, origin):
            self._asset_origins.add(origin)
        return origin in self._asset_origins

    def _try(self, source: Source, guess: Guess) -> None:
        """Try the first candidate, and leave word to try the next if that one is wrong."""
        for n, url in enumerate(guess.urls):
            known = self._intake.admit_one(replace(source, is_doubted=True), url, guess.kind)
            self._db.add_guess(guess.source, known)
            if known.waiting and not known.path and (rest := guess.urls[n + 1 :]):
                self._db.add_fallback(known.id, guess._replace(urls=rest))
            if known.path or known.waiting:
                return


def _folder_above(script: str, text: str) -> str | None:
    """In /_next/static/main.js, "static/a.js" most likely counts from /_next/."""
    first, slash, _ = text.partition("/")
    above, is_in_path, _ = folder_of(script).rpartition(f"/{first}/")
    return f"{above}/" if first and slash and is_in_path and above.count("/") > 1 else None


def _is_wrong(known: Known, outcome: Outcome) -> bool:
    kinds = known.kinds
    if kinds & Kind.FETCHED == Kind.SCRIPTED:
        return outcome.state in (GONE, FAILED) and not outcome.incomplete
    if kinds & Kind.ASKED and outcome.is_page:  # an application gives that for any file it lacks
        return ending_of(known.url) in ASSET_ENDINGS | DATA_ENDINGS
    return kinds & Kind.FETCHED == Kind.GUESS and (
        outcome.is_no_asset or _is_not_the_usual_thing(known.url, outcome)
    )


def _is_not_the_usual_thing(url: str, outcome: Outcome) -> bool:
    """Nothing on the site has named these, so the answer itself must show that it is one."""
    if outcome.state != SAVED or not outcome.payload:
        return False
    if target_of(url) == USUAL_SITEMAP:
        return not (outcome.document and outcome.document.is_sitemap)
    is_icon = outcome.content_type.startswith("image/") or outcome.payload.start[:4] == _ICO
    return target_of(url) == USUAL_ICON and not is_icon
