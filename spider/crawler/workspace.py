"""An output folder, open for writing, with the seeds, scope and credentials that apply to it."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict

from spider.config.cookies import cookies_for, read_cookie_file, read_local_storage
from spider.config.headers import is_credential
from spider.config.network import Proxies, read_certificates
from spider.config.options import Settings
from spider.config.plugins import Plugins
from spider.config.rules import Rules, read_rules
from spider.config.seeds import Seed, read_seeds
from spider.content.links import Kind
from spider.content.urls import host_of, origin_of
from spider.crawler import login_file, migrations
from spider.crawler.access import access_for, own_hosts, within_bounds
from spider.crawler.credentials import Credentials
from spider.crawler.discover import Discovery
from spider.crawler.doubt import Doubt
from spider.crawler.known_secrets import known_secrets
from spider.crawler.remembered import DEMO_URL, seeds_without_db
from spider.db.crawldb import CrawlDb
from spider.db.database import explaining_disk_errors, has_mirror, lost_db
from spider.engine.trace import Trace
from spider.errors import UsageError
from spider.fetch.monitor import Monitor
from spider.frontier.hosts import HostState
from spider.mirror.names import host_folder
from spider.mirror.store import Store
from spider.policy.canonical import Canonical, SpellingOptions
from spider.policy.keys import named_keys_in
from spider.policy.recrawl import CLOCK_SKEW
from spider.policy.scope import Scope, ScopeOptions

# These decide which links are read from a page, so changing one means reading every page again.
_READING_OPTIONS = (
    "strip_param",
    "keep_visitor_ids",
    "no_guess",
    "no_robots",
    "plugin",
    "follow_nofollow",
    "max_parse_size",
    "keep_clutter",
    "hide",
)
# Raise this when the readers learn new kinds of link. The next update then reads every page again.
READERS = 3


@contextmanager
def open_workspace(
    settings: Settings, monitor: Monitor, trace: Trace | None = None
) -> Iterator["Workspace"]:
    with explaining_disk_errors(settings.out):
        inputs = Inputs(settings)
        with CrawlDb(settings.out, write=True, repair=settings.repair, trace=trace) as db:
            with db.lock:
                space = Workspace(settings, inputs, db, monitor)
            with closing(space.store):
                yield space


class Inputs:
    """All that the settings name. It is read first, so that a typo leaves no folder behind."""

    def __init__(self, settings: Settings) -> None:
        self.plugins = Plugins(settings.plugin, settings.plugin_objects)
        self.rules = read_rules(settings.url_rules) if settings.url_rules else []
        self.seeds = read_seeds(settings.url, settings.seeds)
        self.cookies = read_cookie_file(settings.cookies) if settings.cookies else []
        self.storage = read_local_storage(settings.cookies) if settings.cookies else {}
        if (hosts := settings.only_for.get("cookies")) is not None:
            self.cookies = cookies_for(hosts, self.cookies)
            self.storage = {o: self.storage[o] for o in self.storage if host_of(f"{o}/") in hosts}
        self.certificates = read_certificates(settings.ca_file)
        _check_proxies(settings, self.seeds)
        if settings.repair and not self.seeds:
            self.seeds = read_seeds(seeds_without_db(settings.out), None)
        if not has_mirror(settings.out):
            if not settings.repair and _has_lost_its_db(settings.out):
                raise lost_db(settings.out)
            if not self.seeds:
                raise no_seeds(settings.out)
        if os.path.exists(settings.out) and not os.path.isdir(settings.out):
            raise UsageError(f"{settings.out} is a file: --out takes a folder")


class Workspace:
    """Whoever makes one, or calls a method, holds the crawl db's lock."""

    def __init__(self, settings: Settings, inputs: Inputs, db: CrawlDb, monitor: Monitor) -> None:
        self.settings = settings
        self.db = db
        self.monitor = monitor
        self.plugins = inputs.plugins
        self.seeds = inputs.seeds or [Seed(url) for url in db.meta.seeds if url != DEMO_URL]
        if not self.seeds:
            raise no_seeds(settings.out)
        _check_proxies(settings, self.seeds)
        hosts = {host_of(seed.url) for seed in self.seeds}
        if settings.repair and not db.meta.seeds:
            db.meta.takes_over_folders = True
        self.store = Store(db, native=settings.names == "native")
        for host in hosts:
            self.store.check_host(host)

        self.given_cookies = inputs.cookies
        self.had_login = db.meta.was_logged_in  # before this run
        rules = self._log_in(inputs)
        canonical = Canonical(settings.part(SpellingOptions), self.plugins)
        self.scope = Scope(self.settings.part(ScopeOptions), canonical, self.plugins, rules)
        self.scope.may_be_logged_in = self.access.may_be_logged_in
        self.discovery = Discovery(db, self.scope, self.plugins, monitor)
        self.doubt = Doubt(db, self.store, self.scope, self.discovery)
        self._recall_scope()
        self.has_new_guard = self._guard_stored_pages()

    def _guard_stored_pages(self) -> bool:
        """If more of their links may act than when they were read. True if so."""
        db, guard = self.db, "without a login" if self.access.only_site else "on any host"
        if self.scope.may_be_logged_in:
            guard = "with a login"
        is_new = bool(db.current_pass) and guard != db.meta.guard
        if is_new and guard != "without a login":
            self.discovery.trials.guard_stored_pages()
        db.meta.guard = guard
        return is_new

    def _log_in(self, inputs: Inputs) -> Rules:
        """It may add exclusions to `settings`. Returns the rules that hold."""
        db, settings, seeds, rules = self.db, self.settings, self.seeds, inputs.rules
        for segment in migrations.merged_segments_with_login(db.folder, db.meta.was_merged):
            login_file.forget_in_segment(segment)
        login = Credentials(settings, seeds, own_hosts(db, settings, seeds), inputs.cookies)
        login.take_storage(inputs.storage)
        db.meta.storage |= login.storage
        self.credentials, self.access = login, access_for(db, settings, seeds, login)
        self.access.certificates = inputs.certificates
        if self.access.logged_in:
            self.settings, rules = within_bounds(settings, rules, seeds, login, self.monitor)
        if self.access.logged_in or any(named_keys_in(seed.url) for seed in seeds):
            self.make_private()
        db.meta.may_be_logged_in |= db.meta.was_logged_in
        self.access.may_be_logged_in = db.meta.may_be_logged_in
        options = {"header": settings.header, "proxy": settings.proxy}
        urls = [seed.url for seed in seeds]
        self.secrets = known_secrets(db, urls, login.as_stored() | {"options": options})
        return rules

    @property
    def seed_urls(self) -> list[str]:
        return [seed.url for seed in self.seeds]

    def make_private(self) -> None:
        """What it took a login to see is for this account alone."""
        self.db.meta.was_logged_in = True
        self.store.make_private()

    def inject_seeds(self, *, reschedule: bool = False) -> int:
        """Give each seed a row, and return how many were new.

        A known seed stays as it is, unless `reschedule` is set and the seed list gives it another
        score or interval than it did the last time.
        """
        db, new, accepted, given = self.db, 0, [], self.db.meta.seed_fields
        for seed in self.seeds:
            before = db.find(seed.url)
            was_seed = before and before.kinds & Kind.SEED
            known = self.discovery.folders.take_seed(seed.url, seed.written)
            if known.waiting and not before:
                new += 1
            if self.scope.wants(known):
                accepted.append(seed.url)
            if before and not was_seed:
                db.set_weight(known, 1.0)
            if seed.fields and seed.fields != given.get(seed.url) and (reschedule or not was_seed):
                given[seed.url] = seed.fields
                db.reschedule(known, seed.fields.get("weight"), seed.fields.get("interval"))
        db.meta.seed_fields = given
        db.meta.seeds = list(dict.fromkeys(db.meta.seeds + accepted))
        return new

    def note_reading_options(self) -> None:
        """Only those that are not at their defaults are kept, so a new option changes nothing."""
        settings, defaults = self.settings, Settings()
        now = {
            name: value
            for name in _READING_OPTIONS
            if (value := getattr(settings, name)) != getattr(defaults, name)
        }
        # A plug-in may have been edited, and a header such as Accept-Language chooses the content.
        if self.plugins.digests:
            now["plugin_digests"] = self.plugins.digests
        if headers := [line for line in settings.header if not is_credential(line)]:
            now["harmless_headers"] = headers
        if (before := self.db.meta.reading_options) is not None:
            if before != now:
                self.db.distrust_all_copies()
            elif self.db.meta.readers != READERS:
                self.db.distrust_documents()
        self.db.meta.reading_options, self.db.meta.readers = now, READERS
        self.db.meta.leaves_assets_live = not settings.external_assets

    def host_state(self, host: str) -> HostState:
        """What the last frontier knew of it. A new pass keeps only how hard it may be worked."""
        stored = self.db.meta.host_state(host)
        is_this_pass = stored.pop("pass", None) == self.db.current_pass
        state = HostState.from_json(stored)
        if state.rest_until > time.time() + max(self.settings.max_wait, CLOCK_SKEW):
            state.rest_until, state.robots = 0.0, {}  # A wrong clock has set their times.
        if not is_this_pass:
            state.pages, state.robots = 0, {}
        return state

    def host_states(self) -> dict[str, HostState]:
        """Of the seeds' hosts."""
        return {host: self.host_state(host) for host in self.scope.hosts}

    def keep_host_states(self, states: Mapping[str, HostState]) -> None:
        for host, state in states.items():
            if state.given_up:
                self.db.note_given_up(host, state.given_up)
            lasting = asdict(state) | {"given_up": None, "slow": False}
            self.db.meta.keep_host_state(host, lasting | {"pass": self.db.current_pass})

    def checkpoint(self) -> None:
        """Outside a run's fetching, which has `Keeper.checkpoint`."""
        self.credentials.save()
        self.db.commit()

    def _recall_scope(self) -> None:
        """The seeds, and as much as earlier runs learnt of where they lead."""
        spelt = self.scope.name_seeds(self.seed_urls)
        self.seeds = [seed._replace(url=url) for seed, url in zip(self.seeds, spelt, strict=True)]
        for seed in self.seeds:
            self.discovery.folders.recall(seed.url)


def _check_proxies(settings: Settings, seeds: list[Seed]) -> None:
    """Refuse at once a proxy that the seeds need, and that spider cannot use."""
    proxies = Proxies(settings.proxy)
    for origin in {origin_of(seed.url) for seed in seeds}:
        proxies.for_url(f"{origin}/")


def _has_lost_its_db(folder: str) -> bool:
    hosts = {host_of(seed.url) for seed in read_seeds(seeds_without_db(folder), None)}
    return any(os.path.isdir(os.path.join(folder, host_folder(host))) for host in hosts)


def no_seeds(folder: str) -> UsageError:
    return UsageError(
        f"no URL was given, and {folder} remembers none: try `spider https://example.org/`"
    )
