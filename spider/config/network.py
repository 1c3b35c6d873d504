"""What the user says of the network: the certificates to trust, and the proxies to go through."""

import os
import ssl
from contextlib import suppress
from ipaddress import ip_address, ip_network

from spider.config import values
from spider.content.urls import host_of, split_host
from spider.errors import UsageError


def read_certificates(path: str | None) -> str:
    """As PEM, whether the file is PEM or DER."""
    if not path:
        return ""
    try:
        with open(path, "rb") as file:
            data = file.read()
        pem = (
            data.decode("ascii", "ignore")
            if b"-----BEGIN" in data
            else ssl.DER_cert_to_PEM_cert(data)
        )
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except ssl.SSLError:
        raise UsageError(f"--ca-file: {path} holds no certificate") from None
    except OSError as error:
        raise UsageError(f"--ca-file: cannot read {path}: {error.strerror}") from None
    return pem


class Proxies:
    """--proxy, or else the environment's variables as curl reads them."""

    def __init__(self, proxy: str | None) -> None:
        self._by_scheme: dict[str, str] = {}  # also under "all", and the exceptions under "no"
        if proxy:
            self._by_scheme = {"all": proxy}
        elif any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ):
            from urllib.request import getproxies_environment

            self._by_scheme = getproxies_environment()

    def for_url(self, url: str) -> str | None:
        """A proxy that spider cannot use raises UsageError, but only for a URL that needs it."""
        scheme = url.partition(":")[0]
        key = scheme if scheme in self._by_scheme else "all"
        if key not in self._by_scheme or self._is_exempt(host_of(url)):
            return None
        try:
            return values.proxy(self._by_scheme[key])
        except ValueError as error:
            raise UsageError(f"{key}_proxy: {error}") from None

    def _is_exempt(self, host: str) -> bool:
        if "no" not in self._by_scheme:
            return False
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        name, entries = split_host(host)[0], self._by_scheme["no"].replace(",", " ").split()
        for entry in entries:
            with suppress(ValueError):  # one of them is a name, and not an address
                if ip_address(name) in ip_network(entry.strip("[]"), strict=False):
                    return True
        exempt = {"no": ",".join(entry.removeprefix("*.") for entry in entries)}
        return "*" in entries or any(proxy_bypass_environment(n, exempt) for n in (host, name))
