"""The cookies of a crawl. `http.cookiejar` has the rules."""

import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from spider.config.cookies import Cookie
from spider.content.urls import split_host

if TYPE_CHECKING:
    import http.cookiejar

MAX_COOKIE_SIZE, MAX_COOKIES_AT_ONCE, MAX_COOKIES_FOR_HOST = 4096, 60, 180  # as in browsers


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
            line = line.replace("\t", " ")
            if len(line) <= MAX_COOKIE_SIZE and min(line, default=" ") >= " ":
                headers["Set-Cookie"] = _without_bad_attributes(line, split_host(request.host)[0])
        response: Any = SimpleNamespace(info=lambda: headers)
        with self._lock:
            jar = self._open()
            before = {(cookie.name, cookie.value) for cookie in jar}
            jar.extract_cookies(response, request)
            if len(jar) > MAX_COOKIES_FOR_HOST:
                own = [
                    cookie for cookie in jar if cookie.domain.strip(".") in f"{request.host}.local"
                ]
                for cookie in own[MAX_COOKIES_FOR_HOST:]:
                    jar.clear(cookie.domain, cookie.path, cookie.name)
            self.changes += 1
            return any((cookie.name, cookie.value) not in before for cookie in jar)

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
            policy = DefaultCookiePolicy(
                strict_domain=True, strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain
            )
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


def _without_bad_attributes(set_cookie: str, host: str) -> str:
    """A browser ignores an attribute that it cannot read (RFC 6265, 5.2). The jar drops the lot."""
    cookie, *attributes = set_cookie.split(";")
    return ";".join([cookie, *(each for each in attributes if _is_sound(each, host))])


def _is_sound(attribute: str, host: str) -> bool:
    from http.cookiejar import http2time  # type: ignore[attr-defined]

    name, _, value = (part.strip() for part in attribute.lower().partition("="))
    if name == "max-age":
        return bool(re.fullmatch(r"-?[0-9]{1,18}", value))
    if name == "domain":  # a host without a dot has no others under it, and the jar refuses one
        return bool(value.strip(".")) and ("." in host or value.strip(".") != host)
    if name == "expires":
        try:
            return http2time(value.strip('"').title().replace("Gmt", "GMT")) is not None
        except ValueError:
            return False
    return value.startswith("/") if name == "path" else name == "secure"
