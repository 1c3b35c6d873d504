"""Which account of this machine is at the other end of a connection on loopback."""

import os
import socket
import sys
from contextlib import suppress

TRIES = 5  # A table that changes while it is read may leave a line out.


def is_ours(client: tuple[str, int], server: socket.socket, guest: int | None) -> bool:
    """Root can read the mirror anyway. A kernel that lists no sockets, as WSL 1, cannot tell."""
    port = server.getsockname()[1]
    for _ in range(TRIES):
        if (account := _account_at(client, port)) is not None:
            return account in (os.geteuid(), 0, guest)
    return _account_at(server.getsockname(), 0) is None


def _account_at(end: tuple[str, int], other_port: int) -> int | None:
    """The user id that owns a socket, by the kernel's tables of them: see proc(5)."""
    address = int.from_bytes(socket.inet_aton(end[0]), sys.byteorder)
    near, far = f"{address:08X}:{end[1]:04X}", f":{other_port:04X}"
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):  # A socket for IPv6 can speak IPv4 too.
        with suppress(FileNotFoundError), open(table) as lines:
            for _, local, remote, _, _, _, _, uid, _, inode, *_ in map(str.split, lines):
                # A socket that has been closed has no inode, and is listed as root's.
                if local.endswith(near) and remote.endswith(far) and inode != "0":
                    return int(uid)
    return None
