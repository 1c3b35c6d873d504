"""The URL queue's lock and the pending count's, each at every moment that two threads can meet."""

import pytest

from spider.config.options import Settings
from spider.content.links import Kind
from spider.frontier.frontier import Frontier
from spider.frontier.job import PAGES, Job
from spider.frontier.options import FrontierOptions
from spider.frontier.pace import Feedback, ServerSignal
from tests.support.races import interleavings

FINE = Feedback(ServerSignal.FINE, 0)


def job(id):
    return Job(id, f"http://{id}.test/", f"{id}.test", Kind.PAGE, 1, PAGES)


def frontier_with(*ids, **options):
    frontier = Frontier(
        Settings(no_robots=True, **options).part(FrontierOptions), wake=lambda: None
    )
    frontier.schedule([job(id) for id in ids])
    return frontier


def test_a_job_that_is_scheduled_while_the_loop_looks_for_one_is_not_lost():
    def taken_later(frontier):
        return [job.id for job in iter(lambda: frontier.next(0), None)]

    def prepare():
        frontier = frontier_with(1, per_host=4)
        frontier.fetched(frontier.next(0), FINE, 0)
        return frontier

    for frontier, (taken, _) in interleavings(
        prepare,
        lambda frontier: frontier.next(0),
        lambda frontier: frontier.schedule([Job(2, "http://1.test/2", "1.test", Kind.PAGE)]),
    ):
        assert ([taken.id] if taken else []) + taken_later(frontier) == [2]


def test_two_workers_that_meet_a_new_host_make_one_queue_for_it():
    def schedule(id):
        return lambda frontier: frontier.schedule([Job(id, f"http://a/{id}", "a", Kind.PAGE)])

    for frontier, _ in interleavings(frontier_with, schedule(1), schedule(2)):
        assert sorted(frontier.shortfall("a")[0]) == [1, 2]


@pytest.mark.parametrize(
    ("other_worker", "left"),
    [
        (lambda frontier: frontier.finished(frontier.taken[1]), 0),
        (lambda frontier: frontier.schedule([job(3)]), 2),
    ],
    ids=["finishes", "schedules"],
)
def test_no_change_to_the_pending_count_is_lost(other_worker, left):
    def prepare():
        frontier = frontier_with(1, 2)
        frontier.taken = [frontier.next(0), frontier.next(0)]
        return frontier

    def finish(frontier):
        frontier.finished(frontier.taken[0])

    for frontier, _ in interleavings(prepare, finish, other_worker, opcodes=True):
        assert frontier.pending.count == left
