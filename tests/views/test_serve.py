"""The list of missing URLs, which every connection's thread adds to."""

import itertools
from pathlib import Path

from tests.support.races import interleavings
from tests.support.serving import served


def test_a_url_that_two_requests_miss_at_once_is_listed_once(serve, crawl, out):
    crawl(serve({"/": "home"}))
    urls = (f"http://a.test/{n}" for n in itertools.count())
    with served(out) as server:
        for url, _ in interleavings(lambda: next(urls), server.note_missing, server.note_missing):
            assert Path(server.missing_file).read_text().splitlines().count(url) == 1
