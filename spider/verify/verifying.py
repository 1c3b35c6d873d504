"""One verification, from the folder to the verdict and the report."""

import asyncio
from collections import deque
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

from spider.browser.chromium import Chromium, drive, in_parallel, open_chromium
from spider.browser.finding import what_is_lacking
from spider.browser.tab import TABS, Tab
from spider.browser.view import open_view
from spider.config.options import Settings
from spider.crawler.adding import settings_for_errands
from spider.crawler.workspace import open_workspace
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.database import explaining_read_errors
from spider.db.rows import Row
from spider.errors import SpiderError, UsageError
from spider.fetch.monitor import Monitor
from spider.fetch.options import FetchOptions
from spider.fetch.relay import Relay
from spider.verify.against import check_against
from spider.verify.findings import Aside, Findings
from spider.verify.inventory import take_inventory
from spider.verify.judging import Judge
from spider.verify.live import Comparison, LiveSite, NotCompared
from spider.verify.trial import Trial, sample_of
from spider.views import verdict
from spider.views.report import write_report
from spider.views.site import Site
from spider.views.verdict import Fault, Record, Screenshots, Verification

MOST_FAULTY_SHOWN, MOST_SOUND_SHOWN = 10, 3  # screenshots
LONGEST_LOOK, LONGEST_COMPARISON = 20, 300  # seconds


def verify(
    folder: str, monitor: Monitor, *, live: bool, against: str | None, options: dict[str, Any]
) -> Verification:
    """`options` are parsed ones, for reaching the live site."""
    if live and against:
        raise UsageError("--live and --against cannot be used together")
    with ExitStack() as cleanup:
        cleanup.enter_context(explaining_read_errors(folder))
        settings = settings_for_errands(folder, options)
        site = _reach_site(settings, monitor, cleanup) if live else None
        db = cleanup.enter_context(CrawlDb(folder))
        findings = Findings(db, verdict.LIST if against else verdict.BROWSER)
        record = Record(findings.verification)
        if against:
            check_against(db, against, findings, partial(monitor.working, "looking up", "URLs"))
        else:
            take_inventory(db, findings, partial(monitor.working, "checking", "URLs"))
            _Browsing(folder, monitor, findings, record, site).run(db)
        findings.conclude()
        verdict.keep(folder, record)
    with explaining_read_errors(folder), CrawlDb(folder) as db:
        record.verification.report = write_report(db, record)
    return record.verification


def _reach_site(settings: Settings, monitor: Monitor, cleanup: ExitStack) -> LiveSite:
    """With the folder's login, which is kept again afterwards, since the site may renew it."""
    space = cleanup.enter_context(open_workspace(settings, monitor))
    cleanup.callback(space.credentials.save)
    options, jars = FetchOptions.of(space.settings), space.credentials.jars
    relay = Relay(options, space.scope.canonical, space.access, jars)
    cleanup.enter_context(relay.running())
    return LiveSite(space, relay)


