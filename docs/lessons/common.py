"""What the lessons share, so that each shows only its way of waiting."""

import signal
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
    with serving(LATENCY) as url:
        began, used_before = time.monotonic(), time.thread_time()
        fetched = crawl((urlsplit(url).hostname, urlsplit(url).port))
        took, used = time.monotonic() - began, time.thread_time() - used_before
        print(f"fetched {len(fetched)} in {took:.2f} s, with {used:.2f} s of processor time")
