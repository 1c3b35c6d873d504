"""One HTTP request and its response, without a socket: bytes out, bytes in, read by h11."""

import re

import h11

from spider.engine import resuming
from spider.engine.messages import MISDIRECTED, Fault, FetchError, Response
from spider.engine.receiver import MAX_HEAD, Receiver
from spider.engine.repair import ChunkRepair, repaired_head

_HEAD_END = re.compile(rb"\n\r?\n")
_THE_END = h11.EndOfMessage()


class Exchange:
    def __init__(self, http: h11.Connection, response: Response) -> None:
        self.response = response
        self.http = http
        self._head: bytearray | None = bytearray()  # None once the body has begun
        self._chunk_repair: ChunkRepair | None = None
        self._receiver = Receiver(response)

    def request_bytes(self) -> bytes:
        request = self.response.request
        headers = resuming.headers_to_send(request) if request.body.size else request.headers
        encoded = [(name.encode(), value.encode("latin-1")) for name, value in headers]
        try:
            event = h11.Request(method=request.method, target=request.target, headers=encoded)
        except h11.LocalProtocolError:
            raise FetchError(Fault.PROTOCOL, "a header to send is not valid HTTP") from None
        head = self.http.send(event)
        content = self.http.send(h11.Data(request.content)) if request.content else b""
        return head + content + self.http.send(_THE_END)

    def receive(self, data: bytes) -> bool:
        """Take bytes from the server, or b"" if it has closed. True once the response is whole."""
        self.response.received += len(data)
        try:
            if self._head is not None:
                if not data:
                    raise FetchError(Fault.LOST, "the server closed the connection")
                data = self._receive_head(self._head, data)
                if self._head is not None:
                    return False
            elif not data:
                self.http.receive_data(b"")
            if data and (data := self._chunk_repair(data) if self._chunk_repair else data):
                self.http.receive_data(data)
            return self._receive_body()
        except h11.RemoteProtocolError:
            raise FetchError(Fault.LOST, "the answer was cut short") from None
        except OSError as error:
            raise FetchError(Fault.DISK, error.strerror or str(error)) from None

    def connection_is_reusable(self) -> bool:
        """Only if both sides finished cleanly: stray bytes would pass for the next response."""
        http = self.http
        if self.response.status in (204, 304) and self._chunk_repair:
            return False  # these have no body, but some servers send its last chunk all the same
        if self.response.status == MISDIRECTED:
            return False
        return http.our_state is http.their_state is h11.DONE and not http.trailing_data[0]

    def _receive_head(self, buffer: bytearray, data: bytes) -> bytes:
        """Gather the head. Returns the bytes that follow it."""
        searched = max(len(buffer) - 2, 0)
        buffer += data if buffer else data.lstrip()
        if buffer.startswith(b"<"):  # HTTP/0.9: a page with no head at all
            buffer[:0] = b"HTTP/1.0 200 OK\n\n"
        while (end := _HEAD_END.search(buffer, searched)) and end.start() <= MAX_HEAD:
            head = self._read_head(bytes(buffer[: end.end()]))
            if head:
                self._head = None
                self._begin_body(head)
                return bytes(buffer[end.end() :])
            buffer[:] = buffer[end.end() :].lstrip()  # an interim response: the real one follows
            searched = 0
        if self.response.received > MAX_HEAD:
            raise FetchError(Fault.PROTOCOL, f"headers larger than {MAX_HEAD // 1024} KiB")
        return b""

    def _read_head(self, sent: bytes) -> h11.Response | None:
        """h11 gets the head as it was sent, and a repaired one only if it refuses that."""
        try:
            self.http.receive_data(sent)
            event = self.http.next_event()
        except h11.RemoteProtocolError:
            # After a refusal h11 reads no more, so a new one is brought to the same point.
            self.http = h11.Connection(h11.CLIENT)
            self.request_bytes()
            self.http.receive_data(repaired_head(sent))
            event = self.http.next_event()
        return event if type(event) is h11.Response else None

    def _begin_body(self, head: h11.Response) -> None:
        response = self.response
        response.phrase = head.reason.decode("latin-1")
        response.version = head.http_version.decode()
        lines = head.headers.raw_items()
        fields = [(name.decode(), value.decode("latin-1")) for name, value in lines]
        self._receiver.take_head(head.status_code, fields)
        if "transfer-encoding" in response.headers:  # h11 accepts only "chunked"
            self._chunk_repair = ChunkRepair()

    def _receive_body(self) -> bool:
        while (event := self.http.next_event()) is not h11.NEED_DATA:
            if type(event) is not h11.Data:  # the end, or a tunnel that has opened
                self._receiver.take_end()
                return True
            if self._receiver.take_data(event.data):
                return True
        return False
