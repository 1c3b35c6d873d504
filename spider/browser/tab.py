"""One of the browser's tabs, with a server of its own, so that we know which page misses what."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress

from spider.browser.chromium import SECONDS_TO_CLOSE, Chromium
from spider.browser.unprivileged import account_for_chromium
from spider.browser.visit import Visit
from spider.crawler.errands import Errand
from spider.db.crawldb import CrawlDb
from spider.views.addresses import Addresses
from spider.views.serve import MirrorServer

TABS = 3
TICK = 0.05
HANGS_AFTER = 10  # seconds in which the page has not answered us
LONGEST_VISIT = 600  # with the time that the site takes


class Tab:
    def __init__(self, folder: str) -> None:
        # It is set for each visit, and read by the server's threads.
        self._on_miss: Callable[[Errand], object] | None = None
        self._folder = folder
        with CrawlDb(folder) as db:
            self._server = MirrorServer(db, None, 0, None, self._tell_of_miss)
        self._server.browser_account = account_for_chromium()
        self.port = self._server.port
        threading.Thread(target=self._server.serve_forever, args=[TICK], name="mirror").start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def addresses(self) -> Addresses:
        """As they are now. A crawl may have brought a new host into the mirror."""
        with CrawlDb(self._folder) as db:
            self._server.look_for_new_hosts(db)
        return self._server.site.addresses("127.0.0.1", self.port)

    async def run(self, chromium: Chromium, visit: Visit) -> str:
        """Returns what went wrong, if anything did."""
        self._on_miss = visit.misses.fetch
        try:
            return await self._watch_over(chromium, visit)
        finally:
            self._on_miss = None

    def _tell_of_miss(self, errand: Errand) -> None:
        if on_miss := self._on_miss:
            on_miss(errand)

    async def _watch_over(self, chromium: Chromium, visit: Visit) -> str:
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
