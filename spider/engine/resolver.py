"""Names to addresses. dnspython blocks, so it runs on threads of its own, which post back."""

import functools
import io
import math
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from spider.engine.loop import Loop
from spider.engine.messages import Fault, FetchError, unexpected
from spider.engine.network import is_address
from spider.engine.pool import WorkerPool

if TYPE_CHECKING:
    import dns.name
    import dns.resolver

Answer = list[str] | FetchError

HOSTS_FILE, RESOLV_CONF = "/etc/hosts", "/etc/resolv.conf"
THREADS = 16
TIMEOUT, ATTEMPTS = 5.0, 2  # for each server, as in glibc, unless resolv.conf says otherwise
IPV6_TIMEOUT = 1.0  # once IPv4 has answered: some name servers never answer for AAAA
_IS_NAME_OR_OPTION = re.compile(r"(?!.{254})(?:[\w:-]{1,63}(?:\.|\Z))+", re.A).fullmatch


class Names:
    """The blocking part. It changes nothing once built, so any thread may use it."""

    def __init__(self, nameserver: tuple[str, int] | None = None) -> None:
        self._nameserver = nameserver
        self._hosts: dict[str, list[str]] = {}
        with suppress(OSError), open(HOSTS_FILE, errors="replace") as lines:
            for line in lines:
                address, *names = line.partition("#")[0].lower().split() or [""]
                for name in names:
                    self._hosts.setdefault(name, []).append(address)

    def local(self, host: str) -> list[str]:
        """The addresses that need no name server. dnspython knows none of these."""
        name = host.removesuffix(".")
        if is_address(host):
            return [host]
        if listed := [address for address in self._hosts.get(name, ()) if is_address(address)]:
            return listed
        *labels, last = name.split(".")
        return ["127.0.0.1", "::1"] if last == "localhost" and all(labels) else []  # RFC 6761

    def look_up(self, host: str) -> tuple[Answer, float]:
        """The answer, and the seconds for which it holds."""
        if local := self.local(host):
            return local, math.inf
        import dns.exception  # slow to import, and many crawls never need it
        import dns.name
        import dns.resolver

        cause = "no such host name"
        try:
            for name in self._names_to_try(dns.name.from_text(host, None)):
                try:
                    addresses, ttl = self._addresses_of(name)
                except dns.resolver.NXDOMAIN:
                    continue
                except dns.resolver.NoNameservers:  # they failed, perhaps only for this suffix
                    cause = "the name server gave no answer"
                    continue
                if addresses:
                    return addresses, ttl
                cause = "the name has no address"
        except (dns.exception.Timeout, OSError):
            cause = "the name server gave no answer"
        except dns.exception.DNSException:
            cause = "not a valid host name"
        return FetchError(Fault.DNS, f"DNS: {cause}"), 0.0

    def _names_to_try(self, name: "dns.name.Name") -> list["dns.name.Name"]:
        """In glibc's order. dnspython's own search would end at the first empty answer."""
        from dns.name import NameTooLong, root

        if name.is_absolute():
            return [name]
        searched = []
        for suffix in self._dns.search or [self._dns.domain]:
            with suppress(NameTooLong):
                searched.append(name + suffix)
        ndots = 1 if self._dns.ndots is None else self._dns.ndots
        names = [name + root, *searched] if len(name) > ndots else [*searched, name + root]
        return list(dict.fromkeys(names))

    def _addresses_of(self, name: "dns.name.Name") -> tuple[list[str], float]:
        from dns.exception import DNSException

        answers = [self._dns.resolve(name, "A", raise_on_no_answer=False)]
        if answers[0].rrset:
            with suppress(DNSException, OSError):
                answers.append(self._dns.resolve(name, "AAAA", lifetime=IPV6_TIMEOUT))
        else:
            answers = [self._dns.resolve(name, "AAAA", raise_on_no_answer=False)]
        addresses = [record.address for answer in answers for record in answer]
        return addresses, min(answer.expiration for answer in answers) - time.time()

    @functools.cached_property
    def _dns(self) -> "dns.resolver.Resolver":
        import dns.resolver

        resolver = dns.resolver.Resolver(configure=False)
        resolver.timeout, attempts = TIMEOUT, ATTEMPTS
        if self._nameserver:
            resolver.port = self._nameserver[1]
            resolver.nameservers = [self._nameserver[0]]
        else:
            resolver.read_resolv_conf(io.StringIO(lines := _sound_lines_of(RESOLV_CONF)))
            named = re.findall(r"^options.* attempts:([1-5])\b", lines, re.M)
            attempts = int(named[-1]) if named else attempts
        # dnspython would give up on a name after 5 s, before the second server has been asked.
        resolver.lifetime = resolver.timeout * attempts * len(resolver.nameservers)
        return resolver


def _sound_lines_of(resolv_conf: str) -> str:
    """glibc passes over a line that it cannot read, and dnspython would refuse the whole file."""
    servers: list[str] = []
    others = []
    with suppress(OSError), open(resolv_conf, encoding="latin-1") as lines:
        for line in lines:
            key, *values = re.split("[#;]", line)[0].split() or [""]
            if key == "nameserver":
                servers += filter(is_address, values[:1])
            elif key in ("search", "domain", "options"):
                others.append(" ".join([key, *filter(_IS_NAME_OR_OPTION, values)]))
    # With no server named, glibc asks this machine.
    return "\n".join([f"nameserver {server}" for server in servers or ["127.0.0.1"]] + others)


class Resolver:
    """Asks once per host and TTL. It belongs to the loop's thread."""

    def __init__(self, loop: Loop, names: Names, on_error: Callable[[Exception], None]) -> None:
        self.names = names
        self._loop = loop
        self._on_error = on_error
        self._cache: dict[str, tuple[list[str], float]] = {}
        self._waiting: dict[str, list[Callable[[Answer], None]]] = {}
        self._pool: WorkerPool | None = None

    def resolve(self, host: str, then: Callable[[Answer], None]) -> None:
        if host not in self._cache and (local := self.names.local(host)):
            self._cache[host] = list(local), math.inf
        addresses, expiry = self._cache.get(host, ([], 0.0))
        if time.monotonic() < expiry:
            then(list(addresses))
        elif host in self._waiting:
            self._waiting[host].append(then)
        else:
            self._waiting[host] = [then]
            self._pool = self._pool or WorkerPool("dns", THREADS, self._on_error, self._loop.trace)
            self._pool.submit(host, lambda: self._look_up(host))

    def demote(self, host: str, address: str) -> None:
        """`address` did not answer: try it last from now on."""
        if host in self._cache:
            self._cache[host][0].sort(key=address.__eq__)

    def close(self, *, wait: bool) -> None:
        if self._pool:
            self._pool.close(wait=wait)

    def _look_up(self, host: str) -> None:  # on a resolver thread
        try:
            answer, ttl = self.names.look_up(host)
        except Exception as error:
            answer, ttl = unexpected(error), 0.0
        self._loop.post(lambda: self._answer(host, answer, ttl))

    def _answer(self, host: str, answer: Answer, ttl: float) -> None:
        if isinstance(answer, list):
            self._cache[host] = list(answer), time.monotonic() + ttl
        for then in self._waiting.pop(host):
            then(answer)
