"""One queue for each host, and whose turn it is. The states are Heritrix's.

    EMPTY -> INACTIVE -> READY <-> BUSY     its window is full, or it waits for robots.txt
                 ^         |  <-> SNOOZED   it must wait for the clock
                 +---------+                it has spent its budget, and others wait

Only so many hosts are active (ready or busy), so that their connections get used again. That
bound never stalls the crawl: if no active host can go, an inactive one does.

The frontier's queue lock guards all of this.
"""

import heapq
import itertools
import math
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from spider.content.urls import origin_of
from spider.core.robots import Robots
from spider.engine.trace import Trace
from spider.frontier.ceiling import USUAL
from spider.frontier.health import Health
from spider.frontier.job import PROBE, RETRY_NEXT, Job, Prerequisite
from spider.frontier.options import FrontierOptions
from spider.frontier.pace import Pace
from spider.policy import reasons
from spider.policy.reasons import Reason

BUDGET = 200  # URLs in one turn


class State(Enum):
    EMPTY = "empty"
    INACTIVE = "inactive"
    READY = "ready"
    BUSY = "busy"
    SNOOZED = "snoozed"


@dataclass
class HostState:
    """What is known of a host, as plain values that can outlive the frontier that learnt it.

    Its times are by the wall clock, since another process has another monotonic one.
    """

    robots: dict[str, tuple[str, float]] = field(default_factory=dict)  # by origin: text, expiry
    window: float = 1.0
    strained: bool = False
    rest_until: float = 0.0
    pages: int = 0
    given_up: Reason | None = None
    slow: bool = False  # the frontier was closed while this host still had a request open

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> "HostState":
        state = cls(**plain)
        state.given_up = reasons.from_json(plain["given_up"]) if state.given_up else None
        return state


