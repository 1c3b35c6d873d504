"""A server may note in our session which pages we have seen, and list them on the next.

No cookie shows that, so a few pages are asked for a second time, without the session. If all that
the session has added is links to pages that we have seen, the host gets it no more. If it has added
or changed anything else, such as the language, the page is asked for with it once again.
"""

import threading
from collections import Counter, deque
from typing import NamedTuple

from spider.content.links import Kind
from spider.engine.messages import Response
from spider.fetch.examine import Outcome
from spider.fetch.requests import Requests
from spider.frontier.job import Job
from spider.policy.actions import signs_in
from spider.policy.canonical import Canonical
from spider.policy.changes import words_shown
from spider.policy.families import pattern_of
from spider.policy.rows import WORDS_OF_A_NOTICE

COMPARED_PAGE = 4  # of each pattern; by then a shop has some goods that we have looked at
MOST_PATTERNS = 8  # of one host
PAGES_REMEMBERED = 200
WORDS_OF_AN_ENTRY = 20  # in a trail: a title, and perhaps a price


class Shown(NamedTuple):
    links: Counter[str]
    words: Counter[str]


def adds_only_a_trail(session: Shown, bare: Shown, seen: set[str]) -> bool:
    """A trail may also name the front page by another address, so half of it must be `seen`."""
    entries = session.links - bare.links
    is_of_seen_pages = entries and 2 * len(entries.keys() & seen) >= len(entries)
    return (
        bool(is_of_seen_pages)
        and bare.links <= session.links
        and (session.words - bare.words).total() <= WORDS_OF_AN_ENTRY * len(entries)
        and (bare.words - session.words).total() <= WORDS_OF_A_NOTICE  # "Nothing seen yet"
    )


class Trails:
    """The workers share it. `_lock` guards what stands below it."""

    def __init__(self, requests: Requests, canonical: Canonical) -> None:
        self._requests = requests
        self._canonical = canonical
        self._lock = threading.Lock()
        self._seen: deque[str] = deque(maxlen=PAGES_REMEMBERED)
        self._pages = Counter[str]()  # by pattern
        self._comparisons = Counter[str]()  # by host
        self._with_session: dict[int, Shown] = {}  # by job, while it is asked for without

    def wants_another_try(self, job: Job, response: Response, outcome: Outcome) -> bool:
        """It sets the job's `is_compared`, and the outcome's `had_session` and `shows_trail`."""
        if job.is_compared:
            job.is_compared = False
            return not self._will_do_without(job, outcome)
        if not (outcome.is_page and outcome.document):
            return False
        outcome.had_session = self._requests.could_withhold_session(job, response)
        with self._lock:
            self._seen.append(job.url)
            if not (outcome.had_session and self._is_turn_of(job)):
                return False
        shown = self._shown_in(outcome)
        with self._lock:
            if not shown.links.keys().isdisjoint(self._seen):
                self._with_session[job.id], job.is_compared = shown, True
        return job.is_compared

    def _is_turn_of(self, job: Job) -> bool:
        """Only pages that are read for the first time count, so an update asks for no more."""
        if job.host in self._requests.access.trails or (job.digest and not job.must_read):
            return False
        if self._comparisons[job.host] == MOST_PATTERNS:
            return False
        self._pages[pattern := pattern_of(job.url)] += 1
        is_its_turn = self._pages[pattern] == COMPARED_PAGE
        self._comparisons[job.host] += is_its_turn
        return is_its_turn

    def _will_do_without(self, job: Job, outcome: Outcome) -> bool:
        with self._lock:
            session, seen = self._with_session.pop(job.id), set(self._seen)
        if not (outcome.is_page and outcome.document):
            return False
        bare = self._shown_in(outcome)
        if adds_only_a_trail(session, bare, seen):
            outcome.shows_trail = True
            self._requests.access.trails.append(job.host)
        return outcome.shows_trail or bare == session

    def _shown_in(self, outcome: Outcome) -> Shown:
        """Without the links that act, whose tokens belong to one session."""
        document, payload = outcome.document, outcome.payload
        assert document and payload
        links = Counter[str]()
        for url, link in zip(document.urls, document.links, strict=True):
            if link.kind & Kind.PAGE and not signs_in(url, logged_in=False):
                links[self._canonical(url)] += len(link.starts)
        page = (payload.data or b"").decode(document.codec, "replace")
        return Shown(links, Counter(words_shown(page).split()))
