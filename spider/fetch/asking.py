"""Asks for a few URLs and saves nothing, as the crawl itself or as a visitor who has no login.

Each call runs a fetcher of its own, so robots.txt and politeness apply, and the loop does the work.
"""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property

from spider.config.headers import is_credential
from spider.config.plugins import Plugins
from spider.content import types
from spider.content.links import Kind, UnreadableError
from spider.content.read import read
from spider.content.urls import host_of, origin_of, split_fragment
from spider.engine.body import Body
from spider.engine.decoding import decode
from spider.engine.messages import FetchError, Request, Response
from spider.fetch.attempts import Attempts
from spider.fetch.cookies import Jars
from spider.fetch.examine import Outcome, by_status
from spider.fetch.fetcher import Fetcher
from spider.fetch.logs import LogEntry, log_entry
from spider.fetch.monitor import Monitor
from spider.fetch.options import FetchOptions
from spider.fetch.requests import Access, Requests
from spider.fetch.session import is_choice
from spider.frontier.hosts import HostState
from spider.frontier.job import ASSETS, Job
from spider.policy import marking, marks, reasons
from spider.policy.actions import signs_in
from spider.policy.canonical import Canonical
from spider.policy.disaster import looks_like_login
from spider.policy.marks import Answer
from spider.policy.states import REDIRECT, SAVED, SKIPPED

LARGEST = 2 * 1024 * 1024  # So much of a page is looked at.
MOST_REDIRECTS = 5


def answer_in(url: str, data: bytes, content_type: str, media: str) -> Answer:
    """For a URL that was shown. Of a file, only that counts."""
    if media not in (*types.PAGES, types.JSON):
        return Answer(frozenset([marks.SHOWN, f" {media}"]), status=200)
    codec, offer = "utf-8", ""
    with suppress(UnreadableError):
        document = read(data := data[:LARGEST], url, content_type, media)
        codec = document.codec
        if media in types.PAGES and marking.offers_to_log_out(document, data):
            offer = marks.OFFERS_LOGOUT
        elif media in types.PAGES and any(map(looks_like_login, document.urls)):
            offer = marks.OFFERS_LOGIN
    text = data.decode(codec, "replace")
    return Answer(marks.traits_of(text, offer), text, 200)


def start_of_body(response: Response, size: int) -> bytes:
    data = bytearray()
    with response.body.open() as served, suppress(FetchError):  # It may have been cut short.
        for piece in decode([served.read()], response.coding):
            data += piece
            if len(data) > size:
                break
    return bytes(data)


class _Glances(Requests):
    """Requests for no more than the start of a body, which stays in memory."""

    def make(self, job: Job) -> Request:
        request = super().make(job)
        request.on_head = None
        if not job.prerequisite:
            is_page = types.expected_type(job.url) in (*types.PAGES, types.JSON)
            request.body = Body(limit=LARGEST if is_page else 1024, truncate=True)
        return request


class Asker:
    """The caller's thread becomes the loop's. A worker sets only its job's key of each dict."""

    def __init__(
        self,
        options: FetchOptions,
        canonical: Canonical,
        access: Access,
        jars: Jars,
        log: Callable[[LogEntry], None],
    ) -> None:
        self.hosts: dict[str, HostState] = {}  # handed from each fetcher to the next
        self._options = options.without_limits()
        self._canonical = canonical
        self._access, self._jars = access, jars
        self._log = log
        self._fetcher: Fetcher | None = None
        self._is_stopped = self._is_visitor = False
        self._answers: dict[str, Answer] = {}
        self._first_status: dict[str, int] = {}  # of those that have redirected

    @cached_property
    def _member(self) -> Requests:
        return _Glances(self._options, self._access, self._jars, "")

    @cached_property
    def _visitor(self) -> Requests:
        harmless = [line for line in self._options.request.header if not is_credential(line)]
        # The visitor must read the site in the same language.
        choices = Jars.of(each for each in self._jars.kept.all() if is_choice(each.value or ""))
        options = self._options._replace(request=self._options.request._replace(header=harmless))
        return _Glances(options, replace(self._access, logins={}), choices, "")

    def ask(self, urls: list[str], *, as_visitor: bool) -> dict[str, Answer]:
        """A URL is left out if the site has not answered for it, as in an outage."""
        requests = self._visitor if as_visitor else self._member
        self._answers, self._first_status, self._is_visitor = {}, {}, as_visitor
        with closing(Fetcher(self._options, requests)) as fetcher:
            self._fetcher, self._frontier, plugins = fetcher, fetcher.frontier, Plugins([])
            self._attempts = Attempts(
                self._options, fetcher.frontier, requests, plugins, self._canonical, Monitor()
            )
            fetcher.restore_hosts(self.hosts)
            fetcher.frontier.schedule(
                [Job(id, url, host_of(url), Kind.PAGE, 0, ASSETS) for id, url in enumerate(urls, 1)]
            )
            if urls and not self._is_stopped:
                fetcher.run(self, Monitor())
            for host, state in fetcher.host_states().items():
                pages = self.hosts[host].pages if host in self.hosts else 0
                self.hosts[host] = replace(state, pages=pages, slow=False)
        return {} if self._is_stopped else self._answers

    def stop(self) -> None:
        """From any thread."""
        self._is_stopped = True
        if self._fetcher:
            self._fetcher.loop.stop()

    # On a worker's thread

    def handle(self, job: Job, response: Response | None) -> None:
        if job.prerequisite or not response:
            outcome = self._attempts.examine(job, response)
        else:
            outcome = by_status(response) or Outcome(SAVED, reasons.OK)
            outcome.status, outcome.elapsed = response.status or None, response.elapsed
            if outcome.state == REDIRECT and self._follows(job, outcome):
                outcome.retry_in = 0.0
                self._first_status.setdefault(job.url, response.status)
            elif not outcome.incomplete and outcome.state != SKIPPED:
                self._answers[job.url] = self._answer_of(job, response, outcome)
            who = "without" if self._is_visitor else "with"
            outcome.state = f"asked {who} the login"
            self._log(log_entry(job, outcome, response.received))
            if outcome.retry_in is not None:
                job.via = split_fragment(outcome.location or "")[0]
        self._attempts.give_back(job, response, outcome)

    def checkpoint(self) -> None:
        """There is nothing to keep."""

    def _follows(self, job: Job, outcome: Outcome) -> bool:
        """A gate may give a new visitor a cookie, and send them back."""
        target, origin = split_fragment(outcome.location or "")[0], origin_of(job.url)
        rules = self._frontier.robots_of(job.host, origin)
        is_allowed = origin_of(target) == origin and not (rules and not rules.allows(target))
        is_safe = target == job.url or (self._is_visitor and not signs_in(target, logged_in=True))
        job.redirects += 1
        return is_allowed and is_safe and job.redirects <= MOST_REDIRECTS

    def _answer_of(self, job: Job, response: Response, outcome: Outcome) -> Answer:
        if outcome.state != SAVED or job.via not in ("", job.url):
            return Answer(status=self._first_status.get(job.url, response.status))
        content_type = response.headers.get("content-type", "")
        media = types.named_type(content_type) or types.expected_type(job.url)
        return answer_in(job.url, start_of_body(response, LARGEST), content_type, media)
