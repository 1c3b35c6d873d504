"""The small crawler's locks, each at every moment that two threads can meet."""

from pathlib import Path

from spider.core.crawler import Crawler
from spider.core.queue import Job, UrlQueue
from tests.support.races import interleavings


def test_a_url_that_two_workers_find_at_once_becomes_one_job():
    def schedule(queue):
        queue.schedule(Job("http://a/"))

    for queue, _ in interleavings(lambda: UrlQueue(wake=lambda: None), schedule, schedule):
        assert (queue.next(0), queue.next(0), queue.pending.count) == (Job("http://a/"), None, 1)


def test_exactly_one_of_two_workers_sees_the_count_reach_zero():
    def prepare():
        queue = UrlQueue(wake=lambda: wakes.append(queue.is_over()))
        for url in "ab":
            queue.schedule(Job(url))
        wakes.clear()
        return queue

    def finish(queue):
        queue.finished(Job("a"))

    wakes = []
    for _ in interleavings(prepare, finish, finish, opcodes=True):
        assert wakes == [True]


def test_no_ending_goes_uncounted():
    def report(crawler):
        crawler._report("saved", Job("http://a/"))

    for crawler, _ in interleavings(lambda: Crawler(Path()), report, report, opcodes=True):
        crawler._dispatcher.close()
        assert crawler.endings == {"saved": 2}
