"""The URLs due next, host by host. The loop takes; workers add and finish.

    schedule -> next -> fetched -> finished
                  ^        |
                  +- retry +

The frontier reads no clock and no disk: callers bring the time and refill the queues' heads.
"""

import heapq
import itertools
import math
import threading
from collections.abc import Callable, Iterable

from spider.config.options import Settings
from spider.content.links import Kind
from spider.content.urls import origin_of
from spider.engine.trace import NO_TRACE, Tracer
from spider.frontier import robots
from spider.frontier.hosts import HostQueue, Rotation
from spider.frontier.job import PAGES, Errand, Job
from spider.frontier.pace import Feedback, Pace, Sign
from spider.frontier.pending import Pending

JOBS_IN_MEMORY = 20_000  # about; shared out among the hosts
LONGEST_HEAD = 512
MAX_WRONG_GUESSES = 1000  # for one host in one run


class Frontier:
    """`_lock` guards the queues, and is never held across I/O, because the loop waits on it.

    Lock order: the crawl db's, then this one, then the pending count's.
    """

    def __init__(
        self, settings: Settings, wake: Callable[[], None], trace: Tracer = NO_TRACE
    ) -> None:
        """`wake` is called, on any thread, when `next` or `is_over` may have a new answer."""
        self.pending = Pending(trace)
        self._lock = trace.watch(threading.Lock(), "URL queue")
        self._settings = settings
        self._wake = wake
        self._hosts: dict[str, HostQueue] = {}
        self._paces: dict[str, Pace] = {}  # by IP address, if that is the queue key
        self._rotation = Rotation(settings.connections)
        self._retries: list[tuple[float, int, Job]] = []  # a heap
        self._serial = itertools.count()
        self._allowance = math.inf if settings.max_pages is None else settings.max_pages
        self.done = 0  # URLs fetched and finished
        self._begun = 0  # jobs taken and not yet finished

    def schedule(self, jobs: Iterable[Job]) -> None:
        news = False
        with self._lock:
            added, size = 0, self._head_size()
            for job in jobs:
                host = self._host(job.host)
                if host.given_up:
                    continue
                added += 1
                if host.backlog and job.priority >= PAGES:
                    host.backlog += 1  # it must not overtake those that wait on disk
                    continue
                news |= self._load(host, job)
                if len(host.head) > 2 * size:
                    host.trim(size)
            self.pending.add(added)
        if news:
            self._wake()

    def next(self, now: float) -> Job | None:
        """A job to start now. One with a `refusal` needs no fetch, but must still be finished."""
        with self._lock:
            while self._retries and self._retries[0][0] <= now:
                again = heapq.heappop(self._retries)[2]
                self._hosts[again.host].push(again)
                self._rotation.offer(self._hosts[again.host])
                self._rotation.release(self._hosts[again.host].pace)
            job = self._rotation.take(now, self._front)
            if job and not job.started:
                job.started = True
                self._begun += 1
                if not (job.errand or job.refusal):
                    self._allowance -= job.kinds != Kind.SITEMAP
                    self._hosts[job.host].pages += _is_page(job)
            return job

    def fetched(self, job: Job, feedback: Feedback, cause: str, now: float) -> None:
        """The server is done with the job, so it may have another while a worker has this one."""
        with self._lock:
            host = self._hosts[job.host]
            host.pace.finish(feedback, now)
            self._rotation.release(host.pace)
            if job.kinds == Kind.GUESS and feedback.sign in (Sign.DROPPED, Sign.TIMEOUT):
                return  # some servers answer so for whatever they lack
            is_hopeless = host.health.is_hopeless(job.url, feedback, host.pace, now)
            if is_hopeless and not job.errand and (host.backlog or host.has_untried()):
                self._give_up(host, cause)
            elif host.health.is_suspect:
                host.try_elsewhere()

    def retry(self, job: Job, when: float) -> None:
        with self._lock:
            heapq.heappush(self._retries, (when, next(self._serial), job))
        self._wake()

    def finished(self, job: Job) -> None:
        """Call this only after scheduling the job's links, or `pending` could touch zero early."""
        with self._lock:
            host = self._hosts[job.host]
            host.wrong_guesses += job.wrong_guess
            self._begun -= 1
            self.done += not (job.errand or job.refusal)
            if job.errand:
                host.errand = None
                self._rotation.release(host.pace)
            elif host.loaded.get(job.id) is job:
                del host.loaded[job.id]
            left = self.pending.add(0 if job.errand else -1)
            news = job.errand or not left or self._allowance <= 0
        if news:
            self._wake()

    def is_over(self) -> bool:
        with self._lock:
            return not self._begun and (self._allowance <= 0 or not self.pending.count)

    def next_alarm(self) -> float:
        """When `next` may have a job, even if nothing else happens."""
        with self._lock:
            retry = self._retries[0][0] if self._retries else math.inf
            return min(retry, self._rotation.next_alarm())

    def stop_starting(self) -> None:
        """Finish what has begun, and leave the rest."""
        with self._lock:
            self._allowance = 0
        self._wake()

    # The heads of the queues

    def add_backlog(self, name: str, count: int) -> None:
        """More of this host's URLs wait in the crawl db."""
        with self._lock:
            if not (host := self._host(name)).given_up:
                host.backlog += count
                self.pending.add(count)

    def runs_low(self, name: str) -> bool:
        with self._lock:
            host = self._hosts[name]
            return bool(host.backlog) and len(host.head) <= self._head_size() // 2

    def refill(self, name: str, load: Callable[[str, list[int], int], list[Job]]) -> None:
        """Top up a head. The caller holds the crawl db's lock, so is alone here."""
        with self._lock:
            host = self._hosts[name]
            in_memory, wanted = list(host.loaded), min(self._head_size(), host.backlog)
        jobs = load(name, in_memory, wanted)
        with self._lock:
            if host.given_up:
                return
            host.backlog -= len(jobs)
            news = [self._load(host, job) for job in jobs]
        if any(news):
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

    def give_up(self, name: str, cause: str) -> None:
        with self._lock:
            self._give_up(self._hosts[name], cause)

    def host(self, name: str) -> HostQueue:
        """For reading, and for setting up before the crawl begins."""
        with self._lock:
            return self._host(name)

    def hosts(self) -> list[HostQueue]:
        with self._lock:
            return list(self._hosts.values())

    # The rest runs under the lock.

    def _host(self, name: str) -> HostQueue:
        if name not in self._hosts:
            self._hosts[name] = HostQueue(name, self._settings)
        return self._hosts[name]

    def _head_size(self) -> int:
        share = min(JOBS_IN_MEMORY // (len(self._hosts) + 1), LONGEST_HEAD)
        return max(share, 2 * self._settings.per_host + 2)

    def _load(self, host: HostQueue, job: Job) -> bool:
        host.loaded[job.id] = job
        host.push(job)
        return self._rotation.offer(host)

    def _front(self, host: HostQueue, now: float) -> Job | None:
        """The job that this host would send next, which may be an errand made here."""
        if not host.head:
            return None
        job = host.head[0][-1]
        if job.started:
            job.refusal = job.last_failure if host.given_up else ""
            return job
        if self._allowance <= 0:
            return None
        if host.errand:
            return job
        origin = origin_of(job.url)
        rules = host.robots.get(origin)
        if not host.key:
            host.errand = Job(0, job.url, host.name, errand=Errand.LOOK_UP)
        elif not self._settings.no_robots and (not rules or rules.expires <= now):
            host.errand = Job(0, f"{origin}/robots.txt", host.name, errand=Errand.ROBOTS)
        if host.errand:
            host.push(host.errand)
            return host.errand
        if rules and not rules.allows(job.url):
            job.refusal = robots.DISALLOWED
        elif _is_page(job) and host.pages >= (self._settings.max_host_pages or math.inf):
            job.refusal = "the host has had its share (--max-host-pages)"
        elif job.kinds == Kind.GUESS and host.wrong_guesses >= MAX_WRONG_GUESSES:
            job.refusal = f"a guess, after {MAX_WRONG_GUESSES} wrong ones"
        return job

    def _give_up(self, host: HostQueue, cause: str) -> None:
        """Its URLs stay in the crawl db for the next run, but this one no longer waits for them."""
        host.given_up = host.given_up or cause
        host.trim(0)
        self.pending.add(-host.backlog)
        host.backlog = 0


def _is_page(job: Job) -> bool:
    return bool(job.kinds & (Kind.SEED | Kind.PAGE)) and not job.kinds & (Kind.ASSET | Kind.FRAME)
