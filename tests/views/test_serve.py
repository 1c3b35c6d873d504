"""Whom the server answers, and the list of missing URLs that all its threads add to."""

import itertools
from functools import partial
from pathlib import Path

from spider.db.crawldb import CrawlDb
from tests.support.races import interleavings
from tests.support.serving import get, served


def test_a_url_that_two_requests_miss_at_once_is_listed_once(serve, crawl, out):
    crawl(serve({"/": "home"}))
    urls = (f"http://a.test/{n}" for n in itertools.count())
    with served(out) as server, CrawlDb(str(out)) as db:
        server.missing.note(db, "http://a.test/first")
        note = partial(server.missing.note, db)
        for url, _ in interleavings(lambda: next(urls), note, note):
            assert Path(server.missing.file).read_text().splitlines().count(url) == 1


def test_a_page_of_another_origin_can_link_to_the_mirror_but_load_nothing(serve, crawl, out, tab):
    crawl(serve({"/": "<script src=/me.js></script>", "/me.js": "var phone = '555 0142'"}))
    with served(out) as server:
        script = f"<script src={server.address}/me.js></script>"
        neighbour = serve({"/": f"{script}<a href={server.address}>go</a>"})
        neighbour.routes["/shy"] = f"<meta name=referrer content=no-referrer>{script}"
        for path in ("/shy", "/"):
            tab.goto(neighbour.url(path))
            assert tab.evaluate("window.phone") is None
        tab.click("a")
        tab.wait_for_function("window.phone == '555 0142'")
        # This is for a browser that does not say who asks.
        assert get(server, "/me.js").headers["Cross-Origin-Resource-Policy"] == "same-origin"
