"""The crawl db's lock."""

import threading

import pytest

from spider.config.options import Settings
from spider.crawler.workspace import open_workspace
from spider.db.crawldb import CrawlDb
from spider.fetch.monitor import Monitor
from tests.support.races import interleavings


@pytest.mark.parametrize(
    "use",
    [lambda db: db.find("http://a/"), lambda db: db.meta.seeds, CrawlDb.tick, CrawlDb.commit],
)
def test_a_writer_refuses_to_work_without_the_lock(out, use):
    with CrawlDb(str(out), write=True) as db, pytest.raises(AssertionError, match="lock"):
        use(db)


def test_it_is_not_enough_that_another_thread_holds_the_lock(out):
    held = []
    with CrawlDb(str(out), write=True) as db, db.lock:
        thread = threading.Thread(target=lambda: held.append(db.lock.is_mine()))
        thread.start()
        thread.join()
        held.append(db.lock.is_mine())
    assert held == [False, True]


def test_a_url_that_two_workers_find_at_once_becomes_one_job(out):
    with open_workspace(Settings(url=["http://a.test/"], out=str(out)), Monitor()) as space:
        urls = (f"http://a.test/{n}.xml" for n in range(10_000))

        def find(url):
            with space.db.lock:
                return space.discovery.take_sitemaps([url])

        for url, (first, second) in interleavings(lambda: next(urls), find, find):
            assert [job.url for job in first + second] == [url]
