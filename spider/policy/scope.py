"""Which URLs belong to the crawl. A refusal names the option that lifts it, if that is safe."""

import re
from urllib.parse import unquote

from spider.config.options import Settings
from spider.config.plugins import PluginError, Plugins
from spider.config.rules import Rules
from spider.content.links import Kind
from spider.content.urls import folder_of, host_of, origin_of, split_host, target_of
from spider.policy.actions import action_in
from spider.policy.canonical import Canonical
from spider.policy.states import FAILED, QUEUED, SKIPPED, UNLINKED

MAX_URL_LENGTH = 8192

OTHER_HOST = "on another host"
OTHER_HOST_ASSET = "an asset on another host (--external-assets)"
OUTSIDE_FOLDER = "outside the seed's folder"
ELSEWHERE = (OTHER_HOST, OTHER_HOST_ASSET, OUTSIDE_FOLDER)  # these may be another seed's
TRAP = "part of a trap, such as a calendar or a repeating path (--trap-limit)"
NOFOLLOW = "its page says nofollow (--follow-nofollow)"
BY_RULES = "rejected by --url-rules"
BY_PLUGIN = "rejected by a plug-in"
ACTION = "an action, such as logging out or deleting, which spider never requests"
_NEVER_FETCHED = (
    (Kind.TRAP, TRAP),
    (Kind.ACTION, ACTION),
    (Kind.NOFOLLOW, NOFOLLOW),
    (Kind.FORM | Kind.LIVE, "a form's action or a service, which spider never calls"),
)


class Scope:
    """It grows as seeds are answered. The crawl db's lock guards it."""

    def __init__(self, settings: Settings, plugins: Plugins, rules: Rules) -> None:
        self.canonical = Canonical(settings, plugins)
        self.named_seeds: set[str] = set()  # those that the user gave
        self.seeds: set[str] = set()  # those, and the URLs that they redirect to
        self.roots: dict[str, set[str]] = {}  # the seeds' hosts, and the folders taken on each
        self.logged_in = False  # then a link could do harm in the user's name
        self._settings = settings
        self._plugins = plugins
        self._include = [re.compile(pattern) for pattern in settings.include]
        self._exclude = [re.compile(pattern) for pattern in settings.exclude]
        self._rules = rules

    def add_seed(self, url: str) -> None:
        host = host_of(url)
        self.seeds.add(url)
        self.roots.setdefault(host, set())
        if not split_host(host)[1] and self.canonical.schemes.get(host) != "https":
            self.canonical.schemes[host] = url.partition(":")[0]

    def add_root(self, url: str) -> bool:
        """A seed has turned out to be a page: take its folder. True if it was not taken yet."""
        if self.root_of(folder_of(url)):
            return False
        host = host_of(url)
        twin = host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"
        for name in self.roots.keys() & {host, twin}:  # links to the twin redirect here
            if name == host or not self.roots[name]:
                self.roots[name].add(target_of(folder_of(url)))
        return True

    def spelling_of(self, url: str) -> str:
        """The canonical form. If a plug-in raises, `verdict` will meet that again and report it."""
        try:
            return self.canonical(url)
        except PluginError:
            return url

    def has_host(self, url: str) -> bool:
        return host_of(url) in self.roots

    def root_of(self, url: str) -> str | None:
        """The widest folder taken that holds this URL."""
        roots, path = self.roots.get(host_of(url), ()), target_of(url).partition("?")[0]
        # `/docs` is how people link to `/docs/`, and the server will redirect it there.
        end = 0
        while roots and (end := f"{path}/".find("/", end) + 1):
            if (folder := f"{path}/"[:end]) in roots:
                return origin_of(url) + folder
        return None

    def verdict(self, url: str, kinds: int, depth: int) -> tuple[str, str | None]:
        """The state for a URL that is wanted for these reasons, and why, unless it is QUEUED."""
        try:
            if refusal := self._refusal(url, kinds, depth):
                return SKIPPED, refusal
            if self._plugins:  # a hook that raises for a URL fails it, in every run
                self.canonical(url)
                self._plugins.score_url(url, 0.0)
        except PluginError as error:
            return FAILED, str(error)
        return QUEUED, None

    def _refusal(self, url: str, kinds: int, depth: int) -> str | None:
        settings = self._settings
        is_seed = kinds & Kind.SEED and url in self.seeds
        is_page = not is_seed and not kinds & Kind.FREE & ~Kind.SEED
        if host_of(url) not in self.roots:
            if not kinds & Kind.ASSET:
                return OTHER_HOST
            if not settings.external_assets:
                return OTHER_HOST_ASSET
        if not kinds & Kind.FETCHED:
            return next((reason for kind, reason in _NEVER_FETCHED if kinds & kind), UNLINKED)
        if is_page and not self.root_of(url):
            return OUTSIDE_FOLDER
        if len(url) > MAX_URL_LENGTH:
            return f"a URL longer than {MAX_URL_LENGTH} characters"
        if self._exclude and _matches(self._exclude, url):
            return "excluded (--exclude)"
        if is_page and self._include and not _matches(self._include, url):
            return "not included (--include)"
        if self._rules and not next((ok for ok, rule in self._rules if rule.search(url)), False):
            return BY_RULES
        if "filter_url" in self._plugins and not self._plugins.filter_url(url):
            return BY_PLUGIN
        if url not in self.named_seeds and self._is_action(url, kinds):
            return ACTION
        if is_seed:
            return None
        if settings.max_depth is not None and depth > settings.max_depth:
            return "too many links away (--max-depth)"
        if kinds == Kind.GUESS and settings.no_guess:
            return "a guess (--no-guess)"
        return None

    def _is_action(self, url: str, kinds: int) -> bool:
        """An --include pattern that holds the action's word frees it, unless it has a token."""
        action = action_in(url, logged_in=self.logged_in, is_embedded=bool(kinds & Kind.ASSET))
        if not action:
            return False
        return action.has_token or not all(self._is_included_by(word, url) for word in action.words)

    def _is_included_by(self, word: str, url: str) -> bool:
        naming = [p for p in self._include if word in re.sub("[^a-z]", "", p.pattern.lower())]
        return _matches(naming, url)


def may_follow_seed(seed: str, target: str) -> bool:
    """A seed may redirect within its host, or to its https or www twin."""
    (name, port), (new_name, new_port) = split_host(host_of(seed)), split_host(host_of(target))
    upgraded = seed.startswith("http:") and target.startswith("https:")
    return name.removeprefix("www.") == new_name.removeprefix("www.") and (
        port == new_port or upgraded
    )


def _matches(patterns: list[re.Pattern[str]], url: str) -> bool:
    """People write patterns for the URL that they see, which may have letters for its escapes."""
    spellings = (url, unquote(url)) if "%" in url else (url,)
    return any(pattern.search(spelling) for pattern in patterns for spelling in spellings)
