"""The cookies of a crawl. `http.cookiejar` has the rules, but for where RFC 6265bis differs."""

import math
import re
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from spider.config.cookies import Cookie
from spider.content.urls import split_host
from spider.engine.network import is_address

if TYPE_CHECKING:
    import http.cookiejar

MAX_COOKIE_SIZE, MAX_COOKIES_AT_ONCE, MAX_COOKIES_FOR_HOST = 4096, 60, 180  # as in browsers
LONGEST_LIFE = 400 * 86_400
_SET_AT = "spider-set-at"
# To Python these two bytes are white space, which the jar would strip from a value.
_NO_SPACES, _AS_THEY_WERE = {0x85: 0xE085, 0xA0: 0xE0A0}, {0xE085: 0x85, 0xE0A0: 0xA0}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DATE_DELIMITERS = re.compile(r"[\t -/;-@\[-`{-~]+")
# Each token of a date is the first of these that it matches and that is still lacking.
_DATE_PARTS = (
    re.compile(r"(\d\d?):(\d\d?):(\d\d?)(?!\d)", re.A),
    re.compile(r"(\d\d?)(?!\d)", re.A),
    re.compile(f"({'|'.join(_MONTHS)})"),
    re.compile(r"(\d{2,4})(?!\d)", re.A),
)


class Cookies:
    def __init__(self) -> None:
        self.changes = 0  # While it is 0 the jar is empty, and nobody need ask it.
        self._lock = threading.Lock()  # guards the jar, whose own lock does not cover iterating
        self._jar: http.cookiejar.CookieJar | None = None

    def header_for(self, url: str) -> str | None:
        from urllib.request import Request

        request = Request(url)
        with self._lock:
            self._open().add_cookie_header(request)
        return request.get_header("Cookie")

    def pairs_for(self, url: str) -> list[tuple[str, str]]:
        """Each cookie's name, and the cookie as it is sent."""
        header = self.header_for(url) if self.changes else None
        return [(pair.partition("=")[0], pair) for pair in header.split("; ")] if header else []

    def take(self, url: str, set_cookies: list[str]) -> bool:
        """True if that has added a cookie, or changed one's value."""
        from email.message import Message
        from types import SimpleNamespace
        from urllib.request import Request

        request, headers = Request(url), Message()
        for line in set_cookies[:MAX_COOKIES_AT_ONCE]:
            line = line.replace("\t", " ").translate(_NO_SPACES)
            is_readable = len(line) <= MAX_COOKIE_SIZE and min(line, default=" ") >= " "
            if is_readable and (sound := _for_the_jar(line, split_host(request.host)[0])):
                headers["Set-Cookie"] = sound
        response: Any = SimpleNamespace(info=lambda: headers)
        with self._lock:
            jar = self._open()
            before = {(cookie.name, cookie.value) for cookie in jar}
            jar.extract_cookies(response, request)
            self._restore_and_evict(jar, request.host)
            self.changes += 1
            return any((cookie.name, cookie.value) not in before for cookie in jar)

    def _restore_and_evict(self, jar: "http.cookiejar.CookieJar", host: str) -> None:
        """Of too many, the oldest go, and the insecure before the secure (6265bis, 5.7)."""
        for cookie in jar:
            if not cookie.has_nonstandard_attr(_SET_AT):
                cookie.set_nonstandard_attr(_SET_AT, f"{self.changes:020}")
                cookie.value = cookie.value and cookie.value.translate(_AS_THEY_WERE)
        if len(jar) > MAX_COOKIES_FOR_HOST:
            own = [cookie for cookie in jar if cookie.domain.strip(".") in f"{host}.local"]
            own.sort(key=lambda cookie: (cookie.secure, cookie.get_nonstandard_attr(_SET_AT)))
            for cookie in own[:-MAX_COOKIES_FOR_HOST]:
                jar.clear(cookie.domain, cookie.path, cookie.name)

    def add(self, cookies: list[Cookie]) -> None:
        for domain, path, secure, expires, name, value in cookies:
            from http.cookiejar import Cookie as Entry

            wide = domain.startswith(".")
            entry = Entry(
                version=0,
                name=name,
                value=value,
                port=None,
                port_specified=False,
                domain=domain,
                domain_specified=wide,
                domain_initial_dot=wide,
                path=path,
                path_specified=True,
                secure=secure,
                expires=expires,
                discard=False,
                comment=None,
                comment_url=None,
                rest={},
            )
            with self._lock:
                self._open().set_cookie(entry)
                self.changes += 1

    def remove(self, cookies: list[Cookie]) -> None:
        for cookie in cookies:
            with self._lock, suppress(KeyError):
                self._open().clear(cookie.domain, cookie.path, cookie.name)
                self.changes += 1

    def all(self) -> list[Cookie]:
        with self._lock:
            jar = self._jar or ()
            return [Cookie(c.domain, c.path, c.secure, c.expires, c.name, c.value) for c in jar]

    def _open(self) -> "http.cookiejar.CookieJar":
        from http.cookiejar import CookieJar, DefaultCookiePolicy  # slow, and often not needed

        if self._jar is None:
            policy = DefaultCookiePolicy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain)
            self._jar = CookieJar(policy)
        return self._jar


