"""A file of cookies: a cookies.txt, or the JSON of a browser's extension or of Playwright."""

import json
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from spider.config.text import numbered_lines
from spider.config.values import has_control
from spider.content.urls import split_host
from spider.errors import UsageError

_NOT_JSON_COOKIES = (
    "expected a list of cookies with a domain, a name and a value each, as browser extensions and"
    " Playwright's storage state have"
)


class Cookie(NamedTuple):
    domain: str  # with a leading dot if subdomains get it too
    path: str
    secure: bool
    expires: int | None
    name: str
    value: str | None


def read_cookie_file(path: str) -> list[Cookie]:
    """Expired ones too, so that the user can be told of them."""
    lines = list(numbered_lines(path, strip=False))
    first = lines[0][1].strip() if lines else ""
    is_json = first.startswith(("[", "{")) and "TRUE" not in first and "FALSE" not in first
    return list(_in_json(path, lines) if is_json else _in_columns(lines))


def read_local_storage(path: str) -> dict[str, dict[str, str]]:
    """By origin. Only Playwright's storage state has any. Read the file's cookies first."""
    text = "\n".join(line for _, line in numbered_lines(path, strip=False))
    try:
        return storage_in(json.loads(text)) if text.lstrip().startswith("{") else {}
    except (ValueError, TypeError, KeyError, AttributeError):
        raise UsageError(
            f"{path}: expected origins as in Playwright's storage state, each with an origin and"
            " a list of names and values as its localStorage"
        ) from None


def storage_in(state: Any) -> dict[str, dict[str, str]]:
    return {
        str(each["origin"]): {
            str(item["name"]): str(item["value"]) for item in each.get("localStorage", ())
        }
        for each in state.get("origins", ())
    }


def unexpired(cookies: list[Cookie]) -> list[Cookie]:
    return [each for each in cookies if not each.expires or each.expires > time.time()]


def cookies_for(hosts: Iterable[str], cookies: list[Cookie]) -> list[Cookie]:
    """Those that could be sent to one of these hosts, of which `*.example.org` may be one."""
    names = {f".{_jar_domain(split_host(host)[0], subdomains=False)}" for host in hosts}
    domains = {name[at:] for name in names for at, char in enumerate(name) if char == "."}
    families = tuple(name[2:] for name in names if name.startswith(".*."))
    return [
        cookie
        for cookie in cookies
        if (domain := f".{cookie.domain.lstrip('.')}") in domains or domain.endswith(families)
    ]


def _in_columns(lines: list[tuple[str, str]]) -> Iterator[Cookie]:
    """Netscape's format. The library's reader refuses much that curl and browsers write."""
    for place, line in lines:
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
        domain = _jar_domain(domain.lower(), subdomains.upper() == "TRUE")
        yield _cookie(
            place, Cookie(domain, folder, secure.upper() == "TRUE", None, name, value), expiry
        )


def _in_json(path: str, lines: list[tuple[str, str]]) -> Iterator[Cookie]:
    try:
        listed = json.loads("\n".join(line for _, line in lines))
    except json.JSONDecodeError as error:
        place = lines[min(error.lineno, len(lines)) - 1][0]
        raise UsageError(f"{place}: this is not whole JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        raise UsageError(f"{path}: {_NOT_JSON_COOKIES}") from None
    listed = listed.get("cookies") if isinstance(listed, dict) else listed
    if not isinstance(listed, list):
        raise UsageError(f"{path}: {_NOT_JSON_COOKIES}")
    for number, fields in enumerate(listed, 1):
        yield cookie_from(f"{path}, cookie {number}", fields)


def cookie_from(place: str, fields: Any) -> Cookie:
    """The names are those of `chrome.cookies`, of Playwright and of WebDriver."""
    texts = [fields.get(key) for key in ("domain", "name", "value")] if type(fields) is dict else []
    if not texts or not all(isinstance(text, str) for text in texts):
        raise UsageError(f"{place}: {_NOT_JSON_COOKIES}")
    domain = _jar_domain(fields["domain"].lower(), fields.get("hostOnly") is False)
    folder, is_secure = str(fields.get("path") or "/"), fields.get("secure") is True
    expiry = fields.get("expirationDate") or fields.get("expires") or fields.get("expiry")
    cookie = Cookie(domain, folder, is_secure, None, fields["name"], fields["value"])
    return _cookie(place, cookie, expiry)


def _cookie(place: str, cookie: Cookie, expiry: Any) -> Cookie:
    """With its expiry, and as it goes on the wire."""
    if has_control(f"{cookie.name}{cookie.value}"):
        raise UsageError(f"{place}: the cookie holds a control character")
    try:
        expires = max(int(float(expiry or 0)), 0) or None  # 0 or -1: until the browser closes
    except (ValueError, TypeError, OverflowError):
        raise UsageError(f"{place}: the expiry is not a number of seconds since 1970") from None
    name, value = (
        text.encode(errors="replace").decode("latin-1")
        for text in (cookie.name, cookie.value or "")
    )
    return cookie._replace(expires=expires, name=name, value=value)


def _jar_domain(domain: str, subdomains: bool) -> str:
    name = domain.lstrip(".")
    if name.count(":") == 1:  # wget writes the port too, but cookies know no ports
        name = name.partition(":")[0]
    if "." not in name:  # this is how the jar files a host without a dot
        return f"[{name.strip('[]')}].local" if ":" in name else f"{name}.local"
    return f".{name}" if subdomains or domain.startswith(".") else name
