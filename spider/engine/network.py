"""Facts about sockets and addresses that the state machine need not spell out."""

import ipaddress
import socket
import ssl
import struct
import time
from collections.abc import Callable

from spider.engine.messages import Fault, FetchError

# struct tcp_info in linux/tcp.h, as far as tcpi_last_data_sent and tcpi_last_data_recv
_TCP_INFO = struct.Struct("44x I 4x I")
# X509_V_ERR_ in OpenSSL's x509_vfy.h: not yet valid, expired, for another name or address.
_BEYOND_TRUST = (9, 10, 62, 64)
# For TLS 1.2: Python's own, then those with SHA-1 MACs or RSA key exchange, as browsers offer.
_CIPHERS = (
    "@SECLEVEL=2:ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:DHE+AES:kRSA+AES:!aNULL:!aDSS:!AESCCM:!PSK"
)
_LEGACY_SERVER_CONNECT = 0x4  # for servers from before RFC 5746; `ssl` names it only from 3.12
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class TlsSocket(ssl.SSLSocket):
    """Tells a TLS stream that was cut from one that merely ended without saying goodbye.

    A body with no length ends where the connection does. Many servers then close without TLS's
    close_notify, so that cannot count as an error. A close in the middle of a record must, because
    more was on its way. OpenSSL reports both alike. It reads one record at a time, so we are inside
    one whenever it has taken bytes from the kernel and has not yet given us data for them.
    """

    _is_inside_record = False

    def do_handshake(self, block: bool = False) -> None:
        super().do_handshake(block)
        if check := getattr(self.context, "check_certificate", None):
            check(self.server_hostname, self.getpeercert(binary_form=True))

    def recv(self, buflen: int = 1024, flags: int = 0) -> bytes:
        if socket.socket.recv(self, 1, socket.MSG_PEEK):
            self._is_inside_record = True
        self.suppress_ragged_eofs = not self._is_inside_record
        data = super().recv(buflen, flags)
        self._is_inside_record = False
        return data


def tls_context(
    certificates: str = "", check: Callable[[str, bytes], None] | None = None
) -> ssl.SSLContext:
    """It speaks to the servers that browsers speak to, which Python's default does not.

    `check` takes the place of verifying. It gets a server's name and certificate, and may raise.
    """
    context = ssl.create_default_context()
    context.sslsocket_class = TlsSocket
    context.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)  # TlsSocket must see it
    context.options |= _LEGACY_SERVER_CONNECT
    context.set_ciphers(_CIPHERS)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # 3.13 sets it; browsers are not as strict
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # a trusted one need not be a root
    if certificates:
        context.load_verify_locations(cadata=certificates)
    if check:
        context.check_certificate = check  # type: ignore[attr-defined]
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def server_latency(sock: socket.socket, sent: float) -> float:
    """Seconds from the last data sent to the last received."""
    ago = _last_traffic(sock)
    return max(ago[0] - ago[1], 0) if ago else time.monotonic() - sent


def last_arrival(sock: socket.socket) -> float:
    """When data last came, by `time.monotonic`."""
    ago = _last_traffic(sock)
    return time.monotonic() - (ago[1] if ago else 0)


def _last_traffic(sock: socket.socket) -> tuple[float, float] | None:
    """How many seconds ago data was last sent, and received.

    The kernel notes both as they happen, so the time that we took to come and look is not in it.
    WSL 1 and qemu-user have no TCP_INFO, or too short a one, so there the clock must do.
    """
    try:
        info = sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
        sent_ms_ago, received_ms_ago = _TCP_INFO.unpack(info)
    except (OSError, struct.error):
        return None
    return sent_ms_ago / 1000, received_ms_ago / 1000


def explain(error: OSError, *, connecting: bool) -> FetchError:
    """Reword a socket's error for people."""
    if isinstance(error, ssl.SSLCertVerificationError):
        fault = Fault.BAD_CERTIFICATE if error.verify_code in _BEYOND_TRUST else Fault.UNTRUSTED
        return FetchError(fault, f"certificate refused: {error.verify_message}")
    cause = (error.strerror or str(error)).lower()
    if isinstance(error, ssl.SSLEOFError | ssl.SSLZeroReturnError):
        cause = "closed by the server"
    elif isinstance(error, ssl.SSLError):
        cause = (error.reason or "TLS error").lower().replace("_", " ")
        if connecting:
            return FetchError(Fault.TLS, f"TLS handshake failed: {cause}")
    if connecting:
        return FetchError(Fault.CONNECT, f"cannot connect: {cause}")
    return FetchError(Fault.LOST, f"connection lost: {cause}")


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def is_public(address: str) -> bool:
    """False for private, loopback and link-local addresses, however they are wrapped in IPv6."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if ip.is_site_local:
            return False
        embeds_ipv4 = ip in _NAT64 or int(ip) >> 32 == 0
        inner = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if embeds_ipv4 else None
        ip = ip.ipv4_mapped or ip.sixtofour or inner or ip
    return ip.is_global and not ip.is_multicast
