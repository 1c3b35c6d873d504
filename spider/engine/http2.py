"""HTTP/2: many requests at a time on one socket. At a first reading, you can skip this file.

Each request is a *stream*. The `h2` package turns bytes into events, as h11 does, and we turn
events into responses. A stream that fails is reset, and the others go on. Everything here belongs
to the loop's thread.

    GREETING -> OPEN -> DRAINING -> CLOSED
"""

import re
import ssl
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from select import EPOLLIN, EPOLLOUT
from typing import Any

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import H2Error
from h2.settings import SettingCodes, Settings

from spider.engine import network, resuming
from spider.engine.http2_record import Http2Record, Http2Signal
from spider.engine.limits import LEAST_SPEED, Limits, Watchdog
from spider.engine.loop import Loop, Timer
from spider.engine.messages import (
    MISDIRECTED,
    Fault,
    FetchError,
    Headers,
    Request,
    Response,
    unexpected,
)
from spider.engine.receiver import MAX_HEAD, Receiver

# Flow control: how much a server may send before we ask for more. We take each piece at once, so
# these hold no memory of ours. They only have to cover a fast line's round trip.
STREAM_WINDOW, CONNECTION_WINDOW = 16 * 1024 * 1024, 64 * 1024 * 1024
LARGEST_FRAME = 64 * 1024
READ_SIZE, READS_PER_TURN = 32 * 1024, 64
_ONLY_IN_HTTP1 = {"host", "connection", "keep-alive", "proxy-connection", "transfer-encoding"}
_ONLY_IN_HTTP1 |= {"upgrade", "te"}
_IS_NAME = re.compile(rb"[\w!#$%&'*+.^`|~-]+").fullmatch
_BREAKS_A_LINE = re.compile(rb"[\0\r\n]")


class State(Enum):
    GREETING = auto()  # The server's settings have yet to come, so one stream is all that is safe.
    OPEN = auto()
    DRAINING = auto()  # Its streams may finish, and then it closes.
    CLOSED = auto()


GREETING, OPEN, DRAINING, CLOSED = State

STATES = {  # state: (whether it takes more requests, the states that may follow)
    GREETING: (True, {OPEN, DRAINING, CLOSED}),
    OPEN: (True, {DRAINING, CLOSED}),
    DRAINING: (False, {CLOSED}),
    CLOSED: (False, set()),
}


class _Protocol(H2Connection):
    def __init__(self) -> None:
        # h2's checks end the whole connection for slips that browsers pass over.
        super().__init__(
            H2Configuration(
                validate_inbound_headers=False,
                normalize_inbound_headers=False,
                validate_outbound_headers=False,
                normalize_outbound_headers=False,
            )
        )
        self.local_settings = Settings(
            initial_values={
                SettingCodes.ENABLE_PUSH: 0,
                SettingCodes.INITIAL_WINDOW_SIZE: STREAM_WINDOW,
                SettingCodes.MAX_FRAME_SIZE: LARGEST_FRAME,
                SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEAD,
            }
        )
        self.max_inbound_frame_size, self.decoder.max_header_list_size = LARGEST_FRAME, MAX_HEAD
        # h2 fails on a frame that it can parse but has no use for, such as ORIGIN (RFC 9113, 5.5).
        self._frame_dispatch_table = defaultdict(lambda: _ignore, self._frame_dispatch_table)
        self.initiate_connection()
        self.increment_flow_control_window(CONNECTION_WINDOW)

    def _receive_goaway_frame(self, frame: Any) -> tuple[list[Any], list[events.Event]]:
        """h2 would take no more frames, but earlier streams may still finish (RFC 9113, 6.8)."""
        event = events.ConnectionTerminated()
        event.error_code, event.last_stream_id = frame.error_code, frame.last_stream_id
        return [], [event]


def _ignore(_frame: object) -> tuple[list[Any], list[events.Event]]:
    return [], []


