"""Finds, starts and watches a Chromium that can reach nothing but our own servers."""

import asyncio
import os
import resource
import signal
import socket
import tempfile
from contextlib import suppress
from typing import TYPE_CHECKING

from spider.browser import unprivileged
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


class Chromium:
    """It belongs to the companion's thread. If it dies, the next page starts it again."""

    def __init__(self, playwright: "Playwright", path: str, ports: list[int], account: int) -> None:
        self.account = account
        self._folder = tempfile.TemporaryDirectory(prefix="spider-")
        self._has_sandbox = True
        self._playwright = playwright
        self._path = path
        self._ports = ports
        self._browser: Browser | None = None
        self._starting = asyncio.Lock()
        # Nobody else can listen on this port, and we never do, so a proxy here is a dead end.
        self._dead_end = socket.socket()
        self._dead_end.bind(("127.0.0.1", 0))

    async def new_context(self) -> "BrowserContext":
        """Each page has a profile of its own, or a cache could hide what it loads."""
        async with self._starting:
            if not (self._browser and self._browser.is_connected()):
                self._browser = await self._launch()
        return await self._browser.new_context(
            viewport={"width": 1280, "height": 1024},
            service_workers="block",
            accept_downloads=False,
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
        if self.account == os.geteuid():
            return await self._launch_from(self._path, sandbox=self.account != 0)
        starter = unprivileged.write_starter(self._folder.name, self._path, self.account)
        if self._has_sandbox:
            with suppress(SpiderError):
                return await self._launch_from(starter, sandbox=True)
        self._has_sandbox = False
        return await self._launch_from(starter, sandbox=False)

    async def _launch_from(self, program: str, *, sandbox: bool) -> "Browser":
        from playwright.async_api import Error

        ours = [f"{name}:{port}" for port in self._ports for name in ("127.0.0.1", "*.localhost")]
        try:
            return await self._playwright.chromium.launch(
                executable_path=program,
                chromium_sandbox=sandbox,
                handle_sigint=False,
                handle_sigterm=False,
                args=[
                    # All else goes to the dead end, even what is on this machine.
                    f"--proxy-server=127.0.0.1:{self._dead_end.getsockname()[1]}",
                    f"--proxy-bypass-list=<-loopback>;{';'.join(ours)}",
                    "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND,"
                    " EXCLUDE 127.0.0.1",
                    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
                    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
                    "--disable-quic",
                    "--disable-gpu",
                    f"--disable-features={','.join(UNWANTED_FEATURES)}",
                ],
            )
        except Error as error:
            raise SpiderError(f"{self._path} did not start: {_cause_in(error.message)}") from None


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
