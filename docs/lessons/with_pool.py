"""Lesson 5: the loop only moves bytes, and a pool of threads finds the links."""

import select
import socket
import threading
from collections import deque

from common import demonstrate, links_in
from with_epoll import Fetch


class Crawler:
    def __init__(self):
        self.queue_lock = threading.Lock()  # guards queue, seen and fetched
        self.queue, self.seen, self.fetched = deque(), set(), []
        self.pending_lock = threading.Lock()  # guards pending
        self.pending = 0  # URLs that are queued, being fetched or being read
        self.has_work = threading.Condition(threading.Lock())  # guards responses
        self.responses = deque()
        self.bell, self.bell_push = socket.socketpair()  # how a worker wakes the loop
        self.open_fetches = {}  # only the loop touches it, so it needs no lock

    # On any thread

    def count(self, change):
        with self.pending_lock:
            self.pending += change

    def schedule(self, path):
        with self.queue_lock:  # look and mark in one step, or two workers could both add it
            if path not in self.seen:
                self.seen.add(path)
                self.count(+1)
                self.queue.append(path)

    # On a worker's thread

    def work(self):
        while True:
            with self.has_work:
                while not self.responses:
                    self.has_work.wait()
                fetch = self.responses.popleft()
            if fetch is None:
                return
            self.finish(fetch)  # outside the lock

    def finish(self, fetch):
        self.read(fetch)
        self.count(-1)  # only now, when its links have been counted
        self.bell_push.send(b"!")

    def read(self, fetch):
        with self.queue_lock:
            self.fetched.append(fetch.path)
        for link in links_in(fetch.path, fetch.response):
            self.schedule(link)

    # On the loop's thread

    def is_done(self):
        with self.pending_lock:
            return self.pending == 0

    def start_fetches(self, epoll, address):
        with self.queue_lock:
            paths, self.queue = self.queue, deque()
        for path in paths:
            fetch = Fetch(epoll, address, path)
            self.open_fetches[fetch.fd] = fetch

    def hand_off(self, fetch):
        with self.has_work:
            self.responses.append(fetch)
            self.has_work.notify()

    def loop(self, epoll, address):
        epoll.register(self.bell, select.EPOLLIN)
        while not self.is_done():
            self.start_fetches(epoll, address)
            for fd, _events in epoll.poll():
                if fd == self.bell.fileno():
                    self.bell.recv(4096)
                elif self.open_fetches[fd].advance():
                    self.hand_off(self.open_fetches.pop(fd))

    def crawl(self, address):
        workers = [threading.Thread(target=self.work, daemon=True) for _ in range(4)]
        for worker in workers:
            worker.start()
        self.schedule("/")
        with select.epoll() as epoll, self.bell, self.bell_push:
            self.loop(epoll, address)
            for _ in workers:
                self.hand_off(None)  # each worker ends when it takes a None
            for worker in workers:
                worker.join()
        return self.fetched


if __name__ == "__main__":
    demonstrate(Crawler().crawl)
