"""Guesses: strings in a script that look like files or pages.

Such a string may count from a bundle's public path, from the script, from the page that loads it,
or from the site's folder, so each of those is tried in turn. Many are no URLs at all, and those
come in families, such as a table of 500 emoji. So only a few of a family are tried, and each hit
earns it more tries.

The crawl db's lock guards all of this.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from spider.content.links import Document, Kind
from spider.content.types import ASSET_ENDINGS, DATA_ENDINGS, ending_of
from spider.content.urls import folder_of, host_of, origin_of, resolve
from spider.crawler.intake import Intake, Source
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Guess, Known
from spider.fetch.examine import Outcome
from spider.frontier.job import Job, Loader
from spider.policy import reasons, traps
from spider.policy.scope import Scope
from spider.policy.states import FAILED, GONE, REDIRECT, SAVED, SKIPPED

MISSES_IN_ONE_FOLDER = 10
MISSES_OF_ONE_SHAPE = 40  # strings such as a.jpg and b.jpg, whichever folders they were tried in
MISSES_OF_ONE_NAME = 15  # such as the data that a router may keep beside each page
TRIES_FOR_A_HIT = 8


@dataclass
class _Family:
    tries_left: int
    waiting: set[int] = field(default_factory=set)  # the ids of those that have no answer yet


class Guesser:
    def __init__(self, db: CrawlDb, scope: Scope, intake: Intake) -> None:
        self._db = db
        self._scope = scope
        self._intake = intake
        self._by_folder = defaultdict[str, _Family](lambda: _Family(MISSES_IN_ONE_FOLDER))
        self._by_shape = defaultdict[str, _Family](lambda: _Family(MISSES_OF_ONE_SHAPE))
        self._by_name = defaultdict[str, _Family](lambda: _Family(MISSES_OF_ONE_NAME))
        self._asset_origins: set[str] = set()
        self._counted: dict[int, list[_Family]] = {}

    def take_guesses(self, job: Job, source: Source, document: Document) -> None:
        is_far_fetched = job.is_guess and job.hops >= traps.MAX_GUESS_HOPS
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
        if is_wrong:
            cause = reasons.ANSWERED_BY_PAGE if outcome.state == SAVED else outcome.reason
            outcome.state, outcome.reason = SKIPPED, reasons.WRONG_GUESS.of(cause)
            outcome.incomplete, outcome.document = False, None
        for family in self._counted.get(known.id, ()):
            if known.id in family.waiting and outcome.state == SAVED:
                family.tries_left += 1 + TRIES_FOR_A_HIT
            family.waiting.discard(known.id)
        # A redirect leads as often as not to a page for all that is missing.
        has_missed = is_wrong or (outcome.state == REDIRECT and job.is_guess)
        for guess in self._db.take_waiting_guesses(known, has_missed=has_missed):
            depth = known.depth if guess.kind == Kind.GUESS else known.depth - 1
            source = Source(guess.source, job.referrer, depth, max(job.hops - 1, 0), job.context)
            self._try(source, guess)

    def _guess(
        self, job: Job, source: Source, kind: int, text: str, bases: Iterable[str | None]
    ) -> None:
        candidates = dict.fromkeys(resolve(base, text) for base in bases if base)
        allowed = [url for url in candidates if url and self._may_guess(url, kind)]
        shape = f"{job.host} {text.partition('?')[0].rpartition('/')[0]} {ending_of(text)}"
        self._try(source, Guess(allowed, kind, shape, job.id))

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
            folder = f"{folder_of(url)} {ending_of(url)}"
            name = f"{host_of(url)} {url.removeprefix(folder_of(url))}"
            families = [self._by_folder[folder], self._by_shape[guess.shape], self._by_name[name]]
            known = self._db.find(self._scope.spelling_of(url))
            is_new = not known or not (known.waiting or known.fetched)
            if is_new and (spent := [family for family in families if family.tries_left <= 0]):
                if all(family.waiting for family in spent):  # one of them may yet be a hit
                    rest = guess._replace(urls=guess.urls[n:], is_held=True)
                    self._db.add_waiting_guess(max(spent[0].waiting), rest)
                    return
                continue
            known = self._intake.admit_one(source, url, guess.kind)
            self._db.add_guess(guess.source, known)
            if known.path:
                return
            self._count(known, families)
            if known.waiting:
                if guess.urls[n + 1 :]:
                    rest = guess._replace(urls=guess.urls[n + 1 :], is_held=False)
                    self._db.add_waiting_guess(known.id, rest)
                return

    def _count(self, known: Known, families: list[_Family]) -> None:
        """One that an earlier run found wrong counts too, or each update would try ten more."""
        if known.id not in self._counted and (known.waiting or known.fetched):
            self._counted[known.id] = families
            for family in families:
                family.tries_left -= 1
                if known.waiting:
                    family.waiting.add(known.id)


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
    return kinds & Kind.FETCHED == Kind.GUESS and outcome.is_no_asset
