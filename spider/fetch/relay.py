"""Makes a browser's requests for it, one by one, and hands back each answer as it came.

So a page can be opened at its real address, and still only the loop speaks to the site, at its
pace and under its robots.txt. Nothing is saved, no redirect is followed, and the caller decides
what may be asked.
"""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from typing import NamedTuple

from spider.config.plugins import Plugins
from spider.content.links import Kind
from spider.content.urls import host_of
from spider.engine.body import Body
from spider.engine.messages import Fault, Headers, Request, Response
from spider.fetch.asking import start_of_body
from spider.fetch.attempts import Attempts
from spider.fetch.cookies import Jars
from spider.fetch.examine import Outcome, by_status
from spider.fetch.fetcher import Fetcher
from spider.fetch.monitor import Monitor
from spider.fetch.options import FetchOptions
from spider.fetch.requests import Access, Requests
from spider.frontier.job import ASSETS, Job, Loader
from spider.policy import reasons
from spider.policy.calls import Call
from spider.policy.canonical import Canonical
from spider.policy.reasons import Reason
from spider.policy.states import SAVED

LARGEST = 16 * 1024 * 1024  # So much of a body is passed on, which is enough of a film.
_OF_THE_WIRE = ("content-encoding", "content-length", "transfer-encoding", "connection")


class Relayed(NamedTuple):
    status: int = 0  # 0 if there is no answer
    headers: Headers = []  # noqa: RUF012
    body: bytes = b""
    reason: Reason = reasons.STOPPED


class _Relayed(Requests):
    def make(self, job: Job) -> Request:
        request = super().make(job)
        if not job.prerequisite:
            request.on_head, request.body = None, Body(limit=LARGEST, truncate=True)
        return request


class Relay:
    """Any thread may ask. `_waiting` gets and loses each key in one step, so it needs no lock."""

    def __init__(
        self, options: FetchOptions, canonical: Canonical, access: Access, jars: Jars | None
    ) -> None:
        """Without `jars`, the cookies are the browser's. With them, it never sees one."""
        options = options.without_limits()
        self._requests = _Relayed(options, access, jars or Jars.of(), "")
        self._requests.keeps_cookies = bool(jars)
        self._hidden = (*_OF_THE_WIRE, "set-cookie") if jars else _OF_THE_WIRE
        self._fetcher = Fetcher(options, self._requests)
        self._attempts = Attempts(
            options, self._fetcher.frontier, self._requests, Plugins([]), canonical, Monitor()
        )
        self._ids = count(1)
        self._waiting: dict[Job, Callable[[Relayed], None]] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        self._fetcher.frontier.hold()
        thread = threading.Thread(target=self._fetcher.run, args=[self, Monitor()], name="loop")
        with closing(self._fetcher):
            thread.start()
            try:
                yield
            finally:
                self._fetcher.loop.stop()
                thread.join()

    def ask(
        self, url: str, page: str, call: Call | None, is_page: bool, then: Callable[[Relayed], None]
    ) -> None:
        """`then` is called once, from any thread."""
        kinds = Kind.ASKED | (Kind.PAGE if is_page else Kind.ASSET)
        job = Job(next(self._ids), url, host_of(url), kinds, 0, ASSETS, referrer=page or None)
        job.context = json.dumps(Loader(page, call=call))
        self._waiting[job] = then
        self._fetcher.frontier.schedule([job])
        self._refuse_if_given_up(job.host)

    def _refuse_if_given_up(self, host: str) -> None:
        """The frontier then drops that host's jobs, since a crawl would have them in its db."""
        if self._fetcher.frontier.has_given_up(host):
            for job in list(self._waiting):
                if job.host == host:
                    self._answer(job, Relayed())

    def _answer(self, job: Job, answer: Relayed) -> None:
        if then := self._waiting.pop(job, None):
            then(answer)

    # On a worker's thread

    def handle(self, job: Job, response: Response | None) -> None:
        if job.prerequisite or not response:
            outcome = self._attempts.examine(job, response)
        else:
            outcome = by_status(response) or Outcome(SAVED, reasons.OK)
            if response.error and response.error.fault is Fault.UNANSWERED and not job.setbacks:
                job.setbacks, outcome.retry_in = 1, 0.0
        if outcome.retry_in is None and not job.prerequisite:
            self._answer(job, self._answer_in(response, outcome.reason))
        self._attempts.give_back(job, response, outcome)
        self._refuse_if_given_up(job.host)

    def checkpoint(self) -> None:
        """There is nothing to keep."""

    def _answer_in(self, response: Response | None, reason: Reason) -> Relayed:
        """A check that is meant for people is not passed on, or its scripts would solve it."""
        if not response or response.error or reason == reasons.BOT_CHECK:
            return Relayed(reason=reason)
        headers = [field for field in response.fields if field[0].lower() not in self._hidden]
        return Relayed(response.status, headers, start_of_body(response, LARGEST), reason)
