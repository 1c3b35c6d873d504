"""`inject` and `generate`: seeds go into the crawl db, and the URLs that are due come out."""

import os
import time
import uuid
from dataclasses import asdict, replace

from spider.config.cookies import cookies_for
from spider.config.options import Settings
from spider.content.urls import host_of, split_host
from spider.crawler import review
from spider.crawler.upkeep import Upkeep
from spider.crawler.workspace import Workspace, open_workspace
from spider.db import graph, leases, queries
from spider.db.database import state_path
from spider.fetch.monitor import Monitor
from spider.fetch.requests import names_for
from spider.fetch.session import VISITS_REMEMBERED
from spider.frontier.job import Job
from spider.policy.passes import Want
from spider.rounds.segment import Order, job_as_json, write_order


class QueueKeys:
    """What no two segments may share: a host, or with `--queue-key ip` its address."""

    def __init__(self, settings: Settings) -> None:
        self._names = names_for(settings.nameserver) if settings.queue_key == "ip" else None
        self._keys: dict[str, str] = {}

    def __call__(self, host: str) -> str:
        if self._names and host not in self._keys:
            answer, _ = self._names.look_up(split_host(host)[0])
            self._keys[host] = min(answer) if isinstance(answer, list) else host
        return self._keys.get(host, host)


def inject(settings: Settings) -> tuple[int, int]:
    """Returns how many seeds were added, and how many were known or filtered out."""
    with open_workspace(settings, Monitor()) as space, space.db.lock:
        if not space.db.current_pass:
            space.db.begin_pass()
        new = space.inject_seeds()
        space.checkpoint()
        return new, len(space.seeds) - new


def generate(
    settings: Settings, monitor: Monitor, top: int, parts: int, host_top: int, lease: float
) -> list[str]:
    """Returns the folders of the new segments."""
    settings = replace(settings, url=[], seeds=None)
    with open_workspace(settings, Monitor()) as space, space.db.lock:
        db, now, key_of = space.db, time.time(), QueueKeys(settings)
        space.note_reading_options()
        was_idle = not leases.any_waiting(db)
        if was_idle:
            db.meta.waits_for_links = False  # rounds go by the clock alone
        resting = graph.dormant(db) | graph.wrong_guesses(db) | db.doubts.resting()
        review.review(db, space.scope, space.discovery.intake, Want.SCHEDULED, resting)
        space.doubt.resume(is_update=False)
        if leases.any_waiting(db) and was_idle:
            db.begin_pass()  # an update
            upkeep = Upkeep(db, space.store, space.scope, space.seed_urls)
            upkeep.distrust_damaged(queries.waiting_saved_rows(db))
        held = leases.leased_by_host(db, now)
        chosen: dict[str, list[Job]] = {}
        count = 0
        for job in leases.best_unleased(db, now):
            if len(same_key := chosen.setdefault(key_of(job.host), [])) < host_top:
                same_key.append(job)
                if (count := count + 1) == top:
                    break
        if shared := sorted(chosen.keys() & set(map(key_of, held))):
            monitor.say(f"{shared[0]} is also in an earlier segment: do not fetch the two at once")
        if not chosen:
            leased = f", but for {held.total():,} URLs that segments hold" if held else ""
            monitor.say(f"Nothing is due{leased}.")
        folders = []
        for jobs in partition(list(chosen.values()), parts):
            order = make_order(space, jobs)
            order.leased_until = now + lease
            leases.lease(db, jobs, order.leased_until)
            folders.append(os.path.abspath(state_path(settings.out, f"segments/{order.id}")))
            write_order(folders[-1], order)
        space.checkpoint()
        return folders


def partition(groups: list[list[Job]], parts: int) -> list[list[Job]]:
    """As evenly as may be without splitting a group."""
    shares: list[list[Job]] = [[] for _ in range(min(parts, len(groups)))]
    for group in sorted(groups, key=len, reverse=True):
        min(shares, key=len).extend(group)
    return shares


def mirror_id(space: Workspace) -> str:
    space.db.meta.mirror_id = space.db.meta.mirror_id or uuid.uuid4().hex
    return space.db.meta.mirror_id


def make_order(space: Workspace, jobs: list[Job]) -> Order:
    """It carries the credentials of its own hosts alone."""
    settings, access = space.settings, space.access
    hosts = {host: asdict(space.host_state(host)) for host in {job.host for job in jobs}}
    trails = [host for host in space.db.meta.trails if host in hosts]
    origins = [origin for origin in access.origins if host_of(f"{origin}/") in hosts]
    names = {split_host(host)[0] for host in hosts}
    return Order(
        id=f"{time.strftime('%Y%m%d%H%M%S', time.gmtime())}-{uuid.uuid4().hex[:8]}",
        mirror=mirror_id(space),
        settings=asdict(_portable(settings)),
        access={
            "origins": origins,
            "logins": {
                origin: access.logins[origin] for origin in origins if origin in access.logins
            },
            # One public seed is all that the rule on private addresses needs to know of.
            "is_public": dict(sorted(access.is_public.items(), key=lambda item: item[1])[-1:]),
            "certificates": access.certificates,
            "unchecked": sorted(names.intersection(access.unchecked)),
            "accepted": {n: access.accepted[n] for n in names if n in access.accepted},
            "logged_in": access.logged_in,
            "only_site": access.only_site,
            "may_be_logged_in": space.scope.may_be_logged_in,
            "trails": trails,
            "last_pages": queries.last_pages(space.db, trails, VISITS_REMEMBERED),
        },
        schemes={
            host: scheme for host in hosts if (scheme := space.scope.canonical.schemes.get(host))
        },
        twins={twin: host for twin, host in space.scope.canonical.twins.items() if host in hosts},
        cookies=cookies_for(hosts, space.credentials.cookies.all()),
        offered_cookies=cookies_for(hosts, space.credentials.jars.offered.all()),
        hosts=hosts,
        urls=list(map(job_as_json, jobs)),
    )


def _portable(settings: Settings) -> Settings:
    """Without the files that have been read already, and with the others found from anywhere."""
    return replace(
        settings,
        url=[],
        seeds=None,
        cookies=None,
        ca_file=None,
        cluster=None,
        max_pages=None,
        trace=None,
        url_rules=settings.url_rules and os.path.abspath(settings.url_rules),
        warc=settings.warc and os.path.abspath(settings.warc),
        plugin=[os.path.abspath(p) if p.endswith(".py") else p for p in settings.plugin],
    )
