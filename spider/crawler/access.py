"""Who a run is to the site, and the bounds that go with that. Callers hold the crawl db's lock."""

import shlex

from spider.config.headers import is_credential
from spider.config.options import Settings
from spider.config.rules import Rules
from spider.config.seeds import Seed
from spider.content.urls import host_of, origin_of, split_host, www_twin
from spider.crawler.credentials import Credentials
from spider.crawler.remembered import remembered_bounds
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.fetch.monitor import Monitor
from spider.fetch.requests import Access
from spider.fetch.session import VISITS_REMEMBERED


def own_hosts(db: CrawlDb, settings: Settings, seeds: list[Seed]) -> list[str]:
    """Those of all the folder's seeds, and those that --host has named in any run."""
    hosts = {host_of(url) for url in [*db.meta.seeds, *(seed.url for seed in seeds)]}
    added = {host for listed in settings.host for host in listed.split(",")}
    db.meta.added_hosts = sorted(added.union(db.meta.added_hosts))
    return sorted({*hosts, *map(www_twin, hosts), *db.meta.added_hosts})


def access_for(db: CrawlDb, settings: Settings, seeds: list[Seed], login: Credentials) -> Access:
    hosts = {host_of(seed.url) for seed in seeds}
    origins = sorted({origin_of(seed.url) for seed in seeds})
    is_public = {host: was for host, was in db.meta.is_public.items() if host in hosts}
    access = Access(origins, login.logins, is_public, accepted=login.certificates)
    sites = {split_host(host)[0].removeprefix("www.") for host in own_hosts(db, settings, seeds)}
    if len(sites) == 1 and not db.meta.added_hosts:
        access.only_site = sites.pop()
    access.tokens, access.trails = login.tokens, db.meta.trails
    access.last_pages = queries.last_pages(db, access.trails, VISITS_REMEMBERED)
    has_login = login.cookie_file or any(db.meta.storage.values()) or login.logins.keys() & origins
    access.logged_in = (
        bool(has_login) or login.has_entry or any(map(is_credential, settings.header))
    )
    if settings.insecure:
        names = {split_host(host)[0] for host in hosts}
        access.unchecked = sorted(names | set(map(www_twin, names)))
    return access


def within_bounds(
    given: Settings, rules: Rules, seeds: list[Seed], login: Credentials, monitor: Monitor
) -> tuple[Settings, Rules]:
    """For a run with a login. A link that was excluded may be one that does harm with it."""
    is_given = {"cookies": given.cookies, "header": any(map(is_credential, given.header))}
    is_stored = not (
        any(is_given[name] for name in is_given.keys() - given.remembered)
        or any(seed.authorization for seed in seeds)
    )
    if is_stored and login.bounds is None:
        login.bounds = remembered_bounds(given.out)
    settings, rules = login.bind(given, rules, is_stored=is_stored)
    for name in ("exclude", "include"):
        for pattern in sorted({*getattr(settings, name)} - {*getattr(given, name)}):
            monitor.say(
                f"The stored login goes with --{name} {shlex.quote(pattern)}, so that holds."
                f" --{name} '' drops it."
            )
    return settings, rules
