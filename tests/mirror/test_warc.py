"""The archive, which all workers write to."""

import io
import itertools

from warcio.archiveiterator import ArchiveIterator

from spider.mirror.warc import Archive
from tests.support.races import interleavings


def test_exchanges_that_are_added_at_once_stay_apart():
    names = (f"{n}.warc" for n in itertools.count())

    def open_archive():
        return (name := next(names)), Archive(name)

    def add(opened):
        opened[1].add(
            "http://a/", 0, ("GET /", [], b""), ("1.1", 200, "OK", []), io.BytesIO(b"hi"), 2
        )

    for (name, archive), _ in interleavings(open_archive, add, add):
        archive.close()
        with open(name, "rb") as file:
            kinds = [record.rec_type for record in ArchiveIterator(file)]
        assert kinds == ["warcinfo", "response", "request", "response", "request"]
