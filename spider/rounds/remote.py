"""What runs on a Dask worker. Its segments lie on its own disk, and are read off it in pieces."""

import json
import os
import shutil
import threading
from typing import Any

from spider.fetch.monitor import Monitor
from spider.rounds import segment
from spider.rounds.fetch import SegmentFetch

PIECE = 4 * 1024 * 1024
FILES = (segment.RESPONSES, segment.OUTCOMES, segment.DONE)

_lock = threading.Lock()  # guards the two below
_running: dict[str, tuple[SegmentFetch, threading.Event]] = {}  # by folder
_abandoned: set[str] = set()


def fetch(order_as_json: str) -> str:
    """Returns this worker's address. Dask may run a task twice, and then it merely starts over."""
    from distributed import get_worker, secede

    order = segment.Order(**json.loads(order_as_json))
    worker, ended = get_worker(), threading.Event()
    # This waits on sockets, so it need not keep one of the worker's few threads.
    secede()  # type: ignore[no-untyped-call]
    folder = _folder(worker, order.mirror, order.id)
    with _lock:
        if order.id in _abandoned:
            return str(worker.address)
        if not os.path.exists(folder):
            segment.write_order(folder, order)
        job = SegmentFetch(folder, Monitor())
        _running[folder] = job, ended
    try:
        job.run()
    finally:
        with _lock:
            del _running[folder]
        ended.set()
    return str(worker.address)


def read(mirror: str, id: str, name: str, offset: int, dask_worker: Any) -> bytes:
    with open(os.path.join(_folder(dask_worker, mirror, id), name), "rb") as file:
        file.seek(offset)
        return file.read(PIECE)


def wrap_up(mirror: str, dask_worker: Any) -> None:
    """End a mirror's fetches now, with what they have."""
    for job, _ in _running_in(_folder(dask_worker, mirror, "")):
        job.wrap_up()


def discard(mirror: str, id: str, unfinished: bool, dask_worker: Any) -> None:
    """Stop and delete a segment or, without an id, all of a mirror's.

    Cancelling a Dask task does not end its thread, and a fetch that went on unseen would share its
    hosts with the next.
    """
    folder = _folder(dask_worker, mirror, id)
    with _lock:
        if unfinished:
            _abandoned.add(id)
    for job, ended in _running_in(folder):
        job.stop()
        ended.wait()
    shutil.rmtree(folder, ignore_errors=True)


def _running_in(folder: str) -> list[tuple[SegmentFetch, threading.Event]]:
    with _lock:
        return [entry for path, entry in _running.items() if path.startswith(folder)]


def _folder(worker: Any, mirror: str, id: str) -> str:
    return os.path.join(worker.local_directory, f"spider-{mirror}", id)
