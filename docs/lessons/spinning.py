"""Lesson 2: sockets that never wait, so we must ask each of them again and again."""

import socket
from collections import deque

from common import demonstrate, links_in, request_for


class Fetch:
    """A blocking fetch keeps its place in the program. This one keeps it in `sent`."""

    def __init__(self, address, path):
        self.path = path
        self.sent, self.response = False, b""
        self.sock = socket.socket()
        self.sock.setblocking(False)
        self.sock.connect_ex(address)  # returns at once, while the kernel goes on connecting

    def advance(self):
        """Do the next step, or raise BlockingIOError. True when the response is whole."""
        if not self.sent:
            self.sock.send(request_for(self.path))  # so short that the kernel takes it all
            self.sent = True
            return False
        if data := self.sock.recv(65536):
            self.response += data
            return False
        self.sock.close()
        return True


def crawl(address):
    queue, seen, fetched = deque(["/"]), {"/"}, []
    open_fetches = []
    while queue or open_fetches:  # an open fetch may yet bring links
        while queue:
            open_fetches.append(Fetch(address, queue.popleft()))
        for fetch in open_fetches.copy():
            try:
                is_whole = fetch.advance()
            except BlockingIOError:
                continue  # nothing yet; this is where nearly every try ends
            if is_whole:
                open_fetches.remove(fetch)
                fetched.append(fetch.path)
                for link in links_in(fetch.path, fetch.response):
                    if link not in seen:
                        seen.add(link)
                        queue.append(link)
    return fetched


if __name__ == "__main__":
    demonstrate(crawl)
