"""A cookies.txt, as browsers, curl and wget write it."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from spider.config.text import numbered_lines
from spider.config.values import has_control
from spider.content.urls import split_host
from spider.errors import UsageError


class Cookie(NamedTuple):
    domain: str  # with a leading dot if subdomains get it too
    path: str
    secure: bool
    expires: int | None
    name: str
    value: str | None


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
