"""One try at a URL: what came of it, and whether there is to be another.

This is the part of a worker's job that needs no crawl db, so a round's `fetch` shares it.
"""

import time

from spider.config.plugins import Plugins
from spider.content.links import Kind
from spider.content.urls import host_of, origin_of, resolve, split_fragment, www_twin
from spider.core import robots
from spider.engine.decoding import decode
from spider.engine.messages import MISDIRECTED, Fault, FetchError, Response
from spider.errors import SpiderError
from spider.fetch.examine import Examiner, Outcome, by_status, failure, feedback_from
from spider.fetch.faults import MEANINGS, reason_for, reason_of
from spider.fetch.monitor import Monitor
from spider.fetch.options import FetchOptions
from spider.fetch.requests import Requests
from spider.fetch.trails import Trails
from spider.frontier.frontier import Frontier
from spider.frontier.job import Job
from spider.frontier.pace import backoff
from spider.policy import reasons
from spider.policy.canonical import Canonical
from spider.policy.states import FAILED, REDIRECT, SAVED, SKIPPED

MAX_RETURNS = 4  # redirects that come back to the URL itself
# No other URL would escape these either, so they end the run and leave the URL waiting.
FATAL = (OSError, SpiderError)


class Attempts:
    """Workers share it. What it keeps that changes has a lock of its own."""

    def __init__(
        self,
        options: FetchOptions,
        frontier: Frontier,
        requests: Requests,
        plugins: Plugins,
        canonical: Canonical,
        monitor: Monitor,
    ) -> None:
        self._options = options.frontier
        self._frontier = frontier
        self._requests = requests
        self._examiner = Examiner(options.body, plugins, requests)
        self._trails = Trails(requests, canonical)
        self._canonical = canonical
        self._monitor = monitor

    def examine(self, job: Job, response: Response | None) -> Outcome:
        """Decode the response and find its links, or set `retry_in`."""
        if response:
            outcome = self._outcome_of(job, response)
            outcome.retry_in = self._wait_before_next_try(job, response, outcome)
        else:
            assert job.refusal
            outcome = failure(job.refusal) if job.failures else Outcome(SKIPPED, job.refusal)
            is_dead_link = job.refusal.involves(reasons.WRONG_SCHEME, reasons.CLOSED_HOST)
            outcome.incomplete &= not is_dead_link
        outcome.may_be_logged_in = self._requests.access.may_be_logged_in

        if outcome.retry_in is None and job.prerequisite:
            self._learn_robots(job, response, outcome)
        return outcome

    def give_back(self, job: Job, response: Response | None, outcome: Outcome) -> None:
        """Clear up after the try, and give the job to the frontier as finished or to retry."""
        if outcome.payload:
            outcome.payload.discard()
        if response:
            job.has_part = _broke_off(response) and response.body.keep_for_resuming()
            if not job.has_part:
                response.body.discard()
        # This comes last, because the loop may start a retry, with the same spool file, at once.
        if outcome.retry_in is None:
            self._frontier.finished(job)
        else:
            why = "Retry-After" if outcome.retry_was_asked else "the pause before another try"
            self._frontier.retry(job, time.monotonic() + outcome.retry_in, why)

    def _outcome_of(self, job: Job, response: Response) -> Outcome:
        if response.error and response.error.fault is Fault.DISK:
            raise OSError(0, str(response.error), response.body.path)
        try:
            if job.prerequisite:
                outcome = by_status(response) or _robots_outcome(response)
            else:
                outcome = self._examiner.examine(job, response)
        except FATAL:
            raise
        except Exception as error:
            outcome = failure(reason_for(error))
        outcome.status, outcome.elapsed = response.status or None, response.elapsed
        outcome.fetched_at = time.time()
        return outcome

    # Trying again

    def _wait_before_next_try(self, job: Job, response: Response, outcome: Outcome) -> float | None:
        requests = self._requests
        has_cookies = requests.offered_cookies.changes or requests.cookies.changes
        may_show_trail = has_cookies and requests.keeps_cookies
        if may_show_trail and self._trails.wants_another_try(job, response, outcome):
            return 0.0
        fault = response.error and response.error.fault
        if fault is Fault.UNANSWERED or (fault and response.version == "2"):
            job.setbacks += 1
        if fault in (Fault.STALE_PART, Fault.UNANSWERED):
            return 0.0  # asking for a part, or over HTTP/2, was our own idea, so it does not count
        if response.status == MISDIRECTED and not job.avoids_http2:
            job.setbacks += 1  # Its connection has been given up, and the next may do.
            return 0.0
        if outcome.state == REDIRECT and self._follows_in_place(job, response, outcome):
            return 0.0
        if has_cookies and self._wants_cookies(job, response, outcome):
            return 0.0
        if not outcome.retry:
            return None
        asked = feedback_from(response).retry_after
        if asked is not None and asked > self._options.max_wait:
            outcome.reason = reasons.LONG_WAIT.of(outcome.reason)
            return None
        job.failures += 1
        job.last_failure = outcome.reason
        if job.failures > self._options.retries or self._frontier.has_given_up(job.host):
            return None
        has_had_its_time = job.failures > 1 or fault is Fault.TIMEOUT
        if job.prerequisite and has_had_its_time and not requests.is_own(job.host):
            return None  # Old pages name many hosts that have closed.
        if asked:
            outcome.retry_was_asked = True
            self._monitor.say(
                f"{job.host} answered {outcome.reason}: waiting {asked:.0f} s (Retry-After)"
            )
        return asked or backoff(job.failures)

    def _wants_cookies(self, job: Job, response: Response, outcome: Outcome) -> bool:
        """A page that is whole without the session may repeat itself, and is no notice."""
        if job.prerequisite or outcome.shows_trail:
            return False
        return self._requests.session.wants_another_try(job, response, outcome)

    def _follows_in_place(self, job: Job, response: Response, outcome: Outcome) -> bool:
        """A redirect's target is a new job, unless it is the same URL or the job is robots.txt."""
        target, _ = split_fragment(outcome.location or "")
        if job.prerequisite:
            follow = job.redirects < robots.MAX_REDIRECTS
        elif self._canonical(target) != job.url or _moves_the_site(job, target):
            return False
        else:
            may_differ = "set-cookie" in response.headers or target != job.url_to_ask
            follow = may_differ and job.redirects < MAX_RETURNS
        if follow:
            job.via = target
            job.redirects += 1
        else:
            outcome.state, outcome.reason, outcome.location = FAILED, reasons.REDIRECT_LOOP, None
        return follow

    # robots.txt

    def _learn_robots(self, job: Job, response: Response | None, outcome: Outcome) -> None:
        origin = origin_of(job.url)
        if not outcome.incomplete:
            text = _robots_text(response) if response and outcome.state == SAVED else ""
        elif known := self._frontier.robots_of(job.host, origin):
            text = known.text  # the old rules serve for another day
        else:
            # RFC 9309, 2.3.1.4: while robots.txt is unreachable, everything is disallowed.
            cause = reasons.FOR_ROBOTS.of(outcome.reason) if outcome.status else outcome.reason
            if self._requests.is_own(job.host):
                self._frontier.give_up(job.host, cause, origin)
            else:
                self._frontier.close_origin(job.host, origin, reasons.CLOSED_HOST.of(cause))
            return
        rules = robots.Robots(text, time.monotonic() + robots.LIFETIME, self._options.user_agent)
        self._frontier.learn_robots(job.host, origin, rules)
        outcome.sitemaps = [url for line in rules.sitemaps if (url := resolve(job.url, line))]
        if rules.crawl_delay > self._options.delay:
            gap = min(rules.crawl_delay, self._options.max_wait)
            cut = f", cut to {gap:g} s by --max-wait" if gap < rules.crawl_delay else ""
            self._monitor.say(
                f"{job.host} asks for {rules.crawl_delay:g} s between requests (Crawl-delay){cut}"
            )


def _moves_the_site(job: Job, target: str) -> bool:
    """A seed may send us to https, or to its www twin. All the site's URLs are then spelt so."""
    is_upgrade = job.url.startswith("http:") and target.startswith("https:")
    return bool(job.kinds & Kind.SEED) and (is_upgrade or host_of(target) == www_twin(job.host))


def _broke_off(response: Response) -> bool:
    """Whether the part of the body that we hold is good, so that the rest can be asked for."""
    if not response.error:
        return False
    return not response.status or MEANINGS[response.error.fault].keeps_part


def _robots_outcome(response: Response) -> Outcome:
    try:
        _robots_text(response)
    except FetchError as error:
        return failure(reason_for(error), retry=True)
    return Outcome(SAVED, reason_of(response))


def _robots_text(response: Response) -> str:
    from w3lib.encoding import html_to_unicode

    data = bytearray()
    with response.body.open() as served:
        for piece in decode([served.read()], response.coding):
            data += piece
            if len(data) > robots.MAX_SIZE:
                last_whole_line = data.rfind(b"\n", 0, robots.MAX_SIZE)
                del data[last_whole_line + 1 :]  # half a rule would say too much
                break
    return html_to_unicode("text/plain; charset=utf-8", bytes(data))[1]