class _Browsing:
    """The caller's thread waits while the browser's has all of this."""

    def __init__(
        self,
        folder: str,
        monitor: Monitor,
        findings: Findings,
        record: Record,
        site: LiveSite | None,
    ) -> None:
        self._folder, self._monitor, self._site = folder, monitor, site
        self._findings, self._record = findings, record
        self._verification = record.verification
        self._screenshots: dict[str, Screenshots] = {}

    def run(self, db: CrawlDb) -> None:
        rows = queries.pages_to_browse(db, again=True)
        self._verification.total = len(rows)
        if not self._verification.files:
            self._findings.fault(Fault("missing", self._folder, "the mirror holds no file at all"))
            self._findings.mend_by_update()
        elif rows and (lacking := what_is_lacking()):
            self._findings.fault(Fault("untried", "the pages", f"to try them needs {lacking}"))
        elif rows:
            last = verdict.recall(self._folder, verdict.BROWSER)
            first = [*Site(db, None).seeds[:MOST_SOUND_SHOWN], *(last.faulty_pages if last else ())]
            self._browse_or_say_why(sample_of(db, rows, first))

    def _browse_or_say_why(self, sample: list[Row]) -> None:
        from playwright.async_api import Error

        try:
            drive(self._browse(sample))
        except (SpiderError, Error) as error:
            self._findings.fault(Fault("untried", "the pages", str(error).splitlines()[0]))

    async def _browse(self, sample: list[Row]) -> None:
        with ExitStack() as cleanup:
            db = cleanup.enter_context(CrawlDb(self._folder))
            tabs = [cleanup.enter_context(closing(Tab(self._folder))) for _ in range(TABS)]
            async with open_chromium([tab.port for tab in tabs]) as chromium:
                tried = await self._try(db, Trial(db, chromium, tabs), sample)
                if self._site:
                    await self._compare(chromium, self._site, tabs, tried)
                await self._take_screenshots(chromium, tabs[0], tried)

    async def _try(self, db: CrawlDb, trial: Trial, sample: list[Row]) -> list[Row]:
        judge = Judge(db, settings_for_errands(self._folder, {}), self._findings)
        outcomes = await trial.of(sample, partial(self._monitor.working, "trying", "pages"))
        doubts = {outcome.row.url: judge.doubts(outcome) for outcome in outcomes}
        doubted = [outcome.row for outcome in outcomes if doubts[outcome.row.url]]
        progress = partial(self._monitor.working, "trying again", "pages")
        for again in await trial.of(doubted, progress, afresh=True):
            doubts[again.row.url] -= doubts[again.row.url] if again.trouble else judge.doubts(again)
        for outcome in outcomes:
            if judge.judge(outcome, ever_new=doubts[outcome.row.url]):
                self._record.faulty_pages.append(outcome.row.url)
        self._record.misses = [errand.as_json() for errand in judge.misses]
        tried = [outcome.row for outcome in outcomes if not outcome.trouble]
        self._verification.total += len(outcomes) - len(sample)
        self._verification.tried = len(tried)
        if not tried:
            self._findings.fault(Fault("untried", "the pages", "Chromium got through none"))
        return tried

    async def _compare(
        self, chromium: Chromium, site: LiveSite, tabs: list[Tab], rows: list[Row]
    ) -> None:
        from playwright.async_api import Error

        todo, compared, excuses, findings = deque(rows), list[str](), list[str](), self._findings

        async def work_through(tab: Tab) -> None:
            while todo:
                self._monitor.working("comparing", "pages", len(compared) + len(excuses), len(rows))
                comparison = Comparison(chromium, site, tab.addresses(), row := todo.popleft())
                try:
                    async with asyncio.timeout(LONGEST_COMPARISON):
                        difference, self._screenshots[row.url] = await comparison.make()
                except (NotCompared, Error, TimeoutError) as error:
                    excuses.append(str(error).partition("\n")[0] or "it took too long")
                    findings.aside(Aside.NOT_COMPARED, f"{row.url} ({excuses[-1]})")
                    continue
                compared.append(row.url)
                if difference:
                    findings.fault(Fault("differs", row.url, difference))
                    findings.mend_by_update()
                    self._record.faulty_pages.append(row.url)

        await in_parallel(*map(work_through, tabs))
        self._verification.compared = len(compared)
        if len(excuses) > len(compared):
            why = f"{len(excuses):,} of {len(rows):,} pages could not be compared: {excuses[0]}"
            findings.fault(Fault("untried", "the live site", why))

    async def _take_screenshots(self, chromium: Chromium, tab: Tab, tried: list[Row]) -> None:
        """Of the faulty pages, and of a few others for whoever must sign off."""
        from playwright.async_api import Error

        faulty = list(dict.fromkeys(self._record.faulty_pages))
        sound = [row.url for row in tried if row.url not in faulty]
        urls = [*faulty[:MOST_FAULTY_SHOWN], *sound[:MOST_SOUND_SHOWN]]

        async def take(url: str) -> None:
            with suppress(Error, TimeoutError):
                address = tab.addresses().local(url) or ""
                async with asyncio.timeout(LONGEST_LOOK), open_view(chromium, address) as view:
                    self._screenshots[url] = Screenshots(url, await view.screenshot())

        lacking = [url for url in urls if url not in self._screenshots]
        for at in range(0, len(lacking), TABS):
            await in_parallel(*map(take, lacking[at : at + TABS]))
        self._record.screenshots = list(filter(None, map(self._screenshots.get, urls)))
