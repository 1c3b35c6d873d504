"""What the lessons share, so that each shows only its way of waiting."""

import signal
import subprocess
import sys
import time
from urllib.parse import urljoin, urlsplit

import lxml.html

from spider.demo import serving

LATENCY = 0.05  # seconds before each answer, as over a real network


def request_for(path: str) -> bytes:
    # In HTTP/1.0 the server closes the connection when it is done, so the end is easy to see.
    return f"GET {path} HTTP/1.0\r\n\r\n".encode()


def links_in(path: str, response: bytes) -> list[str]:
    head, _, body = response.partition(b"\r\n\r\n")
    if b"text/html" not in head:
        return []
    return [urljoin(path, link) for link in lxml.html.fromstring(body).xpath("//@href | //@src")]


def compute(seconds: float) -> None:
    """Use this much processor time. Time in which other threads run does not count towards it."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


def demonstrate(crawl) -> None:
    """Serve the demo site, and time `crawl(address)`, which returns the paths that it fetched."""
    # Let the kernel end us at Ctrl-C. Python would miss one that came just before a wait began.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The site has a process of its own, so that the processor time is ours alone.
    site = [sys.executable, __file__]
    with subprocess.Popen(site, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        url = urlsplit(server.stdout.readline().strip())
        began, used_before = time.monotonic(), time.process_time()
        fetched = crawl((url.hostname, url.port))
        took, used = time.monotonic() - began, time.process_time() - used_before
        print(f"fetched {len(fetched)} in {took:.2f} s, with {used:.2f} s of processor time")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with serving(LATENCY) as url:
        print(url, flush=True)
        sys.stdin.read()  # until the lesson has ended, or Ctrl-D
