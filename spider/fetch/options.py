"""The settings that fetching needs, in the groups in which its parts use them."""

from typing import NamedTuple

from spider.config.options import Settings
from spider.frontier.options import FrontierOptions


class Capacity(NamedTuple):
    connections: int
    workers: int
    timeout: float
    max_time: float | None
    limit_rate: int | None
    quota: int | None


class RequestOptions(NamedTuple):
    user_agent: str
    header: list[str]
    only_for: dict[str, list[str]]
    host: list[str]
    proxy: str | None
    nameserver: str | None
    no_http2: bool
    warc: str | None


class BodyOptions(NamedTuple):
    """Which bodies are taken, and which of their links."""

    accept: list[str]
    reject: list[str]
    max_size: int | None
    max_parse_size: int
    max_time: float | None
    hide: list[str]
    dry_run: bool
    no_robots: bool
    follow_nofollow: bool


class FetchOptions(NamedTuple):
    capacity: Capacity
    frontier: FrontierOptions
    request: RequestOptions
    body: BodyOptions

    @classmethod
    def of(cls, settings: Settings) -> "FetchOptions":
        part = settings.part
        return cls(part(Capacity), part(FrontierOptions), part(RequestOptions), part(BodyOptions))

    def without_limits(self) -> "FetchOptions":
        """For the few requests that are no part of the crawl."""
        return self._replace(
            frontier=self.frontier._replace(max_pages=None, max_host_pages=None),
            capacity=self.capacity._replace(quota=None),
        )
