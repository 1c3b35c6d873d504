"""Turns a request into a response: finds or opens a connection, and keeps it for the next."""

import os
import resource
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from spider.engine.connection import IDLE, Connection
from spider.engine.limits import Limits
from spider.engine.loop import Loop
from spider.engine.messages import Fault, FetchError, Request, Response
from spider.engine.network import is_public
from spider.engine.resolver import THREADS, Answer, Resolver
from spider.engine.sharing import SharedConnections

NEXT_ADDRESS_AFTER = 2.0  # seconds; only a host's last address gets the whole timeout


def affordable_connections(wanted: int, workers: int) -> int:
    """Each may need two descriptors, a socket and a spool file, and others need theirs."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    spare = limit - len(os.listdir("/proc/self/fd")) - 2 * workers - THREADS - 4
    return max(min(wanted, spare // 2), 1)


@dataclass(slots=True)
class _Fetch:
    response: Response
    then: Callable[[Response], None]
    untried: list[str] = field(default_factory=list)


class Client:
    """Holds at most `capacity` connections, idle ones included. It belongs to the loop's thread."""

    def __init__(self, loop: Loop, resolver: Resolver, limits: Limits, capacity: int) -> None:
        self.in_flight = 0
        self.capacity = capacity
        self._loop = loop
        self._resolver = resolver
        self._limits = limits
        self._busy: dict[Connection, _Fetch] = {}
        self._idle: dict[str, list[Connection]] = {}  # by group, the longest unused group first
        self._open = 0
        self._shared = SharedConnections(loop, limits, self._count_closed)  # those of HTTP/2

    def fetch(self, request: Request, then: Callable[[Response], None]) -> None:
        """Calls `then` exactly once, with a whole response or one that has an `error`."""
        self.in_flight += 1
        fetch = _Fetch(Response(request, time.monotonic()), then)
        if request.may_use_http2 and self._shared.take(
            fetch.response, lambda _: self._finish(fetch)
        ):
            return
        must_open = request.may_use_http2 and self._shared.waits_for(fetch.response)
        for connection in self._idle.get(request.group, ()):
            if connection.origin == request.origin and not must_open:
                self._leave_idle(connection)
                self._busy[connection] = fetch
                connection.reuse(fetch.response)
                return
        self._resolve(fetch)

    def close(self) -> None:
        for connection in [*self._busy, *(c for group in self._idle.values() for c in group)]:
            connection.close()
        self._shared.close()

    def _resolve(self, fetch: _Fetch) -> None:
        request = fetch.response.request
        host = (request.proxy or request).origin.host
        self._resolver.resolve(host, lambda answer: self._resolved(fetch, answer))

    def _resolved(self, fetch: _Fetch, answer: Answer) -> None:
        request = fetch.response.request
        if isinstance(answer, list) and request.public_only:
            # A proxy resolves names itself, so then only literal and local ones can be judged.
            targets = self._resolver.names.local(request.origin.host) if request.proxy else answer
            if not all(map(is_public, targets)):
                answer = FetchError(Fault.FORBIDDEN, "its address is not public")
        if isinstance(answer, FetchError):
            fetch.response.error = FetchError(answer.fault, str(answer))  # others share `answer`
            self._finish(fetch)
        else:
            fetch.untried = list(answer)
            self._connect(fetch)

    def _connect(self, fetch: _Fetch) -> None:
        if spare := self._idle.get(fetch.response.request.group):
            spare[0].close()
        elif self._open >= self.capacity and self._idle:
            next(iter(self._idle.values()))[0].close()
        elif self._open >= self.capacity:
            self._shared.close_one_that_is_idle()
        self._open += 1
        connection = Connection(
            self._loop, self._limits, self._on_response, self._on_close, self._on_http2
        )
        self._busy[connection] = fetch
        address = fetch.untried.pop(0)
        timeout = min(self._limits.timeout, fetch.response.request.connect_within)
        if fetch.untried:
            timeout = min(timeout, NEXT_ADDRESS_AFTER)
        connection.open(address, fetch.response, timeout)

    def _on_response(self, connection: Connection, response: Response) -> None:
        fetch = self._busy.pop(connection)
        request = response.request
        if connection.state is IDLE:
            self._idle.setdefault(connection.group, []).append(connection)
        fault = response.error and response.error.fault
        if fault is Fault.LOST and connection.reused and not response.received:
            # The server closed a kept connection just as we used it. That is nobody's failure.
            response.error = None
            self._resolve(fetch)
        elif fault is Fault.CONNECT and fetch.untried:
            self._resolver.demote((request.proxy or request).origin.host, connection.address)
            response.error = None
            self._connect(fetch)
        else:
            response.address = "" if request.proxy else connection.address
            self._finish(fetch)

    def _on_http2(self, connection: Connection, sock: ssl.SSLSocket) -> None:
        fetch = self._busy.pop(connection)
        self._shared.adopt(sock, connection.address, fetch.response, lambda _: self._finish(fetch))

    def _finish(self, fetch: _Fetch) -> None:
        self.in_flight -= 1
        if fetch.response.request.may_use_http2:
            self._shared.note_ended(fetch.response)
        fetch.response.elapsed = time.monotonic() - fetch.response.started
        fetch.then(fetch.response)

    def _count_closed(self) -> None:
        self._open -= 1

    def _on_close(self, connection: Connection) -> None:
        self._count_closed()
        if connection in self._idle.get(connection.group, ()):
            self._leave_idle(connection)

    def _leave_idle(self, connection: Connection) -> None:
        self._idle[connection.group].remove(connection)
        if not self._idle[connection.group]:
            del self._idle[connection.group]