class Jars(NamedTuple):
    """See `fetch.session`."""

    kept: Cookies
    offered: Cookies

    @classmethod
    def of(cls, kept: Iterable[Any] = (), offered: Iterable[Any] = ()) -> "Jars":
        """From cookies as JSON has them."""
        jars = cls(Cookies(), Cookies())
        for jar, cookies in zip(jars, (kept, offered), strict=True):
            jar.add([Cookie(*cookie) for cookie in cookies])
        return jars


def _for_the_jar(set_cookie: str, host: str) -> str | None:
    """With only the attributes that a browser can read, since for any other the jar drops the lot.

    None if a browser would refuse it.
    """
    cookie, *attributes = set_cookie.split(";")
    said: dict[str, str] = {}
    for attribute in attributes:
        name, _, value = (part.strip() for part in attribute.partition("="))
        name = name.lower()
        if name == "expires" and (moment := _moment_of(value)) is not None:
            said[name] = str(math.ceil(moment - time.time()))
        elif name == "max-age" and re.fullmatch(r"-?[0-9]{1,18}", value):
            said[name] = value
        elif name == "domain" and value.strip("."):
            said[name] = value.lower().removeprefix(".")
        elif name == "secure" or name == "path":
            said[name] = value
    kept = [cookie, *["Secure"] * ("secure" in said)]
    if said.get("path", "").startswith("/"):
        kept.append(f"Path={said['path']}")
    if life := said.get("max-age") or said.get("expires"):
        kept.append(f"Max-Age={min(int(life), LONGEST_LIFE)}")
    if domain := said.get("domain"):
        if not _is_public_suffix(domain):
            kept.append(f"Domain={domain}")
        elif domain != host:  # Else it is for that host alone.
            return None
    return "; ".join(kept)


def _moment_of(date: str) -> float | None:
    """In any order, and with a year of two figures from 70 on in the 1900s (6265bis, 5.1.1)."""
    found: dict[int, re.Match[str]] = {}
    for token in _DATE_DELIMITERS.split(date.lower()):
        for at, pattern in enumerate(_DATE_PARTS):
            if at not in found and (part := pattern.match(token)):
                found[at] = part
                break
    with suppress(KeyError, ValueError):
        hour, minute, second = map(int, found[0].groups())
        day, month, year = int(found[1][1]), _MONTHS.index(found[2][1]) + 1, int(found[3][1])
        year += 2000 if year < 70 else 1900 if year < 100 else 0
        if year >= 1601:
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
    return None


@lru_cache(1024)
def _is_public_suffix(domain: str) -> bool:
    return not is_address(domain) and bool(_public_suffixes().is_public(domain))


@cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList  # It brings the list along, and fetches none.

    return PublicSuffixList()
