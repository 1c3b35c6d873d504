"""Progress: a few lines that are redrawn on a terminal, and plain lines anywhere else."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from spider.fetch.monitor import Monitor, Progress
from spider.wording import counted, printable, size, tell

RATE_WINDOW = 5.0
BAR_WIDTH = 28
MOST_WAITS = MOST_ERRORS = 3

Line = tuple[str, str]  # text and style


@contextmanager
def open_display(quiet: bool, verbose: bool = False) -> Iterator[Monitor]:
    if quiet:
        yield Monitor()
        return
    is_live = sys.stderr.isatty() and os.environ.get("TERM", "dumb") != "dumb"
    display = (LiveDisplay if is_live else PlainDisplay)(verbose)
    try:
        yield display
    finally:
        display.close()


class PlainDisplay(Monitor):
    """A thread of its own does the drawing. Others only set fields and append to deques."""

    every = 5.0

    def __init__(self, verbose: bool) -> None:
        self.shows_every_fetch = verbose
        self._progress: Callable[[], Progress] = Progress
        self._step: tuple[str, str, int, int] | None = None
        self._browsed = ""
        self._errors: deque[str] = deque(maxlen=MOST_ERRORS)
        self._samples = deque([(time.monotonic(), 0, 0)])
        self._last_said = ""
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_drawing, name="display", daemon=True)
        self._thread.start()

    def watch(self, progress: Callable[[], Progress]) -> None:
        """The browser's turn has a fetcher of its own, which counts from nothing."""
        before = self._progress()

        def in_all() -> Progress:
            now = progress()
            return replace(now, done=before.done + now.done, bytes=before.bytes + now.bytes)

        self._progress = in_all

    def say(self, message: str) -> None:
        if message != self._last_said:
            self._last_said = message
            self._print(message)

    def fetched(self, line: str, url: str, problem: str | None) -> None:
        if problem:
            self._errors.append(f"{problem}: {url}")
        if self.shows_every_fetch:
            self._print(line)

    def browsing(self, visited: int, left: int) -> None:
        self._browsed = f"browser: {counted(visited, 'page')} visited, at most {left:,} to go"

    def working(self, verb: str, things: str, done: int, total: int) -> None:
        self._step = verb, things, done, total

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _keep_drawing(self) -> None:
        while not self._closed.wait(self.every):
            with suppress(OSError):
                self._draw(self._progress())

    def _print(self, line: str) -> None:
        tell(line)

    def _draw(self, now: Progress) -> None:
        if self._step:
            verb, things, done, total = self._step
            tell(verb.capitalize() + (f": {done:,} of {total:,} {things}" if total else "..."))
        else:
            waits = "".join(f"; {host} {why}" for host, why in now.waits[:MOST_WAITS])
            if self._browsed:
                waits += f"; {self._browsed}"
            tell(
                f"{now.done:,} done, {now.pending:,} pending, {', '.join(self._rates(now))}{waits}"
            )

    def _rates(self, now: Progress) -> tuple[str, str]:
        moment = time.monotonic()
        self._samples.append((moment, now.done, now.bytes))
        while len(self._samples) > 2 and moment - self._samples[1][0] >= RATE_WINDOW:
            self._samples.popleft()
        then, done, received = self._samples[0]
        pages = (now.done - done) / (moment - then)
        return (
            f"{pages:,.{int(pages < 10)}f} pages/s",
            f"{size((now.bytes - received) / (moment - then))}/s",
        )


class LiveDisplay(PlainDisplay):
    every = 0.4

    def __init__(self, verbose: bool) -> None:
        from rich.console import Console
        from rich.live import Live

        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._live.start()
        self._console.show_cursor(True)  # a second Ctrl-C leaves no time to bring it back
        self._shown: list[Line] = []
        super().__init__(verbose)

    def close(self) -> None:
        super().close()
        self._live.stop()

    def _print(self, line: str) -> None:
        with suppress(OSError):
            self._console.print(printable(line), soft_wrap=True)

    def _draw(self, now: Progress) -> None:
        from rich.console import Group
        from rich.text import Text

        if (lines := self._lines(now)) != self._shown:
            self._shown = lines
            texts = (
                Text(printable(text), style, no_wrap=True, overflow="ellipsis")
                for text, style in lines
            )
            self._live.update(Group(*texts), refresh=True)

    def _lines(self, now: Progress) -> list[Line]:
        if self._step:
            verb, things, done, total = self._step
            count = f" {done:,} of {total:,} {things}" if total else ""
            return [(f"{self._bar(done, total)}  {verb}{count}", "cyan")]
        facts = [
            *self._rates(now),
            f"{now.connections:,} in flight",
            f"{now.busy_workers}/{now.workers} workers busy",
            counted(now.hosts, "host"),
        ]
        progress = f"{now.done:,} done, {now.pending:,} pending, {size(now.bytes)}"
        lines = [
            (f"{self._bar(now.done, now.done + now.pending)}  {progress}", "cyan"),
            ("  ".join(facts), ""),
        ]
        if self._browsed:
            lines.append((self._browsed, "cyan"))
        lines += [(f"{host} {why}", "yellow") for host, why in now.waits[:MOST_WAITS]]
        if more := len(now.waits[MOST_WAITS:]):
            lines.append((f"and {counted(more, 'more host')}", "yellow"))
        return lines + [(error, "red") for error in self._errors.copy()]

    def _bar(self, done: int, total: int) -> str:
        full, empty = "━─" if self._console.encoding.startswith("utf") else "#-"
        filled = BAR_WIDTH * done // max(total, 1)
        return full * filled + empty * (BAR_WIDTH - filled)
