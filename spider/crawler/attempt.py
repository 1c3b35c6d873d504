"""What a worker does with one response: try the URL again, or conclude it."""

import sqlite3
import time
from typing import Protocol

from spider.config.options import Settings
from spider.config.plugins import PluginError, Plugins
from spider.content.links import Kind
from spider.content.urls import origin_of, resolve
from spider.crawler.examine import Examiner, Result, by_status, failure, feedback_from
from spider.crawler.monitor import Monitor
from spider.crawler.requests import Requests
from spider.engine.decoding import decode
from spider.engine.messages import Fault, FetchError, Response
from spider.errors import SpiderError
from spider.frontier import robots
from spider.frontier.canonical import Canonical
from spider.frontier.frontier import Frontier
from spider.frontier.job import FAILED, REDIRECT, SAVED, SKIPPED, Job
from spider.frontier.pace import backoff

MAX_RETURNS = 4  # redirects that come back to the URL itself
REDIRECT_LOOP = "a redirect loop"
# No other URL would escape these either, so they end the run and leave the URL waiting.
FATAL = (OSError, sqlite3.Error, SpiderError)


class Sink(Protocol):
    """Workers call these, several at a time."""

    def attempted(self, job: Job, response: Response, result: Result) -> None:
        """One try has ended, and its body is still there."""

    def conclude(self, job: Job, result: Result) -> bool:
        """Keep the result, and schedule its links. False asks for the job to be fetched again."""

    def take_sitemaps(self, urls: list[str]) -> None: ...

    def refill(self, host: str) -> None:
        """Top up the head of a host's queue."""

    def checkpoint(self) -> None:
        """Make what has been concluded survive a crash."""


