"""Where each host of a mirror is served, and how its addresses are turned into ours and back.

    https://example.org        http://127.0.0.1:8000                     the first site
    https://cdn.example.net    http://cdn.example.net.localhost:8000     any other host

Browsers send every name under .localhost to this machine (RFC 6761), and take each for an origin of
its own. So the scripts of each host find their own files at `/`.
"""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from spider.content.addresses import Address
from spider.content.links import Edit
from spider.content.urls import host_of, target_of, www_twin

_LOCAL = re.compile(
    r"(?:(?:http:)?//|http%3A%2F%2F)(?P<name>[\w.-]++)(?::|%3A)(?P<port>\d{1,5}+)(?!\d)", re.A
)


class Addresses:
    def __init__(self, first: str, others: Iterable[str], name: str, port: int) -> None:
        """`first` and `others` are live origins. `name` is what the browser calls this machine."""
        self._live = {f"{_label(origin)}.localhost:{port}": origin for origin in others}
        self._live |= {f"{each}:{port}": first for each in ("127.0.0.1", "localhost")}
        self._local = {host_of(f"{origin}/"): local for local, origin in self._live.items()}
        self._local[host_of(f"{first}/")] = f"{name}:{port}"
        self._local = {www_twin(host): local for host, local in self._local.items()} | self._local
        self._port = port

    def origin_at(self, name: str) -> str | None:
        """The live origin that is served under a host name of ours."""
        return self._live.get(f"{name}:{self._port}")

    @property
    def as_sources(self) -> str:
        """For a Content-Security-Policy."""
        names = ("127.0.0.1", "localhost", "*.localhost")
        return " ".join(f"http://{name}:{self._port}" for name in names)

    def is_ours(self, url: str) -> bool:
        return url.startswith("http://") and host_of(f"{url}/") in self._live

    def local(self, url: str) -> str | None:
        """None if the mirror holds nothing of its host."""
        local = self._local.get(host_of(url))
        return local and f"http://{local}{target_of(url)}"

    def edits(self, addresses: Iterable[Address]) -> Iterator[Edit]:
        """Those that make each address of the mirror's hosts ours."""
        for address in addresses:
            if (local := self._local.get(address.host)) and not address.is_in_a_query:
                yield address.start, address.end, address.respelt(f"http://{local}")

    def to_live(self, text: str) -> str:
        """For a URL or a page that a browser has made. It may have put our address in a query."""

        def as_live(found: re.Match[str]) -> str:
            origin = self.origin_at(found["name"])
            if not origin or int(found["port"]) != self._port:
                return found[0]
            if found[0].startswith("http%"):
                return quote(origin, safe="")
            return origin if found[0].startswith("http") else origin.partition(":")[2]

        return _LOCAL.sub(as_live, text)


def _label(origin: str) -> str:
    return re.sub(r"[^\w.-]", "_", host_of(f"{origin}/")).strip(".")
