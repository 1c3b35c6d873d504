"""What goes into the engine and what comes out."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from spider.engine.body import Body

Headers = list[tuple[str, str]]  # values are bytes, read as Latin-1
_LISTED_VALUE = re.compile(r'(?:[^,"]++|"[^"]*+"?)++')
MISDIRECTED = 421  # This connection does not lead to that site (RFC 9110, 15.5.20).


class Origin(NamedTuple):
    scheme: str
    host: str  # an IPv6 address has no brackets here
    port: int

    @property
    def host_and_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Proxy(NamedTuple):
    origin: Origin
    headers: Headers


class Fault(Enum):
    """Why no whole response came."""

    DNS = auto()
    CONNECT = auto()
    TLS = auto()  # trying again will not help: a protocol that we refuse
    UNTRUSTED = auto()  # nobody that we trust has signed its certificate
    BAD_CERTIFICATE = auto()  # it is out of date, or for another name
    TIMEOUT = auto()  # the server has fallen silent
    OVERTIME = auto()  # the whole response took longer than it may
    TOO_SLOW = auto()
    LOST = auto()
    STALE_PART = auto()  # the half that we held cannot be continued, and has been dropped
    UNANSWERED = auto()  # through no fault of this URL's, as when a connection of HTTP/2 is closing
    PROTOCOL = auto()
    TOO_LARGE = auto()  # the body is past its limit
    FORBIDDEN = auto()  # the address is not one that this request may reach
    UNWANTED = auto()  # the caller has seen the head, and wants no more
    DISK = auto()
    BUG = auto()  # our own code raised something that nobody expected


class FetchError(Exception):
    def __init__(self, fault: Fault, message: str) -> None:
        super().__init__(message)
        self.fault = fault


def unexpected(error: Exception) -> FetchError:
    """A bug of ours costs the one URL that met it, and not the crawl."""
    if isinstance(error, FetchError):
        return error
    return FetchError(Fault.BUG, f"a bug in spider: {error!r:.200}")


@dataclass(slots=True)
class Request:
    url: str
    origin: Origin
    target: str  # what follows the method in the request line
    headers: Headers
    body: Body = field(default_factory=Body)  # where the answer goes
    proxy: Proxy | None = None
    group: str = ""  # requests of one group never hold more connections than they use at once
    public_only: bool = False
    method: str = "GET"
    content: bytes = b""  # to send after the head; only over HTTP/1.1
    connect_within: float = math.inf  # seconds, if that is less than the timeout
    may_use_http2: bool = False
    # Sees the head of a good answer. It may change the body's limit, or raise FetchError.
    on_head: "Callable[[Response], None] | None" = None


@dataclass(slots=True)
class Response:
    """The loop owns a response until it is handed over, and never touches it afterwards."""

    request: Request
    started: float  # by time.monotonic
    sent: float = 0.0  # when the request left
    status: int = 0
    phrase: str = ""
    version: str = "1.1"
    fields: Headers = field(default_factory=list)  # as sent, in order
    headers: dict[str, str] = field(default_factory=dict)  # by lower-case name; the last wins
    error: FetchError | None = None
    address: str = ""  # the server's IP address, unless a proxy stood between
    latency: float = 0.0  # how long the server took to begin its answer
    elapsed: float = 0.0
    received: int = 0  # bytes off the wire
    most_streams: int = 0  # over HTTP/2: how many requests the server takes at a time

    @property
    def body(self) -> Body:
        return self.request.body

    @property
    def coding(self) -> str:
        """How the body is compressed, as in "gzip" or "gzip,br". Empty if it is not."""
        if "content-encoding" not in self.headers:
            return ""
        codings = ",".join(self.lines_of("content-encoding")).lower().replace(",", " ").split()
        return ",".join(coding for coding in codings if coding != "identity")

    @property
    def content_type(self) -> str:
        return _type_among(",".join(self.lines_of("content-type")))

    def lines_of(self, name: str) -> list[str]:
        """Every value of a header that may be repeated. `name` is in lower case."""
        if name not in self.headers:
            return []
        return [value for field, value in self.fields if field.lower() == name]


@lru_cache(64)
def _type_among(listed: str) -> str:
    """Of several, the last counts, but with an earlier one's charset if its type is the same.

    That is how browsers read them (Fetch Standard, "extract a MIME type").
    """
    chosen = ""
    for value in _LISTED_VALUE.findall(listed):
        type = value.partition(";")[0].strip().lower()
        is_repeat = chosen.lower().startswith(type) and "charset=" not in value.lower()
        if "/" in type and type != "*/*" and not is_repeat:
            chosen = value.strip()
    return chosen
