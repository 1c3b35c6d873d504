"""Makes the request for a job: who is asked, through what, and which credentials go along."""

import functools
import hashlib
import os
import ssl
from dataclasses import dataclass, field

from spider.config.network import read_proxies
from spider.config.options import Settings
from spider.config.seeds import basic_authorization
from spider.content.links import Kind
from spider.content.types import PAGES
from spider.content.urls import host_of, normalize, origin_of, split_host
from spider.engine.body import NOTE, Body
from spider.engine.messages import Headers, Origin, Proxy, Request, Response
from spider.engine.network import TlsSocket, is_public
from spider.engine.resolver import Names
from spider.fetch.cookies import Cookies
from spider.fetch.payload import PAGE_TOO_LARGE
from spider.frontier.job import Job
from spider.policy import robots
from spider.policy.addresses import may_be_private

ACCEPT_PAGE = "text/html,application/xhtml+xml,*/*;q=0.8"
HARMLESS_HEADERS = ("accept", "accept-encoding", "accept-language", "from", "referer", "user-agent")


@dataclass
class Access:
    """Who we are to the servers. It is plain JSON, so that it can travel in a segment."""

    origins: list[str]  # of the seeds that the user named
    logins: dict[str, str] = field(default_factory=dict)  # Authorization, by origin
    is_public: dict[str, bool] = field(default_factory=dict)  # of the seeds' hosts, when last seen
    certificates: str = ""  # PEM


class Requests:
    """`make` and `note` run on the loop's thread."""

    def __init__(self, settings: Settings, access: Access, cookies: Cookies, spool: str) -> None:
        self.access = access
        self.cookies = cookies
        self.names = names_for(settings)
        self._settings = settings
        self.spool = spool
        self._named = {host_of(f"{origin}/") for origin in access.origins}
        self._found_now: dict[str, bool] = {}
        self._proxies = read_proxies(settings)
        self._route = functools.lru_cache(4096)(self._route_to)
        self._page_limits = dict.fromkeys(
            PAGES, (_on_the_wire(settings.max_parse_size), PAGE_TOO_LARGE)
        )
        self._left_by_last_run = _partial_downloads(spool)

    def make(self, job: Job) -> Request:
        url = job.via or job.url
        origin_text = origin_of(url)
        origin, proxy, fixed = self._route(origin_text)
        headers = {"Accept": ACCEPT_PAGE if job.kinds & (Kind.SEED | Kind.PAGE) else "*/*"} | fixed
        if cookie := self.cookies.header_for(url):
            headers["Cookie"] = f"{headers['Cookie']}; {cookie}" if "Cookie" in headers else cookie
        body = self._body(job)
        if body.size:
            headers["Accept-Encoding"] = "identity"
        elif job.etag or job.modified:
            validators = {"If-None-Match": job.etag, "If-Modified-Since": job.modified}
            headers |= {name: value for name, value in validators.items() if value}
        fields, target = list(headers.items()), url[len(origin_text) :]
        if proxy and origin.scheme == "http":
            fields, target = fields + proxy.headers, url
        host = host_of(url)
        # A named host that was public last time may have moved, and the user would know of that.
        found = self._found_now if host in self._named else self.access.is_public
        public_only = not may_be_private(host, self._named, found)
        return Request(url, origin, target, fields, body, proxy, job.queue_key, public_only)

    def note(self, response: Response) -> None:
        """Learn whether a seed's host has a public address."""
        request, host = response.request, host_of(response.request.url)
        if response.status and host in self._named and host not in self._found_now:
            addresses = (
                [response.address] if response.address else self.names.local(request.origin.host)
            )
            self._found_now[host] = self.access.is_public[host] = all(map(is_public, addresses))

    @functools.cached_property
    def tls(self) -> ssl.SSLContext:
        """Made on first use and shared, since loading the system's certificates is slow."""
        context = ssl.create_default_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # 3.13 sets it; browsers are not as strict
        context.sslsocket_class = TlsSocket
        context.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)  # TlsSocket must see it
        if self.access.certificates:
            context.load_verify_locations(cadata=self.access.certificates)
        return context

    def _body(self, job: Job) -> Body:
        if job.prerequisite:
            return Body(limit=robots.MAX_SIZE, truncate=True)
        max_size = self._settings.max_size
        body = Body(f"{self.spool}/{(key := _key(job))}", max_size and _on_the_wire(max_size))
        body.limits_by_type = self._page_limits
        if job.has_part or key in self._left_by_last_run:
            body.adopt()
        return body

    def _route_to(self, origin_text: str) -> tuple[Origin, Proxy | None, dict[str, str]]:
        settings, host = self._settings, host_of(f"{origin_text}/")
        origin = _origin(f"{origin_text}/")
        # WARC readers undo gzip, but not all of them brotli.
        codings = "gzip, deflate" if settings.warc else "gzip, deflate, br"
        headers = {"Host": host, "User-Agent": settings.user_agent, "Accept-Encoding": codings}
        # What was given for http may go to the same host's https, but never the other way.
        trusted = [o for o in (origin_text, f"http://{host}") if o in self.access.origins]
        if login := next(filter(None, map(self.access.logins.get, trusted)), None):
            headers["Authorization"] = login
        if trusted and host in settings.only_for.get("header", [host]):
            for line in settings.header:
                name, _, value = line.partition(": ")
                headers[name.title()] = value
        as_bytes = {
            name: value.encode().decode("latin-1").strip() for name, value in headers.items()
        }
        return origin, self._proxy_for(origin, host), as_bytes

    def _proxy_for(self, origin: Origin, host: str) -> Proxy | None:
        if not (url := self._proxies.get(origin.scheme)):
            return None
        if "no" in self._proxies:
            from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

            if any(proxy_bypass_environment(name, self._proxies) for name in (host, origin.host)):
                return None
        login = basic_authorization(url)
        headers: Headers = [("Proxy-Authorization", login)] if login else []
        return Proxy(_origin(normalize(url) or url), headers)


def names_for(settings: Settings) -> Names:
    if not settings.nameserver:
        return Names()
    address, port = split_host(settings.nameserver)
    return Names((address, port or 53))


def is_credential(header: str) -> bool:
    return header.partition(":")[0].lower() not in HARMLESS_HEADERS


def _origin(url: str) -> Origin:
    scheme, (name, port) = url.partition(":")[0], split_host(host_of(url))
    return Origin(scheme, name, port if port is not None else 443 if scheme == "https" else 80)


def _on_the_wire(size: int) -> int:
    """A compressed body can be a little larger than its content. Workers apply the exact limit."""
    return size + size // 100 + 1024


def _key(job: Job) -> str:
    return hashlib.sha256(job.url.encode()).hexdigest()[:32]


def _partial_downloads(spool: str) -> frozenset[str]:
    """The keys of those that an earlier run left. All else there is deleted."""
    names = {entry.name for entry in os.scandir(spool) if entry.is_file()}
    keys = frozenset(name for name in names if name + NOTE in names)
    for name in names:
        if name.removesuffix(NOTE) not in keys:
            os.unlink(f"{spool}/{name}")
    return keys
