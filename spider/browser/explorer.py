"""The crawl's companion in the browser: visits pages, a few at a time, until none yields any more.

Playwright can time a page out only through asyncio. That runs on the companion's thread alone, and
whatever needs the crawl db's lock is handed to a thread of its own.
"""

import asyncio
from collections import deque
from contextlib import ExitStack, closing

from spider.browser.chromium import Chromium, in_parallel, open_chromium
from spider.browser.misses import Misses
from spider.browser.sampling import Sampler
from spider.browser.tab import TABS, Tab
from spider.browser.visit import BrowsingStats, Visit
from spider.content.links import Kind
from spider.crawler.errands import Errand, Errands
from spider.crawler.renderings import Renderings
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.errors import SpiderError
from spider.fetch.monitor import Monitor
from spider.views import verdict

MOST_VISITS = 3  # to one page, if each brings a new host into the mirror
PASSED_OVER = "was passed over, as one of very many like routes (--trap-limit)"


class Explorer:
    command = ""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._visited = 0
        self._stats = BrowsingStats()
        self._faulty_pages: set[str] = set()  # as `spider verify` last found them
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

        self._take_up_verdict()
        try:
            if rows := self._plan():
                asyncio.run(self._browse_until_stopped(rows))
        except (SpiderError, Error) as error:
            return str(error).splitlines()[0]
        return ""

    def stop(self) -> None:
        self._is_stopped = True

    def _take_up_verdict(self) -> None:
        """What `spider verify` missed is asked for, though no visit of ours may come across it."""
        if record := verdict.recall(self._errands.run.space.db.folder, verdict.BROWSER):
            self._faulty_pages = set(record.faulty_pages)
            for errand in filter(None, map(Errand.from_json, record.misses)):
                self._errands.start(errand)

    def _plan(self) -> list[Row]:
        self._errands.wait_until_idle()
        with CrawlDb(self._errands.run.space.db.folder) as db:
            rows = self._sampler.plan(db, queries.pages_to_browse(db))
        return [row for row in rows if self._renderings.may_visit(row)]

    async def _browse_until_stopped(self, rows: list[Row]) -> None:
        with ExitStack() as cleanup:
            folder = self._errands.run.space.db.folder
            tabs = [cleanup.enter_context(closing(Tab(folder))) for _ in range(TABS)]
            async with open_chromium([tab.port for tab in tabs]) as chromium:
                browsing = asyncio.create_task(self._browse(chromium, tabs, rows))
                while not (browsing.done() or self._is_stopped):
                    await asyncio.wait([browsing], timeout=0.1)
                browsing.cancel()
                [outcome] = await asyncio.gather(browsing, return_exceptions=True)
        if isinstance(outcome, Exception) and not self._is_stopped:
            raise outcome

    async def _browse(self, chromium: Chromium, tabs: list[Tab], rows: list[Row]) -> None:
        """A sweep that yields anything earns another, over the new pages and those passed over."""
        sampled: set[int] = set()
        while todo := deque(
            row for row in rows if row.id not in sampled or self._sampler.is_patient_with(row)
        ):
            sampled.update(row.id for row in todo)
            await in_parallel(*(self._work_through(todo, chromium, tab) for tab in tabs))
            rows = await asyncio.to_thread(self._plan)
        for row in rows:
            if row.kinds & Kind.ROUTE and not row.path:
                await asyncio.to_thread(self._renderings.note_visit, row, PASSED_OVER)

    async def _work_through(self, todo: deque[Row], chromium: Chromium, tab: Tab) -> None:
        while todo:
            row = todo.popleft()
            if row.url in self._faulty_pages or self._sampler.wants(row):
                self._monitor.browsing(self._visited, len(todo) + 1)
                has_yielded, trouble = await self._visit(chromium, tab, row)
                self._sampler.note(row, has_yielded=has_yielded)
                self._visited += 1
                await asyncio.to_thread(self._renderings.note_visit, row, trouble)

    async def _visit(self, chromium: Chromium, tab: Tab, row: Row) -> tuple[bool, str]:
        """Whether it has yielded anything, and what went wrong."""
        has_yielded = False
        # A control that was barren on other pages may be the one that `verify` found broken here.
        stats = BrowsingStats() if row.url in self._faulty_pages else self._stats
        for _ in range(MOST_VISITS):
            addresses, misses = tab.addresses(), Misses(self._errands, row.url)
            visit = Visit(row, addresses, misses, self._renderings, stats)
            trouble = await tab.run(chromium, visit)
            # Its requests to a host that the mirror lacked went nowhere. Now they would come here.
            has_yielded |= await asyncio.to_thread(misses.fetch_all, visit.unreached)
            has_yielded |= visit.has_yielded
            now = tab.addresses()  # Another tab may have brought it.
            if not any(now.local(url) and not addresses.local(url) for url in visit.unreached):
                break
        return has_yielded, trouble
