"""The classic C design. Each socket that turns readable gets a new thread."""

import select
import threading

from common import demonstrate
from with_pool import Crawler


class Classic(Crawler):
    """It has lesson 5's queue, pending count and bell, but no pool."""

    def receive(self, fetch):
        fetch.sock.setblocking(True)  # this thread has nothing else to do, so it may wait
        while data := fetch.sock.recv(65536):
            fetch.response += data
        fetch.sock.close()
        self.finish(fetch)

    def loop(self, epoll, address):
        epoll.register(self.bell, select.EPOLLIN)
        while not self.is_done():
            self.start_fetches(epoll, address)
            for fd, _events in epoll.poll():
                if fd == self.bell.fileno():
                    self.bell.recv(4096)
                elif not self.open_fetches[fd].sent:
                    self.open_fetches[fd].advance()
                else:
                    epoll.unregister(fd)  # or it is reported again before the thread has read
                    fetch = self.open_fetches.pop(fd)
                    thread = threading.Thread(target=self.receive, args=[fetch], daemon=True)
                    thread.start()
                    self.threads.append(thread)

    def crawl(self, address):
        self.threads = []
        self.schedule("/")
        with select.epoll() as epoll, self.bell, self.bell_push:
            self.loop(epoll, address)
            for thread in self.threads:
                thread.join()
        return self.fetched


if __name__ == "__main__":
    crawler = Classic()
    demonstrate(crawler.crawl)
    print(f"started {len(crawler.threads)} threads")
