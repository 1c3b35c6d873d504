"""How one try is written down: as a line of the crawl log, and as an exchange in a WARC file."""

import os
import time
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from spider.config.headers import HARMLESS_HEADERS
from spider.config.options import Settings
from spider.content.urls import target_of
from spider.engine.messages import Response
from spider.fetch.examine import Outcome
from spider.frontier.job import Job
from spider.policy.states import FAILED, GONE

if TYPE_CHECKING:
    from spider.mirror.warc import Archive


class LogEntry(NamedTuple):
    line: str
    url: str
    problem: str | None


def log_entry(job: Job, outcome: Outcome, received: int) -> LogEntry:
    """What `Journal.log` takes. The line has time, status, bytes, duration, depth, URL, outcome."""
    when = _timestamp(int(outcome.fetched_at or time.time()))
    ending = f"{outcome.state}: {outcome.reason}" if outcome.state == FAILED else outcome.state
    if not ending.isprintable():
        ending = ascii(ending)
    line = (
        f"{when} {outcome.status or '---'} {received:9} {(outcome.elapsed or 0) * 1000:5.0f}ms"
        f" {job.depth:2} {job.url_to_ask} {'robots' if job.prerequisite else ending}"
    )
    is_problem = outcome.state in (FAILED, GONE) and not (job.prerequisite or job.is_guess)
    is_problem &= outcome.retry_in != 0
    return LogEntry(line, job.url, str(outcome.reason) if is_problem else None)


@lru_cache(1)
def _timestamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def open_archive(path: str, settings: Settings, keep: int | None = None) -> "Archive":
    from spider.mirror.warc import Archive

    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    names = {line.partition(":")[0].lower() for line in settings.header}
    return Archive(path, names.difference(HARMLESS_HEADERS), keep)


def add_exchange(archive: "Archive", response: Response) -> int | None:
    """Returns the offset of its record. A response that broke off is not archived."""
    if response.error:
        return None
    request, body = response.request, response.body
    with body.open() as served:
        return archive.add(
            request.url,
            time.time() - response.elapsed,
            (target_of(request.url), request.headers),
            (response.version, response.status, response.phrase, response.fields),
            served,
            body.size,
            address=response.address,
            truncated=body.truncate and body.size > (body.limit or 0),
        )
