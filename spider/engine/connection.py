"""One non-blocking socket, as a state machine.

A blocking client keeps its place in the program: connect, then send, then receive. Here no call
may wait, so the place is kept in `state`. Whenever epoll says that the socket is ready, `_advance`
does that state's step, and the next, until one raises "would block". Then we tell epoll what we
are waiting for, and return to the loop.

    CONNECTING -> [HANDSHAKING] -> SENDING -> RECEIVING -> IDLE -> SENDING -> ...

Everything here belongs to the loop's thread, so there is no lock.
"""

import errno
import os
import socket
import ssl
import time
from collections.abc import Callable
from enum import Enum, auto
from select import EPOLLIN, EPOLLOUT

import h11

from spider.engine import network
from spider.engine.exchange import Exchange
from spider.engine.limits import Limits, Watchdog
from spider.engine.loop import Loop
from spider.engine.messages import Fault, FetchError, Request, Response, unexpected

READ_SIZE = 120 * 1024  # over a TLS record (16 KiB), so no data hides from epoll inside OpenSSL
READS_PER_TURN = 8  # then the other sockets get their turn


class State(Enum):
    CONNECTING = auto()
    HANDSHAKING = auto()
    SENDING = auto()
    RECEIVING = auto()
    IDLE = auto()
    CLOSED = auto()


CONNECTING, HANDSHAKING, SENDING, RECEIVING, IDLE, CLOSED = State

STATES = {  # state: (what it waits for when it would block, the states that may follow)
    CONNECTING: (EPOLLOUT, {HANDSHAKING, SENDING, CLOSED}),
    HANDSHAKING: (EPOLLIN, {SENDING, CLOSED}),  # or whichever way TLS says
    SENDING: (EPOLLOUT, {RECEIVING, CLOSED}),
    RECEIVING: (EPOLLIN, {IDLE, HANDSHAKING, CLOSED}),  # a handshake follows a proxy's CONNECT
    IDLE: (EPOLLIN, {SENDING, CLOSED}),  # nothing was asked, so whatever comes means the end
}


