"""The URLs due next, host by host. The loop takes; workers add and finish.

    schedule -> next -> fetched -> finished
                  ^        |
                  +- retry +

The frontier reads no clock and no disk. Callers bring the time, and refill each host's queue from
the crawl db, because only the front of a queue is kept in memory.
"""

import heapq
import itertools
import math
import threading
from collections.abc import Callable

from spider.content.links import Kind
from spider.content.urls import USUAL_PATHS, origin_of
from spider.core import robots
from spider.core.pending import Pending
from spider.engine.trace import Trace, watched
from spider.frontier.ceiling import USUAL
from spider.frontier.hosts import HostQueue, HostState, Rotation
from spider.frontier.job import ASSETS, PAGES, Job, Prerequisite
from spider.frontier.options import FrontierOptions
from spider.frontier.pace import Feedback, Pace, ServerSignal
from spider.policy import reasons
from spider.policy.reasons import Reason

JOBS_IN_MEMORY = 20_000  # about; shared out among the hosts
LONGEST_FRONT = 512


class Frontier:
    """`_lock` guards every attribute but `pending`, which has a lock of its own.

    No `HostQueue` ever leaves this object, so nobody can read one without the lock. The lock is
    never held across I/O, because the loop waits on it. A worker may take it while it holds the
    crawl db's lock, and never the other way round.
    """

    def __init__(
        self, options: FrontierOptions, wake: Callable[[], None], trace: Trace | None = None
    ) -> None:
        """`wake` is called, on any thread, when `next` or `is_over` may have a new answer."""
        self.pending = Pending(wake, trace)
        self._lock = watched(threading.Lock(), "URL queue", trace)
        self._options = options
        self._wake = wake
        self._hosts: dict[str, HostQueue] = {}
        self._paces: dict[str, Pace] = {}  # by IP address, if that is the queue key
        self._rotation = Rotation(options.connections, trace)
        self._trace = trace
        self._paused_until: float | None = None
        self._retries: list[tuple[float, int, Job]] = []  # a heap
        self._serial = itertools.count()
        self._allowance = math.inf if options.max_pages is None else options.max_pages
        self._begun = 0  # jobs taken and not yet finished
        self._fetched = 0

    def schedule(self, jobs: list[Job]) -> None:
        if not jobs:
            return
        # Count them first. Once they are in the queue, another thread may finish them.
        self.pending.add(len(jobs))
        if self._trace:
            for job in jobs:
                self._trace.queued(job.url)
        refused, has_new_work = 0, False
        with self._lock:
            size = self._front_size()
            for job in jobs:
                host = self._host(job.host)
                # A download with a query may be signed, and expire while it waits.
                if job.priority == ASSETS and "?" in job.url and job.is_page:
                    host.lead = host.least_lead
                if host.given_up:
                    refused += 1
                elif host.backlog and job.priority >= PAGES:
                    host.backlog += 1  # it must not overtake those that wait on disk
                else:
                    has_new_work |= self._load(host, job)
                    if len(host.front) > 2 * size:
                        host.trim(size)
        self._count_off(refused)
        if has_new_work:
            self._wake()

    def next(self, now: float) -> Job | None:
        """A job to start now. One with a `refusal` needs no fetch, but must still be finished."""
        with self._lock:
            if self._paused_until is not None:
                if now < self._paused_until:
                    return None
                self._set_pause(None)
            while self._retries and self._retries[0][0] <= now:
                again = heapq.heappop(self._retries)[2]
                host = self._hosts[again.host]
                host.push(again)
                self._rotation.offer(host)
                self._rotation.release(host.pace)
            job = self._rotation.take(now, self._first_job)
            if job and not job.started:
                self._begin(job)
            if job and self._trace and job.prerequisite is not Prerequisite.LOOK_UP:
                self._trace.taken(job.url, job.host, str(job.refusal or ""))
            return job

    def fetched(self, job: Job, feedback: Feedback, now: float) -> None:
        """The server is done with the job, so it may have another while a worker has this one."""
        left_for_next_run = 0
        with self._lock:
            host = self._hosts[job.host]
            host.pace.finish(feedback, now)
            self._rotation.release(host.pace)
            health = host.health[origin := origin_of(job.url)]
            if feedback.signal is ServerSignal.FINE and health.is_sound:
                return
            if job.is_guess and feedback.signal in (ServerSignal.DROPPED, ServerSignal.TIMEOUT):
                return  # some servers answer so for whatever they lack
            is_hopeless = health.is_hopeless(job.url, feedback, host.pace, now)
            if is_hopeless and not job.prerequisite and (host.backlog or host.has_untried()):
                left_for_next_run = host.give_up(feedback.cause or reasons.STOPPED, origin)
            elif health.is_suspect:
                host.try_elsewhere()
        self._count_off(left_for_next_run)

    def retry(self, job: Job, when: float, why: str = "") -> None:
        if self._trace:
            self._trace.queued(job.url, why, when)
        with self._lock:
            heapq.heappush(self._retries, (when, next(self._serial), job))
            self._make_way_for_a_page(job)
        self._wake()

    def finished(self, job: Job) -> None:
        """Call this only after scheduling the job's links, or `pending` could touch zero early."""
        with self._lock:
            host = self._hosts[job.host]
            self._begun -= 1
            if job.prerequisite:
                host.prerequisite = None
                self._rotation.release(host.pace)
            elif host.loaded.get(job.id) is job:
                del host.loaded[job.id]
            if not (job.prerequisite or job.refusal):
                self._fetched += 1
            may_go_on = self._make_way_for_a_page(job)
            may_be_last = self._allowance <= 0
        if not job.prerequisite:
            self._count_off(1)
        if job.prerequisite or may_go_on or may_be_last:
            self._wake()

    def allowance(self) -> int:
        """What is left of --max-pages, which must have been given."""
        with self._lock:
            return max(int(self._allowance), 0)

    def is_over(self) -> bool:
        with self._lock:
            is_idle, may_start_more = not self._begun, self._allowance > 0
        return is_idle and not (may_start_more and self.pending.count)

    def next_alarm(self) -> float:
        """When `next` may have a job, even if nothing else happens."""
        with self._lock:
            retry = self._retries[0][0] if self._retries else math.inf
            return self._paused_until or min(retry, self._rotation.next_alarm())

    def pause(self, until: float) -> None:
        """Start nothing on any host before then, because what has come is over --limit-rate."""
        with self._lock:
            self._set_pause(until)

    def stop_starting(self) -> None:
        """Finish what has begun, and leave the rest."""
        with self._lock:
            self._allowance = 0
        self._wake()

    def hold(self) -> None:
        """Someone outside the pool may yet schedule jobs, and so counts as a pending one."""
        self.pending.add(1)

    def release(self) -> None:
        self._count_off(1)

    def charge(self) -> None:
        """Count a page against --max-pages that took no fetch."""
        with self._lock:
            self._allowance -= 1
        self._wake()

    def _count_off(self, count: int) -> None:
        if count:
            self.pending.add(-count)

    # Refilling. The caller holds the crawl db's lock from `shortfall` until `refill` returns.

    def add_backlog(self, name: str, count: int) -> None:
        """Before the crawl begins: so many of this host's URLs wait in the crawl db."""
        self.pending.add(count)
        with self._lock:
            self._host(name).backlog += count

    def lacks(self, name: str, id: int) -> bool:
        """Whether it knows nothing of a job that waits in the crawl db."""
        with self._lock:
            host = self._host(name)
            return not host.backlog and id not in host.loaded

    def runs_low(self, name: str) -> bool:
        with self._lock:
            host = self._hosts[name]
            return bool(host.backlog) and len(host.front) <= self._front_size() // 2

    def shortfall(self, name: str) -> tuple[list[int], int]:
        """The ids of the host's jobs that are in memory already, and how many more it can take."""
        with self._lock:
            host = self._hosts[name]
            return list(host.loaded), min(self._front_size(), host.backlog)

    def refill(self, name: str, jobs: list[Job]) -> None:
        has_new_work = False
        with self._lock:
            host = self._hosts[name]
            if not host.given_up:
                host.backlog -= len(jobs)
                for job in jobs:
                    has_new_work |= self._load(host, job)
        if has_new_work:
            self._wake()

    # What is learnt about hosts

    def learn_address(self, name: str, address: str) -> None:
        with self._lock:
            host = self._hosts[name]
            self._rotation.release(host.pace)
            own, host.key = host.pace, address
            host.pace = self._paces.setdefault(address, own)
            host.pace.obey_crawl_delay(own.delay)
            host.pace.pause(own.not_before, own.why_paused)

    def learn_robots(self, name: str, origin: str, rules: robots.Robots) -> None:
        with self._lock:
            host = self._host(name)
            host.robots[origin] = rules
            host.pace.obey_crawl_delay(rules.crawl_delay)

    def robots_of(self, name: str, origin: str) -> robots.Robots | None:
        with self._lock:
            return self._hosts[name].robots.get(origin)

    def give_up(self, name: str, cause: Reason, origin: str = "") -> None:
        """Start nothing more on this host in this run, or on that origin of it."""
        with self._lock:
            left_for_next_run = self._host(name).give_up(cause, origin)
        self._count_off(left_for_next_run)

    def close_origin(self, name: str, origin: str, cause: Reason) -> None:
        """Its URLs fail at once, and without a request."""
        with self._lock:
            self._host(name).failed_origins[origin] = cause

    def forgive(self, name: str) -> None:
        """If it was given up on, and its jobs are done, start afresh with this host."""
        with self._lock:
            host = self._hosts.get(name)
            if (
                host
                and (host.given_up or host.failed_origins)
                and not (host.loaded or host.prerequisite)
            ):
                self._hosts[name] = HostQueue(name, self._options)

    def has_given_up(self, name: str) -> bool:
        with self._lock:
            return bool(self._hosts[name].given_up)

    def restore_host(self, name: str, state: HostState, now: float, wall_offset: float) -> None:
        """Go on from what another frontier knew. The wall clock shows `now + wall_offset`."""
        for origin, (text, expiry) in state.robots.items():
            rules = robots.Robots(text, expiry - wall_offset, self._options.user_agent)
            self.learn_robots(name, origin, rules)
        with self._lock:
            host = self._host(name)
            host.pages = state.pages
            rest = state.rest_until - wall_offset - now
            host.pace.take_over(state.window, state.strained, rest, now)

    def host_states(self, wall_offset: float) -> dict[str, HostState]:
        with self._lock:
            return {name: host.export(wall_offset) for name, host in self._hosts.items()}

    # For the display and the summary

    def fetched_count(self) -> int:
        with self._lock:
            return self._fetched

    def unfinished_hosts(self, now: float) -> dict[str, str]:
        """Each host that has URLs left, with what holds it back, if anything does."""
        with self._lock:
            hosts = [host for host in self._hosts.values() if host.loaded or host.backlog]
            return {host.name: host.why_held_back(now) for host in hosts}

    # The rest runs under the lock.

    def _host(self, name: str) -> HostQueue:
        if name not in self._hosts:
            self._hosts[name] = HostQueue(name, self._options)
        return self._hosts[name]

    def _set_pause(self, until: float | None) -> None:
        self._paused_until = until
        if self._trace:
            self._trace.held("", "--limit-rate" if until else "")

    def _front_size(self) -> int:
        share = min(JOBS_IN_MEMORY // (len(self._hosts) + 1), LONGEST_FRONT)
        return max(share, 2 * (self._options.per_host or USUAL) + 2)

    def _load(self, host: HostQueue, job: Job) -> bool:
        """True if the host had nothing to do before."""
        host.loaded[job.id] = job
        host.push(job)
        return self._rotation.offer(host)

    def _begin(self, job: Job) -> None:
        host = self._hosts[job.host]
        job.started, job.queue_key = True, host.key
        self._begun += 1
        if job.prerequisite or job.refusal:
            return
        is_unprompted = job.is_guess and job.url.endswith(USUAL_PATHS)
        if job.kinds & Kind.FETCHED != Kind.SITEMAP and not is_unprompted:
            self._allowance -= 1
        if job.is_page:
            host.pages += 1
            host.unread_pages.add(job.id)

    def _make_way_for_a_page(self, job: Job) -> bool:
        """The lead grows with each page that has been read. True if the host was waiting for it."""
        host = self._hosts[job.host]
        if job.id not in host.unread_pages:
            return False
        host.unread_pages.remove(job.id)
        host.lead += 1
        return bool(host.front) and self._rotation.offer(host)

    def _first_job(self, host: HostQueue, now: float) -> Job | None:
        """The job that this host would send next, which may be a prerequisite made here."""
        if not host.front:
            return None
        job = host.front[0][-1]
        if job.started:
            job.refusal = job.last_failure if host.given_up else None
            return job
        if self._allowance <= 0 or (job.priority >= PAGES and len(host.unread_pages) >= host.lead):
            return None
        if host.prerequisite:
            return job
        origin = origin_of(job.url)
        if origin in host.failed_origins:
            job.refusal, job.failures = host.failed_origins[origin], 1
            return job
        rules = host.robots.get(origin)
        if not host.key:
            host.prerequisite = Job(0, job.url, host.name, prerequisite=Prerequisite.LOOK_UP)
        elif not self._options.no_robots and (not rules or rules.expires <= now):
            url = f"{origin}/robots.txt"
            host.prerequisite = Job(0, url, host.name, prerequisite=Prerequisite.ROBOTS)
        if host.prerequisite:
            host.push(host.prerequisite)
            if self._trace and host.key:
                self._trace.queued(host.prerequisite.url)
            return host.prerequisite
        if rules and rules.bars_any and not rules.allows(job.plain_url):
            job.refusal = reasons.ROBOTS
        elif job.is_page and host.pages >= (self._options.max_host_pages or math.inf):
            job.refusal = reasons.HOST_HAS_HAD_SHARE
        return job
