"""Broken on purpose: lesson 5, ending when nothing is queued and no socket is open.

That is also how things look while a worker reads a page. Here the worker is held up until the loop
has looked, as a long page or a busy machine would hold it up, so the crawl ends early every time.
"""

import threading

from common import demonstrate
from with_pool import Crawler


class Impatient(Crawler):
    loop_has_ended = threading.Event()

    def is_done(self):
        with self.queue_lock:
            return not self.queue and not self.open_fetches  # and what of the workers?

    def loop(self, epoll, address):
        super().loop(epoll, address)
        self.loop_has_ended.set()

    def read(self, fetch):
        self.loop_has_ended.wait()
        super().read(fetch)


if __name__ == "__main__":
    crawler = Impatient()
    demonstrate(crawler.crawl)
    print(f"the loop has ended, yet pending is {crawler.pending}: those URLs are never fetched")
