"""What the command line and the API both do to start a crawl."""

from typing import Protocol

from spider.account.result import CrawlResult
from spider.config.options import Settings
from spider.crawler.crawl import Crawl
from spider.fetch.monitor import Monitor


class Runnable(Protocol):
    def run(self) -> CrawlResult: ...

    def stop(self) -> None: ...


def new_crawl(settings: Settings, monitor: Monitor) -> Runnable:
    if settings.trace:
        from spider.views.timeline import refuse_to_overwrite

        refuse_to_overwrite(settings.trace)
    companion = None
    if settings.browser:
        from spider.browser.explorer import Explorer

        companion = Explorer(monitor)
    if settings.dry_run:
        from spider.crawler.dry_run import DryRun

        return DryRun(settings, monitor, companion)
    if not settings.cluster:
        return Crawl(settings, monitor, companion)
    from spider.rounds.coordinator import Coordinator

    return Coordinator(settings, monitor)


def draw_timeline(settings: Settings) -> str | None:
    """Returns the page's path, if the crawl was traced."""
    if not settings.trace:
        return None
    from spider.views.timeline import write_timeline

    return write_timeline(settings.trace)
