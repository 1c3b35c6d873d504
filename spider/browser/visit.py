"""One visit to one page: let it settle, scroll, use its controls and its search, walk its links.

`probe.js` does the work inside the page. All of this runs on the browser's thread.
"""

import asyncio
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from spider.browser.misses import MOST_QUERIES, Misses
from spider.content.links import UnreadableError
from spider.content.urls import normalize, split_fragment
from spider.crawler.renderings import ROUTE_MARK, DomSnapshot, Taken
from spider.db.rows import Row
from spider.policy.buttons import says_it_acts, says_it_reads
from spider.policy.calls import Call
from spider.views.addresses import Addresses
from spider.views.site import no_worker

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Page, Request, Response

PROBE = files(__package__).joinpath("probe.js").read_text("utf-8").replace("ROUTE_MARK", ROUTE_MARK)

# In seconds of the page's own time, which stands still while the site is being asked.
TO_LOAD, TO_REACT, FOR_CONTROLS, FOR_LINKS = 6.0, 3.0, 6.0, 10.0
QUIET_AFTER_LOAD, QUIET_AFTER_REQUEST = 0.25, 0.1
ASK_AFTER = 0.5  # A busy page is asked too, or it could not show that it has not hung.
# How many may be barren in a row.
SAME_SHAPE, SAME_CONTROL, WORDS, LINKS = 25, 3, 3, 10
MOST_SCREENS = 60  # in a row that ask for no data


class Reader(Protocol):
    """Takes in what a page shows. A crawl's `Renderings` keep it, and `spider verify` judges it."""

    @property
    def may_be_logged_in(self) -> bool: ...

    def take_page(self, row: Row, snapshot: DomSnapshot) -> Taken: ...

    def take_links(self, row: Row, snapshot: DomSnapshot) -> int: ...

    def only_repeat(self, urls: list[str]) -> bool: ...

    def pages_among(self, urls: list[str]) -> set[str]: ...


class Control(NamedTuple):
    number: int  # by which the probe knows it
    shape: str  # its tag and class
    label: str

    @property
    def name(self) -> str:
        """By which it is known on other pages."""
        return f"{self.shape} {self.label}"


@dataclass
class BrowsingStats:
    """What the visits so far have taught. All tabs share it."""

    barren_controls: Counter[str] = field(default_factory=Counter)
    barren_links: int = 0
    answers: set[str] = field(default_factory=set)  # digests of the data that scripts were given
    most_answers: int = MOST_QUERIES  # of those, that keep one page's buttons going
    walked: set[str] = field(default_factory=set)
    menus: dict[str, list[str]] = field(default_factory=dict)  # by name: where each first led
    is_choosing: bool = False  # One tab at a time uses a menu.