class Connection:
    """Calls `on_response` once for each response, whole or failed, and `on_close` at the end.

    If the server chooses HTTP/2, `on_http2` gets the socket instead, and this object is done.
    """

    def __init__(
        self,
        loop: Loop,
        limits: Limits,
        on_response: Callable[["Connection", Response], None],
        on_close: Callable[["Connection"], None],
        on_http2: Callable[["Connection", ssl.SSLSocket], None],
    ) -> None:
        self.state = CONNECTING
        self.reused = False
        self._loop = loop
        self._limits = limits
        self._on_response = on_response
        self._on_close = on_close
        self._on_http2 = on_http2
        self._watchdog = Watchdog(loop, limits, self._fail)
        self._http = h11.Connection(h11.CLIENT)
        self._socket: socket.socket
        self._fd = -1
        self._waiting_for = 0
        self._response: Response | None = None
        self._exchange: Exchange
        self._unsent = b""

    def open(self, address: str, response: Response, timeout: float) -> None:
        """Connect to `address` within `timeout` seconds, then fetch `response.request`."""
        request = response.request
        self.origin, self.group, self.address = request.origin, request.group, address
        self._response = response
        try:
            self._socket = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
            self._fd = self._socket.fileno()
            self._socket.setblocking(False)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # This only starts connecting. The socket turns writable when the outcome is known.
            port = (request.proxy or request).origin.port
            if (code := self._socket.connect_ex((address, port))) not in (0, errno.EINPROGRESS):
                raise OSError(code, os.strerror(code))
        except OSError as error:
            self._fail(network.explain(error, connecting=True))
            return
        if self._loop.trace:
            self._loop.trace.entered(self._fd, CONNECTING.name, request.url)
        self._watchdog.connecting(timeout)
        self._wait_for(EPOLLOUT)

    def reuse(self, response: Response) -> None:
        """Fetch another response over this idle connection."""
        self.reused = True
        self._response = response
        self._http = self._exchange.http
        self._http.start_next_cycle()
        self._begin(response)
        self._advance()

    def close(self) -> None:
        if self.state is CLOSED:
            return
        self._enter(CLOSED)
        self._watchdog.cancel()
        if self._response:
            self._response.body.close()
        if self._fd >= 0:
            self._loop.unwatch(self._fd)  # first: once closed, the number may be given out again
            self._socket.close()
        self._on_close(self)

    def _advance(self) -> None:
        """Go as far as the socket allows. The loop calls this whenever epoll reports it."""
        whole = False
        try:
            if self.state is CONNECTING:
                self._finish_connecting()
            elif self.state is RECEIVING:
                whole = self._receive()
            elif self.state is IDLE:
                self._socket.recv(1)  # raises "would block" if it was only TLS housekeeping
                self.close()
            if self.state is HANDSHAKING:
                self._shake_hands()
            if self.state is SENDING:
                self._send()
        except BlockingIOError:
            self._wait_for(STATES[self.state][0])
        except ssl.SSLWantReadError:
            self._wait_for(EPOLLIN)
        except ssl.SSLWantWriteError:
            self._wait_for(EPOLLOUT)
        except OSError as error:
            self._fail(network.explain(error, connecting=self.state in (CONNECTING, HANDSHAKING)))
        except FetchError as error:
            self._fail(error)
        except Exception as error:
            self._fail(unexpected(error))
        if whole:
            self._deliver()

    def _finish_connecting(self) -> None:
        if code := self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            raise OSError(code, os.strerror(code))
        assert self._response
        request = self._response.request
        if request.origin.scheme == "http":
            self._begin(self._response)
        elif request.proxy:  # ask it for a tunnel, and speak TLS through that
            there = request.origin.host_and_port
            headers = [("Host", there), *request.proxy.headers]
            tunnel = Request(request.url, request.origin, there, headers, method="CONNECT")
            self._begin(Response(tunnel, self._response.started))
        else:
            self._start_tls()

    def _start_tls(self) -> None:
        assert self._response
        context = self._limits.tls(self.origin.host)
        # ALPN: the handshake itself settles which version of HTTP will be spoken.
        context.set_alpn_protocols(
            ["h2", "http/1.1"] if self._response.request.may_use_http2 else []
        )
        self._socket = context.wrap_socket(
            self._socket, server_hostname=self.origin.host, do_handshake_on_connect=False
        )
        self._http = h11.Connection(h11.CLIENT)
        self._watchdog.connecting(self._limits.timeout)
        self._enter(HANDSHAKING)

    def _shake_hands(self) -> None:
        assert isinstance(self._socket, ssl.SSLSocket) and self._response
        self._socket.do_handshake()  # several round trips: it raises SSLWant... until the last
        if self._socket.selected_alpn_protocol() == "h2":
            self._enter(CLOSED)
            self._watchdog.cancel()
            self._loop.unwatch(self._fd)
            self._on_http2(self, self._socket)
        else:
            self._begin(self._response)

    def _begin(self, response: Response) -> None:
        self._exchange = Exchange(self._http, response)
        self._unsent = b""
        self._watchdog.fetching()
        self._enter(SENDING)

    def _send(self) -> None:
        self._unsent = self._unsent or self._exchange.request_bytes()
        while self._unsent:  # the kernel may take only a part
            self._unsent = self._unsent[self._socket.send(self._unsent) :]
        self._exchange.response.sent = time.monotonic()
        self._enter(RECEIVING)
        self._wait_for(EPOLLIN)

    def _receive(self) -> bool:
        """True once the response is whole. Bytes left unread make epoll report us again."""
        response = self._exchange.response
        for _ in range(READS_PER_TURN):
            if not response.received:
                response.latency = network.server_latency(self._socket, response.sent)
            data = self._socket.recv(READ_SIZE)
            pause = self._watchdog.received(len(data))
            if self._exchange.receive(data):
                if response is self._response:
                    return True
                if not 200 <= response.status < 300:
                    raise FetchError(Fault.CONNECT, f"the proxy answered HTTP {response.status}")
                self._start_tls()
                break
            if pause:  # over the rate limit: look away, and TCP slows the sender down
                self._wait_for(0)
                self._loop.call_at(time.monotonic() + pause, self._resume)
                break
        return False

    def _resume(self) -> None:
        if self.state is RECEIVING:
            self._wait_for(EPOLLIN)

    def _deliver(self) -> None:
        response, self._response = self._response, None
        assert response
        response.body.close()
        if self._exchange.connection_is_reusable():
            self._enter(IDLE)
            self._watchdog.idling()
        else:
            self.close()
        self._on_response(self, response)

    def _fail(self, error: FetchError) -> None:
        self.close()
        response, self._response = self._response, None
        if response:
            response.error = error
            self._on_response(self, response)

    def _enter(self, state: State) -> None:
        assert state in STATES[self.state][1], f"{self.state} cannot lead to {state}"
        self.state = state
        url = self._response.request.url if self._response else ""
        if self._loop.trace:
            self._loop.trace.entered(self._fd, state.name, url)

    def _wait_for(self, events: int) -> None:
        if events == self._waiting_for:
            return  # spares a system call: a kept-alive connection only ever waits for EPOLLIN
        self._waiting_for = events
        if events:
            self._loop.watch(self._fd, events, self._advance)
        else:
            self._loop.unwatch(self._fd)
