"""--dry-run: a real crawl into a folder that is then thrown away. Downloads are only begun."""

import shlex
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from spider.account.result import CrawlResult, CrawlWarning
from spider.config.options import Settings
from spider.crawler import login_file
from spider.crawler.crawl import Crawl
from spider.crawler.errands import Companion
from spider.crawler.remembered import seeds_without_db
from spider.crawler.workspace import no_seeds
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.database import has_mirror
from spider.fetch.monitor import Monitor


class DryRun:
    def __init__(
        self, settings: Settings, monitor: Monitor, explorer: Callable[[], Companion] | None
    ) -> None:
        self._explorer = explorer
        self._settings = settings
        self._monitor = monitor
        self._crawl: Crawl | None = None
        self._stopped = False

    def run(self) -> CrawlResult:
        out = self._settings.out
        with tempfile.TemporaryDirectory(prefix="spider-") as scratch:
            settings = replace(self._settings, out=scratch, warc=None, cluster=None, repair=False)
            if not (settings.url or settings.seeds):
                settings.url = _seeds_of(out)
            if not (settings.url or settings.seeds):
                raise no_seeds(out)
            login_file.lend(out, scratch)
            self._crawl = Crawl(settings, self._monitor, explorer=self._explorer)
            if self._stopped:
                self._crawl.stop()
            result = self._crawl.run()
            with CrawlDb(scratch) as db:
                urls = [row.url for row in queries.all_rows(db) if queries.as_shown(db, row).path]
                seeds = db.meta.seeds
        again = shlex.join(["spider", "crawl", *seeds[:3], "--dry-run"])
        warnings = []
        for each in result.warnings:
            text = each.replace(f"spider update {scratch}", again)
            warnings.append(CrawlWarning(each.cause, text.replace(scratch, shlex.quote(out))))
        return replace(result, out=Path(out), entry=None, would_save=urls, warnings=warnings)

    def stop(self) -> None:
        self._stopped = True
        if self._crawl:
            self._crawl.stop()


def _seeds_of(folder: str) -> list[str]:
    if not has_mirror(folder):
        return seeds_without_db(folder)
    with CrawlDb(folder) as db:
        return db.meta.seeds
