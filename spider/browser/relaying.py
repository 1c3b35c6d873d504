"""Shows Chromium a page at its real address, with each request made by a `Relay`.

Playwright's own routes do not see the request that follows a redirect, so this speaks the DevTools
protocol. What is not caught here, such as a WebSocket, ends at Chromium's dead end.
"""

import asyncio
import base64
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from spider.content.urls import resolve
from spider.fetch.relay import Relay, Relayed
from spider.policy.calls import Call

if TYPE_CHECKING:
    from playwright.async_api import Page

QUIET, LONGEST_BUSY, TICK = 0.4, 8.0, 0.05  # seconds
# Of the protocol's types of resource, in the words of Sec-Fetch-Dest
_DESTINATIONS = {"Stylesheet": "style", "Media": "video", "XHR": "empty", "Fetch": "empty"}


class Asked(NamedTuple):
    url: str
    method: str
    headers: dict[str, str]  # by their names in lower case
    body: bytes | None
    destination: str

    @property
    def call(self) -> Call | None:
        is_call = self.destination == "empty" or self.body is not None
        return Call.of(self.headers, self.body) if is_call else None

    @property
    def page(self) -> str:
        origin = self.headers.get("origin", "")
        return self.headers.get("referer") or (f"{origin}/" if "//" in origin else "")


Answerer = Callable[[Asked], Awaitable[Relayed]]


async def fetch(relay: Relay, asked: Asked, call: Call | None) -> Relayed:
    loop = asyncio.get_running_loop()
    answer: asyncio.Future[Relayed] = loop.create_future()

    def take(relayed: Relayed) -> None:
        if not answer.cancelled():
            answer.set_result(relayed)

    def deliver(relayed: Relayed) -> None:
        with suppress(RuntimeError):  # The browser may have been closed meanwhile.
            loop.call_soon_threadsafe(take, relayed)

    relay.ask(asked.url, asked.page, call, asked.destination == "document", deliver)
    return await answer


class Traffic:
    """The requests of one page. It belongs to the browser's thread."""

    def __init__(self, page: "Page") -> None:
        self._page = page
        self._open = self._begun = self._with_the_site = 0
        self._tasks: set[asyncio.Task[None]] = set()
        page.on("request", lambda _: self._count(1))
        page.on("requestfinished", lambda _: self._count(-1))
        page.on("requestfailed", lambda _: self._count(-1))

    async def answer_by(self, answerer: Answerer) -> None:
        def on_paused(event: dict[str, Any]) -> None:
            self._tasks.add(task := asyncio.create_task(self._answer(event, answerer)))
            task.add_done_callback(self._tasks.discard)

        self._session = await self._page.context.new_cdp_session(self._page)
        self._session.on("Fetch.requestPaused", on_paused)
        await self._session.send("Fetch.enable")

    async def settle(self) -> None:
        """Until no request has been open for a moment. A page that polls is given up on."""
        still = busy = 0.0
        while still < QUIET and busy < LONGEST_BUSY:
            begun = self._begun
            await asyncio.sleep(TICK)
            still = 0 if self._open > 0 or self._tasks or begun != self._begun else still + TICK
            busy += TICK / 10 if self._with_the_site else TICK  # The site may be slow.

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _count(self, step: int) -> None:
        self._open += step
        self._begun += step > 0

    async def _answer(self, event: dict[str, Any], answerer: Answerer) -> None:
        from playwright.async_api import Error

        asked, answer = _asked_in(event), Relayed()
        if asked and asked.method == "OPTIONS":
            answer = _permission_for(asked)
        elif asked and asked.method in ("GET", "POST"):
            self._with_the_site += 1
            try:
                answer = await answerer(asked)
            finally:
                self._with_the_site -= 1
        request = {"requestId": event["requestId"]}
        with suppress(Error):  # The page may have moved on.
            if answer.status:
                try:
                    await self._session.send("Fetch.fulfillRequest", request | _fields_of(answer))
                    return
                except Error:
                    pass  # Chromium cannot take its head, so it fails as it would have by itself.
            await self._session.send("Fetch.failRequest", request | {"errorReason": "Aborted"})


def _asked_in(event: dict[str, Any]) -> Asked | None:
    request, kind = event["request"], event["resourceType"]
    if not (url := resolve("about:blank", request["url"])):
        return None
    headers = {name.lower(): value for name, value in request["headers"].items()}
    pieces = (
        base64.b64decode(each.get("bytes", "")) for each in request.get("postDataEntries", ())
    )
    body = b"".join(pieces) if request["method"] == "POST" else None
    return Asked(url, request["method"], headers, body, _DESTINATIONS.get(kind, kind.lower()))


def _fields_of(answer: Relayed) -> dict[str, Any]:
    head = "\0".join(f"{name}: {value}" for name, value in answer.headers)
    return {
        "responseCode": answer.status,
        "responsePhrase": "Relayed",  # Chromium knows no phrase for an unusual status.
        "binaryResponseHeaders": base64.b64encode(head.encode("latin-1", "replace")).decode(),
        "body": base64.b64encode(answer.body).decode(),
    }


def _permission_for(preflight: Asked) -> Relayed:
    """The request itself is judged when it comes."""
    said = preflight.headers
    headers = {
        "Access-Control-Allow-Origin": said.get("origin", "*"),
        "Access-Control-Allow-Headers": said.get("access-control-request-headers", "*"),
        "Access-Control-Allow-Credentials": "true",
    }
    return Relayed(204, list(headers.items()))
