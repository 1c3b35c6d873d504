"""A helper process, which reads documents on the core that the GIL keeps us from using.

Reading is pure: bytes in, a `Document` out. So is packing the two to be stored. A worker may
therefore send the bytes to the helper and wait, without the GIL, for both. If no line is free, or
the helper has failed or was never started, the worker does it all itself, so the result never
depends on the helper.
"""

import os
import pickle
import select
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, NoReturn, cast

from spider.content.links import Document, Link
from spider.content.read import read
from spider.fetch.payload import Packing

WORTH_SENDING = 2048  # bytes
BUFFER_SIZE = 256 * 1024  # so that most messages take one system call
MOST_LINES = 3  # With so many, the helper always has its next document waiting.

Line = IO[bytes]
Packer = Callable[[Document, bytes], bytes]
Answer = tuple[Document, bytes] | None

# The lines to the helper that are free. A worker that has taken one out has it to itself.
_free = SimpleQueue[Line]()


def read_elsewhere(data: bytes, *details: str) -> tuple[Document, Packing] | tuple[None, None]:
    """It takes what `read` does. If it gives nothing, the caller must read the document."""
    if not (answer := _ask(data, *details)):
        return None, None
    document, packed = answer
    document.links = [tuple.__new__(Link, link) for link in document.links]
    return document, Packing(packed, document.links.copy(), document.repairs.copy())


def _ask(*question: object) -> Answer:
    try:
        line = _free.get_nowait()
    except Empty:
        return None
    try:
        _send(line, question)
        answer: Answer = pickle.load(line)
    except (OSError, EOFError, pickle.UnpicklingError):
        with suppress(OSError):  # It tries once more to send what is in its buffer.
            line.close()
        return None
    _free.put(line)
    return answer


@contextmanager
def running_on(cores: set[int], workers: int, pack: Packer) -> Iterator[None]:
    """Enter this before any file is opened, since a fork would hold it too."""
    with ExitStack() as cleanup:
        # A fork takes no other thread along, so a lock that one held would stay taken.
        if cores and threading.active_count() == 1:
            with suppress(OSError):
                _start(cores, min(workers, MOST_LINES), pack, cleanup)
        yield


def _start(cores: set[int], lines: int, pack: Packer, cleanup: ExitStack) -> None:
    ours, theirs = zip(*(socket.socketpair() for _ in range(lines)), strict=True)
    process = os.fork()
    for end in theirs if process else ours:
        end.close()
    if not process:
        _help(theirs, cores, pack)
    cleanup.callback(_end, process)
    for end in ours:
        with end:  # It stays open for as long as its file does.
            _free.put(_line_through(end))


def _end(process: int) -> None:
    while not _free.empty():
        _free.get().close()
    # Whoever started us may have set SIGCHLD to be ignored, and then nothing is left to wait for.
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)


def _line_through(end: socket.socket) -> Line:
    return cast(Line, end.makefile("rwb", BUFFER_SIZE))


def _send(line: Line, message: object) -> None:
    pickle.dump(message, line, pickle.HIGHEST_PROTOCOL)
    line.flush()


# In the helper


def _help(ends: tuple[socket.socket, ...], cores: set[int], pack: Packer) -> NoReturn:
    """It ends when a line does, so also when the crawl is killed."""
    try:
        os.sched_setaffinity(0, cores)
        lines = {end.fileno(): _line_through(end) for end in ends}
        epoll = select.epoll()
        for fd in lines:
            epoll.register(fd, select.EPOLLIN)
        while True:
            for fd, _events in epoll.poll():
                _send(lines[fd], _answer_for(pack, *pickle.load(lines[fd])))
    finally:
        os._exit(0)


def _answer_for(pack: Packer, data: bytes, *details: str) -> Answer:
    with suppress(Exception):  # The worker will meet the same error, and report it.
        document = read(data, *details)
        packed = pack(document, data)
        plain: list[Any] = list(map(tuple, document.links))  # Named tuples are slow to unpickle.
        document.links = plain
        return document, packed
    return None
