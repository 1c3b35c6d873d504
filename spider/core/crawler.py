"""A whole small crawler. It saves what lies under a URL, as it was served.

The dispatcher needs a queue, a `fetch` and a `handle`, and this file gives it those. A crawl goes:

    robots.txt -> the seed -> its links -> their links -> ... until nothing is pending

Each response has a *status*: 200 for a file, 301 and its like for a *redirect*, which names another
URL to ask for, 4xx if the request is refused, and 5xx if the server has failed.

It tries nothing twice, sends no cookies, and leaves the links in the files as they are.
"""

import functools
import sys
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from spider.core import robots
from spider.core.dispatcher import Dispatcher
from spider.core.files import file_name, write_new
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
    """`_seed` and `_robots` need no lock: they change only while one job is pending.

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
        self._seed = Job("")
        self._root = ""  # the path of the folder on the site that is to be saved
        self._robots = robots.Robots("")

    def run(self, seed: str) -> None:
        folder, _, name = urlsplit(seed).path.rpartition("/")
        self._root = f"{folder}/{name}/" if name and "." not in name else f"{folder}/"
        with closing(self._dispatcher):
            self._begin_at(Job(seed))
            self._dispatcher.run(self._queue, self.fetch, self.handle)

    # On the loop's thread

    def fetch(self, job: Job, then: Callable[[Response], None]) -> None:
        url = urlsplit(job.url)
        port = url.port or (443 if url.scheme == "https" else 80)
        headers = [("Host", url.netloc), ("User-Agent", "spider"), ("Accept-Encoding", "identity")]
        origin = Origin(url.scheme, url.hostname or "", port)
        target = f"{url.path}?{url.query}" if url.query else url.path
        request = Request(job.url, origin, target, headers, Body(limit=LARGEST_BODY))
        self._dispatcher.client.fetch(request, then)

    # On a worker's thread

    def handle(self, job: Job, response: Response) -> None:
        status = response.status
        if response.error or status >= 500 or status in (408, 429):
            self._report("failed", job, response.error or f"HTTP {status}")
        elif status in REDIRECTS:
            self._follow(job, response.headers.get("location", ""))
        elif job.is_robots:
            self._learn_rules(response)
        elif status < 300:
            self._save(job, response)
        else:
            self._report("dead", job, f"HTTP {status}")
        # Last of all: its links are pending by now, so the count cannot touch zero early.
        self._queue.finished(job)

    def _save(self, job: Job, response: Response) -> None:
        with response.body.open() as served:
            body = served.read()
        content_type = response.content_type.lower()
        try:
            write_new(self._folder / file_name(job.url, self._root, content_type), body)
        except OSError as error:
            self._report("failed", job, f"its file cannot be written: {error.strerror}")
            return
        for url in links_in(body, content_type, job.url):
            self._offer(Job(url))
        self._report("saved", job)

    def _offer(self, job: Job) -> None:
        is_under_root = f"{urlsplit(job.url).path}/".startswith(self._root)
        is_wanted = is_under_root and _server_of(job.url) == _server_of(self._seed.url)
        if is_wanted and self._robots.allows(job.url):
            self._queue.schedule(job)

    def _follow(self, job: Job, location: str) -> None:
        trail = (*job.trail, job.url)
        target = plain_url(location.encode("latin-1"), base=job.url)  # the bytes, as they came
        if not target or target in trail or len(trail) > MOST_REDIRECTS:
            self._report("failed", job, "its redirects lead nowhere")
            return
        self._report("redirect", job, f"to {target}")
        onward = Job(target, job.is_robots, trail)
        is_same_site = _site_of(target) == _site_of(job.url)
        is_from_seed = self._seed.url in trail
        if job.is_robots and is_same_site:
            self._queue.schedule(onward)
        elif job.is_robots:
            self._report("failed", job, "it lies on another site")
        elif is_from_seed and is_same_site and _server_of(target) != _server_of(job.url):
            self._begin_at(onward)  # The site has moved, as from http to https.
        else:
            self._offer(onward)

    def _begin_at(self, seed: Job) -> None:
        """The seed waits until its server's rules are known."""
        self._seed = seed
        self._queue.schedule(Job(urljoin(seed.url, "/robots.txt"), is_robots=True))

    def _learn_rules(self, response: Response) -> None:
        """A robots.txt that is missing allows all. One that fails never comes here."""
        with response.body.open() as served:
            text = served.read().decode("utf-8-sig", "replace") if response.status < 300 else ""
        self._robots = robots.Robots(text)
        if self._robots.allows(self._seed.url):
            self._offer(self._seed)
        else:
            self._report("failed", self._seed, "robots.txt disallows it")

    def _report(self, ending: str, job: Job, why: object = "") -> None:
        with self._lock:
            self.endings[ending] += 1
            print(f"{ending:8} {job.url} {why}".rstrip(), file=sys.stderr)


def _server_of(url: str) -> tuple[str, str]:
    """http and https are two servers, and so are two ports."""
    return urlsplit(url)[:2]


def _site_of(url: str) -> str:
    return (urlsplit(url).hostname or "").removeprefix("www.")
