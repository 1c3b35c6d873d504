"""What the crawl would say to a URL that it has never seen, so that one remedy is enough."""

import math

from spider.config.options import Settings
from spider.config.plugins import Plugins
from spider.content.links import Kind
from spider.content.urls import host_of, origin_of
from spider.core.robots import Robots
from spider.db.crawldb import CrawlDb
from spider.policy import reasons
from spider.policy.canonical import Canonical, SpellingOptions
from spider.policy.reasons import Reason
from spider.policy.scope import Scope, ScopeOptions, Sighting
from spider.views.site import Site


class Foresight:
    def __init__(self, db: CrawlDb, settings: Settings) -> None:
        self.canonical = Canonical(settings.part(SpellingOptions), Plugins([]))
        self._db, self._settings = db, settings
        self._scope = Scope(settings.part(ScopeOptions), self.canonical, Plugins([]), [])
        self._scope.may_be_logged_in = db.meta.may_be_logged_in
        self._scope.twins = db.meta.twins
        self._scope.name_seeds(Site(db, None).seeds)
        self._robots: dict[str, Robots] = {}  # by origin, as the last run read them

    def refusal_of(self, url: str) -> Reason | None:
        """If a page or `spider add` asked for it."""
        _, reason = self._scope.verdict(Sighting(url, Kind.ASSET | Kind.ASKED))
        if reason or self._settings.no_robots:
            return reason
        if (origin := origin_of(url)) not in self._robots:
            text = self._db.meta.robots_text(host_of(url), origin)
            self._robots[origin] = Robots(text, math.inf, self._settings.user_agent)
        return None if self._robots[origin].allows(url) else reasons.ROBOTS
