"""Continuing a download that broke off. When in doubt, it starts over: that only costs time."""

import re
import time

from spider.engine.body import Version
from spider.engine.messages import Fault, FetchError, Headers, Request, Response

# A file may change twice within the second that its date names. Only a date that was already old
# when it was sent names one version (RFC 9110, 8.8.2.2). A minute allows for two clocks.
SETTLED_AFTER = 60
_CONTENT_RANGE = re.compile(r"bytes (\d{1,19})-(\d{1,19})/(\d{1,19})", re.ASCII)


def version_of(response: Response, size: int) -> Version | None:
    """None if nothing names this version for sure. A compressed answer may differ next time."""
    headers = response.headers
    if response.coding:
        return None
    header = "etag" if "etag" in headers else "last-modified"
    validator = headers.get(header, "")
    if not validator or not validator.isprintable() or validator.startswith("W/"):
        return None
    if header == "last-modified" and not _is_settled(validator, headers.get("date", "")):
        return None
    return Version(header, validator, size, response.content_type)


def headers_to_send(request: Request) -> Headers:
    """Its own and, if we hold a part of the body, those that ask for the rest."""
    body = request.body
    if not (body.size and body.version):
        return request.headers
    return [
        *request.headers,
        ("Range", f"bytes={body.size}-"),
        ("If-Range", body.version.validator),
    ]


def join(response: Response) -> int:
    """Turn a partial answer into the whole one that it completes, and return the size of that.

    Some servers ignore If-Range, so the part must prove that it is of the version that we hold.
    """
    body, headers = response.body, response.headers
    span = _CONTENT_RANGE.fullmatch(headers.get("content-range", ""))
    if response.status == 206 and span and int(span[1]) == body.size:
        size = int(span[3])
        if not body.size or _is_same_version(response, size):
            if body.version and body.version.content_type:
                _set_type(response, body.version.content_type)
            response.status = 200
            return size
    fault = Fault.STALE_PART if body.size else Fault.LOST
    body.restart()
    raise FetchError(fault, "the server sent the wrong part of the file")


def _is_same_version(part: Response, size: int) -> bool:
    held = part.body.version
    if not held or part.coding or held.size not in (0, size):
        return False
    return part.headers.get(held.header) == held.validator


def _set_type(response: Response, content_type: str) -> None:
    others = [field for field in response.fields if field[0].lower() != "content-type"]
    response.fields = [*others, ("Content-Type", content_type)]
    response.headers["content-type"] = content_type


def _is_settled(last_modified: str, date: str) -> bool:
    from email.utils import mktime_tz, parsedate_tz  # slow, and most servers send an ETag

    try:
        modified, sent = parsedate_tz(last_modified), parsedate_tz(date)
        now = mktime_tz(sent) if sent else time.time()
        return bool(modified and now - mktime_tz(modified) >= SETTLED_AFTER)
    except (ValueError, OverflowError):
        return False
