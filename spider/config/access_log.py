"""A web server's access log: which URLs it has answered with success, and how often.

These forms are read: the common and the combined one of Apache and nginx, with or without a virtual
host before it; a JSON object a line, as Caddy writes; the W3C's, as IIS and CloudFront write; and
any other whose lines have a status, a path and perhaps a method, parted by spaces.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from typing import Any

# The host is empty if the log does not name it.
Logged = tuple[str, str, str, str]  # host, method, target, status

_COMMON = re.compile(
    r"(?:([\w.-]++)(?::\d++)?+ (?=[\da-f.:]++ \S++ \S++ \[))?"
    r'[^"]*+"([A-Z]++) ((?:[^\s"\\]++|\\.)++)[^"]*+" (\d{3})\b'
).match
_METHOD = re.compile(r"\b(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)\b").search
_STATUS = re.compile(r"(?<!\S)[1-5]\d\d(?!\S)").search
_STATUSES = {*map(int, HTTPStatus), 444, 499}  # The last two are nginx's own.
_PATH = re.compile(r'(?<![^\s"])(?:/|https?://)[^\s"]*+').search
_ESCAPE = re.compile(r'\\(?:x([0-9a-fA-F]{2})|["\\])')
_FIELDS = "#Fields:"


def is_log(lines: Iterable[str]) -> bool:
    """By its first lines. A list may have a number beside a path too, but not only statuses."""
    requests = list(_requests_in(lines))
    return sum(map(bool, requests)) > len(requests) / 2


def successes_in(lines: Iterable[str]) -> tuple[Counter[tuple[str, str]], int, int]:
    """The hits by host and target, how many lines are of other requests, and how many of none."""
    hits, others, unread = Counter[tuple[str, str]](), 0, 0
    for request in _requests_in(lines):
        if not request:
            unread += 1
            continue
        host, method, target, status = request
        if method == "GET" and (status.startswith("2") or status == "304"):
            hits[host, _unescaped(target) if "\\" in target else target] += 1
        else:
            others += 1
    return hits, others, unread


def _requests_in(lines: Iterable[str]) -> Iterator[Logged | None]:
    fields: list[str] = []
    for line in lines:
        if line.startswith("{"):
            yield _in_json(line)
        elif common := _COMMON(line):
            yield common[1] or "", common[2], common[3], common[4]
        elif line.startswith(_FIELDS):
            fields = line.removeprefix(_FIELDS).split()
        elif line.strip() and not line.startswith("#"):
            named = dict(zip(fields, line.split(), strict=False))
            yield _in_columns(named) if fields else _in_any_order(line)


def _in_json(line: str) -> Logged | None:
    try:
        entry: Any = json.loads(line)
        request = entry.get("request")
        if isinstance(request, dict):
            entry |= request
        elif request:  # It is the request's first line.
            entry["method"], entry["request_uri"] = request.split()[:2]
        method = entry.get("method") or entry["request_method"]
        target = entry.get("request_uri") or entry["uri"]
        return str(entry.get("host", "")), str(method), str(target), str(entry["status"])
    except (ValueError, LookupError, AttributeError, RecursionError):
        return None


def _in_any_order(line: str) -> Logged | None:
    """Without a method, the status must come first. After a path, a number is more often hits."""
    method, path = _METHOD(line), _PATH(line)
    if not path:
        return None
    before = _STATUS(line, 0, path.start())
    if before and not method and (line[0].isspace() or int(before[0]) not in _STATUSES):
        return None  # It is a count, as `uniq -c` writes.
    status = before or (method and _STATUS(line, path.end()))
    return ("", method[0] if method else "GET", path[0], status[0]) if status else None


def _in_columns(entry: dict[str, str]) -> Logged | None:
    if not entry.keys() >= {"cs-method", "cs-uri-stem", "sc-status"}:
        return None
    query = entry.get("cs-uri-query", "-")
    target = entry["cs-uri-stem"] + ("" if query == "-" else f"?{query}")
    host = entry.get("cs-host") or entry.get("x-host-header", "")
    return host.strip("-"), entry["cs-method"], target, entry["sc-status"]


def _unescaped(target: str) -> str:
    r"""Apache and nginx write a byte that is not plain ASCII as \xC3."""
    return _ESCAPE.sub(lambda escape: f"%{escape[1]}" if escape[1] else escape[0][1], target)
