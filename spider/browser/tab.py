"""One of the browser's tabs, with a server of its own, so that we know which page misses what."""

import asyncio
import threading
from contextlib import suppress
from typing import NamedTuple

from spider.browser.chromium import SECONDS_TO_CLOSE, Chromium
from spider.browser.misses import Misses
from spider.browser.visit import BrowsingStats, Visit
from spider.crawler.errands import Errand, Errands
from spider.crawler.renderings import Renderings
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.views.serve import MirrorServer

MOST_VISITS = 3  # to one page, if each brings a new host into the mirror
TICK = 0.05
HANGS_AFTER = 10  # seconds in which the page has not answered us
LONGEST_VISIT = 600  # with the time that the site takes


class Result(NamedTuple):
    has_yielded: bool
    trouble: str


class Tab:
    def __init__(
        self, errands: Errands, renderings: Renderings, stats: BrowsingStats, account: int
    ) -> None:
        self._errands = errands
        self._renderings = renderings
        self._stats = stats
        self._misses: Misses | None = None  # set between visits, and read by the server's threads
        self._folder = errands.run.space.db.folder
        with CrawlDb(self._folder) as db:
            self._server = MirrorServer(db, None, 0, None, self._on_miss)
        self._server.browser_account = account
        self.port = self._server.port
        threading.Thread(target=self._server.serve_forever, args=[TICK], name="mirror").start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    async def visit(self, chromium: Chromium, row: Row) -> Result:
        has_yielded = False
        for _ in range(MOST_VISITS):
            self._look_for_new_hosts()
            self._misses = misses = Misses(self._errands, row.url)
            addresses = self._server.site.addresses("127.0.0.1", self.port)
            visit = Visit(row, addresses, misses, self._renderings, self._stats)
            trouble = await self._watch_over(chromium, visit)
            self._misses = None
            # Its requests to a host that the mirror lacked went nowhere. Now they would come here.
            has_yielded |= await asyncio.to_thread(misses.fetch_all, visit.unreached)
            has_yielded |= visit.has_yielded
            self._look_for_new_hosts()  # Another tab may have brought it.
            now = self._server.site.addresses("127.0.0.1", self.port)
            if not any(now.local(url) and not addresses.local(url) for url in visit.unreached):
                break
        return Result(has_yielded, trouble)

    def _on_miss(self, errand: Errand) -> None:
        if misses := self._misses:
            misses.fetch(errand)

    def _look_for_new_hosts(self) -> None:
        with CrawlDb(self._folder) as db:
            self._server.look_for_new_hosts(db)

    async def _watch_over(self, chromium: Chromium, visit: Visit) -> str:
        """Returns what went wrong, if anything did."""
        from playwright.async_api import Error

        context, task, loop = None, None, asyncio.get_running_loop()
        deadline = loop.time() + LONGEST_VISIT
        try:
            context = await chromium.new_context()
            task = asyncio.create_task(visit.run(context))
            while not task.done():
                before = loop.time()
                await asyncio.wait([task], timeout=TICK)
                visit.count_time(loop.time() - before)
                if visit.silence > HANGS_AFTER:
                    return "hung"
                if loop.time() > deadline:
                    return f"took over {LONGEST_VISIT // 60} minutes"
            return task.result()
        except Error as error:
            has_crashed = "crash" in error.message.lower() or "closed" in error.message
            return "crashed" if has_crashed else f"failed ({error.message.splitlines()[0][:100]})"
        finally:
            if task:
                task.cancel()
                await asyncio.gather(task, return_exceptions=True)
            with suppress(Error, TimeoutError):
                if context:
                    await asyncio.wait_for(context.close(), SECONDS_TO_CLOSE)
