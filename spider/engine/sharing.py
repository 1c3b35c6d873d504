"""Keeps one HTTP/2 connection for each origin that offers it, and notes where it does not work."""

import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from spider.engine.http2_record import Http2Record
from spider.engine.limits import Limits
from spider.engine.loop import Loop
from spider.engine.messages import Fault, FetchError, Origin, Response

if TYPE_CHECKING:
    from spider.engine.http2 import Http2Connection

Then = Callable[[Response], None]


@dataclass
class _Server:
    record: Http2Record = field(default_factory=Http2Record)
    connection: "Http2Connection | None" = None
    opener: Response | None = None  # the request for which a new connection is being opened
    waiting: list[tuple[Response, Then]] = field(default_factory=list)  # for that connection


class SharedConnections:
    """It belongs to the loop's thread."""

    def __init__(self, loop: Loop, limits: Limits, on_close: Callable[[], None]) -> None:
        self._loop = loop
        self._limits = limits
        self._on_close = on_close
        self._servers: dict[Origin, _Server] = {}
        self._open: dict[Http2Connection, None] = {}

    def take(self, response: Response, then: Then) -> bool:
        """False if the caller must find or open a connection, and then call `note_ended`."""
        request = response.request
        if not (server := self._servers.get(request.origin)):
            return False
        if server.record.is_given_up:
            request.may_use_http2 = False
        elif server.connection and server.connection.takes_more:
            server.connection.fetch(response, then)
            return True
        elif server.opener:
            server.waiting.append((response, then))
            return True
        else:
            server.opener = response
        return False

    def waits_for(self, response: Response) -> bool:
        """Whether this request is to open a new connection, for others to share."""
        server = self._servers.get(response.request.origin)
        return server is not None and server.opener is response

    def adopt(self, sock: ssl.SSLSocket, address: str, response: Response, then: Then) -> None:
        """The server has chosen HTTP/2 on the socket that was opened for this request."""
        from spider.engine.http2 import Http2Connection  # so that other crawls need not load h2

        server = self._servers.setdefault(response.request.origin, _Server())
        if server.connection and server.connection.takes_more:  # two were opened at once
            sock.close()
            self._on_close()
        else:
            server.connection = Http2Connection(
                self._loop, self._limits, sock, address, server.record, self._forget
            )
            self._open[server.connection] = None
        waiting, server.waiting, server.opener = server.waiting, [], None
        for each in [(response, then), *waiting]:
            server.connection.fetch(*each)

    def note_ended(self, response: Response) -> None:
        """If it was to bring a connection for others, they go back to be asked for again."""
        if self.waits_for(response):
            server = self._servers[response.request.origin]
            server.record.is_given_up |= bool(response.status)  # it has answered in HTTP/1.1
            waiting, server.waiting, server.opener = server.waiting, [], None
            for each, then in waiting:
                each.error = FetchError(Fault.UNANSWERED, "no connection of HTTP/2 came")
                then(each)

    def close_one_that_is_idle(self) -> None:
        if idle := next((each for each in self._open if each.is_idle), None):
            idle.close()

    def close(self) -> None:
        for connection in list(self._open):
            connection.close()

    def _forget(self, connection: "Http2Connection") -> None:
        del self._open[connection]
        self._on_close()
