"""A run's records of every fetch: the crawl log and, if asked for, the WARC file."""

import os
from typing import TYPE_CHECKING

from spider.crawler.workspace import Workspace
from spider.db.database import state_path
from spider.engine.messages import Response
from spider.fetch.examine import Outcome
from spider.fetch.logs import LogEntry, add_exchange, log_entry, open_archive
from spider.frontier.job import Job
from spider.mirror.store import keep_from_others

if TYPE_CHECKING:
    from spider.mirror.warc import Archive


class Journal:
    """`add` and `log` need no lock. All else needs the crawl db's."""

    def __init__(self, space: Workspace) -> None:
        settings, db = space.settings, space.db
        self._db = db
        self._monitor = space.monitor
        self._masked = space.masked
        self.warc: Archive | None = None
        self._warc_path = os.path.abspath(settings.warc) if settings.warc else ""
        self._has_missed_a_run = db.meta.last_archive not in (None, self._warc_path)
        if settings.warc:
            # Only a killed run leaves a length behind.
            keep = db.meta.open_archives.get(self._warc_path)
            self.warc = open_archive(settings.warc, settings, keep)
            self._note_open_archive(self.warc.length)
            self._keep_archive_from_others()
        # A buffered binary file has a lock of its own, and keeps each write in one piece.
        self._log = open(state_path(db.folder, "crawl.log"), "ab")  # noqa: SIM115

    def start_new_log(self) -> None:
        """The log holds one pass, and crawl.log.1 the one before, so neither grows for ever."""
        if self._log.tell():
            self._log.close()
            os.replace(self._log.name, f"{self._log.name}.1")
            self._log = open(self._log.name, "ab")  # noqa: SIM115

    @property
    def needs_every_body(self) -> bool:
        """An archive can replay "not modified" only if it holds the version that is meant."""
        return bool(self.warc and (self.warc.is_new or self._has_missed_a_run))

    def note_archive(self) -> None:
        self._db.meta.last_archive = self._warc_path

    def add(self, job: Job, response: Response | None, outcome: Outcome) -> None:
        if response:
            self.log(log_entry(job, outcome, response.received))
            if self.warc:
                add_exchange(self.warc, response)

    def log(self, entry: LogEntry) -> None:
        entry = entry._replace(line=self._masked(entry.line))
        self._log.write(f"{entry.line}\n".encode())
        self._monitor.fetched(*entry)

    def checkpoint(self) -> None:
        """The caller commits next."""
        if self.warc:
            self._note_open_archive(self.warc.length)
        self._log.flush()

    def finish(self) -> None:
        """The caller commits next."""
        self._keep_archive_from_others()
        if self.warc and self.warc.length == os.path.getsize(self._warc_path):
            self._note_open_archive(None)

    def close(self) -> None:
        self._log.close()
        if self.warc:
            self.warc.close()

    def _keep_archive_from_others(self) -> None:
        if self.warc and self._db.meta.was_logged_in:
            keep_from_others(self._warc_path)

    def _note_open_archive(self, length: int | None) -> None:
        self._db.meta.open_archives |= {self._warc_path: length}
