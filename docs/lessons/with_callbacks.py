"""Lesson 6: lesson 5 again, on spider's own `Loop` and `WorkerPool`."""

import select
import socket
import threading
import time
from collections import deque
from functools import partial

from common import demonstrate, links_in, request_for

from spider.engine.loop import Loop
from spider.engine.pool import WorkerPool

TIMEOUT = 5.0


class Fetch:
    """It keeps its place by telling the loop which method to call next."""

    def __init__(self, loop, address, path, then):
        self.loop, self.path, self.then = loop, path, then
        self.response = b""
        self.sock = socket.socket()
        self.sock.setblocking(False)
        self.sock.connect_ex(address)
        self.timer = loop.call_at(time.monotonic() + TIMEOUT, self.give_up)
        loop.watch(self.sock.fileno(), select.EPOLLOUT, self.send)

    def send(self):
        self.sock.send(request_for(self.path))
        self.loop.watch(self.sock.fileno(), select.EPOLLIN, self.receive)

    def receive(self):
        if data := self.sock.recv(65536):
            self.response += data
        else:
            self.end()

    def give_up(self):
        print(f"{self.path} timed out")
        self.response = b""
        self.end()

    def end(self):
        self.timer.cancel()
        self.loop.unwatch(self.sock.fileno())
        self.sock.close()
        self.then(self)


class Crawler:
    def __init__(self):
        self.loop = Loop()
        self.pool = WorkerPool("worker", 4, on_error=self.fail)
        self.queue_lock = threading.Lock()  # guards queue, seen and fetched
        self.queue, self.seen, self.fetched = deque(), set(), []
        self.pending_lock = threading.Lock()  # guards pending
        self.pending = 0

    # On any thread

    def count(self, change):
        with self.pending_lock:
            self.pending += change
            if self.pending == 0:
                self.loop.stop()

    def schedule(self, path):
        with self.queue_lock:
            if path in self.seen:
                return
            self.seen.add(path)
            self.count(+1)
            self.queue.append(path)
        self.loop.post(self.start_fetches)  # Only the loop's thread may make a Fetch.

    # On a worker's thread

    def finish(self, fetch):
        if fetch.response:
            with self.queue_lock:
                self.fetched.append(fetch.path)
        for link in links_in(fetch.path, fetch.response):
            self.schedule(link)
        self.count(-1)  # only now, when its links have been counted

    def fail(self, error):
        print(f"a worker failed: {error!r}")
        self.loop.stop()

    # On the loop's thread

    def start_fetches(self):
        with self.queue_lock:
            paths, self.queue = self.queue, deque()
        for path in paths:
            Fetch(self.loop, self.address, path, then=self.hand_off)

    def hand_off(self, fetch):
        self.pool.submit(fetch.path, partial(self.finish, fetch))

    def crawl(self, address):
        self.address = address
        self.schedule("/")
        self.loop.run()
        self.pool.close()
        self.loop.close()
        return self.fetched


if __name__ == "__main__":
    demonstrate(Crawler().crawl)
