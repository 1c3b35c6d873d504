"""Where the links lead that the scope has left out, and which flag would take them in."""

from collections import Counter
from dataclasses import dataclass

from spider.content.links import Kind
from spider.content.urls import host_of, top_folder_of
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.policy import reasons
from spider.policy.scope import Scope

MANY_LINKS = 10
PLACES_NAMED = 3


@dataclass(frozen=True)
class Outside:
    """The places with the most URLs, and how many each has. Only those with many are named."""

    folders: dict[str, int]  # on the seeds' hosts
    hosts: dict[str, int]
    asset_hosts: dict[str, int]  # these are named however few they have


def left_outside(db: CrawlDb) -> Outside:
    folders = Counter(map(top_folder_of, queries.left_out(db, reasons.OUTSIDE_FOLDER)))
    hosts = Counter(map(host_of, queries.left_out(db, reasons.OTHER_HOST, ~Kind.LIVE)))
    asset_hosts = Counter(map(host_of, queries.left_out(db, reasons.OTHER_HOST_ASSET, ~0)))
    return Outside(
        folders=dict(folders.most_common(PLACES_NAMED)) if folders.total() >= MANY_LINKS else {},
        hosts={host: n for host, n in hosts.most_common(PLACES_NAMED) if n >= MANY_LINKS},
        asset_hosts=dict(asset_hosts.most_common(PLACES_NAMED)),
    )


def flags_to_take(scope: Scope, origin: str) -> list[str]:
    return ["--whole-host"] if scope.has_host(f"{origin}/") else ["--host", host_of(f"{origin}/")]
