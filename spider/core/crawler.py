"""A whole small crawler. It saves what lies under a URL, as it was served.

The dispatcher needs a queue, a `fetch` and a `handle`, and this file gives it those. A crawl goes:

    robots.txt -> the seed -> its links -> their links -> ... until nothing is pending

It tries nothing twice, sends no cookies, and leaves the links in the files as they are.
"""

import functools
import sys
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from spider.core import robots
from spider.core.dispatcher import Dispatcher
from spider.core.links import links_in, plain_url
from spider.core.queue import Job, UrlQueue
from spider.engine.body import Body
from spider.engine.limits import Limits
from spider.engine.messages import Origin, Request, Response
from spider.engine.network import tls_context
from spider.engine.resolver import Names

CONNECTIONS, WORKERS = 4, 2
TIMEOUT = 30.0  # seconds of silence
LARGEST_BODY = 64 * 1024 * 1024  # Bodies stay in memory.
MOST_REDIRECTS = 20  # in a row, as in browsers
REDIRECTS = (301, 302, 303, 307, 308)


class Crawler:
    """`_seed`, `_root` and `_robots` need no lock: they change only while one job is pending.

    `_lock` guards `endings`, and keeps the lines that workers print apart.
    """

    def __init__(self, folder: Path) -> None:
        self.endings: Counter[str] = Counter()  # saved, redirect, dead or failed
        self._lock = threading.Lock()
        self._folder = folder
        context = functools.cache(tls_context)  # Loading the certificates is slow.
        limits = Limits(tls=lambda _host: context(), timeout=TIMEOUT)
        self._dispatcher = Dispatcher[Job, Response](limits, Names(), CONNECTIONS, WORKERS)
        self._queue = UrlQueue(wake=self._dispatcher.wake)
        self._seed, self._root = Job(""), ""
        self._robots = robots.Robots("")

    def run(self, seed: str) -> None:
        with closing(self._dispatcher):
            self._begin_at(Job(seed))
            self._dispatcher.run(self._queue, self.fetch, self.handle)

    # On the loop's thread

    def fetch(self, job: Job, then: Callable[[Response], None]) -> None:
        url = urlsplit(job.url)
        port = url.port or (443 if url.scheme == "https" else 80)
        headers = [("Host", url.netloc), ("User-Agent", "spider"), ("Accept-Encoding", "identity")]
        origin = Origin(url.scheme, url.hostname or "", port)
        request = Request(job.url, origin, url.path, headers, Body(limit=LARGEST_BODY))
        self._dispatcher.client.fetch(request, then)

    # On a worker's thread

    def handle(self, job: Job, response: Response) -> None:
        location = response.headers.get("location") if response.status in REDIRECTS else None
        try:
            if response.error:
                self._report("failed", job, response.error)
            elif location:
                self._follow(job, plain_url(location, base=job.url))
            elif job.is_robots:
                self._learn_rules(job, response)
            elif response.status == 200:
                self._save(job, response)
            else:
                ending = "failed" if response.status >= 500 else "dead"
                self._report(ending, job, f"HTTP {response.status}")
        except (OSError, ValueError) as error:  # A file could not be written.
            self._report("failed", job, error)
        # Last of all: its links are pending by now, so the count cannot touch zero early.
        self._queue.finished(job)

    def _save(self, job: Job, response: Response) -> None:
        media = response.content_type.partition(";")[0].strip().lower()
        name = unquote(job.url.removeprefix(self._root), errors="surrogateescape")
        file = self._folder / name
        if job.url.endswith("/") or (media == "text/html" and not file.suffix):
            file /= "index.html"  # /about may have /about/team below it.
        file.parent.mkdir(parents=True, exist_ok=True)
        with response.body.open() as served:
            file.write_bytes(body := served.read())
        for url in links_in(body, media, response.content_type, job.url):
            self._offer(Job(url))
        self._report("saved", job)

    def _offer(self, job: Job) -> None:
        if job.url.startswith(self._root) and self._robots.allows(job.url):
            self._queue.schedule(job)

    def _follow(self, job: Job, target: str | None) -> None:
        if not target or job.redirects == MOST_REDIRECTS:
            self._report("failed", job, "its redirects lead nowhere")
            return
        self._report("redirect", job, f"to {target}")
        onward = Job(target, job.is_robots, job.redirects + 1)
        is_same_site = _site_of(target) == _site_of(job.url)
        stays_below = job.url.endswith("/") and target.startswith(job.url)
        if job.is_robots and is_same_site:
            self._queue.schedule(onward)
        elif job.is_robots:
            self._report("failed", job, "it lies on another site")
        elif job == self._seed and is_same_site and not stays_below:
            self._begin_at(onward)  # as from /docs to /docs/, or from http to https
        else:
            self._offer(onward)

    def _begin_at(self, seed: Job) -> None:
        """What lies in the seed's folder is to be saved. A new origin has its own robots.txt."""
        is_same_origin = urlsplit(seed.url)[:2] == urlsplit(self._seed.url)[:2]
        self._seed, self._root = seed, seed.url[: seed.url.rindex("/") + 1]
        if is_same_origin:
            self._offer_seed()
        else:
            self._queue.schedule(Job(urljoin(seed.url, "/robots.txt"), is_robots=True))

    def _learn_rules(self, job: Job, response: Response) -> None:
        """A missing robots.txt allows all, and one that fails allows nothing (RFC 9309, 2.3.1)."""
        if response.status >= 500 or response.status == 429:
            self._report("failed", job, f"HTTP {response.status}")
            return
        with response.body.open() as served:
            text = served.read().decode("utf-8-sig", "replace") if response.status == 200 else ""
        self._robots = robots.Robots(text)
        self._offer_seed()

    def _offer_seed(self) -> None:
        if self._robots.allows(self._seed.url):
            self._queue.schedule(self._seed)
        else:
            self._report("failed", self._seed, "robots.txt disallows it")

    def _report(self, ending: str, job: Job, why: object = "") -> None:
        with self._lock:
            self.endings[ending] += 1
            print(f"{ending:8} {job.url} {why}".rstrip(), file=sys.stderr)


def _site_of(url: str) -> str:
    return (urlsplit(url).hostname or "").removeprefix("www.")