class HostQueue:
    """Only the front of the queue is here. The rest, `backlog` URLs, waits in the crawl db."""

    def __init__(self, name: str, options: FrontierOptions) -> None:
        self.name = name
        self.key = name if options.queue_key == "host" else ""  # else known after a look-up
        self.state = State.EMPTY
        self.front: list[tuple[int, float, int, int, Job]] = []  # a heap
        self.loaded: dict[int, Job] = {}  # every unfinished job in memory, in the front or not
        self.backlog = 0
        self.pace = Pace(options)
        self.health = defaultdict[str, Health](lambda: Health(options))  # by origin
        self.failed_origins: dict[str, Reason] = {}  # while another of its origins is well
        self.robots: dict[str, Robots] = {}  # by origin
        self.prerequisite: Job | None = None  # while there is one, nothing else goes
        # A signed link expires, so pages must not run far ahead of the downloads that they name.
        # The lead is how many pages may have begun without having been read for links.
        self.unread_pages: set[int] = set()  # the ids of those that have begun
        self.least_lead = self.lead = 2 * (options.per_host or USUAL) + options.workers
        self.spent = 0
        self.pages = 0
        self.given_up: Reason | None = None
        self._probes = 0
        self._last_told = ""

    def export(self, wall_offset: float) -> HostState:
        """`wall_offset` is what to add to the frontier's clock to get the wall clock."""
        return HostState(
            robots={origin: (r.text, r.expires + wall_offset) for origin, r in self.robots.items()},
            window=self.pace.window,
            strained=bool(self.pace.why_narrow),
            rest_until=max(self.pace.not_before + wall_offset, 0.0),
            pages=self.pages,
            given_up=self.given_up,
            slow=any(job.started for job in self.loaded.values()),
        )

    def why_held_back(self, now: float) -> str:
        """For the display. Empty if nothing holds it back."""
        pace = self.pace
        if (left := pace.not_before - now) >= 1:
            return f"waits {left:.0f} s: {pace.why_paused}"
        if left > 0:
            return f"is paced by {pace.why_paused}"
        if self.prerequisite:
            return "waits for robots.txt" if self.key else "waits for DNS"
        if pace.why_narrow:
            return f"down to {int(pace.window)} at a time: {pace.why_narrow}"
        return ""

    def tell(self, trace: Trace) -> None:
        """Record what its URLs now wait for, if that has changed."""
        why = {
            State.BUSY: "its host's allowance of requests",
            State.SNOOZED: self.pace.why_paused,
            State.EMPTY: "the workers, which have pages to read" if self.front else "",
        }.get(self.state, "")
        if self.state is State.BUSY and self.prerequisite:
            why = "robots.txt" if self.key else "DNS"
        if why != self._last_told:
            self._last_told = why
            trace.held(self.name, why)

    def push(self, job: Job) -> None:
        priority = RETRY_NEXT if job.started and not job.prerequisite else job.priority
        heapq.heappush(self.front, (priority, -job.weight, job.depth, job.id, job))

    def has_untried(self) -> bool:
        return any(not entry[-1].started for entry in self.front)

    def try_elsewhere(self) -> None:
        """Bring forward a URL from far down the queue: neighbours often fail for one cause."""
        self.front.sort()
        untried = [n for n, entry in enumerate(self.front) if entry[0] > RETRY_NEXT]
        if untried and self.front[0][0] > PROBE:
            self._probes += 1
            n = untried[-1 if self._probes % 2 else len(untried) // 2]
            self.front.insert(0, (PROBE, *self.front.pop(n)[1:]))

    def give_up(self, cause: Reason, origin: str = "") -> int:
        """Its URLs stay in the crawl db for the next run. Returns how many are left to that.

        If only one `origin` has failed, as https may where http works, only its URLs fail.
        """
        origins = {*self.health, *(origin_of(job.url) for job in self.loaded.values())}
        if origin and origins - {origin, *self.failed_origins}:
            host_and_port = origin.partition("://")[2]
            is_misspelt = ":" in host_and_port.rpartition("]")[2] and any(
                each != origin and each.endswith(f"://{host_and_port}") for each in self.robots
            )
            self.failed_origins[origin] = (
                reasons.WRONG_SCHEME if is_misspelt else reasons.GIVEN_UP.of(cause)
            )
            return 0
        self.given_up = self.given_up or cause
        self.trim(0)
        left, self.backlog = self.backlog, 0
        return left

    def trim(self, size: int) -> None:
        """Forget all but the first `size` jobs. The crawl db still has them."""
        self.front.sort()
        kept = self.front[:size]
        for entry in self.front[size:]:
            if entry[-1].started or entry[-1].prerequisite:
                kept.append(entry)
            else:
                del self.loaded[entry[-1].id]
                self.backlog += 1
        self.front = kept


class Rotation:
    def __init__(self, most_active: int, trace: Trace | None) -> None:
        self._trace = trace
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
        """A request or a prerequisite has ended, so the hosts that waited for it may try again."""
        for host in self._busy.pop(pace, ()):
            self._move(host, State.READY)

    def take(self, now: float, first_job: Callable[[HostQueue, float], Job | None]) -> Job | None:
        """The next job that may go. `first_job` says which job a host would send."""
        while self._snoozed and self._snoozed[0][0] <= now:
            self._move(heapq.heappop(self._snoozed)[2], State.READY)
        while self._ready or self._inactive:
            if self._inactive and (not self._ready or self._active < self._most_active):
                self._inactive[0].spent = 0
                self._move(self._inactive.popleft(), State.READY)
            host = self._ready.popleft()
            job = first_job(host, now)
            needs_server = job and not job.refusal and job.prerequisite is not Prerequisite.LOOK_UP
            if not job:
                self._move(host, State.EMPTY)
            elif (host.prerequisite and job is not host.prerequisite) or (
                needs_server and host.pace.is_full
            ):
                self._move(host, State.BUSY)
            elif needs_server and host.pace.not_before > now:
                self._move(host, State.SNOOZED)
            else:
                heapq.heappop(host.front)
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
        if self._trace:
            host.tell(self._trace)
        if state is State.READY:
            self._ready.append(host)
        elif state is State.INACTIVE:
            self._inactive.append(host)
        elif state is State.BUSY:
            self._busy.setdefault(host.pace, {})[host] = None
        elif state is State.SNOOZED:
            heapq.heappush(self._snoozed, (host.pace.not_before, next(self._serial), host))


_ACTIVE = (State.READY, State.BUSY)
