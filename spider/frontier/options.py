"""The settings that say how much may be asked of a host, and how fast."""

from typing import NamedTuple


class FrontierOptions(NamedTuple):
    per_host: int | None
    queue_key: str
    delay: float
    delay_factor: float
    max_wait: float
    retries: int
    no_robots: bool
    user_agent: str
    max_pages: int | None
    max_host_pages: int | None
    connections: int
    workers: int
