"""A run's WARC file, and what the crawl db notes of it. Callers hold the crawl db's lock."""

import os

from spider.db.crawldb import CrawlDb
from spider.fetch.logs import open_archive
from spider.mirror.store import keep_from_others


class RunArchive:
    def __init__(self, db: CrawlDb, path: str, headers: list[str]) -> None:
        self.path = os.path.abspath(path)
        self._db = db
        has_missed_a_run = db.meta.last_archive not in (None, self.path)
        # Only a killed run leaves a length behind.
        self.warc = open_archive(path, headers, db.meta.open_archives.get(self.path))
        # An archive can replay "not modified" only if it holds the version that is meant.
        self.needs_every_body = self.warc.is_new or has_missed_a_run
        self.note_length()
        self._keep_from_others()

    def note_length(self) -> None:
        """The caller commits next."""
        self._db.meta.open_archives |= {self.path: self.warc.length}

    def finish(self) -> None:
        """The caller commits next."""
        self._keep_from_others()
        if self.warc.length == os.path.getsize(self.path):
            self._db.meta.open_archives |= {self.path: None}

    def close(self) -> None:
        self.warc.close()

    def _keep_from_others(self) -> None:
        if self._db.meta.was_logged_in:
            keep_from_others(self.path)
