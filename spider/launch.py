"""What the command line and the API both do to start a crawl."""

import os
from functools import partial
from typing import Protocol

from spider.account.result import CrawlResult
from spider.browser.finding import what_is_lacking
from spider.config.options import PASSWORD_VARIABLE, Settings
from spider.crawler.crawl import Crawl
from spider.crawler.errands import Companion
from spider.errors import UsageError
from spider.fetch.monitor import Monitor


class Runnable(Protocol):
    def run(self) -> CrawlResult: ...

    def stop(self) -> None: ...


def new_crawl(settings: Settings, monitor: Monitor) -> Runnable:
    if settings.trace:
        from spider.views.timeline import refuse_to_overwrite

        refuse_to_overwrite(settings.trace)
    lacking = what_is_lacking()
    if settings.browser and lacking:
        raise UsageError(f"--browser needs {lacking}")
    explorer = None if lacking or settings.browser is False else partial(_explorer, monitor)
    if settings.dry_run:
        from spider.crawler.dry_run import DryRun

        return DryRun(settings, monitor, explorer)
    if password := os.environ.get(PASSWORD_VARIABLE):
        from spider.logging_in.logging_in import renew

        renew(settings, monitor, password)
    if not settings.cluster:
        return Crawl(settings, monitor, explorer=explorer)
    from spider.rounds.coordinator import Coordinator

    return Coordinator(settings, monitor)


def _explorer(monitor: Monitor) -> Companion:
    from spider.browser.explorer import Explorer

    return Explorer(monitor)


def draw_timeline(settings: Settings) -> str | None:
    """Returns the page's path, if the crawl was traced."""
    if not settings.trace:
        return None
    from spider.views.timeline import write_timeline

    return write_timeline(settings.trace)
