"""The cookies of a crawl. `http.cookiejar` has the rules."""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from spider.config.text import numbered_lines
from spider.config.values import has_control
from spider.content.urls import split_host
from spider.errors import UsageError

if TYPE_CHECKING:
    import http.cookiejar

MAX_COOKIE_SIZE, MAX_COOKIES_AT_ONCE, MAX_COOKIES_FOR_HOST = 4096, 60, 180  # as in browsers


class Cookie(NamedTuple):
    domain: str  # with a leading dot if subdomains get it too
    path: str
    secure: bool
    expires: int | None
    name: str
    value: str | None


class Cookies:
    def __init__(self) -> None:
        self.changes = 0  # only ever compared with an earlier reading
        self._lock = threading.Lock()  # guards the jar, whose own lock does not cover iterating
        self._jar: http.cookiejar.CookieJar | None = None

    def header_for(self, url: str) -> str | None:
        if not self.changes:
            return None
        from urllib.request import Request

        request = Request(url)
        with self._lock:
            self._open().add_cookie_header(request)
        return request.get_header("Cookie")

    def take(self, url: str, set_cookies: list[str]) -> None:
        from email.message import Message
        from types import SimpleNamespace
        from urllib.request import Request

        headers = Message()
        for line in set_cookies[:MAX_COOKIES_AT_ONCE]:
            if len(line) <= MAX_COOKIE_SIZE and min(line, default=" ") >= " ":
                headers["Set-Cookie"] = line
        response: Any = SimpleNamespace(info=lambda: headers)
        request = Request(url)
        with self._lock:
            jar = self._open()
            jar.extract_cookies(response, request)
            if len(jar) > MAX_COOKIES_FOR_HOST:
                own = [
                    cookie for cookie in jar if cookie.domain.strip(".") in f"{request.host}.local"
                ]
                for cookie in own[MAX_COOKIES_FOR_HOST:]:
                    jar.clear(cookie.domain, cookie.path, cookie.name)
            self.changes += 1

    def add(self, cookies: list[Cookie]) -> None:
        for domain, path, secure, expires, name, value in cookies:
            from http.cookiejar import Cookie as Entry

            wide = domain.startswith(".")
            entry = Entry(
                *(0, name, value, None, False, domain, wide, wide, path, True),
                *(secure, expires, False, None, None, {}),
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


def read_cookie_file(path: str) -> list[Cookie]:
    """Netscape's cookies.txt. The library's reader refuses much that curl and browsers write."""
    cookies = []
    for place, line in numbered_lines(path, strip=False):
        line = line.lstrip().removeprefix("#HttpOnly_")
        if line.startswith("#"):
            continue
        columns = line.split("\t", 6) if line.count("\t") >= 5 else line.split(None, 6)
        domain, subdomains, folder, secure, expiry, name, value = (
            column.strip() for column in [*columns, *[""] * 7][:7]
        )
        if len(columns) < 6 or {subdomains.upper(), secure.upper()} - {"TRUE", "FALSE"}:
            raise UsageError(
                f"{place}: expected the seven columns of a Netscape cookies.txt: domain, TRUE or "
                "FALSE, path, TRUE or FALSE, expiry, name, value"
            )
        if has_control(name + value):
            raise UsageError(f"{place}: the cookie holds a control character")
        try:
            expires = max(int(float(expiry or 0)), 0) or None  # 0: until the browser closes
        except (ValueError, OverflowError):
            raise UsageError(f"{place}: the expiry is not a number of seconds since 1970") from None
        if not expires or expires > time.time():
            wire_name, wire_value = (text.encode().decode("latin-1") for text in (name, value))
            domain = _jar_domain(domain.lower(), subdomains.upper() == "TRUE")
            cookies.append(
                Cookie(domain, folder, secure.upper() == "TRUE", expires, wire_name, wire_value)
            )
    return cookies


def cookies_for(hosts: Iterable[str], cookies: list[Cookie]) -> list[Cookie]:
    """Those that could be sent to one of these hosts."""
    names = {f".{_jar_domain(split_host(host)[0], subdomains=False)}" for host in hosts}
    domains = {name[at:] for name in names for at, char in enumerate(name) if char == "."}
    return [cookie for cookie in cookies if f".{cookie.domain.lstrip('.')}" in domains]


def _jar_domain(domain: str, subdomains: bool) -> str:
    name = domain.lstrip(".")
    if name.count(":") == 1:  # wget writes the port too, but cookies know no ports
        name = name.partition(":")[0]
    if "." not in name:  # this is how the jar files a host without a dot
        return f"[{name.strip('[]')}].local" if ":" in name else f"{name}.local"
    return f".{name}" if subdomains or domain.startswith(".") else name
