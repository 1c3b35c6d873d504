"""What the lessons share, so that each shows only its way of waiting."""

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


def demonstrate(crawl) -> None:
    """Serve the demo site, and time `crawl(address)`, which returns the paths that it fetched."""
    with serving(LATENCY) as url:
        began = time.monotonic()
        fetched = crawl((urlsplit(url).hostname, urlsplit(url).port))
        print(f"fetched {len(fetched)} in {time.monotonic() - began:.2f} s")
