"""A helper process, which reads large documents on the core that the GIL keeps us from using.

Reading is pure: bytes in, a `Document` out. So a worker may send the bytes to the helper and wait,
without the GIL, for the answer. If the helper is busy, has failed or was never started, the worker
reads the document itself, so the result never depends on it.
"""

import os
import pickle
import select
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedRWPair as Line
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

from spider.content.links import Document, Link
from spider.content.read import read

WORTH_SENDING = 8192  # bytes
MOST_LINES = 3  # With so many, the helper always has its next document waiting.

# The lines to the helper that are free. A worker that has taken one out has it to itself.
_free = SimpleQueue[Line]()


def read_elsewhere(data: bytes, *details: str) -> Document:
    """It takes, gives and raises what `read` does."""
    document: Document | None = None
    with suppress(Empty, OSError, EOFError, pickle.UnpicklingError):
        line = _free.get_nowait()
        _send(line, (data, *details))
        document = pickle.load(line)
        _free.put(line)  # One that has broken is not used again.
    if not document:
        return read(data, *details)
    document.links = [tuple.__new__(Link, link) for link in document.links]
    return document


@contextmanager
def running_on(cores: set[int], workers: int) -> Iterator[None]:
    """Enter this before any file is opened, since a fork would hold it too."""
    lines = min(workers - 1, MOST_LINES)  # One worker must be left to keep our own core busy.
    with ExitStack() as cleanup:
        # A fork takes no other thread along, so a lock that one held would stay taken.
        if cores and lines and threading.active_count() == 1:
            with suppress(OSError):
                _start(cores, lines, cleanup)
        yield


def _start(cores: set[int], lines: int, cleanup: ExitStack) -> None:
    ours, theirs = zip(*(socket.socketpair() for _ in range(lines)), strict=True)
    process = os.fork()
    for end in theirs if process else ours:
        end.close()
    if not process:
        _help(theirs, cores)
    cleanup.callback(_end, process)
    for end in ours:
        with end:  # It stays open for as long as its file does.
            _free.put(end.makefile("rwb"))


def _end(process: int) -> None:
    while not _free.empty():
        _free.get().close()
    # Whoever started us may have set SIGCHLD to be ignored, and then nothing is left to wait for.
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)


def _send(line: Line, message: object) -> None:
    pickle.dump(message, line, pickle.HIGHEST_PROTOCOL)
    line.flush()


# In the helper


def _help(ends: tuple[socket.socket, ...], cores: set[int]) -> NoReturn:
    """It ends when a line does, so also when the crawl is killed."""
    try:
        os.sched_setaffinity(0, cores)
        lines = {end.fileno(): end.makefile("rwb") for end in ends}
        epoll = select.epoll()
        for fd in lines:
            epoll.register(fd, select.EPOLLIN)
        while True:
            for fd, _events in epoll.poll():
                _send(lines[fd], _read_or_none(*pickle.load(lines[fd])))
    finally:
        os._exit(0)


def _read_or_none(data: bytes, *details: str) -> Document | None:
    with suppress(Exception):  # The worker will meet the same error, and report it.
        document = read(data, *details)
        plain: list[Any] = list(map(tuple, document.links))  # Named tuples are slow to unpickle.
        document.links = plain
        return document
    return None
