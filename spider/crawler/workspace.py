"""An output folder, open for writing, with all that takes in links and keeps results there."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from spider.config.options import Settings
from spider.config.plugins import Plugins
from spider.config.seeds import Seed, read_seeds
from spider.content.links import Kind
from spider.content.urls import folder_of, host_of, origin_of
from spider.crawler.follower import Follower
from spider.crawler.monitor import Monitor
from spider.crawler.recorder import Recorder
from spider.crawler.requests import Access, check_proxies, has_credentials, read_certificates
from spider.engine.trace import NO_TRACE, Tracer
from spider.errors import SpiderError, UsageError
from spider.frontier import review
from spider.frontier.cookies import cookies_for, read_cookie_file
from spider.frontier.crawldb import CrawlDb
from spider.frontier.database import has_mirror
from spider.frontier.intake import Intake, Source
from spider.frontier.job import Job
from spider.frontier.review import Want
from spider.frontier.scope import Scope
from spider.frontier.secrets import Secrets
from spider.mirror.store import Store

# Only `spider demo` serves this, so a folder never falls back on it.
DEMO_URL = "http://demo.localhost/"
SEEDS_NAMED_ON_SCREEN = 5


class Queues(Protocol):
    """Whatever is to hear that more URLs wait: the frontier, in a crawl."""

    def schedule(self, jobs: list[Job]) -> None: ...

    def add_backlog(self, name: str, count: int) -> None: ...

    def refill(self, name: str, load: Callable[[str, list[int], int], list[Job]]) -> None: ...


@contextmanager
def explaining_disk_errors(folder: str) -> Iterator[None]:
    resume = "Nothing is lost: mend that, and the same command goes on from here."
    try:
        yield
    except sqlite3.OperationalError as error:
        raise SpiderError(f"cannot write the crawl db in {folder}: {error}. {resume}") from None
    except sqlite3.DatabaseError as error:
        raise SpiderError(f"the crawl db in {folder} is damaged: {error}") from None
    except OSError as error:
        where = error.filename2 or error.filename or folder
        raise SpiderError(f"cannot write {where}: {error.strerror or error}. {resume}") from None


class Workspace:
    """The crawl db's lock guards all of this while a crawl runs."""

    def __init__(self, settings: Settings, monitor: Monitor, trace: Tracer = NO_TRACE) -> None:
        # All input is read before the folder is touched, so that a typo leaves nothing behind.
        self.settings, self.monitor = settings, monitor
        self.plugins = Plugins(settings.plugin)
        self.scope = Scope(settings, self.plugins)
        self.seeds = read_seeds(settings.url, settings.seeds)
        cookies = read_cookie_file(settings.cookies) if settings.cookies else []
        if "cookies" in settings.only_for:
            cookies = cookies_for(settings.only_for["cookies"], cookies)
        certificates = read_certificates(settings.ca_file)
        check_proxies(settings)
        no_seeds = UsageError(
            f"no URL was given, and {settings.out} remembers none: try `spider https://example.org/`"
        )
        if not self.seeds and not has_mirror(settings.out):
            raise no_seeds
        if os.path.exists(settings.out) and not os.path.isdir(settings.out):
            raise UsageError(f"{settings.out} is a file: --out takes a folder")

        self.db = CrawlDb(settings.out, write=True, trace=trace)
        try:
            self.remembered: list[str] = self.db.recall("seeds", [])
            self.seeds = self.seeds or [Seed(url) for url in self.remembered if url != DEMO_URL]
            if not self.seeds:
                raise no_seeds
            self.store = Store(self.db)
            for host in {host_of(seed.url) for seed in self.seeds}:
                self.store.check_host(host)
            self.secrets = Secrets(settings.out, self.seeds, cookies)
        except BaseException:
            self.db.close()
            raise
        origins = sorted({origin_of(seed.url) for seed in self.seeds})
        seen_at: dict[str, bool] = self.db.recall("is_public", {})
        is_public = {h: seen_at[h] for o in origins if (h := host_of(f"{o}/")) in seen_at}
        self.access = Access(origins, self.secrets.logins, is_public, certificates)
        has_login = self.secrets.cookie_file or self.secrets.logins.keys() & origins
        self.scope.logged_in = bool(has_login) or has_credentials(settings)

        self.queues: Queues | None = None
        self.pruned = 0
        self._roots_named = 0
        self.intake = Intake(self.db, self.scope, self.plugins, self._schedule)
        follower = Follower(settings, self.db, self.scope, self.intake, self._take_root)
        self.recorder = Recorder(settings, self.db, self.store, follower, self.plugins)

    @property
    def is_update(self) -> bool:
        return self.db.current_pass > 1

    def recall_scope(self) -> None:
        """The seeds, and as much as earlier runs learnt of where they lead."""
        for seed in self.seeds:
            self.scope.add_seed(seed.url)
        self.seeds = [seed._replace(url=self.intake.canonical(seed.url)) for seed in self.seeds]
        for seed in self.seeds:
            self.scope.add_seed(seed.url)
        for seed in self.seeds:
            self.intake.follow_seed(self.db.find(seed.url), self._note_root)

    def take_sitemaps(self, urls: list[str]) -> None:
        """Those of robots.txt. Their pages lie at no distance that --max-depth could measure."""
        if self.settings.max_depth is None:
            self.db.make_room()
            own = [url for url in urls if self.scope.has_host(url)]
            self.intake.admit(Source(), own, [Kind.SITEMAP] * len(own))

    def add_backlog(self, waiting: dict[str, int]) -> None:
        if self.queues:
            for host, count in waiting.items():
                self.queues.add_backlog(host, count)
            for host in waiting:
                self.queues.refill(host, self.db.load_jobs)

    def checkpoint(self) -> None:
        self.secrets.save()  # first: the cookie that a saved page set must not be lost
        self.db.commit()

    def close(self) -> None:
        self.db.close()

    def _schedule(self, jobs: list[Job]) -> None:
        if self.queues and jobs:
            self.queues.schedule(jobs)

    def _note_root(self, url: str) -> bool:
        if is_new := self.scope.add_root(url):
            self._roots_named += 1
            if self._roots_named <= SEEDS_NAMED_ON_SCREEN:
                self.monitor.say(f"Taking the pages under {folder_of(url)}")
        return is_new

    def _take_root(self, url: str) -> None:
        """Links into the folder may have come, and been refused, before its seed was answered."""
        if self._note_root(url):
            folder = folder_of(url)
            self.add_backlog(review.review(self.db, self.scope, Want.UNTRIED, folder[:-1]))
