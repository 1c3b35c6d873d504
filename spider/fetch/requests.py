"""Makes the request for a job: who is asked, through what, and which credentials go along."""

import functools
import hashlib
import os
import re
import ssl
from dataclasses import dataclass, field
from fnmatch import fnmatch

from spider.config.network import Proxies
from spider.config.seeds import basic_authorization
from spider.content import referrers
from spider.content.links import Kind
from spider.content.urls import (
    host_of,
    normalize,
    origin_of,
    resolve,
    split_host,
    target_of,
    www_twin,
)
from spider.core import robots
from spider.engine.body import NOTE, Body
from spider.engine.messages import Fault, FetchError, Headers, Origin, Proxy, Request, Response
from spider.engine.network import is_public, tls_context
from spider.engine.resolver import Names
from spider.errors import UsageError
from spider.fetch.cookies import Jars
from spider.fetch.heads import look_at_head, on_the_wire
from spider.fetch.options import FetchOptions
from spider.fetch.session import Session, is_choice, only_settings
from spider.frontier.job import Job, Loader, SessionUse
from spider.policy import clutter
from spider.policy.actions import signs_in
from spider.policy.addresses import may_be_private
from spider.policy.calls import Call
from spider.policy.selection import Selection
from spider.policy.storage import with_secrets

OTHER_HOST_CONNECTS_WITHIN = 5.0  # seconds, for the first request
LONGEST_REFERER = 4096  # as in browsers
_CODING_IN_TAG = re.compile(r'-(?:gzip|br|deflate|zstd)(?="\Z)')
ACCEPT_PAGE = "text/html,application/xhtml+xml,*/*;q=0.8"


@dataclass
class Access:
    """Who we are to the servers. It is plain JSON, so that it can travel in a segment."""

    origins: list[str]  # of the seeds that the user named
    logins: dict[str, str] = field(default_factory=dict)  # Authorization, by origin
    is_public: dict[str, bool] = field(default_factory=dict)  # of the seeds' hosts, when last seen
    certificates: str = ""  # PEM
    unchecked: list[str] = field(default_factory=list)  # names whose certificates go unchecked
    # By name: the SHA-256 of each certificate that was accepted unchecked, in this run or before
    accepted: dict[str, list[str]] = field(default_factory=dict)
    tokens: dict[str, str] = field(default_factory=dict)  # see `policy.storage`
    logged_in: bool = False  # The user has given a login.
    may_be_logged_in: bool = False  # That, or the site may have. It only ever turns true.
    # The name of the seeds' host, without www, if no other has had pages taken
    only_site: str = ""
    trails: list[str] = field(default_factory=list)  # hosts, only ever added: see `fetch.trails`
    last_pages: list[str] = field(default_factory=list)  # of those hosts, before this run or round


