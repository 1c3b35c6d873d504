"""One queue for each host, and whose turn it is. The states are Heritrix's.

    EMPTY -> INACTIVE -> READY <-> BUSY     its window is full, or an errand is out
                 ^         |  <-> SNOOZED   it must wait for the clock
                 +---------+                it has spent its budget, and others wait

Only so many hosts are active (ready or busy), so that their connections get used again. That
bound never stalls the crawl: if no active host can go, an inactive one does.

The frontier's queue lock guards all of this.
"""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable
from enum import Enum

from spider.config.options import Settings
from spider.frontier.health import Health
from spider.frontier.job import PROBE, RETRY_NEXT, Errand, Job
from spider.frontier.pace import Pace
from spider.frontier.robots import Robots

BUDGET = 200  # URLs in one turn


class State(Enum):
    EMPTY = "empty"
    INACTIVE = "inactive"
    READY = "ready"
    BUSY = "busy"
    SNOOZED = "snoozed"


class HostQueue:
    """Only the head of the queue is here. The rest, `backlog` URLs, waits in the crawl db."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.key = name if settings.queue_key == "host" else ""  # else known after a look-up
        self.state = State.EMPTY
        self.head: list[tuple[int, float, int, int, Job]] = []  # a heap
        self.loaded: dict[int, Job] = {}  # every unfinished job in memory, in the head or not
        self.backlog = 0
        self.pace = Pace(settings)
        self.health = Health(settings)
        self.robots: dict[str, Robots] = {}  # by origin
        self.errand: Job | None = None  # while there is one, nothing else goes
        self.spent = 0
        self.pages = 0
        self.wrong_guesses = 0
        self.given_up = ""  # why
        self._probes = 0

    def push(self, job: Job) -> None:
        priority = RETRY_NEXT if job.started and not job.errand else job.priority
        heapq.heappush(self.head, (priority, -job.weight, job.depth, job.id, job))

    def has_untried(self) -> bool:
        return any(not entry[-1].started for entry in self.head)

    def try_elsewhere(self) -> None:
        """Bring forward a URL from far down the queue: neighbours often fail for one cause."""
        self.head.sort()
        untried = [n for n, entry in enumerate(self.head) if entry[0] > RETRY_NEXT]
        if untried and self.head[0][0] > PROBE:
            self._probes += 1
            n = untried[-1 if self._probes % 2 else len(untried) // 2]
            self.head.insert(0, (PROBE, *self.head.pop(n)[1:]))

    def trim(self, size: int) -> None:
        """Forget all but the first `size` jobs. The crawl db still has them."""
        self.head.sort()
        kept = self.head[:size]
        for entry in self.head[size:]:
            if entry[-1].started or entry[-1].errand:
                kept.append(entry)
            else:
                del self.loaded[entry[-1].id]
                self.backlog += 1
        self.head = kept


class Rotation:
    def __init__(self, most_active: int) -> None:
        self._most_active = most_active
        self._active = 0
        self._ready: deque[HostQueue] = deque()
        self._inactive: deque[HostQueue] = deque()
        self._snoozed: list[tuple[float, int, HostQueue]] = []  # a heap
        self._busy: dict[Pace, dict[HostQueue, None]] = {}  # names on one server share a pace
        self._serial = itertools.count()

    def offer(self, host: HostQueue) -> bool:
        """The host has a new job. True if it had none."""
        if host.state is not State.EMPTY:
            return False
        self._move(host, State.INACTIVE)
        return True

    def release(self, pace: Pace) -> None:
        """A request or an errand has ended, so the hosts that waited for it may try again."""
        for host in self._busy.pop(pace, ()):
            self._move(host, State.READY)

    def take(self, now: float, front: Callable[[HostQueue, float], Job | None]) -> Job | None:
        """The next job that may go. `front` says which job a host would send."""
        while self._snoozed and self._snoozed[0][0] <= now:
            self._move(heapq.heappop(self._snoozed)[2], State.READY)
        while self._ready or self._inactive:
            if self._inactive and (not self._ready or self._active < self._most_active):
                self._inactive[0].spent = 0
                self._move(self._inactive.popleft(), State.READY)
            host = self._ready.popleft()
            job = front(host, now)
            needs_server = job and not job.refusal and job.errand is not Errand.LOOK_UP
            if not job:
                self._move(host, State.EMPTY)
            elif (host.errand and job is not host.errand) or (needs_server and host.pace.is_full):
                self._move(host, State.BUSY)
            elif needs_server and host.pace.not_before > now:
                self._move(host, State.SNOOZED)
            else:
                heapq.heappop(host.head)
                if needs_server:
                    host.pace.start(now)
                host.spent += 1
                turn_is_over = host.spent >= BUDGET and self._inactive
                self._move(host, State.INACTIVE if turn_is_over else State.READY)
                return job
        return None

    def next_alarm(self) -> float:
        return self._snoozed[0][0] if self._snoozed else math.inf

    def _move(self, host: HostQueue, state: State) -> None:
        self._active += (state in _ACTIVE) - (host.state in _ACTIVE)
        host.state = state
        if state is State.READY:
            self._ready.append(host)
        elif state is State.INACTIVE:
            self._inactive.append(host)
        elif state is State.BUSY:
            self._busy.setdefault(host.pace, {})[host] = None
        elif state is State.SNOOZED:
            heapq.heappush(self._snoozed, (host.pace.not_before, next(self._serial), host))


_ACTIVE = (State.READY, State.BUSY)
