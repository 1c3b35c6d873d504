"""A look at a running crawl, for the display."""

import time

from spider.crawler.monitor import Snapshot
from spider.engine.client import Client
from spider.engine.limits import Limits
from spider.engine.pool import WorkerPool
from spider.frontier.frontier import Frontier
from spider.frontier.hosts import HostQueue


def snapshot_of(
    frontier: Frontier, client: Client, pool: WorkerPool, workers: int, limits: Limits
) -> Snapshot:
    hosts, now = frontier.hosts(), time.monotonic()
    unfinished = [host for host in hosts if host.loaded or host.backlog]
    return Snapshot(
        done=frontier.done,
        pending=frontier.pending.count,
        bytes=limits.bytes_received,
        connections=client.in_flight,
        busy_workers=pool.busy,
        workers=workers,
        hosts=len(unfinished),
        waits=[(host.name, why) for host in unfinished if (why := _why_held_back(host, now))],
    )


def _why_held_back(host: HostQueue, now: float) -> str:
    pace = host.pace
    if pace.not_before > now:
        left = pace.not_before - now
        return (
            f"waits {left:.0f} s: {pace.why_paused}"
            if left >= 1
            else f"is paced by {pace.why_paused}"
        )
    if host.errand:
        return "waits for robots.txt" if host.key else "waits for DNS"
    if pace.why_narrow:
        return f"down to {pace.window // 1:.0f} at a time: {pace.why_narrow}"
    return ""