@dataclass(slots=True)
class _Stream:
    response: Response
    then: Callable[[Response], None]
    receiver: Receiver
    watchdog: Watchdog
    others_had: int  # the bytes that other streams had brought when its watchdog was last set
    length: int = 0  # of the body so far


class Http2Connection:
    def __init__(
        self,
        loop: Loop,
        limits: Limits,
        sock: ssl.SSLSocket,
        address: str,
        record: Http2Record,
        on_close: Callable[["Http2Connection"], None],
    ) -> None:
        self.state = GREETING
        self._loop = loop
        self._limits = limits
        self._socket, self._fd = sock, sock.fileno()
        self._address = address
        self._record = record
        self._on_close = on_close
        self._h2 = _Protocol()
        self._streams: dict[int, _Stream] = {}
        self._queue: deque[tuple[Response, Callable[[Response], None]]] = deque()
        self._idle = Watchdog(loop, limits, self._on_idle)
        self._unsent = b""
        self._waiting_for = 0
        self._last_read = self._last_arrival = 0.0
        self._most_streams = 1  # until the server names its limit
        self._answers = self._bytes = 0  # whole answers, and the bytes of all bodies
        self._pause: Timer | None = None  # while we are over the rate limit
        self._flush: Timer | None = None  # while requests wait for the end of the loop's turn
        if loop.trace:
            loop.trace.entered(self._fd, "HTTP2", "")

    @property
    def takes_more(self) -> bool:
        return STATES[self.state][0]

    @property
    def is_idle(self) -> bool:
        return not (self._streams or self._queue)

    def fetch(self, response: Response, then: Callable[[Response], None]) -> None:
        self._queue.append((response, then))
        self._send_soon()

    def close(self) -> None:
        """Whatever is under way is dropped, with no call of its `then`."""
        if self.state is CLOSED:
            return
        self._enter(CLOSED)
        self._idle.cancel()
        for stream in self._streams.values():
            stream.watchdog.cancel()
            stream.response.body.close()
        with suppress(OSError, H2Error):
            self._h2.close_connection()
            self._socket.send(self._unsent + self._h2.data_to_send())
        self._loop.unwatch(self._fd)
        if self._loop.trace:
            self._loop.trace.entered(self._fd, "CLOSED", "")
        self._socket.close()
        self._on_close(self)

    def _enter(self, state: State) -> None:
        assert state in STATES[self.state][1], f"{self.state} cannot lead to {state}"
        self.state = state

    # The socket

    def _send_soon(self) -> None:
        """The requests of one turn of the loop then share a packet."""

        def flush() -> None:
            self._flush = None
            self._advance(reads=False)

        self._flush = self._flush or self._loop.call_at(time.monotonic(), flush)

    def _advance(self, *, reads: bool = True) -> None:
        if self.state is CLOSED:
            return
        try:
            if reads and not self._pause:
                self._receive()
            self._start_streams()
            self._send()
        except H2Error as error:
            self._lose(FetchError(Fault.LOST, f"HTTP/2 failed: {error!r:.100}"), Http2Signal.BROKEN)
        except OSError as error:
            self._lose(network.explain(error, connecting=False), Http2Signal.FAILED)
        except Exception as error:
            self._lose(unexpected(error), Http2Signal.FAILED)
        if self.is_idle and not self.takes_more:
            self.close()

    def _receive(self) -> None:
        pieces: list[bytes] = []
        failure = None
        try:
            while len(pieces) < (1 if self._limits.rate else READS_PER_TURN):
                pieces.append(self._socket.recv(READ_SIZE))
                if not pieces[-1]:
                    raise FetchError(Fault.LOST, "the server closed the connection")
        except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            pass
        except (OSError, FetchError) as error:
            failure = error  # what came before it may hold whole answers
        if data := b"".join(pieces):
            self._last_read = time.monotonic()
            self._last_arrival = network.last_arrival(self._socket)
            for event in self._h2.receive_data(data):
                self._take(event)
            if pause := self._limits.pause_after(len(data), time.monotonic()):
                self._look_away(pause)
        if failure:
            raise failure

    def _send(self) -> None:
        self._unsent += self._h2.data_to_send()
        with suppress(BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            while self._unsent:
                self._unsent = self._unsent[self._socket.send(self._unsent) :]
        wanted = (0 if self._pause else EPOLLIN) | (EPOLLOUT if self._unsent else 0)
        if wanted and wanted != self._waiting_for:
            self._loop.watch(self._fd, wanted, self._advance)
        elif not wanted:
            self._loop.unwatch(self._fd)
        self._waiting_for = wanted

    def _look_away(self, seconds: float) -> None:
        """We are over the rate limit. While we do not read, TCP slows the sender down."""

        def resume() -> None:
            self._pause = None
            self._advance()

        for stream in self._streams.values():
            stream.watchdog.excuse(seconds)
        self._pause = self._loop.call_at(time.monotonic() + seconds, resume)

    # Streams

    def _start_streams(self) -> None:
        while self._queue and self.takes_more and len(self._streams) < self._most_streams:
            response, then = self._queue.popleft()
            fields = _fields_of(response.request)
            if any(_BREAKS_A_LINE.search(value) for _, value in fields):
                response.error = FetchError(Fault.PROTOCOL, "a header to send is not valid HTTP")
                then(response)
                continue
            id = self._h2.get_next_available_stream_id()
            watchdog = Watchdog(self._loop, self._limits, partial(self._on_timeout, id))
            self._streams[id] = _Stream(response, then, Receiver(response), watchdog, self._bytes)
            self._h2.send_headers(id, fields, end_stream=True)
            watchdog.fetching()
            response.sent, response.version = time.monotonic(), "2"
        if not self._streams:
            self._idle.idling()

    def _take(self, event: events.Event) -> None:
        if isinstance(event, events.DataReceived):  # also for a stream that we have just reset
            self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        if isinstance(event, events.RemoteSettingsChanged):
            self._most_streams = self._h2.remote_settings.max_concurrent_streams
            if self.state is GREETING:
                self._enter(OPEN)
        elif isinstance(event, events.ConnectionTerminated):
            self._go_away(event.last_stream_id or 0, event.error_code)
        elif (id := getattr(event, "stream_id", 0)) in self._streams:
            try:
                self._take_for_stream(id, self._streams[id], event)
            except OSError as error:
                self._end(id, FetchError(Fault.DISK, error.strerror or str(error)))
            except Exception as error:
                self._end(id, unexpected(error))

    def _take_for_stream(self, id: int, stream: _Stream, event: events.Event) -> None:
        response = stream.response
        if isinstance(event, events.DataReceived):
            stream.watchdog.progressed(size := len(event.data))
            stream.length += size
            self._bytes += size
            response.received += size
            if stream.receiver.take_data(event.data):
                self._end(id)
        elif isinstance(event, events.ResponseReceived):
            stream.watchdog.progressed(0)
            response.latency = max(self._last_arrival - response.sent, 0.0)
            stream.receiver.take_head(*_head_in(event.headers))
        elif isinstance(event, events.StreamEnded):
            expected = int(response.headers.get("content-length", stream.length))
            if expected != stream.length and response.status not in (204, 304):
                raise FetchError(Fault.LOST, "the answer was cut short")
            stream.receiver.take_end()
            self._answers += 1
            self._record.note(Http2Signal.WORKS)
            if response.status == MISDIRECTED:
                self._retire()
            self._end(id, is_open=False)
        elif isinstance(event, events.StreamReset):
            self._record.note(_signal_of(event.error_code))
            is_free = self._record.is_to_blame or event.error_code == ErrorCodes.REFUSED_STREAM
            fault = Fault.UNANSWERED if is_free else Fault.LOST
            cause = f"the server reset the stream ({_name_of(event.error_code)})"
            self._end(id, FetchError(fault, cause), is_open=False)

    def _end(self, id: int, error: FetchError | None = None, *, is_open: bool = True) -> None:
        stream = self._streams.pop(id)
        response = stream.response
        stream.watchdog.cancel()
        response.body.close()
        response.address = "" if response.request.proxy else self._address
        response.error = error
        response.most_streams = 0 if self._record.is_given_up else max(self._most_streams, 1)
        if is_open and self.state is not CLOSED:
            with suppress(H2Error):  # its end may be among the events that are still to be taken
                self._h2.reset_stream(id, ErrorCodes.CANCEL)
        if self._loop.trace:
            self._loop.trace.streamed(self._fd, response.request.url, response.sent)
        stream.then(response)

    # Endings

    def _on_timeout(self, id: int, error: FetchError) -> None:
        if self.state is GREETING:
            self._lose(error, Http2Signal.BROKEN)
            return
        # A server may send its answers one after another (RFC 9218), so this may await its turn.
        stream = self._streams[id]
        others_have = self._bytes - stream.length
        is_busy = others_have - stream.others_had >= LEAST_SPEED * self._limits.timeout
        if is_busy and error.fault is not Fault.OVERTIME:
            stream.others_had = others_have
            stream.watchdog.fetching()
            return
        if time.monotonic() - self._last_read > self._limits.timeout / 2:
            self._retire()  # it may be dead, and then a retry on it would time out too
        self._end(id, error)
        self._send_soon()

    def _on_idle(self, _: FetchError) -> None:
        if not self._streams:  # with a queue, the server has allowed no stream for all this time
            self._lose(FetchError(Fault.LOST, "the server takes no requests"), Http2Signal.BROKEN)

    def _go_away(self, last_id: int, code: int | None) -> None:
        """The server will finish the streams up to that one, and has not read the others."""
        unread = [id for id in self._streams if id > last_id]
        if code or (unread and not self._answers):
            self._record.note(_signal_of(code))
        self._retire()
        for id in unread:
            self._end(
                id, FetchError(Fault.UNANSWERED, "the server closes the connection"), is_open=False
            )

    def _retire(self) -> None:
        if self.takes_more:
            self._enter(DRAINING)
        while self._queue:
            response, then = self._queue.popleft()
            response.error = FetchError(Fault.UNANSWERED, "the connection has ended")
            then(response)

    def _lose(self, error: FetchError, signal: Http2Signal) -> None:
        """A request that has had no answer yet is not to blame for what another may have caused."""
        if not self.is_idle:
            self._record.note(signal)
        self.close()
        for id, stream in list(self._streams.items()):
            is_free = self._record.is_to_blame or not stream.response.status
            self._end(id, FetchError(Fault.UNANSWERED if is_free else error.fault, str(error)))
        self._retire()


def _fields_of(request: Request) -> list[tuple[bytes, bytes]]:
    headers = [(name.lower(), value) for name, value in resuming.headers_to_send(request)]
    fields = [
        (":method", request.method),
        (":scheme", "https"),
        (":authority", dict(headers)["host"]),
        (":path", request.target),
        *(header for header in headers if header[0] not in _ONLY_IN_HTTP1),
    ]
    return [(name.encode(), value.encode("latin-1")) for name, value in fields]


def _head_in(received: list[Any]) -> tuple[int, Headers]:
    """Fields go into WARC files as lines, so no name or value may end one."""
    status = dict(received).get(b":status", b"")
    if not re.fullmatch(rb"[2-9]\d\d", status):
        raise FetchError(Fault.PROTOCOL, "the answer is not HTTP")
    fields = [
        (name.decode(), _BREAKS_A_LINE.sub(b" ", value).strip().decode("latin-1"))
        for name, value in received
        if _IS_NAME(name) and name.lower() != b"transfer-encoding"
    ]
    return int(status), fields


def _signal_of(code: int | None) -> Http2Signal:
    asks_for_http1 = code in (ErrorCodes.HTTP_1_1_REQUIRED, ErrorCodes.INADEQUATE_SECURITY)
    return Http2Signal.BROKEN if asks_for_http1 else Http2Signal.FAILED


def _name_of(code: int | None) -> str:
    return code.name if isinstance(code, ErrorCodes) else str(code)
