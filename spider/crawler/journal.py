"""The records of every fetch: a line in the crawl log and, if asked for, the exchange in a WARC."""

import os
import time
from functools import lru_cache
from typing import TYPE_CHECKING

from spider.config.options import Settings
from spider.content.links import Kind
from spider.content.urls import target_of
from spider.crawler.examine import Result
from spider.crawler.requests import HARMLESS_HEADERS
from spider.crawler.workspace import Workspace
from spider.engine.messages import Response
from spider.frontier.database import state_path
from spider.frontier.job import FAILED, GONE, Job

if TYPE_CHECKING:
    from spider.mirror.warc import Archive


class Journal:
    def __init__(self, space: Workspace) -> None:
        self._db, self._monitor = space.db, space.monitor
        self.warc: Archive | None = None
        if path := space.settings.warc:
            self._warc_path = os.path.abspath(path)
            # Only a killed run leaves a length behind.
            keep = self._db.recall("open_archives", {}).get(self._warc_path)
            self.warc = open_archive(path, space.settings, keep)
            self._note_open_archive(self.warc.length)
        # A buffered binary file has a lock of its own, and keeps each write in one piece.
        self._log = open(state_path(space.db.folder, "crawl.log"), "ab")  # noqa: SIM115

    @property
    def needs_every_body(self) -> bool:
        """A new archive that held only "not modified" would be of no use."""
        return bool(self.warc and self.warc.is_new)

    def log(self, line: str, url: str, problem: str | None) -> None:
        self._log.write(f"{line}\n".encode())
        self._monitor.fetched(line, url, problem)

    def archive(self, response: Response) -> None:
        if self.warc:
            add_exchange(self.warc, response)

    def checkpoint(self) -> None:
        """The caller holds the crawl db's lock, and commits next."""
        if self.warc:
            self._note_open_archive(self.warc.length)
        self._log.flush()

    def finish(self) -> None:
        if self.warc and self.warc.length == os.path.getsize(self._warc_path):
            self._note_open_archive(None)
            self._db.commit()

    def close(self) -> None:
        self._log.close()
        if self.warc:
            self.warc.close()

    def _note_open_archive(self, length: int | None) -> None:
        lengths = self._db.recall("open_archives", {})
        self._db.remember("open_archives", lengths | {self._warc_path: length})


def log_entry(job: Job, result: Result, received: int) -> tuple[str, str, str | None]:
    """What `Journal.log` takes. The line has time, status, bytes, duration, depth, URL, outcome."""
    when = _timestamp(int(result.fetched_at or time.time()))
    outcome = f"{result.state}: {result.reason}" if result.state == FAILED else result.state
    if not outcome.isprintable():
        outcome = ascii(outcome)
    line = (
        f"{when} {result.status or '---'} {received:9} {(result.elapsed or 0) * 1000:5.0f}ms"
        f" {job.depth:2} {job.via or job.url} {'robots' if job.errand else outcome}"
    )
    is_problem = result.state in (FAILED, GONE) and not job.errand and job.kinds != Kind.GUESS
    return line, job.url, result.reason if is_problem else None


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
            (response.status, response.phrase, response.fields),
            served,
            body.size,
            address=response.address,
            truncated=body.truncate and body.size > (body.limit or 0),
        )
