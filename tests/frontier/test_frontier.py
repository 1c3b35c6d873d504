"""The frontier against simulated servers, by a clock that the test turns."""

import heapq
import itertools
import math
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spider.config.options import Settings
from spider.content.links import Kind
from spider.core import robots
from spider.frontier import hosts
from spider.frontier.frontier import Frontier
from spider.frontier.job import Job, Prerequisite, priority_of
from spider.frontier.options import FrontierOptions
from spider.frontier.pace import Feedback, ServerSignal, backoff


@pytest.fixture(autouse=True)
def real_backoff(isolated, monkeypatch):
    monkeypatch.setattr("spider.frontier.pace.FIRST_BACKOFF", 0.5)


class World:
    """`answer(job, open_requests)` gives a duration, a sign and a Retry-After."""

    def __init__(self, answer=lambda job, open: (1, ServerSignal.FINE, None), rules="", **options):
        self.settings = Settings(**{"retries": 0} | options)
        self.frontier = Frontier(self.settings.part(FrontierOptions), wake=lambda: None)
        self.answer, self.rules = answer, rules
        self.most_streams = 0
        self.now, self.ids = 0.0, itertools.count(1)
        self.disk = defaultdict(dict)
        self.open, self.done = [], []
        self.starts = []  # each is a time, a job, and how many requests were open to its key

    def add(self, host, count, kind=Kind.PAGE):
        ids = list(itertools.islice(self.ids, count))
        jobs = [Job(id, f"http://{host}/{id}", host, kind, 1, priority_of("/", kind)) for id in ids]
        self.disk[host] |= {job.id: job for job in jobs}
        self.frontier.schedule(jobs)
        return self

    def run(self):
        frontier = self.frontier
        while not frontier.is_over():
            while len(self.open) < self.settings.connections and (job := frontier.next(self.now)):
                self.start(job)
            if frontier.is_over():
                break
            alarm = (
                frontier.next_alarm() if len(self.open) < self.settings.connections else math.inf
            )
            self.now = min(alarm, self.open[0][0] if self.open else math.inf)
            assert self.now < math.inf, "URLs are pending, but nothing will ever happen"
            if self.open and self.open[0][0] == self.now:
                _, _, job, feedback = heapq.heappop(self.open)
                frontier.fetched(job, feedback, self.now)
                job.failures += feedback.signal is not ServerSignal.FINE
                if (
                    feedback.signal is not ServerSignal.FINE
                    and job.failures <= self.settings.retries
                ):
                    job.last_failure = "failed"
                    frontier.retry(job, self.now + backoff(job.failures))
                else:
                    self.finish(job)
        return self

    def start(self, job):
        if job.prerequisite is Prerequisite.LOOK_UP:
            self.frontier.learn_address(job.host, "one server")
        if job.refusal or job.prerequisite is Prerequisite.LOOK_UP:
            self.finish(job)
            return
        together = 1 + sum(other.queue_key == job.queue_key for _, _, other, _ in self.open)
        seconds, sign, retry_after = self.answer(job, together)
        self.starts.append((self.now, job, together))
        feedback = Feedback(
            sign, self.now, self.now, seconds, retry_after, self.most_streams, job.is_page
        )
        heapq.heappush(self.open, (self.now + seconds, len(self.starts), job, feedback))

    def finish(self, job):
        if job.prerequisite is Prerequisite.ROBOTS:
            rules = robots.Robots(self.rules, self.now + robots.LIFETIME)
            self.frontier.learn_robots(job.host, f"http://{job.host}", rules)
        elif not job.prerequisite:
            self.done.append(self.disk[job.host].pop(job.id))
        self.frontier.finished(job)
        if self.frontier.runs_low(job.host):
            in_memory, wanted = self.frontier.shortfall(job.host)
            on_disk = [job for id, job in self.disk[job.host].items() if id not in in_memory]
            self.frontier.refill(job.host, on_disk[:wanted])

    def times(self, host=None):
        return [when for when, job, _ in self.starts if host in (None, job.host)]

    def widths(self):
        return [together for _, _, together in self.starts]


@pytest.mark.parametrize("per_host", [2, 4, 8, 50])
def test_it_starts_gently_and_opens_within_four_round_trips(per_host):
    world = World(per_host=per_host).add("a", 500).run()
    assert world.times().count(0) == 1
    assert max(world.widths()) == per_host
    assert world.times()[world.widths().index(per_host)] <= 4


@pytest.mark.parametrize(
    "sign", [ServerSignal.TOO_MANY, ServerSignal.UNAVAILABLE, ServerSignal.TIMEOUT]
)
def test_it_closes_down_under_strain_and_recovers(sign):
    world = World(
        lambda job, _: (1, sign if 100 <= job.id < 106 else ServerSignal.FINE, None), per_host=8
    )
    widths = world.add("a", 300).run().widths()
    assert (widths[90], widths[-20]) == (8, 8)
    assert min(widths[105:120]) <= 4


def test_it_closes_down_when_its_own_load_slows_the_server():
    world = World(
        lambda job, open: (0.01 if open <= 2 else open, ServerSignal.FINE, None), per_host=16
    )
    assert sum(world.add("a", 400).run().widths()[100:]) / 300 < 6


def test_pages_that_are_merely_slow_do_not_keep_it_closed():
    world = World(lambda job, _: (0.01 if job.id < 20 else 2, ServerSignal.FINE, None))
    assert world.add("a", 200).run().widths()[-10] == 4


