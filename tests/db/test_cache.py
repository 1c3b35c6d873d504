"""The URL cache, with room for next to nothing."""

import pytest

from spider.db import cache
from spider.db.crawldb import CrawlDb
from spider.policy import reasons
from tests.support.mirrors import files
from tests.support.web import page, redirect


@pytest.fixture
def site(serve):
    routes = {
        f"/{n}": page(*(f"/{(n * k) % 40}" for k in range(7)), f"/{n + 1}") for n in range(39)
    }
    return serve(routes | {"/": page("/0", "/moved"), "/moved": redirect("/7")})


def test_an_entry_that_a_caller_holds_stays_the_one_for_its_row(site, crawl, out, monkeypatch):
    crawl(site)
    monkeypatch.setattr(cache, "CACHE_BYTES", 0)
    with CrawlDb(str(out), write=True) as db, db.lock:
        held = db.entry(site.url("/1"))
        for n in range(2, 30):
            db.entry(site.url(f"/{n}"))
        assert len(db._by_url) <= 2
        db.refuse(db.entry(held.url), "skipped", reasons.UNLINKED)
        assert held.state == "skipped"
        db.run("UPDATE urls SET depth = 99")
        db.reload()
        assert (db.entry(held.url) is held, held.depth) == (True, 99)


def test_a_crawl_comes_out_the_same_however_small_the_cache(site, crawl, out, monkeypatch):
    crawl(site, out="roomy")
    monkeypatch.setattr(cache, "CACHE_BYTES", 0)
    site.log.clear()
    crawl(site)
    assert (files(out), len(site.paths())) == (files("roomy"), len(set(site.paths())))
