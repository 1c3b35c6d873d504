"""Lesson 3: still one thread, but it sleeps until one of its sockets is ready."""

import select
import socket
from collections import deque

from common import demonstrate, links_in, request_for


class Fetch:
    """Lesson 2's fetch, which now also tells epoll what it is waiting for."""

    def __init__(self, epoll, address, path):
        self.epoll, self.path = epoll, path
        self.sent, self.response = False, b""
        self.sock = socket.socket()
        self.sock.setblocking(False)
        self.sock.connect_ex(address)  # returns at once, while the kernel goes on connecting
        self.fd = self.sock.fileno()
        epoll.register(self.fd, select.EPOLLOUT)  # writable will mean connected

    def advance(self):
        """Do the one thing that epoll says will not block. True when the response is whole."""
        if not self.sent:
            self.sock.send(request_for(self.path))  # so short that the kernel takes it all
            self.sent = True
            self.epoll.modify(self.fd, select.EPOLLIN)
            return False
        if data := self.sock.recv(65536):  # if there is more, epoll will tell us again
            self.response += data
            return False
        self.epoll.unregister(self.fd)
        self.sock.close()
        return True


def crawl(address):
    queue, seen, fetched = deque(["/"]), {"/"}, []
    open_fetches = {}
    with select.epoll() as epoll:
        while queue or open_fetches:  # an open fetch may yet bring links
            while queue:
                fetch = Fetch(epoll, address, queue.popleft())
                open_fetches[fetch.fd] = fetch
            for fd, _events in epoll.poll():  # the only place where we wait
                if open_fetches[fd].advance():
                    fetch = open_fetches.pop(fd)
                    fetched.append(fetch.path)
                    # While we search the page for links, no socket is served.
                    for link in links_in(fetch.path, fetch.response):
                        if link not in seen:
                            seen.add(link)
                            queue.append(link)
    return fetched


if __name__ == "__main__":
    demonstrate(crawl)
