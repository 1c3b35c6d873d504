"""How many requests a server of HTTP/2 gets at once, by the fake clock."""

import heapq
import random
from statistics import mean

import pytest

from spider.content.links import Kind
from spider.frontier.pace import ServerSignal
from tests.frontier.test_frontier import World


def over_http2(seconds_for, most_streams=100, **options):
    """`seconds_for` is given the job and the time."""
    world = World(lambda job, _: (seconds_for(job, world.now), ServerSignal.FINE, None), **options)
    world.most_streams = most_streams
    return world


def program(workers, seconds, distance=0.0):
    """A site that works on a few pages at a time, behind a proxy that has its files at hand."""
    free_at = [0.0] * workers

    def seconds_for(job, now):
        if job.kinds & Kind.ASSET:
            return distance + 0.001
        heapq.heapreplace(free_at, done := max(free_at[0], now) + seconds)
        return distance + done - now

    return seconds_for


def test_a_cdn_gets_32_within_a_few_round_trips():
    dice = random.Random(0)
    world = over_http2(lambda *_: 0.08 + dice.choice([0, 0, 0.005, 0.01, 0.2])).add("a", 1000).run()
    assert world.times()[world.widths().index(32)] < 1
    assert (max(world.widths()), mean(world.widths()[100:]) > 28) == (32, True)


@pytest.mark.parametrize(
    ("workers", "seconds", "distance", "most"),
    [(4, 0.05, 0, 8), (1, 0.2, 0, 6), (4, 0.05, 0.03, 11)],
)
def test_a_small_site_is_loaded_hardly_more_than_over_http1(workers, seconds, distance, most):
    world = over_http2(program(workers, seconds, distance))
    world.add("a", 1, Kind.SEED).add("a", 200, Kind.ASSET).add("a", 1000).run()
    assert workers < mean(world.widths()[300:]) <= most


def test_it_opens_again_once_the_server_is_quick():
    slow = program(4, 0.05)
    world = over_http2(lambda job, now: slow(job, now) if now < 3 else 0.05).add("a", 1500).run()
    assert world.widths()[-100] == 32


@pytest.mark.parametrize(
    ("options", "most"),
    [
        ({"per_host": 2}, 2),
        ({"per_host": 50}, 50),
        ({"most_streams": 6}, 6),
        ({"delay": 1}, 1),
        ({"most_streams": 0}, 4),
    ],
)
def test_the_user_and_the_server_have_the_last_word(options, most):
    assert max(over_http2(lambda *_: 0.08, **options).add("a", 500).run().widths()) == most


def test_a_fall_back_on_http1_narrows_at_once():
    def seconds_for(_, now):
        world.most_streams = 100 if now < 1 else 0
        return 0.08

    world = over_http2(seconds_for)
    widths = [width for when, _, width in world.add("a", 500).run().starts if when > 1.1]
    assert (max(world.widths()), max(widths)) == (32, 4)
