"""A server may note in our session which pages we have seen, and list them on the next.

No cookie shows that, so a few pages are asked for a second time, without the session. If all that
the session has added is links to pages that we have seen, the second answer is taken, and every
page of that host is then asked for both ways. If the session has added or changed anything else,
such as the language, the page is asked for with it once again.

One page says nothing of the next, which may need the session. That is why each is compared.
"""

import threading
from collections import Counter, defaultdict
from typing import NamedTuple

from spider.content.encoding import View
from spider.content.labels import labels_of
from spider.content.links import Kind
from spider.engine.messages import Response
from spider.fetch.examine import Outcome
from spider.fetch.requests import Requests
from spider.frontier.job import Job, SessionUse
from spider.policy.actions import signs_in
from spider.policy.busters import without_stamps
from spider.policy.canonical import Canonical
from spider.policy.changes import words_shown
from spider.policy.families import pattern_of
from spider.policy.rows import WORDS_OF_A_NOTICE

COMPARED_PAGE = 4  # of each pattern; by then a shop has some goods that we have looked at
MOST_PATTERNS = 8  # of one host


class Shown(NamedTuple):
    links: Counter[str]
    words: Counter[str]
    embedded: set[str]
    labels: dict[str, set[str]]  # the words of the links to each URL


def adds_only_a_trail(session: Shown, bare: Shown, seen: set[str]) -> bool:
    """A trail may name the front page by another address, but the page then links to that too."""
    entries = (session.links - bare.links).keys()
    titles = set[str]().union(*map(session.labels.__getitem__, entries))
    other_words = (session.words - bare.words).keys() - titles  # a heading, and perhaps prices
    return (
        bool(entries & seen)
        and entries <= seen | bare.links.keys()
        and bare.links <= session.links
        and session.embedded <= bare.embedded
        and len(other_words) <= WORDS_OF_A_NOTICE + len(entries)
        and (bare.words - session.words).total() <= WORDS_OF_A_NOTICE  # "Nothing seen yet"
    )


class Trails:
    """The workers share it. `_lock` guards what stands below it."""

    def __init__(self, requests: Requests, canonical: Canonical) -> None:
        self._requests = requests
        self._canonical = canonical
        self._lock = threading.Lock()
        self._pages = Counter[str]()  # by pattern
        self._comparisons = Counter[str]()  # by host
        self._with_session: dict[int, Shown] = {}  # by job, while it is asked for without

    def wants_another_try(self, job: Job, response: Response, outcome: Outcome) -> bool:
        """It sets the job's `session_use`, and the outcome's `had_session` and `shows_trail`."""
        if job.session_use is SessionUse.WITHHELD:
            will_do = self._will_do_without(job, outcome)
            job.session_use = SessionUse.SENT if will_do else SessionUse.NEEDED
            return not will_do
        if not (outcome.is_page and outcome.document) or job.session_use is SessionUse.NEEDED:
            return False
        if not self._requests.could_withhold_session(job, response):
            return False
        keeps_trail = job.host in self._requests.access.trails
        outcome.had_session = not keeps_trail
        if not (keeps_trail or self._is_turn_of(job)):
            return False
        shown = self._shown_in(outcome)
        if not self._requests.session.visited_among(shown.links):
            return False
        with self._lock:
            self._with_session[job.id], job.session_use = shown, SessionUse.WITHHELD
        job.etag, job.modified, job.must_read = None, None, True  # A 304 could not be compared.
        return True

    def _is_turn_of(self, job: Job) -> bool:
        """Only pages that are read for the first time count, so an update asks for no more."""
        if job.digest and not job.must_read:
            return False
        with self._lock:
            if self._comparisons[job.host] == MOST_PATTERNS:
                return False
            self._pages[pattern := pattern_of(job.url)] += 1
            is_its_turn = self._pages[pattern] == COMPARED_PAGE
            self._comparisons[job.host] += is_its_turn
        return is_its_turn

    def _will_do_without(self, job: Job, outcome: Outcome) -> bool:
        with self._lock:
            session = self._with_session.pop(job.id)
        if not (outcome.is_page and outcome.document):
            return False
        trails = self._requests.access.trails
        bare = self._shown_in(outcome)
        seen = self._requests.session.visited_among(session.links)
        outcome.shows_trail = adds_only_a_trail(session, bare, seen)
        if outcome.shows_trail and job.host not in trails:
            trails.append(job.host)
        return outcome.shows_trail or bare == session

    def _shown_in(self, outcome: Outcome) -> Shown:
        """Without the links that act, whose tokens belong to one session."""
        document, payload = outcome.document, outcome.payload
        assert document and payload
        shown = Shown(Counter(), Counter(), set(), defaultdict(set))
        view = View(payload.data or b"", document.codec)
        for url, link in zip(document.urls, document.links, strict=True):
            if link.kind & Kind.PAGE and not signs_in(url, logged_in=False):
                shown.links[target := self._canonical(url)] += len(link.starts)
                for label in labels_of(view, link):
                    shown.labels[target].update(label.text.split())
            elif link.kind & (Kind.ASSET | Kind.FRAME):
                shown.embedded.add(self._canonical(without_stamps(url, outcome.fetched_at or 0)))
        shown.words.update(words_shown(view.served.decode(document.codec, "replace")).split())
        return shown
