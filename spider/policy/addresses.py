"""A public site must not be able to point the crawler at the user's own network."""

from collections.abc import Collection, Mapping


def may_be_private(host: str, named: Collection[str], is_public: Mapping[str, bool]) -> bool:
    """Whether `host` may be reached at a private, loopback or link-local address.

    `named` are the hosts that the user gave, and `is_public` says where those were found. A named
    host may be private until it has been seen in public. Any other host is reached only because a
    site said so, and may be private only if all the sites are.
    """
    if host in named:
        return not is_public.get(host, False)
    return bool(is_public) and not any(is_public.values())
