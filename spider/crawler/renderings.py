"""Takes in what a browser has made of a page: its links, and its text if scripts wrote that.

Such a text is kept as the page's *rendering*, and the page's file is written from it, so that it
can be read where no script runs. A *route*, such as /#/about, has a row and a file of its own.

The browser's threads call these. They take the crawl db's lock, and may raise `errands.Stopped`.
"""

import hashlib
import re
import time
from collections import Counter
from typing import NamedTuple

from spider.content import types
from spider.content.encoding import View
from spider.content.links import Document, Kind, Link
from spider.content.passages import passages_of, skeleton_of
from spider.content.read import read
from spider.content.text import anchor_texts, text_of
from spider.content.urls import origin_of, split_fragment
from spider.crawler.comparison import Comparison
from spider.crawler.discover import Discovered
from spider.crawler.errands import Errand, Errands
from spider.db import queries
from spider.db.documents import Stored
from spider.db.rows import Known, Row
from spider.fetch.examine import Outcome, unfollow
from spider.fetch.payload import Payload
from spider.frontier.job import Job
from spider.mirror import relink
from spider.policy import reasons
from spider.policy.actions import signs_in
from spider.policy.buttons import Why, says_it_acts
from spider.policy.changes import TextChange
from spider.policy.families import Worth
from spider.policy.marking import mark_actions
from spider.policy.opinions import Opinion
from spider.policy.states import SAVED

WORDS_OF_A_SHELL = 20
WORDS_OF_A_PASSAGE = 40
WORDS_OF_AN_ERROR = 150
_SAYS_ERROR = re.compile(r"\b(?:error|went wrong|could(?: not|n.t)|failed|unable)\b", re.I).search
# The readers drop a link's fragment, so in a snapshot the # of a route is written thus.
ROUTE_MARK = "%23spider-route%23"
_CONTENT_TYPE = "text/html; charset=utf-8"
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\s\u0e00-\u0eff\u3040-\u9fff]+")


class DomSnapshot(NamedTuple):
    url: str  # where the browser then was
    page: str  # without scripts
    has_loaded_data: bool = False  # in a way that does not work over file://
    unanswered: str = ""  # a request for data that the mirror could not answer


class Taken(NamedTuple):
    new_urls: int = 0
    is_rendered: bool = False
    is_new_text: bool = False
    trouble: str = ""


