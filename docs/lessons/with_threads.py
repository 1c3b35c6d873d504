"""Lesson 4: no epoll. Several threads each do what lesson 1 does, and share one queue."""

import threading
from collections import deque

from blocking import fetch
from common import demonstrate, links_in

THREADS = 4


class Crawler:
    def __init__(self):
        self.changed = threading.Condition(threading.Lock())  # its lock guards all below
        self.queue, self.seen, self.fetched = deque(["/"]), {"/"}, []
        self.pending = 1  # URLs that are queued, or in a thread's hands

    def take(self):
        """The next path, or None when the crawl is over."""
        with self.changed:
            while not self.queue and self.pending:  # another thread may yet find links
                self.changed.wait()
            return self.queue.popleft() if self.queue else None

    def finish(self, path, links):
        with self.changed:
            self.fetched.append(path)
            for link in links:
                if link not in self.seen:  # look and mark in one step, or two could both add it
                    self.seen.add(link)
                    self.queue.append(link)
                    self.pending += 1
            self.pending -= 1
            self.changed.notify_all()

    def work(self, address):
        while path := self.take():
            response = fetch(address, path)  # outside the lock, so that the waits overlap
            self.finish(path, links_in(path, response))

    def crawl(self, address):
        # Python does not wait for daemon threads when it exits, so an error here ends the program.
        threads = [
            threading.Thread(target=self.work, args=[address], daemon=True) for _ in range(THREADS)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return self.fetched


if __name__ == "__main__":
    demonstrate(Crawler().crawl)