class Visit:
    def __init__(
        self,
        row: Row,
        addresses: Addresses,
        misses: Misses,
        reader: Reader,
        stats: BrowsingStats,
    ) -> None:
        # What it has asked of hosts that the mirror lacks: as what, and how
        self.unreached: dict[str, tuple[str, Call | None]] = {}
        self.silence = 0.0  # since the page last answered us
        self.errors: list[str] = []  # what its scripts have thrown
        # The server's threads read these two, to learn what a miss comes of.
        self.typed = ""  # the word that is in a search box
        self.is_following_links = False
        self._row = row
        self._addresses = addresses
        self.misses = misses
        self._reader = reader
        self._stats = stats
        self._page: Page
        self._now = self._last_traffic = 0.0
        self._requested: set[str] = set()
        self._posted: set[int] = set()
        self._calls_answered = 0  # each different request for data that the mirror has answered
        self._new_answers = 0  # those of them that no page was given before
        self._open_requests: set[Request] = set()
        self._has_loaded_data = False
        self._unanswered = ""
        self._finds = 0  # new links
        self._is_rendered = self._has_new_text = False
        self._is_route = "#" in row.url
        self._words: list[str] = []

    @property
    def has_yielded(self) -> bool:
        """A calendar's routes have new links and new data without end, but no new words."""
        if self._is_route or (self._is_rendered and "?" in self._row.url):
            return self._has_new_text
        return bool(self._finds or self._has_new_text or self.misses.brought())

    def count_time(self, seconds: float) -> None:
        if not self.misses.are_under_way():
            self._now += seconds
            self.silence += seconds

    async def run(self, context: "BrowserContext") -> str:
        """Returns what went wrong, unless Playwright raises it."""
        await context.add_init_script(no_worker() + PROBE)
        self._page = await context.new_page()
        self._page.on("pageerror", lambda error: self.errors.append(error.message[:300]))
        self._page.on("request", self._on_request)
        self._page.on("response", self._on_response)
        self._page.on("requestfinished", self._on_request_done)
        self._page.on("requestfailed", self._on_request_done)
        self.silence = 0.0
        address = self._addresses.local(self._row.url) or ""
        await self._page.goto(address, wait_until="domcontentloaded", timeout=0)
        try:
            await self._settle(TO_LOAD, QUIET_AFTER_LOAD)
            await self._scroll()
            taken = await self._take_page()
            if taken.is_rendered and not taken.is_new_text and self._is_route:
                return taken.trouble  # it is only another way to a view that has been tried
            self.is_following_links = True
            await self._walk_links()  # first, because a button may leave the page in any state
            self.is_following_links = False
            self._blame_clicks()
            await self._use_controls()
            await self._take_links()
        except (UnreadableError, TypeError, ValueError, LookupError) as error:
            return f"could not be read ({error})"  # a page can change what the probe returns
        return taken.trouble

    # The steps

    async def _scroll(self) -> None:
        screens = 0
        while screens < MOST_SCREENS:
            requests, calls = len(self._requested), self._calls_answered
            if not await self._probe("scroll"):
                await self._settle(TO_REACT)
                is_quiet = (requests, calls) == (len(self._requested), self._calls_answered)
                if is_quiet and not await self._probe("scroll"):
                    return
            screens = screens + 1 if calls == self._calls_answered else 0
        await self._settle(TO_REACT)

    async def _take_page(self) -> Taken:
        url, page, text, has_modules = await self._probe("snapshot")
        snapshot = self._snapshot(url, page, has_loaded_data=self._has_loaded_data or has_modules)
        taken = await asyncio.to_thread(self._reader.take_page, self._row, snapshot)
        self._finds, self._is_rendered, self._has_new_text, _ = taken
        by_initial = {
            word[0]: word for word in reversed(re.findall(r"[^\W\d_]{4,12}", text.lower()))
        }
        self._words = list(reversed(by_initial.values())) or ["index"]
        return taken

    async def _take_links(self) -> None:
        url, tags = await self._probe("takeLinks", self._reader.may_be_logged_in)
        if tags:
            snapshot = self._snapshot(url, tags, has_loaded_data=False)
            self._finds += await asyncio.to_thread(self._reader.take_links, self._row, snapshot)

    async def _use_controls(self) -> None:
        """Those that a control brings to light come next, before they can vanish again."""
        deadline, at_first = self._now + FOR_CONTROLS, len(self.misses.brought())
        barren, barren_shapes, openers = self._stats.barren_controls, Counter[str](), set[str]()
        await self._search()
        todo = await self._new_controls()
        while todo and self._now < deadline:
            control = todo.pop()
            if barren[control.name] >= SAME_CONTROL or barren_shapes[control.shape] >= SAME_SHAPE:
                continue
            is_menu, answers = control.shape.startswith("select "), self._new_answers
            has_yielded = await (self._choose(control) if is_menu else self._press(control))
            revealed = await self._new_controls()
            leads_away = await self._probe("takeNewAttempts")
            # "Load more" may have yet more, even if the mirror already held this part.
            goes_on = has_yielded or answers < self._new_answers
            if goes_on or leads_away:
                barren[control.name] = barren_shapes[control.shape] = 0
                deadline = self._now + FOR_CONTROLS
                todo += [control] if goes_on else []
            else:
                barren_shapes[control.shape] += 1
                if revealed:
                    openers.add(control.name)
                else:
                    barren[control.name] += 1
            todo += revealed
        if len(self.misses.brought()) == at_first:
            barren.update(openers)

    async def _choose(self, menu: Control) -> bool:
        """Each list of a shop has the same menu of sorts, so see first what that has led to."""
        while self._stats.is_choosing:
            await self._probe("isBusy")  # It takes a frame, and shows that the page is alive.
        urls = self._stats.menus.get(menu.name, [])
        self._stats.is_choosing = True
        try:
            if await asyncio.to_thread(self._reader.only_repeat, urls):
                return False
            has_yielded = await self._press(menu)
            urls = list(filter(None, map(self._live, await self._probe("newAttempts"))))
            if urls and menu.name not in self._stats.menus:
                self._stats.menus[menu.name] = urls
                await self._take_links()
                await asyncio.to_thread(self.misses.wait_for_all)
            return has_yielded
        finally:
            self._stats.is_choosing = False

    async def _new_controls(self) -> list[Control]:
        """The last first, and none that says that it would change something."""
        return [
            Control(number, shape, labels[0])
            for number, shape, labels in reversed(await self._probe("newControls"))
            if not any(map(says_it_acts, labels))
        ]

    async def _press(self, control: Control) -> bool:
        """True if that has brought new content."""
        brought = len(self.misses.brought())
        named = await self._probe("urlsNamedBy", control.number)
        reads = says_it_reads(control.label)
        self.misses.announce(filter(None, map(self._live, named)), says_it_reads=reads)
        if await self._probe("press", control.number):
            await self._settle(TO_REACT)
            await self._search()
            if await self._probe("goBack"):
                await self._settle(TO_REACT)
        return len(self.misses.brought()) > brought

    async def _search(self) -> None:
        """An index may come in parts, so go on with other words for as long as files come."""
        while name := await self._probe("focusSearchBox"):
            if self._stats.barren_controls[name] >= SAME_CONTROL:
                continue
            await self._settle(TO_REACT)
            before, barren = len(self.misses.brought()), 0
            for word in self._words:
                brought = len(self.misses.brought())
                await self._type(word)
                # A server that searches has a new answer for every word, which is no gain.
                has_files = any(word not in url for url in self.misses.brought()[brought:])
                if (barren := 0 if has_files else barren + 1) >= WORDS - (brought == before):
                    break
            await self._probe("leaveSearchBox")
            self.typed = ""
            has_yielded = any("?" not in url for url in self.misses.brought()[before:])
            if not has_yielded:
                self._stats.barren_controls[name] += 1

    async def _type(self, word: str) -> None:
        self.typed = word
        if await self._probe("typeIntoSearchBox", word):
            await self._settle(TO_REACT)

    async def _walk_links(self) -> None:
        """A router fetches a page's data only on a click, so each page is to be reached by one."""
        stats, deadline, steps, depth = self._stats, self._now + FOR_LINKS, 0, 0
        while self._now < deadline and (steps < 2 or stats.barren_links < LINKS):
            if not (link := await self._next_link()):
                if not depth:
                    break
                depth -= 1
                await self._probe("stepBack")
                await self._settle(TO_REACT)
                continue
            brought = len(self.misses.brought())
            stats.walked.add(self._addresses.to_live(link))
            if await self._probe("hasHandler", link):
                self._blame_clicks()
            await self._probe("follow", link)
            await self._settle(TO_REACT)
            steps += 1
            has_yielded = len(self.misses.brought()) > brought
            stats.barren_links = 0 if has_yielded else stats.barren_links + 1
            if await self._probe("hasArrived", link):
                depth += 1
            elif not has_yielded and steps >= 2:
                break  # it has no router
        if await self._probe("goHome"):
            await self._settle(TO_REACT)

    async def _next_link(self) -> str | None:
        found = await self._probe("links")
        links = {
            self._addresses.to_live(link): link for link, label in found if not says_it_acts(label)
        }
        unwalked = [url for url in links if url not in self._stats.walked and normalize(url)]
        pages = await asyncio.to_thread(self._reader.pages_among, unwalked)
        return next((links[url] for url in unwalked if url in pages - self._stats.walked), None)

    def _blame_clicks(self) -> None:
        self.misses.blame_clicks(filter(None, map(self._live, self._requested)))

    def _live(self, url: str) -> str | None:
        return normalize(self._addresses.to_live(url))

    # Waiting

    async def _settle(self, longest: float, quiet: float = 0.0) -> None:
        """Until no request is open, none has been for a moment, and no short timer is left."""
        began = self._now

        def is_quiet() -> bool:
            least_quiet = max(quiet, QUIET_AFTER_REQUEST if self._last_traffic >= began else 0)
            return not self._open_requests and self._now - self._last_traffic >= least_quiet

        while self._now < began + longest:
            is_due = is_quiet() or self.silence > ASK_AFTER
            # The probe takes a frame, in which a request may begin.
            if is_due and not await self._probe("isBusy") and is_quiet():
                return
            await asyncio.sleep(0.02)

    def _on_request(self, request: "Request") -> None:
        self._has_loaded_data |= request.resource_type in ("fetch", "xhr")
        posted = hash((request.url, request.post_data_buffer)) if request.method == "POST" else 0
        if request.url in self._requested and (not posted or posted in self._posted):
            return  # a page that polls would never be quiet
        self._requested.add(request.url)
        self._posted.add(posted)
        if self._addresses.is_ours(request.url):
            self._open_requests.add(request)
            self._last_traffic = self._now
        elif not request.is_navigation_request() and (url := self._live(request.url)):
            is_call = request.resource_type in ("fetch", "xhr")
            if request.method == "GET" or (request.method == "POST" and is_call):
                body = (request.post_data_buffer or b"") if posted else None
                call = Call.of(request.headers, body) if is_call else None
                key = call.key_for(url, (), time.time()) if call and posted else url
                self.unreached[key] = request.resource_type.removesuffix("sheet"), call

    def _on_response(self, response: "Response") -> None:
        request = response.request
        if request.resource_type not in ("fetch", "xhr"):
            return
        if response.status >= 400:
            self._unanswered = f"{request.method} {self._addresses.to_live(request.url)[:200]}"
        elif request in self._open_requests and self._calls_answered < MOST_QUERIES:
            self._calls_answered += 1
            if (digest := response.headers.get("etag")) and digest not in self._stats.answers:
                self._stats.answers.add(digest)
                self._new_answers += not self.typed and self._new_answers < self._stats.most_answers

    def _on_request_done(self, request: "Request") -> None:
        if request in self._open_requests:
            self._open_requests.remove(request)
            self._last_traffic = self._now

    async def _probe(self, step: str, argument: object = None) -> Any:
        answer = await self._page.evaluate(f"argument => __spider.{step}(argument)", argument)
        self.silence = 0.0
        return answer

    def _snapshot(self, url: str, page: str, *, has_loaded_data: bool) -> DomSnapshot:
        live = normalize(self._addresses.to_live(url)) or split_fragment(self._row.url)[0]
        return DomSnapshot(live, self._addresses.to_live(page), has_loaded_data, self._unanswered)