class Renderings:
    def __init__(self, errands: Errands) -> None:
        self._errands = errands
        self._space, self._db = errands.run.space, errands.run.space.db
        self._texts: set[int] = set()  # the db's lock guards it

    @property
    def may_be_logged_in(self) -> bool:
        """It only ever turns true, so it is read without the lock."""
        return self._space.scope.may_be_logged_in

    def begin(self) -> bool:
        """False if there is nothing to do: the site is in trouble, or nothing has changed."""
        with self._errands.locked():
            judge, meta = self._errands.run.judge, self._db.meta
            if judge.held_back or judge.blocked:
                return False
            is_same = meta.browsed_state == queries.state_of_copies(self._db) or (
                self._errands.run.was_browsed and not queries.may_change_what_scripts_do(self._db)
            )
            settings = self._space.settings
            must_retry = settings.refresh or (
                settings.browser and queries.browsing_troubles(self._db)
            )
            if not meta.is_browsing and (must_retry or not is_same):
                self._db.begin_browsing()
                self._errands.run.checkpoint()
            return meta.is_browsing

    def finish(self, *, failure: str) -> None:
        with self._errands.locked():
            self._errands.run.browser_failure = failure
            self._db.meta.is_browsing = False

    def note_visit(self, row: Row, trouble: str) -> None:
        with self._errands.locked():
            self._db.note_browsed(row.id, trouble)
            self._errands.run.checkpoint()

    def may_visit(self, row: Row) -> bool:
        """A row may be another seed's, or a route of a page that was never saved."""
        url, route = split_fragment(row.url)
        scope, kinds = self._space.scope, Kind.PAGE if route else row.kinds
        if route and scope.may_be_logged_in:
            as_path = f"{origin_of(url)}/{route.lstrip('#!/')}"
            if signs_in(as_path, logged_in=True):
                return False
        with self._errands.locked():
            page = queries.landing_row(self._db, url)
            is_saved = page and page.state == SAVED and page.media in types.PAGES
            return bool(is_saved) and scope.wants(row._replace(kinds=kinds))

    def pages_among(self, urls: list[str]) -> set[str]:
        """Those that are pages of the mirror, or are about to be."""
        with self._errands.locked():
            return {url for url in urls if is_page_of_the_mirror(self._known(url))}

    def only_repeat(self, urls: list[str]) -> bool:
        """Whether all these pages were found to show only what others do."""
        with self._errands.locked():
            members = [self._db.doubts.get(self._known(url).id) for url in urls]
        worths = [member.worth if member else None for member in members]
        return bool(worths) and all(worth is not None and worth <= Worth.REPEAT for worth in worths)

    def take_page(self, row: Row, snapshot: DomSnapshot) -> Taken:
        """For the page as it was once it had settled, before any of its controls was used."""
        document, payload = read_snapshot(snapshot, logged_in=self.may_be_logged_in)
        text = text_of(snapshot.page)
        with self._errands.locked():
            served = self._served(row)
            old = (
                self._db.documents.get(row.id)
                if row.kinds & Kind.ROUTE
                else served and served.rendering
            )
            if snapshot.has_loaded_data:
                self._db.meta.needs_server = True
        if not _is_made_by_scripts(text, _text_of(served), snapshot.has_loaded_data):
            return Taken(self._take_new_links(row, document, payload, Why.LOADED))
        why = f"after the mirror could not answer {snapshot.unanswered}"
        is_suspect = snapshot.unanswered and not self._space.settings.force
        if old and is_suspect and TextChange(row.url, old.characters, snapshot.page).loses_text:
            return Taken(trouble=f"lost its text {why}, so its old copy was kept")
        with self._errands.locked():
            found = self._take_links(row, document, payload)
            if row.kinds & Kind.ROUTE:
                self._keep_route(row, document, payload, found, text)
            else:
                self._keep_rendering(row, document, payload, found, text)
            fingerprint = hash(frozenset(map(skeleton_of, passages_of(snapshot.page).text)))
            is_new_text = fingerprint not in self._texts
            self._texts.add(fingerprint)
        looks_failed = snapshot.unanswered and looks_like_an_error(text, snapshot.unanswered)
        trouble = f"may show only an error, {why}" if looks_failed else ""
        return Taken(len(found.new_jobs), True, is_new_text, trouble)

    def take_links(self, row: Row, snapshot: DomSnapshot) -> int:
        """For links that have come and gone as its controls were used. Returns how many are new."""
        return self._take_new_links(
            row, *read_snapshot(snapshot, logged_in=self.may_be_logged_in), Why.WANTED
        )

    def _take_new_links(self, row: Row, document: Document, payload: Payload, why: Why) -> int:
        """No stored document will hold these links, so only being asked for keeps them linked."""

        def is_wanted(url: str, link: Link) -> bool:
            known = self._known(url)
            is_new = not (is_barred(known) or known.kinds & (Kind.FETCHED | Kind.ROUTE))
            return is_new and may_be_asked_for(url, link, why, logged_in=self.may_be_logged_in)

        with self._errands.locked():
            pairs = zip(document.urls, document.links, strict=True)
            wanted = [(url, link) for url, link in pairs if is_wanted(url, link)]
            document.urls = [url for url, _ in wanted]
            document.links = [link._replace(kind=link.kind | Kind.ASKED) for _, link in wanted]
            document.guesses, document.page_guesses = [], []
            found = self._take_links(row, document, payload)
            return len(found.new_jobs) + sum("#" in known.url for known in found.targets)

    # With the lock

    def _known(self, url: str) -> Known:
        return self._db.find(self._space.scope.spelling_of(url)) or Known(0, url)

    def _served(self, row: Row) -> Stored | None:
        page = queries.landing_row(self._db, split_fragment(row.url)[0])
        return self._db.documents.get(page.id) if page else None

    def _take_links(self, row: Row, document: Document, payload: Payload) -> Discovered:
        served, settings = self._served(row), self._space.settings
        says_nofollow = document.nofollow and not (settings.no_robots or settings.follow_nofollow)
        if says_nofollow or (
            served and any(link.opinion & Opinion.NOFOLLOW for link in served.links)
        ):
            unfollow(document)
        for at, url in enumerate(document.urls):
            # A script may have taken away the marks by which the link was known for an action.
            if is_barred(known := self._known(url)) and not known.kinds & Kind.FETCHED:
                link = document.links[at]
                kind = known.kinds & (Kind.ACTION | Kind.LIVE) or link.kind
                document.links[at] = link._replace(kind=kind, opinion=known.opinions & Opinion.BARS)
        job = Job(row.id, split_fragment(row.url)[0], row.host, row.kinds, row.depth)
        found = self._space.discovery.take_rendered(job, document, payload)
        found.new_jobs += self._space.doubt.after_answer(row.host)
        self._errands.frontier.schedule(found.new_jobs)
        for known in found.targets:
            if "#" in known.url and not (known.path or known.location):
                # Until it has a file, it leads to its page and the fragment.
                self._db.lead_to(known, known.url)
        return found

    def _keep_rendering(
        self, row: Row, document: Document, payload: Payload, found: Discovered, text: str
    ) -> None:
        db, known = self._db, self._db.entry(row.url)
        stored, targets = db.documents.get(row.id), tuple(target.id for target in found.targets)
        if not stored or known.waiting or _is_as_before(stored.rendering, targets, text):
            return
        rendering = Stored.of(document, found.targets, payload.data)
        db.note_rendered(known)
        db.put_document(row.id, stored._replace(rendering=rendering))
        relink.write_again(db, self._space.store, known, assume_saved=True)

    def _keep_route(
        self, row: Row, document: Document, payload: Payload, found: Discovered, text: str
    ) -> None:
        targets = tuple(target.id for target in found.targets)
        if _is_as_before(self._db.documents.get(row.id), targets, text):
            return
        job = Job(row.id, row.url, row.host, row.kinds, row.depth, digest=row.digest)
        outcome = Outcome(SAVED, reasons.RENDERED, fetched_at=time.time())
        outcome.content_type, outcome.payload, outcome.document = _CONTENT_TYPE, payload, document
        saver = self._errands.run.keeper.saver
        documents = self._db.documents
        comparison = Comparison(documents.packed(row.id), documents.get(row.id))
        if saver.save(job, outcome, found, comparison):
            self._errands.frontier.charge()


