"""Finds, starts and watches a Chromium that can reach nothing but our own servers."""

import asyncio
import os
import resource
import signal
import socket
import tempfile
import threading
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from spider.browser import unprivileged
from spider.browser.finding import chromium_path
from spider.config.options import PASSWORD_VARIABLE
from spider.errors import SpiderError

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserContext, Playwright

MOST_MEMORY = 1536 * 1024 * 1024  # for the process of one page
SECONDS_TO_CLOSE = 10
UNWANTED_FEATURES = (
    # Each new window would load these, which doubles what a visit costs.
    *("SpareRendererForSitePerProcess", "PreloadTopChromeWebUI", "InitialWebUI"),
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIReloadButton"),
    # Our list takes the place of Playwright's, so it repeats those that matter here.
    *("MediaRouter", "DialMediaRouteProvider", "GlobalMediaControls", "OptimizationHints"),
    *("HttpsUpgrades", "Translate", "PaintHolding", "DestroyProfileOnBrowserClose"),
)


T = TypeVar("T")


def drive(work: Coroutine[Any, Any, T]) -> T:
    """Run it to its end on a thread of its own, since the caller's may have an event loop.

    Ctrl-C cancels it, and waits until it has closed its browser.
    """
    loop, has_ended = asyncio.new_event_loop(), threading.Event()
    task = loop.create_task(work)

    def run() -> None:
        loop.run_until_complete(asyncio.wait([task]))
        loop.run_until_complete(loop.shutdown_default_executor())
        has_ended.set()

    threading.Thread(target=run, name="browser").start()
    try:
        has_ended.wait()
    finally:
        loop.call_soon_threadsafe(task.cancel)
        has_ended.wait()
        loop.close()
    return task.result()


async def in_parallel(*works: Coroutine[Any, Any, None]) -> None:
    """The first that fails cancels the others, and its error is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            for work in works:
                group.create_task(work)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


@asynccontextmanager
async def open_chromium(ports: list[int], *, has_window: bool = False) -> AsyncIterator["Chromium"]:
    """It can reach these ports of ours. Only one with a window, for a person, reaches the web."""
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        chromium = Chromium(playwright, ports, has_window=has_window)
        watching = asyncio.create_task(chromium.watch_memory())
        try:
            yield chromium
        finally:
            watching.cancel()
            await asyncio.gather(watching, return_exceptions=True)
            await chromium.close()


class Chromium:
    """It belongs to the thread that opened it. If it dies, the next page starts it again."""

    def __init__(self, playwright: "Playwright", ports: list[int], *, has_window: bool) -> None:
        self._account = unprivileged.account_for_chromium()
        self._has_window = has_window
        self._folder = tempfile.TemporaryDirectory(prefix="spider-")
        self._has_sandbox = True
        self._playwright = playwright
        self._path = chromium_path(has_window=has_window)
        self._ports = ports
        self._browser: Browser | None = None
        self._starting = asyncio.Lock()
        # Nobody else can listen on this port, and we never do, so a proxy here is a dead end.
        self._dead_end = socket.socket()
        self._dead_end.bind(("127.0.0.1", 0))

    async def new_context(self, **options: Any) -> "BrowserContext":
        """Each page has a profile of its own, or a cache could hide what it loads."""
        async with self._starting:
            if not (self._browser and self._browser.is_connected()):
                self._browser = await self._launch()
        if self._has_window:
            return await self._browser.new_context(no_viewport=True, **options)
        return await self._browser.new_context(
            viewport={"width": 1280, "height": 1024},
            service_workers="block",
            accept_downloads=False,
            **options,
        )

    async def close(self) -> None:
        if self._browser:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._browser.close(), SECONDS_TO_CLOSE)
        self._dead_end.close()
        self._folder.cleanup()

    async def watch_memory(self) -> None:
        """For ever. Chromium itself limits only the scripts' heap, and not their buffers."""
        from playwright.async_api import Error

        while True:
            await asyncio.sleep(0.25)
            with suppress(Error):
                if self._browser and self._browser.is_connected():
                    await self._end_large_pages(self._browser)

    async def _end_large_pages(self, browser: "Browser") -> None:
        session = await browser.new_browser_cdp_session()
        while True:
            for process in (await session.send("SystemInfo.getProcessInfo"))["processInfo"]:
                if process["type"] == "renderer" and _memory_of(process["id"]) > MOST_MEMORY:
                    with suppress(OSError):
                        os.kill(process["id"], signal.SIGKILL)
            await asyncio.sleep(0.25)

    async def _launch(self) -> "Browser":
        """Its sandbox is given up only where it stands behind an account that owns nothing."""
        if self._account == os.geteuid():
            return await self._launch_from(self._path, sandbox=self._account != 0)
        starter = unprivileged.write_starter(self._folder.name, self._path, self._account)
        if self._has_sandbox:
            with suppress(SpiderError):
                return await self._launch_from(starter, sandbox=True)
        self._has_sandbox = False
        return await self._launch_from(starter, sandbox=False)

    async def _launch_from(self, program: str, *, sandbox: bool) -> "Browser":
        from playwright.async_api import Error

        try:
            return await self._playwright.chromium.launch(
                executable_path=program,
                headless=not self._has_window,
                chromium_sandbox=sandbox,
                handle_sigint=False,
                handle_sigterm=False,
                env={name: os.environ[name] for name in os.environ.keys() - {PASSWORD_VARIABLE}},
                args=[
                    *(() if self._has_window else self._confinement()),
                    f"--disable-features={','.join(UNWANTED_FEATURES)}",
                ],
            )
        except Error as error:
            raise SpiderError(f"{self._path} did not start: {_cause_in(error.message)}") from None

    def _confinement(self) -> list[str]:
        ours = [f"{name}:{port}" for port in self._ports for name in ("127.0.0.1", "*.localhost")]
        return [
            # All else goes to the dead end, even what is on this machine.
            f"--proxy-server=127.0.0.1:{self._dead_end.getsockname()[1]}",
            f"--proxy-bypass-list={';'.join(['<-loopback>', *ours])}",
            "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
            "--webrtc-ip-handling-policy=disable_non_proxied_udp",
            "--disable-quic",
            "--disable-gpu",
            "--disable-checker-imaging",  # Else a screenshot may not wait for a large picture.
        ]


def _memory_of(pid: int) -> int:
    try:
        with open(f"/proc/{pid}/statm") as statm:
            return int(statm.read().split()[1]) * resource.getpagesize()
    except OSError:
        return 0


def _cause_in(message: str) -> str:
    if "sandboxing failed" in message or "No usable sandbox" in message:
        return "its sandbox cannot run here (on Debian, the package chromium-sandbox may help)"
    errors = [
        line.partition("[err]")[2].strip() for line in message.splitlines() if "[err]" in line
    ]
    return (errors or message.splitlines())[0][:300]