class Requests:
    """`make` and `note` run on the loop's thread."""

    keeps_cookies = True

    def __init__(self, options: FetchOptions, access: Access, jars: Jars, spool: str) -> None:
        self.access = access
        self.cookies, self.offered_cookies = jars
        self.session = Session(jars, access.last_pages, is_logged_in=access.logged_in)
        self.names = names_for(options.request.nameserver)
        self._options, self._body_options = options.request, options.body
        self.spool = spool
        self._named = {host_of(f"{origin}/") for origin in access.origins}
        self._named.update(host for hosts in options.request.host for host in hosts.split(","))
        self._found_now: dict[str, bool] = {}
        # A URL that waits from an earlier run may have its turn before any seed has answered.
        for host in (host_of(f"{origin}/") for origin in access.origins):
            if addresses := self.names.local(split_host(host)[0]):
                access.is_public.setdefault(host, all(map(is_public, addresses)))
        self._has_new_certificate: set[str] = set()
        self._seeds_switches: set[str] = set()
        self._was_judged_with_login = access.may_be_logged_in
        self._selection = Selection(options.body.accept, options.body.reject)
        self._proxies = Proxies(options.request.proxy)
        self._route = functools.lru_cache(4096)(self._route_to)
        # Made on first use and shared, since loading the system's certificates is slow.
        self._tls = functools.cache(functools.partial(tls_context, access.certificates))
        self._left_by_last_run = _partial_downloads(spool) if spool else frozenset()

    def make(self, job: Job) -> Request:
        url = job.url_to_ask
        origin_text = origin_of(url)
        origin, proxy, fixed = self._route(origin_text)
        headers = {"Accept": ACCEPT_PAGE if job.kinds & (Kind.SEED | Kind.VISITED) else "*/*"}
        if referer := _referer(job, url):
            headers["Referer"] = referer
        if call := job.call:
            headers |= self._headers_of(call, job)
        headers |= fixed
        cookie = (self.cookies.changes or job.cookie_tries) and self.session.header_for(job, url)
        if cookie and job.session_use is SessionUse.WITHHELD:
            cookie = only_settings(cookie)
        if cookie and not self._goes_without_cookies(job):
            headers["Cookie"] = f"{headers['Cookie']}; {cookie}" if "Cookie" in headers else cookie
        body, content = self._body(job), call.body if call else None
        if content is not None:
            body.restart()
        elif body.size:
            headers["Accept-Encoding"] = "identity"
        elif job.etag or job.modified:
            validators = {
                "If-None-Match": job.etag and _tags_for(job.etag),
                "If-Modified-Since": job.modified,
            }
            headers |= {name: value for name, value in validators.items() if value}
        fields, target = list(headers.items()), url[len(origin_text) :]
        if proxy and origin.scheme == "http":
            fields, target = fields + proxy.headers, url
        public_only = self._must_be_public(host_of(url))
        request = Request(url, origin, target, fields, body, proxy, job.queue_key, public_only)
        if content is not None:
            request.method, request.content = "POST", content.encode("latin-1")
        elif origin.scheme == "https":
            request.may_use_http2 = not (self._options.no_http2 or job.avoids_http2)
        if job.prerequisite and not self.is_own(job.host):
            request.connect_within = OTHER_HOST_CONNECTS_WITHIN
        if not job.prerequisite:
            request.on_head = functools.partial(
                look_at_head, self._body_options, self._selection, self.spool, job
            )
        return request

    def note(self, job: Job, response: Response) -> None:
        """Take its cookies, so that the very next request has them, and learn its address."""
        if job.kinds & Kind.SEED:
            self._seeds_switches |= clutter.switches_in(job.url)
        takes_cookies = self.keeps_cookies and job.session_use is not SessionUse.WITHHELD
        is_gate = "location" in response.headers and self.session.note_redirect(response)
        if "set-cookie" in response.headers and takes_cookies:
            is_decisive = bool(job.kinds & Kind.SEED or job.prerequisite or is_gate)
            values = self.session.take(response, is_decisive=is_decisive)
            if not all(map(is_choice, values)) and _may_log_in(job, response):
                self.suspect_login()
        request, host = response.request, host_of(response.request.url)
        if response.status and host in self._named and host not in self._found_now:
            addresses = (
                [response.address] if response.address else self.names.local(request.origin.host)
            )
            self._found_now[host] = self.access.is_public[host] = all(map(is_public, addresses))

    def could_withhold_session(self, job: Job, response: Response) -> bool:
        """From any thread. Whether the request had a session, and no known need of it."""
        sent = dict(response.request.headers).get("Cookie", "")
        may_need_it = self.access.may_be_logged_in or job.cookie_tries or job.redirects
        return sent != only_settings(sent) and not may_need_it

    def is_own(self, host: str) -> bool:
        """Whether it is part of the site, and does not merely hold some of its assets."""
        names = (host, www_twin(host), split_host(host)[0])
        return host in self._named or any(
            fnmatch(name, own) for own in self._named for name in names
        )

    def suspect_login(self) -> None:
        """From any thread."""
        self.access.may_be_logged_in = True

    def tls(self, name: str) -> ssl.SSLContext:
        has_accepted = name in self.access.accepted and name not in self._has_new_certificate
        is_unverified = has_accepted or name in self.access.unchecked
        return self._tls(self._check_certificate if is_unverified else None)

    def _headers_of(self, call: Call, job: Job) -> dict[str, str]:
        """A token goes only to the site itself, and never from https to http."""
        page = Loader.of(job.context).base or job.url
        is_safe = job.url.startswith("https:") or page.startswith("http:")
        tokens = self.access.tokens if is_safe and self.is_own(job.host) else {}
        own = {name.title(): with_secrets(value, tokens) for name, value in call.headers.items()}
        if call.body is None:
            return own
        return own | {"Origin": origin_of(page), "Content-Length": str(len(call.body))}

    def _check_certificate(self, name: str, certificate: bytes) -> None:
        digest, accepted = hashlib.sha256(certificate).hexdigest(), self.access.accepted
        if digest in accepted.get(name, ()):
            return
        if name in self.access.unchecked:
            accepted[name] = [*accepted.get(name, ()), digest]
            return
        # Nothing has been sent yet. The next try verifies it, since the site may have mended it.
        self._has_new_certificate.add(name)
        raise FetchError(Fault.UNANSWERED, "the certificate is not the one that was accepted")

    def _must_be_public(self, host: str) -> bool:
        if host in self._found_now:
            return self._found_now[host]
        # A named host that was public last time may have moved, and the user would know of that.
        found = self._found_now if host in self._named else self.access.is_public
        return not may_be_private(host, self._named, found)

    def _goes_without_cookies(self, job: Job) -> bool:
        """A login may come about while jobs wait that were judged harmless for want of one."""
        has_come_about = self.access.may_be_logged_in and not self._was_judged_with_login
        is_link = job.kinds & Kind.VISITED and not job.kinds & Kind.SEED
        if has_come_about and is_link and signs_in(job.url, logged_in=True):
            return True
        return self._is_switch(job)

    def _is_switch(self, job: Job) -> bool:
        """A site may keep the choice of language in our session, so a switch goes without one."""
        if self.access.logged_in or job.kinds & Kind.SEED or job.redirects or job.cookie_tries:
            return False
        return bool(clutter.switches_in(job.url) - self._seeds_switches)

    def _body(self, job: Job) -> Body:
        if job.prerequisite:
            return Body(limit=robots.MAX_SIZE, truncate=True)
        max_size = self._body_options.max_size
        body = Body(f"{self.spool}/{(key := _key(job))}", max_size and on_the_wire(max_size))
        if job.has_part or key in self._left_by_last_run:
            body.adopt()
        return body

    def _route_to(self, origin_text: str) -> tuple[Origin, Proxy | None, dict[str, str]]:
        options, host = self._options, host_of(f"{origin_text}/")
        origin = _origin(f"{origin_text}/")
        # WARC readers undo gzip, but not all of them brotli or zstd.
        codings = "gzip, deflate" if options.warc else "gzip, deflate, br, zstd"
        headers = {"Host": host, "User-Agent": options.user_agent, "Accept-Encoding": codings}
        # What was given for http may go to the same host's https, but never the other way.
        trusted = [o for o in (origin_text, f"http://{host}") if o in self.access.origins]
        if login := next(filter(None, map(self.access.logins.get, trusted)), None):
            headers["Authorization"] = login
        if trusted and host in options.only_for.get("header", [host]):
            for line in options.header:
                name, _, value = line.partition(": ")
                headers[name.title()] = value
        as_bytes = {
            name: value.encode().decode("latin-1").strip() for name, value in headers.items()
        }
        return origin, self._proxy_for(f"{origin_text}/"), as_bytes

    def _proxy_for(self, target: str) -> Proxy | None:
        try:
            url = self._proxies.for_url(target)
        except UsageError as error:
            raise FetchError(Fault.PROTOCOL, str(error)) from None
        if not url:
            return None
        login = basic_authorization(url)
        headers: Headers = [("Proxy-Authorization", login)] if login else []
        return Proxy(_origin(normalize(url) or url), headers)


