"""The crawl's companion in the browser: visits pages, a few at a time, until none yields any more.

Playwright can time a page out only through asyncio. That runs on the companion's thread alone, and
whatever needs the crawl db's lock is handed to a thread of its own.
"""

import asyncio
from collections import deque
from contextlib import ExitStack, closing

from spider.browser.chromium import Chromium
from spider.browser.finding import chromium_path
from spider.browser.sampling import Sampler
from spider.browser.tab import Tab
from spider.browser.unprivileged import account_for_chromium
from spider.browser.visit import BrowsingStats
from spider.content.links import Kind
from spider.crawler.errands import Errands
from spider.crawler.renderings import Renderings
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.errors import SpiderError
from spider.fetch.monitor import Monitor

TABS = 3
PASSED_OVER = "was passed over, as one of very many like routes (--trap-limit)"


class Explorer:
    command = ""

    def __init__(self, monitor: Monitor) -> None:
        self._path = chromium_path()
        self._monitor = monitor
        self._visited = 0
        self._is_stopped = False  # the one attribute that another thread sets
        self._errands: Errands
        self._renderings: Renderings
        self._sampler: Sampler

    def run(self, errands: Errands) -> None:
        self._errands, self._renderings = errands, Renderings(errands)
        self._sampler = Sampler(errands.run.space.settings.trap_limit)
        errands.wait_until_idle()
        if self._renderings.begin():
            self._renderings.finish(failure=self._explore())

    def _explore(self) -> str:
        """Returns why the browser has failed, if it has."""
        from playwright.async_api import Error

        try:
            if rows := self._plan():
                asyncio.run(self._browse_until_stopped(rows))
        except (SpiderError, Error) as error:
            return str(error).splitlines()[0]
        return ""

    def stop(self) -> None:
        self._is_stopped = True

    def _plan(self) -> list[Row]:
        self._errands.wait_until_idle()
        with CrawlDb(self._errands.run.space.db.folder) as db:
            rows = self._sampler.plan(db, queries.pages_to_browse(db))
        return [row for row in rows if self._renderings.may_visit(row)]

    async def _browse_until_stopped(self, rows: list[Row]) -> None:
        from playwright.async_api import async_playwright

        async with async_playwright() as playwright:
            with ExitStack() as cleanup:
                stats, account = BrowsingStats(), account_for_chromium()
                tabs = [
                    cleanup.enter_context(
                        closing(Tab(self._errands, self._renderings, stats, account))
                    )
                    for _ in range(TABS)
                ]
                chromium = Chromium(playwright, self._path, [tab.port for tab in tabs], account)
                watching = asyncio.create_task(chromium.watch_memory())
                browsing = asyncio.create_task(self._browse(chromium, tabs, rows))
                while not (browsing.done() or self._is_stopped):
                    await asyncio.wait([browsing], timeout=0.1)
                for task in (watching, browsing):
                    task.cancel()
                _, outcome = await asyncio.gather(watching, browsing, return_exceptions=True)
                await chromium.close()
        if isinstance(outcome, Exception) and not self._is_stopped:
            raise outcome

    async def _browse(self, chromium: Chromium, tabs: list[Tab], rows: list[Row]) -> None:
        """A sweep that yields anything earns another, over the new pages and those passed over."""
        sampled: set[int] = set()
        while todo := deque(
            row for row in rows if row.id not in sampled or self._sampler.is_patient_with(row)
        ):
            sampled.update(row.id for row in todo)
            try:
                async with asyncio.TaskGroup() as group:
                    for tab in tabs:
                        group.create_task(self._work_through(todo, chromium, tab))
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
            rows = await asyncio.to_thread(self._plan)
        for row in rows:
            if row.kinds & Kind.ROUTE and not row.path:
                await asyncio.to_thread(self._renderings.note_visit, row, PASSED_OVER)

    async def _work_through(self, todo: deque[Row], chromium: Chromium, tab: Tab) -> None:
        while todo:
            if self._sampler.wants(row := todo.popleft()):
                self._monitor.browsing(self._visited, len(todo) + 1)
                has_yielded, trouble = await tab.visit(chromium, row)
                self._sampler.note(row, has_yielded=has_yielded)
                self._visited += 1
                await asyncio.to_thread(self._renderings.note_visit, row, trouble)
