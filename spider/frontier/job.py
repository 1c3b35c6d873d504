"""One URL on its way through a crawl."""

import json
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from spider.content.links import Kind
from spider.content.types import DOWNLOAD_ENDINGS, ending_of
from spider.content.urls import origin_of
from spider.policy.calls import Call, without_key
from spider.policy.reasons import Reason

# Lower goes first. Assets come before pages, so that a partial mirror looks right, and so do
# downloads, because a signed link to one may expire.
PREREQUISITES, PROBE, RETRY_NEXT, SEEDS, ASSETS, PAGES, GUESSES, OLD_FAILURES = range(-3, 5)
# A doubted URL waits in the crawl db, first without a family and then with one, until it is
# released as a sample: see `crawler.doubt`.
SAMPLES, SUSPECTED, DOUBTED = range(5, 8)
MOST_SETBACKS = 5


def priority_of(url: str, kinds: int) -> int:
    if kinds & Kind.SEED:
        return SEEDS
    if kinds & (Kind.ASSET | Kind.FRAME | Kind.PROBE):
        return ASSETS
    if not kinds & (Kind.VISITED | Kind.SITEMAP):
        return GUESSES
    return ASSETS if kinds & Kind.ATTACHMENT or ending_of(url) in DOWNLOAD_ENDINGS else PAGES


class Loader(NamedTuple):
    """What a script or style sheet takes from the page that loads it."""

    base: str = ""
    import_map: str = ""  # a key of `db.meta`
    codec: str = ""
    call: Call | None = None  # how a script has asked for it
    referrer_policy: str = ""

    @classmethod
    @lru_cache(256)
    def of(cls, context: str | None) -> "Loader":
        loader = cls(*json.loads(context)) if context else cls()
        return loader._replace(call=Call(*loader.call)) if loader.call else loader


class Prerequisite(Enum):
    """What must be done for a host before any of its URLs."""

    LOOK_UP = auto()  # to learn its queue key, if that is the IP address
    ROBOTS = auto()


class SessionUse(Enum):
    """Whether a try goes with the site's session: see `fetch.trails`."""

    SENT = auto()
    WITHHELD = auto()  # to compare the two answers
    NEEDED = auto()  # as that comparison has shown


@dataclass(slots=True, eq=False)
class Job:
    """One thread has a job at a time: whoever took it last from a queue."""

    # From the crawl db, in the order of `crawldb.JOB_FIELDS`
    id: int
    url: str
    host: str
    kinds: int = 0
    depth: int = 0
    priority: int = PREREQUISITES
    weight: float = 0.0
    hops: int = 0  # links in a row that cost no depth
    context: str | None = None  # for an asset, or a link with a policy: a `Loader`, as JSON
    etag: str | None = None
    modified: str | None = None
    digest: str | None = None
    interval: float | None = None
    must_read: bool = False  # read it for links even if it has not changed
    written: str | None = None  # its path and query, if a link spelt their escapes otherwise
    referrer: str | None = None
    # Of this run alone
    prerequisite: Prerequisite | None = None
    queue_key: str = ""  # its host, or that host's address: what shares its connections
    via: str = ""  # what to ask for instead, after a redirect that stays with this URL
    redirects: int = 0
    failures: int = 0
    setbacks: int = 0  # tries that ended badly over HTTP/2, whether or not they were failures
    has_part: bool = False  # a try broke off, and left what it had in the spool
    started: bool = False
    refusal: Reason | None = None  # why it is not to be fetched after all
    # The offered cookies that it is to be tried with, by name: see `fetch.session`.
    cookie_tries: list[tuple[str, ...]] = field(default_factory=list)
    has_tried_cookies: bool = False
    has_retried_cookies: bool = False
    session_use: SessionUse = SessionUse.SENT
    notice: str = ""  # the digest of the page by which it was turned away
    last_failure: Reason | None = None

    @property
    def is_page(self) -> bool:
        return is_page(self.kinds)

    @property
    def avoids_http2(self) -> bool:
        """Some servers fail over HTTP/2 for only a few URLs. This also bounds the free tries."""
        return self.setbacks >= MOST_SETBACKS or (self.setbacks > 0 and self.failures > 1)

    @property
    def is_guess(self) -> bool:
        return self.kinds & Kind.FETCHED == Kind.GUESS

    @property
    def url_to_ask(self) -> str:
        if self.via or not self.written:
            return self.via or self.plain_url
        return without_key(origin_of(self.url) + self.written)

    @property
    def plain_url(self) -> str:
        """Without the key of a script's call."""
        return without_key(self.url) if self.kinds & Kind.ASKED else self.url

    @property
    def call(self) -> Call | None:
        return Loader.of(self.context).call if self.kinds & Kind.ASKED else None

    def context_for(self, target: str | None = None) -> str | None:
        """For its links, or for where it redirects. Only there do a call's headers go along."""
        if not (call := self.call):
            return self.context
        goes_along = target and origin_of(target) == origin_of(self.url) and call.body is None
        return (
            self.context if goes_along else json.dumps(Loader.of(self.context)._replace(call=None))
        )


def is_page(kinds: int) -> bool:
    """Whether a reader goes to it, as opposed to a page loading it."""
    return bool(kinds & (Kind.SEED | Kind.VISITED)) and not kinds & (Kind.ASSET | Kind.FRAME)
