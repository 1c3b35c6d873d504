"""The HTTP/2 side of the scripted server. A route may give a `Mishap` in place of a reply."""

import select
import time
from contextlib import suppress
from dataclasses import dataclass

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error, StreamClosedError
from h2.settings import SettingCodes, Settings
from hyperframe.frame import GoAwayFrame

from tests.support.web import Reply, Request, encode

RESET, STALL, DROP, GO_AWAY, LATE = "reset", "stall", "drop", "go away", "late"
END, END_WITH_TRAILERS = "end", "end with trailers"


@dataclass(frozen=True)
class Mishap:
    """It happens in place of the reply, or once `after` bytes of that have been sent."""

    what: str
    reply: object = None
    after: int = 0
    code: int = 2  # INTERNAL_ERROR
    seconds: float = 0.0  # for LATE


def with_http2(context):
    context.set_alpn_protocols(["h2", "http/1.1"])
    return context


class Http2Conversation:
    def __init__(self, site, sock, number):
        self.site, self.socket, self.number = site, sock, number
        self.h2 = H2Connection(H2Configuration(client_side=False, validate_outbound_headers=False))
        limit = {SettingCodes.MAX_CONCURRENT_STREAMS: site.most_streams}
        self.h2.local_settings = Settings(client=False, initial_values=limit)
        self.due = []  # each is a time, a stream, its request and its route
        self.unsent = {}  # by stream: the rest of its body, and the mishap that follows
        self.last_stream = None  # after a GOAWAY
        self.is_dropped = False

    def run(self):
        if self.site.greeting is not None:
            self.socket.sendall(self.site.greeting)
            while self.socket.recv(65536):
                pass
            return
        self.h2.initiate_connection()
        self.socket.sendall(self.h2.data_to_send() + self.site.after_settings)
        with suppress(H2Error):
            while not self.is_dropped:
                self.socket.sendall(self.h2.data_to_send())
                wait = max(min(self.due)[0] - time.monotonic(), 0) if self.due else None
                if self.socket.pending() or select.select([self.socket], [], [], wait)[0]:
                    if not (data := self.socket.recv(65536)):
                        break
                    for event in self.h2.receive_data(data):
                        if isinstance(event, events.RequestReceived):
                            self.take(event)
                while self.due and min(self.due)[0] <= time.monotonic():
                    self.due.remove(answer := min(self.due))
                    with suppress(StreamClosedError):
                        self.answer(*answer[1:])
                for id in list(self.unsent):
                    with suppress(StreamClosedError):
                        self.send_body(id, *self.unsent.pop(id))
        self.socket.sendall(self.h2.data_to_send())

    def take(self, event):
        if self.last_stream is not None:
            return
        headers = {name.decode(): value.decode("latin-1") for name, value in event.headers}
        request = Request(
            headers[":method"], headers[":path"], headers, self.number, time.time(), version="2"
        )
        request.may_push = self.h2.remote_settings.enable_push
        site = self.site
        with site.changed:
            site.log.append(request)
            request.in_flight = len(self.due) + 1
            site.changed.notify_all()
        route = site.routes.get(request.path, site.routes.get("*", Reply("missing", 404)))
        while callable(route):
            route = route(request)
        delay = route.seconds if isinstance(route, Mishap) else 0
        self.due.append((time.monotonic() + delay, event.stream_id, request, route))
        if isinstance(route, Mishap) and route.what == GO_AWAY:
            self.last_stream = event.stream_id - (0 if route.reply else 2)
            frame = GoAwayFrame(last_stream_id=max(self.last_stream, 0))
            self.socket.sendall(self.h2.data_to_send() + frame.serialize())

    def answer(self, id, request, route):
        mishap = route if isinstance(route, Mishap) else None
        reply = mishap.reply if mishap else route
        if reply is None:
            self.befall(id, mishap)
            return
        head, _, body = encode(reply, request).partition(b"\r\n\r\n")
        fields = [line.split(b": ", 1) for line in head.split(b"\r\n")[1:]]
        self.h2.send_headers(id, [(b":status", b"%d" % request.status), *dict(fields).items()])
        is_cut = mishap and mishap.what in (RESET, STALL, DROP, END, END_WITH_TRAILERS)
        self.unsent[id] = (
            (memoryview(body)[: mishap.after], mishap) if is_cut else (memoryview(body), None)
        )

    def send_body(self, id, body, mishap):
        while body and (
            room := min(self.h2.local_flow_control_window(id), self.h2.max_outbound_frame_size)
        ):
            self.h2.send_data(id, bytes(body[:room]))
            body = body[room:]
        if body:
            self.unsent[id] = body, mishap
        elif mishap:
            self.befall(id, mishap)
        else:
            self.h2.end_stream(id)

    def befall(self, id, mishap):
        if mishap.what == RESET:
            self.h2.reset_stream(id, mishap.code)
        elif mishap.what == END:
            self.h2.end_stream(id)
        elif mishap.what == END_WITH_TRAILERS:
            self.h2.send_headers(id, [(b"note", b"none")], end_stream=True)
        self.is_dropped |= mishap.what == DROP