def read_snapshot(snapshot: DomSnapshot, *, logged_in: bool) -> tuple[Document, Payload]:
    data = snapshot.page.encode(errors="replace")
    document, view = read(data, snapshot.url, _CONTENT_TYPE, types.HTML), View(data, "utf-8")
    for at, (url, link) in enumerate(zip(list(document.urls), list(document.links), strict=True)):
        page, mark, route = url.partition(ROUTE_MARK)
        if mark and link.kind & Kind.VISITED:
            labels = anchor_texts(view, link) if logged_in else []
            kind = Kind.ACTION if any(map(says_it_acts, labels)) else Kind.ROUTE
            document.urls[at], document.links[at] = f"{page}#{route}", link._replace(kind=kind)
            document.add_unwritten(page, Kind.PAGE)
    mark_actions(document, data, logged_in=logged_in)
    return document, Payload(types.HTML, len(data), hashlib.sha256(data).hexdigest(), data)


def may_be_asked_for(url: str, link: Link, why: Why, *, logged_in: bool) -> bool:
    """For a link that only a snapshot has."""
    errand = Errand(url, "", Why.LOADED if link.kind & (Kind.PAGE | Kind.ROUTE) else why)
    if link.kind & Kind.ASSET:
        errand = errand._replace(destination="image")
    is_refused = link.opinion & Opinion.OBJECTIONS or errand.refusal(logged_in=logged_in)
    return bool(link.kind & (Kind.FETCHED | Kind.ROUTE)) and not is_refused


def is_page_of_the_mirror(known: Known) -> bool:
    is_held = known.path or known.waiting or known.location
    is_page = types.expected_type(known.path or known.url) in types.PAGES
    return bool(is_held and known.kinds & (Kind.SEED | Kind.VISITED) and is_page)


def may_act(url: Known | Row) -> bool:
    acts = url.opinions & (Opinion.ACTS | Opinion.HELD)
    return bool(acts or url.kinds & (Kind.ACTION | Kind.LIVE))


def is_barred(known: Known) -> bool:
    return bool(known.kinds & (Kind.ACTION | Kind.LIVE) or known.opinions & Opinion.BARS)


def is_shell(page: str) -> bool:
    """Whether it has so few words that its scripts may well write the rest."""
    start = page[: page.find("<body") + 4096]  # It mostly has enough, and is quick to parse.
    return all(len(_WORD.findall(text_of(each))) < WORDS_OF_A_SHELL for each in (start, page))


def looks_like_an_error(text: str, unanswered: str) -> bool:
    """Many a sound page asks in vain too, for a counter or a file that it can do without."""
    words = len(_WORD.findall(text))
    is_bare = words < WORDS_OF_A_SHELL and not unanswered.startswith("GET ")
    return is_bare or (words < WORDS_OF_AN_ERROR and bool(_SAYS_ERROR(text)))


def _text_of(stored: Stored | None) -> str:
    return text_of(stored.characters) if stored else ""


def _is_as_before(old: Stored | None, targets: tuple[int, ...], text: str) -> bool:
    """Its bytes would not do to compare, because scripts make up ids."""
    return old is not None and set(old.targets) == set(targets) and _text_of(old) == text


def _is_made_by_scripts(text: str, served_text: str, has_loaded_data: bool) -> bool:
    """A rendering runs no scripts, so a page that can be read without one is better as it is."""
    served = Counter(_WORD.findall(served_text))
    had, gained = served.total(), (Counter(_WORD.findall(text)) - served).total()
    if gained > had:
        return had < WORDS_OF_A_SHELL or has_loaded_data
    return has_loaded_data and gained >= max(WORDS_OF_A_PASSAGE, had / 3)
