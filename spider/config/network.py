"""What the user says of the network: the certificates to trust, and the proxies to go through."""

import os
import ssl

from spider.config import values
from spider.config.options import Settings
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


def read_proxies(settings: Settings) -> dict[str, str]:
    """By scheme, and the exceptions under "no"."""
    if settings.proxy:
        return {"http": settings.proxy, "https": settings.proxy}
    if not any(name.lower() in ("http_proxy", "https_proxy") for name in os.environ):
        return {}
    from urllib.request import getproxies_environment

    proxies = getproxies_environment()
    for scheme in proxies.keys() & {"http", "https"}:
        try:
            proxies[scheme] = values.proxy(proxies[scheme])
        except ValueError as error:
            raise UsageError(f"{scheme}_proxy: {error}") from None
    return proxies
