"""URLs that only show another page again. Links to one lead to the real page.

Well-known parameters, such as ?replytocom=7, are simply dropped. For others we go by the page's
rel=canonical, but never on its word alone, since sites get that wrong: a copy must also have the
same words, load the same files and offer the same downloads. Where a page links to many variants of
itself, three are fetched, and the rest only if one of those is no copy.

The crawl db's lock guards all of this.
"""

from collections import defaultdict

from spider.content.links import Document, Kind, Link
from spider.content.text import text_of
from spider.content.types import DOWNLOAD_ENDINGS, ending_of
from spider.content.urls import host_of, index_twin, parameters_of
from spider.crawler.intake import Intake
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Known
from spider.fetch.examine import Outcome
from spider.frontier.job import Job
from spider.mirror import history
from spider.mirror.store import Store
from spider.policy import clutter
from spider.policy.opinions import Opinion
from spider.policy.scope import Scope
from spider.policy.states import SAVED

MANY_VARIANTS = 6
MOST_REMEMBERED = 10_000


class Copies:
    def __init__(self, db: CrawlDb, scope: Scope, intake: Intake) -> None:
        self._db = db
        self._scope = scope
        self._intake = intake
        # Of pages with variants, which may not be stored yet.
        self._fingerprints: dict[str, int] = {}
        self._differing: set[str] = set()  # pages of which a variant has been no copy

    def sort_out(self, url: str, document: Document) -> list[int]:
        """Change the document's links before they are admitted. Returns the samples' places."""
        variants = defaultdict[str, list[int]](list)
        real = document.canonical and self._scope.spelling_of(document.canonical)
        links, wanted = document.links, Kind.VISITED
        places = [
            at for at, to in enumerate(document.urls) if "?" in to and links[at].kind & wanted
        ]
        real_pages = clutter.real_pages([document.urls[at] for at in places], url)
        for at, target in zip(places, real_pages, strict=True):
            document.urls[at] = target
            if real and links[at].kind == Kind.PAGE and not links[at].opinion:
                variants[_added_parameter(real, target)].append(at)
        samples = []
        for name, places in variants.items():
            if name and len(urls := sorted({document.urls[at] for at in places})) >= MANY_VARIANTS:
                chosen = {urls[0], urls[len(urls) // 2], urls[-1]}
                if not self._have_differed(real, chosen):
                    samples += self._leave_to_samples(document, places, chosen)
        return samples

    def note_page(
        self, job: Job, document: Document, body: bytes, targets: list[Known], samples: list[int]
    ) -> None:
        """Call this once its links have been admitted."""
        real = document.canonical and self._scope.spelling_of(document.canonical)
        is_elsewhere = real and real != job.url and host_of(real) == job.host
        if is_elsewhere or job.digest:
            self._db.set_canonical(job.id, real if is_elsewhere else None)
        if not samples:
            return
        if real == job.url:
            if len(self._fingerprints) > MOST_REMEMBERED:
                self._fingerprints.clear()
            page = body.decode(document.codec, "replace")
            self._fingerprints[real] = _fingerprint(page, document.links, targets)
        for at in samples:
            self._db.add_sample(targets[at], real)
        for known, link in zip(targets, document.links, strict=True):
            if (
                link.opinion & Opinion.COPY
                and not known.kinds & Kind.FETCHED
                and not known.location
            ):
                self._db.lead_to(known, real)

    def take_answer(self, job: Job, outcome: Outcome, targets: list[Known]) -> None:
        """If a sample is no copy, the variants that were left to it are fetched after all."""
        is_unchanged = outcome.state == SAVED and not outcome.document and job.digest
        if is_unchanged or not (real := self._db.sampled_page(job.id)):
            return
        if (document := outcome.document) and outcome.payload and targets:
            page = (outcome.payload.data or b"").decode(document.codec, "replace")
            if _fingerprint(page, document.links, targets) == self._fingerprint_of(real):
                return
        self._differing.add(real)
        for known in self._db.left_as_copies_of(real):
            self._db.lead_to(known, None)
            self._intake.add_reason(known, Kind.PAGE)

    def _leave_to_samples(
        self, document: Document, places: list[int], chosen: set[str]
    ) -> list[int]:
        for at in places:
            if document.urls[at] not in chosen:
                document.links[at] = document.links[at]._replace(opinion=Opinion.COPY)
        return [at for at in places if document.urls[at] in chosen]

    def _have_differed(self, real: str, samples: set[str]) -> bool:
        """Whether any has had its turn, and was not found to be a copy."""
        for known in filter(None, (self._db.find(self._scope.spelling_of(url)) for url in samples)):
            if known.path:
                if _stored_fingerprint(self._db, known.id) != self._fingerprint_of(real):
                    return True
            elif known.fetched and not known.location:
                return True
        return real in self._differing

    def _fingerprint_of(self, url: str) -> int | None:
        known = None if url in self._fingerprints else self._db.find(url)
        return _stored_fingerprint(self._db, known.id) if known else self._fingerprints.get(url)


def fold(db: CrawlDb, store: Store) -> None:
    """At the end of a run: take out the new files that are copies, and lead their links on.

    Only now, because while workers run, either of two may be the first to arrive.
    """
    for row in queries.new_second_indexes(db):
        twin = queries.row_of(db, index_twin(row.url) or "")
        if twin and twin.state == SAVED and twin.digest == row.digest:
            _fold_into(db, store, row.url, twin.url)
    for url, real in queries.new_copies_by_canonical(db):
        fingerprint = _stored_fingerprint(db, db.entry(url).id)
        if fingerprint and fingerprint == _stored_fingerprint(db, db.entry(real).id):
            _fold_into(db, store, url, real)


def _fold_into(db: CrawlDb, store: Store, url: str, real: str) -> None:
    known = db.entry(url)
    history.take_out(db, store, known)
    db.turn_into_alias(known, real)


def _added_parameter(real: str, url: str) -> str:
    """The name of the one parameter that the URL has beyond the real page's, or else nothing."""
    if url.partition("?")[0] != real.partition("?")[0] or clutter.switches_in(url):
        return ""  # one language in thirty may be translated
    own, all = set(parameters_of(real)), set(parameters_of(url))
    return (all - own).pop()[0] if own < all and len(all - own) == 1 else ""


def _fingerprint(page: str, links: list[Link], targets: list[Known]) -> int:
    """Equal for pages with the same words, in any order, that load and offer the same files."""
    files = {
        known.id
        for known, link in zip(targets, links, strict=True)
        if link.kind & Kind.FREE or _is_download(known.url, link)
    }
    return hash((*sorted(text_of(page).split()), *sorted(files)))


def _is_download(url: str, link: Link) -> bool:
    """One with a query may be an export of the very variant that links to it."""
    is_file = "?" not in url and ending_of(url) in DOWNLOAD_ENDINGS
    return is_file and bool(link.kind & Kind.VISITED)


def _stored_fingerprint(db: CrawlDb, id: int) -> int | None:
    if not (stored := db.documents.get(id)) or stored.original is None:
        return None
    page, entries = stored.characters, db.by_ids(stored.targets)
    return _fingerprint(page, stored.links, [entries[target] for target in stored.targets])