class Attempts:
    def __init__(
        self,
        settings: Settings,
        frontier: Frontier,
        requests: Requests,
        plugins: Plugins,
        canonical: Canonical,
        sink: Sink,
        monitor: Monitor,
    ) -> None:
        self.sink = sink
        self._settings = settings
        self._frontier = frontier
        self._requests = requests
        self._examiner = Examiner(settings, plugins, requests.spool)
        self._canonical = canonical
        self._monitor = monitor

    def handle(self, job: Job, response: Response | None) -> None:
        """Every job that comes here is retried or finished, even if our own code fails on it."""
        try:
            wait = self._attempt(job, response) if response else self._refuse(job)
        except FATAL:
            raise
        except Exception as error:
            known_cause = isinstance(error, PluginError)
            cause = str(error) if known_cause else f"a bug in spider: {error!r:.200}"
            wait = self._conclude(job, failure(cause))
        if wait is None:
            self._frontier.finished(job)
        else:
            self._frontier.retry(job, time.monotonic() + wait)
        self.sink.refill(job.host)

    # Each of these returns the seconds until the next try, or None if the job is over.

    def _refuse(self, job: Job) -> float | None:
        return self._conclude(
            job, failure(job.refusal) if job.failures else Result(SKIPPED, job.refusal)
        )

    def _attempt(self, job: Job, response: Response) -> float | None:
        if response.error and response.error.fault is Fault.DISK:
            raise OSError(0, str(response.error), response.body.path)
        result = None
        try:
            if sets_cookie := "set-cookie" in response.headers:
                lines = [value for name, value in response.fields if name.lower() == "set-cookie"]
                self._requests.cookies.take(response.request.url, lines)
            if job.errand:
                result = by_status(response) or Result(SAVED, f"HTTP {response.status}")
            else:
                result = self._examiner.examine(job, response)
            result.status, result.elapsed = response.status or None, response.elapsed
            result.fetched_at = time.time()
            self.sink.attempted(job, response, result)

            if response.error and response.error.fault is Fault.STALE_PART:
                return 0.0  # asking for a part was our own idea, so this try does not count
            wait = self._wait_before_retry(job, response, result) if result.retry else None
            if wait is not None:
                return wait
            if result.state == REDIRECT and self._stays_with_job(job, result, sets_cookie):
                return 0.0
            if job.errand and not result.incomplete:
                self._learn_robots(job, _robots_text(response) if result.state == SAVED else "")
                return None
            return self._conclude(job, result)
        except FetchError as error:
            return self._conclude(job, failure(str(error)))
        finally:
            if result and result.payload:
                result.payload.discard()
            broke_off = response.error and response.error.fault in (Fault.LOST, Fault.TIMEOUT)
            unreached = response.error and not response.status
            if not ((broke_off or unreached) and self._requests.keep_partial(job, response.body)):
                response.body.discard()

    def _wait_before_retry(self, job: Job, response: Response, result: Result) -> float | None:
        asked = feedback_from(response).retry_after
        if asked is not None and asked > self._settings.max_wait:
            result.reason += ", with a Retry-After beyond --max-wait"
            return None
        job.failures += 1
        job.last_failure = result.reason
        if job.failures > self._settings.retries or self._frontier.host(job.host).given_up:
            return None
        if asked:
            self._monitor.say(
                f"{job.host} answered {result.reason}: waiting {asked:.0f} s (Retry-After)"
            )
        return asked or backoff(job.failures)

    def _stays_with_job(self, job: Job, result: Result, sets_cookie: bool) -> bool:
        """Redirects go back through the queue, unless to the same URL or from robots.txt."""
        target = (result.location or "").partition("#")[0]
        if job.errand:
            follow = job.redirects < robots.MAX_REDIRECTS
        elif job.kinds & Kind.SEED and job.url.startswith("http:") and target.startswith("https:"):
            return False  # the whole site moves to https
        elif self._canonical(target) != job.url:
            return False
        else:
            follow = job.redirects < MAX_RETURNS and (sets_cookie or target != (job.via or job.url))
        if follow:
            job.via, job.redirects = target, job.redirects + 1
        else:
            result.state, result.reason, result.location = FAILED, REDIRECT_LOOP, None
        return follow

    def _conclude(self, job: Job, result: Result) -> float | None:
        if not job.errand:
            job.wrong_guess = job.kinds == Kind.GUESS and not job.refusal and result.is_no_asset
            return None if self.sink.conclude(job, result) else 0.0
        if known := self._frontier.host(job.host).robots.get(origin_of(job.url)):
            self._learn_robots(job, known.text)  # the old rules serve for another day
            return None
        # RFC 9309, 2.3.1.4: while robots.txt is unreachable, everything is disallowed.
        self._frontier.give_up(
            job.host, f"{result.reason} for robots.txt" if result.status else result.reason
        )
        return None

    def _learn_robots(self, job: Job, text: str) -> None:
        rules = robots.Robots(text, time.monotonic() + robots.LIFETIME, self._settings.user_agent)
        self.sink.take_sitemaps([url for line in rules.sitemaps if (url := resolve(job.url, line))])
        self._frontier.learn_robots(job.host, origin_of(job.url), rules)
        if rules.crawl_delay > self._settings.delay:
            gap = min(rules.crawl_delay, self._settings.max_wait)
            cut = f", cut to {gap:g} s by --max-wait" if gap < rules.crawl_delay else ""
            self._monitor.say(
                f"{job.host} asks for {rules.crawl_delay:g} s between requests (Crawl-delay){cut}"
            )


def _robots_text(response: Response) -> str:
    from w3lib.encoding import html_to_unicode

    data = bytearray()
    with response.body.open() as served:
        for piece in decode([served.read()], response.headers["content-encoding"]):
            data += piece
            if len(data) > robots.MAX_SIZE:
                last_whole_line = data.rfind(b"\n", 0, robots.MAX_SIZE)
                del data[last_whole_line + 1 :]  # half a rule would say too much
                break
    return html_to_unicode("text/plain; charset=utf-8", bytes(data))[1]
