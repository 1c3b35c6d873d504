"""What the threads of a round share."""

import itertools
import json
import threading
from types import SimpleNamespace

from spider.fetch.monitor import Monitor
from spider.frontier.job import Job
from spider.rounds import remote, segment
from spider.rounds.fetch import SegmentFetch
from tests.support.races import interleavings


def test_a_host_whose_last_two_urls_end_at_once_is_counted_once():
    segment.write_order("segment", segment.Order("s", "m", {}, {}, {}, [], {}, []))
    one, two = (Job(id, f"http://a/{id}", "a") for id in (1, 2))

    def prepare():
        fetch = SegmentFetch("segment", Monitor())
        fetch._unfinished = {"a": {1: one, 2: two}}
        return fetch

    for fetch, _ in interleavings(
        prepare, lambda fetch: fetch._tick_off(one), lambda fetch: fetch._tick_off(two)
    ):
        assert fetch._hosts_done == 1


def test_a_segment_that_is_discarded_as_it_starts_is_never_fetched_unseen(monkeypatch):
    class Fetch:
        def __init__(self, *_):
            self.stopped = threading.Event()

        def stop(self):
            self.stopped.set()

        def run(self):
            if was_discarded.is_set():
                assert self.stopped.is_set(), "it would go on, and share its hosts with the next"

    worker = SimpleNamespace(local_directory=".", address="here")
    monkeypatch.setattr("distributed.get_worker", lambda: worker)
    monkeypatch.setattr("distributed.secede", lambda: None)
    monkeypatch.setattr(remote, "SegmentFetch", Fetch)
    was_discarded = threading.Event()
    ids = (f"s{n}" for n in itertools.count())

    def start(id):
        return remote.fetch(json.dumps(vars(segment.Order(id, "m", {}, {}, {}, [], {}, []))))

    def discard(id):
        remote.discard("m", id, True, worker)
        was_discarded.set()

    def prepare():
        was_discarded.clear()
        return next(ids)

    for _, (address, _) in interleavings(prepare, start, discard):
        assert address == "here"
