"""The site that was named, and the way to it through our own loop."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from spider.config.network import read_certificates
from spider.config.options import Settings
from spider.config.plugins import Plugins
from spider.content.urls import origin_of
from spider.crawler.credentials import Credentials
from spider.fetch.cookies import Jars
from spider.fetch.options import FetchOptions
from spider.fetch.relay import Relay
from spider.fetch.requests import Access
from spider.policy.canonical import Canonical, SpellingOptions
from spider.policy.disaster import looks_like_login
from spider.policy.scope import may_follow_seed
from spider.policy.trackers import is_tracker


class NamedSite:
    def __init__(self, url: str, settings: Settings, credentials: Credentials) -> None:
        self.url, self.settings, self.credentials = url, settings, credentials
        # Then it is no page to start a crawl from.
        self.is_its_form = looks_like_login(url)

    def holds(self, url: str) -> bool:
        """Its host and port, or their https or www twin. Never http, if https was named."""
        is_as_safe = url.startswith("https:" if self.url.startswith("https:") else "http")
        return is_as_safe and may_follow_seed(self.url, url)

    def may_embed(self, url: str) -> bool:
        """For a URL on another host."""
        return self.settings.external_assets and not is_tracker(url)

    @contextmanager
    def relay(self, jars: Jars | None) -> Iterator[Relay]:
        """robots.txt is for crawlers. It mostly bars the form, which a person has sent us to."""
        login, settings = self.credentials, replace(self.settings, no_robots=True)
        access = Access([origin_of(self.url)], login.logins, accepted=login.certificates)
        access.certificates = read_certificates(settings.ca_file)
        if jars is login.jars:
            access.tokens, access.logged_in, access.may_be_logged_in = login.tokens, True, True
        canonical = Canonical(settings.part(SpellingOptions), Plugins([]))
        relay = Relay(FetchOptions.of(settings), canonical, access, jars)
        with relay.running():
            yield relay