def names_for(nameserver: str | None) -> Names:
    if not nameserver:
        return Names()
    address, port = split_host(nameserver)
    return Names((address, port or 53))


def _may_log_in(job: Job, response: Response) -> bool:
    """For an answer that has set a new cookie. A link from an e-mail does that, and redirects."""
    url, location = response.request.url, response.headers.get("location")
    if job.kinds & Kind.SEED and "?" in url:
        return True
    target = resolve(url, location) if location and 300 <= response.status < 400 else None
    # From /shop to /shop/ or /en/shop is only another spelling, and many sites greet with a cookie.
    here = target_of(url).rstrip("/")
    return bool(job.is_page and target and here not in target_of(target).partition("#")[0])


def _origin(url: str) -> Origin:
    scheme, (name, port) = url.partition(":")[0], split_host(host_of(url))
    return Origin(scheme, name, port if port is not None else 443 if scheme == "https" else 80)


def _tags_for(etag: str) -> str:
    """Apache adds its coding to the tag of what it compresses, and then knows it only without."""
    plain = _CODING_IN_TAG.sub("", etag)
    return etag if plain == etag else f"{etag}, {plain}"


def _referer(job: Job, url: str) -> str | None:
    if not (page := job.referrer) or job.kinds & Kind.SEED:
        return None
    within, across, downgraded = referrers.POLICIES[Loader.of(job.context).referrer_policy]
    origin = origin_of(page)
    is_downgrade = page.startswith("https:") and url.startswith("http:")
    named = downgraded if is_downgrade else within if origin == origin_of(url) else across
    if named == referrers.NONE:
        return None
    return page if named == referrers.WHOLE and len(page) <= LONGEST_REFERER else f"{origin}/"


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