@pytest.mark.parametrize(
    ("options", "gap"),
    [
        ({"delay": 5}, 5),
        ({"rules": "User-agent: *\nCrawl-delay: 7"}, 7),
        ({"rules": "User-agent: *\nCrawl-delay: 1e9", "max_wait": 60}, 60),
        ({"delay_factor": 3, "per_host": 1}, 4),
    ],
)
def test_gaps(options, gap):
    assert World(**options).add("a", 4).run().times() == [0, gap, 2 * gap, 3 * gap, 4 * gap]


def test_retry_after_holds_the_host_and_no_other():
    world = World(
        lambda job, _: (
            (1, ServerSignal.TOO_MANY, 100) if job.id == 1 else (1, ServerSignal.FINE, None)
        ),
        per_host=1,
    )
    world.add("a", 2).add("b", 5).run()
    assert (world.times("a"), world.times("b")) == ([0, 1, 102], [0, 1, 2, 3, 4, 5])


def test_a_slow_host_delays_no_other():
    def answer(job, _):
        return 1000 if job.host == "slow" else 1, ServerSignal.FINE, None

    assert World(answer).add("slow", 50).add("a", 50).run().times("a") == World().add(
        "a", 50
    ).run().times("a")


@pytest.mark.parametrize(
    ("sign", "most"),
    [(ServerSignal.UNREACHABLE, 5), (ServerSignal.TIMEOUT, 9), (ServerSignal.UNAVAILABLE, 17)],
)
def test_a_dead_host_is_given_up_on_and_its_urls_are_kept(sign, most):
    world = (
        World(lambda job, _: (1, ServerSignal.FINE if job.prerequisite else sign, None), per_host=1)
        .add("a", 5000)
        .run()
    )
    assert len(world.starts) <= most
    assert len(world.disk["a"]) >= 5000 - most
    assert world.frontier.has_given_up("a")


def test_a_short_outage_is_sat_out():
    def answer(job, _):
        return 0.001, ServerSignal.DROPPED if 0.01 < world.now < 3 else ServerSignal.FINE, None

    world = World(answer, retries=3, per_host=16)
    assert len(world.add("a", 500).run().done) == 500
    assert max(job.failures for job in world.done) <= 3


@pytest.mark.parametrize("sign", [ServerSignal.TIMEOUT, ServerSignal.DROPPED])
def test_a_broken_corner_does_not_condemn_the_host(sign):
    world = World(lambda job, _: (1, sign if 0 < job.id <= 30 else ServerSignal.FINE, None))
    assert {job.id for job in world.add("a", 60).run().done} >= set(range(31, 61))


def test_assets_go_before_pages():
    world = World(per_host=1).add("a", 3000).add("a", 2, Kind.ASSET).run()
    assert [job.kinds for job in world.done[:3]] == [Kind.ASSET, Kind.ASSET, Kind.PAGE]


def test_hosts_take_turns_by_budget():
    world = World(connections=1, no_robots=True).add("a", 500).add("b", 500).run()
    turns = [len(list(run)) for _, run in itertools.groupby(job.host for job in world.done)]
    assert turns[:4] == [hosts.BUDGET] * 4


def test_names_on_one_server_can_share_an_allowance():
    assert max(World(queue_key="ip", per_host=3).add("a", 40).add("b", 40).run().widths()) == 3
    shared = World(queue_key="ip", delay=10).add("a", 3).add("b", 3).run()
    assert shared.times() == list(range(0, 80, 10))


def test_robots_txt_is_fetched_again_after_a_day():
    world = World(delay=10_000).add("a", 12).run()
    assert [when for when, job, _ in world.starts if job.prerequisite] == [0, 90_000]


def test_only_the_fronts_of_queues_are_in_memory():
    world = World().add("a", 20_000)
    assert len(world.frontier.shortfall("a")[0]) < 1100
    assert world.frontier.pending.count == 20_000


@given(
    st.lists(st.integers(1, 60), min_size=1, max_size=6),
    st.integers(1, 5),
    st.integers(1, 8),
    st.sampled_from([0, 0.3]),
    st.none() | st.integers(0, 50),
    st.randoms(use_true_random=True),
)
def test_each_url_goes_once_and_no_limit_is_broken(
    sizes, per_host, connections, delay, max_pages, random
):
    world = World(
        lambda job, _: (random.random(), ServerSignal.FINE, None),
        per_host=per_host, connections=connections, delay=delay, max_pages=max_pages,
    )  # fmt: skip
    for host, size in enumerate(sizes):
        world.add(f"h{host}", size)
    world.run()
    assert (
        len({job.id for job in world.done})
        == len(world.done)
        == min(sum(sizes), math.inf if max_pages is None else max_pages)
    )
    assert max(world.widths(), default=0) <= per_host
    for host in range(len(sizes)):
        assert all(b - a >= delay - 1e-9 for a, b in itertools.pairwise(world.times(f"h{host}")))


def test_pages_do_not_run_ahead_of_their_signed_downloads_while_the_workers_lag():
    world = World(no_robots=True).add("a.test", 100)
    frontier, asked, unread = world.frontier, [], []
    while not frontier.is_over():
        while job := frontier.next(0):
            frontier.fetched(job, Feedback(ServerSignal.FINE, 0), 0)
            asked.append(job.id)
            unread.append(job)
        if (job := unread.pop(0)).id > 0:
            url = f"http://a.test/{job.id}.pdf?expires=1"
            frontier.schedule(
                [Job(-job.id, url, "a.test", Kind.PAGE, 2, priority_of(url, Kind.PAGE))]
            )
        frontier.finished(job)
    requests_between = [asked.index(-id) - asked.index(id) for id in range(1, 101)]
    assert max(requests_between) < 40
