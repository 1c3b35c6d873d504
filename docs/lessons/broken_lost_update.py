"""Broken on purpose: two workers finish a URL each, with no lock around the pending count.

`pending += change` is a read and then a write. If both read before either writes, one change is
lost. That is rare, so here a barrier makes it happen every time. The kernel is always free to
do what the barrier does.
"""

import threading

from blocking import fetch
from common import demonstrate
from with_pool import Crawler


class Unlocked(Crawler):
    both_have_read = threading.Barrier(2)

    def count(self, change):
        before = self.pending  # no lock
        if change < 0:
            self.both_have_read.wait()
        self.pending = before + change

    def fetch_one(self, address, path):
        fetch(address, path)
        self.fetched.append(path)
        self.count(-1)

    def crawl(self, address):
        for path in ("/", "/about.html"):
            self.schedule(path)
        workers = [
            threading.Thread(target=self.fetch_one, args=(address, path), daemon=True)
            for path in self.queue
        ]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        return self.fetched


if __name__ == "__main__":
    crawler = Unlocked()
    demonstrate(crawler.crawl)
    print(f"both are done, yet pending is {crawler.pending}: the loop would wait for ever")
