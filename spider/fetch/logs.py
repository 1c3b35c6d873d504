"""How one try is written down: as a line of the crawl log, and as an exchange in a WARC file."""

import os
import time
from collections.abc import Collection
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from spider.config.headers import HARMLESS_HEADERS
from spider.content.urls import target_of
from spider.engine.messages import Response
from spider.fetch.examine import Outcome
from spider.fetch.monitor import Monitor
from spider.fetch.requests import Access
from spider.frontier.job import Job
from spider.policy.secrets import Secrets
from spider.policy.states import FAILED, GONE

if TYPE_CHECKING:
    from spider.mirror.warc import Archive


class LogEntry(NamedTuple):
    line: str
    url: str
    problem: str | None


class CrawlLog:
    """Any thread may call `add`. A buffered binary file has a lock, and keeps each write whole."""

    def __init__(self, path: str, monitor: Monitor, secrets: Secrets, access: Access) -> None:
        self._file = open(path, "ab")  # noqa: SIM115
        self._monitor = monitor
        self._secrets, self._has_secrets = secrets, bool(secrets)
        self._access = access

    def add(self, entry: LogEntry) -> None:
        line = self.masked(entry.line)
        self._file.write(f"{line}\n".encode())
        if entry.problem or self._monitor.shows_every_fetch:
            self._monitor.fetched(line, entry.url, entry.problem)

    def masked(self, text: str) -> str:
        """For the log and the trace, which people send to others."""
        if self._access.may_be_logged_in:
            return self._secrets.masked_with_keys(text)
        return self._secrets.masked(text) if self._has_secrets else text

    def start_anew(self) -> None:
        """The log holds one pass, and crawl.log.1 the one before, so neither grows for ever."""
        if self._file.tell():
            self._file.close()
            os.replace(self._file.name, f"{self._file.name}.1")
            self._file = open(self._file.name, "ab")  # noqa: SIM115

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()


def log_entry(job: Job, outcome: Outcome, received: int) -> LogEntry:
    """The line has the time, status, bytes, duration, depth, URL and outcome."""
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


def open_archive(path: str, headers: list[str], keep: int | None = None) -> "Archive":
    from spider.mirror.warc import Archive

    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    names = {line.partition(":")[0].lower() for line in headers}
    return Archive(path, names.difference(HARMLESS_HEADERS), keep)


def add_exchange(
    archive: "Archive", response: Response, tokens: Collection[str] = ()
) -> int | None:
    """Returns the offset of its record. A response that broke off is not archived."""
    if response.error:
        return None
    request, body = response.request, response.body
    sent = [field for field in request.headers if not any(each in field[1] for each in tokens)]
    with body.open() as served:
        return archive.add(
            request.url,
            time.time() - response.elapsed,
            (f"{request.method} {target_of(request.url)}", sent, request.content),
            (response.version, response.status, response.phrase, response.fields),
            served,
            body.size,
            address=response.address,
            truncated=body.truncate and body.size > (body.limit or 0),
        )
