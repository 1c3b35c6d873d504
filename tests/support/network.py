"""A name server and a proxy for tests, both on loopback."""

import select
import socket
import threading
from contextlib import suppress

import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset

from tests.support.web import CLOSE, raw


class NameServer:
    """`records` maps a name to its IPv4 addresses."""

    def __init__(self, records, ttl=60):
        self.records, self.ttl, self.asked = records, ttl, []
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._socket.getsockname()[1]}"
        self._thread = threading.Thread(target=self._serve, name="test server", daemon=True)
        self._thread.start()

    def close(self):
        self._socket.sendto(b"", self._socket.getsockname())
        self._thread.join()
        self._socket.close()

    def _serve(self):
        while (received := self._socket.recvfrom(4096))[0]:
            query = dns.message.from_wire(received[0])
            question, answer = query.question[0], dns.message.make_response(query)
            name = question.name.to_text(omit_final_dot=True)
            if name not in self.records:
                answer.set_rcode(dns.rcode.NXDOMAIN)
            elif question.rdtype == dns.rdatatype.A and self.records[name]:
                self.asked.append(name)
                answer.answer.append(
                    dns.rrset.from_text(question.name, self.ttl, "IN", "A", *self.records[name])
                )
            self._socket.sendto(answer.to_wire(want_shuffle=False), received[1])


def tunnel_to(site):
    """A route that answers CONNECT, and then relays to `site` whatever was asked for."""

    def relay(client):
        with socket.create_connection((site.address, site.port)) as server, suppress(OSError):
            other = {client: server, server: client}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    return raw(b"HTTP/1.1 200 Connection established\r\n\r\n", relay, CLOSE)


def closed_port():
    """A socket that holds a port on which nothing listens."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    return holder
