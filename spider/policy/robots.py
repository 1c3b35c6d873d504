"""robots.txt (RFC 9309). Protego matches the rules; the rest of the RFC is ours."""

import re

AGENT = "spider"
LIFETIME = 86_400.0
MAX_SIZE = 1024 * 1024  # the RFC asks for at least 500 KiB
MAX_REDIRECTS = 5
DISALLOWED = "disallowed by robots.txt (--no-robots)"

# Protego binds us to a group named `spi`, and not to `spider/1.0`. The RFC has it the other way.
_AGENT_LINE = re.compile(r"^([ \t]*+user[- ]?agent[ \t]*+:?[ \t]*+)([\w-]++)[^\n]*+", re.I | re.M)
# It also lets `Allow: /a/index.html` allow `/a/`. With a star, the rule means just what it says.
_ALLOWS_INDEX = re.compile(r"^[ \t]*+allow[ \t]*+:[ \t]*+\S*/index\.html?(?!\S)", re.I | re.M)


class Robots:
    """The rules of one origin. They do not change once made."""

    def __init__(self, text: str, expires: float, user_agent: str = AGENT) -> None:
        self.text = text
        self.expires = expires
        self.crawl_delay = 0.0
        self.sitemaps: list[str] = []
        self._rules = None
        if text.strip():
            from protego import Protego  # many sites have no robots.txt, and this import is slow

            names = {AGENT, re.split(r"[^\w-]", user_agent.lower())[0]} - {"mozilla"}
            text = _ALLOWS_INDEX.sub(r"\g<0>*", text.replace("\r", "\n"))
            text = _AGENT_LINE.sub(
                lambda m: m[1] + (AGENT if m[2].lower() in names else "other"), text
            )
            self._rules = Protego.parse(text)
            delay = self._rules.crawl_delay(AGENT)
            self.crawl_delay = delay if delay and delay > 0 else 0.0
            self.sitemaps = list(self._rules.sitemaps)

    def allows(self, url: str) -> bool:
        return not self._rules or self._rules.can_fetch(url, AGENT)
