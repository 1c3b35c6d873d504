"""A copy tells nobody that it is being read. A Content-Security-Policy has the browser see to that.

Scripts still run. The one thing that a page may load from elsewhere is a frame such as a player.
"""

import re
from collections.abc import Iterable

from spider.content.links import Kind
from spider.content.urls import origin_of, www_twin
from spider.policy.trackers import PLAYERS, is_tracker

OF_FILES = "'self' file:"
_ANY_CODE = "data: blob: 'unsafe-inline' 'unsafe-eval'"
_IS_PLAIN = re.compile(r"https?://[a-z0-9.-]+(?::\d+)?").fullmatch


def policy_for(own: str, live: Iterable[tuple[str, int]], *, leaves_assets_live: bool) -> str:
    """`live` has the URL and kind of each of the page's links that leads to no copy."""
    frames, assets = {f"https://{host}" for host in PLAYERS}, set()
    for url, kind in live:
        if kind & (Kind.FRAME | Kind.ASSET) and _IS_PLAIN(origin_of(url)) and not is_tracker(url):
            if kind & Kind.FRAME:
                frames.update(_with_twin(origin_of(url)))
            elif leaves_assets_live:  # The user has chosen to read these from where they are.
                assets.add(origin_of(url))
    policy = " ".join(["default-src", own, _ANY_CODE, *sorted(assets)])
    policy += " ".join(["; frame-src", own, "data: blob:", *sorted(frames)])
    return f"{policy}; font-src * {own} data:" if assets else policy


def without_request(url: str, *, leaves_assets_live: bool) -> str:
    """For an unsaved asset of a style sheet or SVG, which can bear no policy as a file.

    CSS defines `about:invalid` as the URL that loads nothing.
    """
    return url if leaves_assets_live and not is_tracker(url) else f"about:invalid#{url}"


def _with_twin(origin: str) -> list[str]:
    """Many a host redirects to it."""
    scheme, _, host = origin.partition("://")
    return [origin, f"{scheme}://{www_twin(host)}"]
