"""Fills in a response as its parts arrive, whichever version of HTTP brings them."""

import time

from spider.engine import resuming
from spider.engine.body import WORTH_RESUMING, Body
from spider.engine.messages import Fault, FetchError, Headers, Response

MAX_HEAD = 256 * 1024  # Chromium's limit too
MAX_ERROR_BODY = 64 * 1024  # beyond this, a new connection is cheaper than reading on


class Receiver:
    """Each method may raise FetchError, or OSError if the spool cannot be written."""

    def __init__(self, response: Response) -> None:
        self._response = response
        self._resumed_size: int | None = None

    def take_head(self, status: int, fields: Headers) -> None:
        response, body = self._response, self._response.body
        response.status, response.fields = status, fields
        headers = response.headers = {name.lower(): value for name, value in fields}
        length = 0 if "transfer-encoding" in headers else int(headers.get("content-length", 0))
        if status == 206 or (status == 416 and body.size):
            self._resumed_size = resuming.join(response)
        elif status < 300:
            is_small = 0 < length < WORTH_RESUMING
            body.restart(None if is_small else resuming.version_of(response, length))
        elif not body.size:
            body.limit, body.truncate = MAX_ERROR_BODY, True
        else:  # an error page must not be appended to half a download
            response.request.body = Body(limit=MAX_ERROR_BODY, truncate=True)
        if response.status < 300 and response.request.on_head:
            response.request.on_head(response)
        if not response.body.truncate:
            _check_size(response.body, response.body.size + length)

    def take_data(self, data: bytes) -> bool:
        """True if no more of it is wanted."""
        body = self._response.body
        body.append(data)
        if body.truncate and body.limit and body.size > body.limit:
            return True
        _check_size(body, body.size)
        return False

    def take_end(self) -> None:
        if self._resumed_size not in (None, self._response.body.size):
            raise FetchError(Fault.LOST, "the answer was cut short")


def _check_size(body: Body, size: int) -> None:
    is_overdue = body.deadline is not None and time.monotonic() > body.deadline
    if is_overdue or (body.limit is not None and size > body.limit):
        if body.too_large:
            raise body.too_large()
        raise FetchError(Fault.TOO_LARGE, f"larger than {body.limit:,} bytes")
