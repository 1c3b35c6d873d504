"""Lesson 1: one URL at a time. Nearly all the time goes into waiting inside `recv`."""

import socket
from collections import deque

from common import demonstrate, links_in, request_for


def fetch(address, path):
    with socket.socket() as sock:
        sock.connect(address)  # waits for the server to accept
        sock.sendall(request_for(path))
        response = b""
        while data := sock.recv(65536):  # waits for the server, and nothing else can happen
            response += data
        return response


def crawl(address):
    queue, seen, fetched = deque(["/"]), {"/"}, []
    while queue:  # with one thread and one socket, an empty queue does mean that we are done
        path = queue.popleft()
        response = fetch(address, path)
        fetched.append(path)
        for link in links_in(path, response):
            if link not in seen:
                seen.add(link)
                queue.append(link)
    return fetched


if __name__ == "__main__":
    demonstrate(crawl)
