"""Which URLs belong to the crawl. Every refusal names the option that lifts it, if one does."""

import re
from urllib.parse import unquote

from spider.config.options import Settings
from spider.config.plugins import Plugins
from spider.config.rules import read_rules
from spider.content.links import Kind
from spider.content.types import ASSET_ENDINGS, ending_of
from spider.content.urls import folder_of, host_of, split_host, target_of
from spider.frontier import traps
from spider.frontier.canonical import Canonical

MAX_URL_LENGTH = 8192

OTHER_HOST = "on another host"
OTHER_HOST_ASSET = "an asset on another host (--external-assets)"
OUTSIDE_FOLDER = "outside the seed's folder"
ELSEWHERE = (OTHER_HOST, OTHER_HOST_ASSET, OUTSIDE_FOLDER)  # these may be another seed's
UNLINKED = "no longer linked"
TRAP = "more of a run of look-alike pages (--trap-limit)"
_NEVER_FETCHED = (
    (Kind.TRAP, TRAP),
    (Kind.NOFOLLOW, "its page says nofollow (--no-robots)"),
    (Kind.FORM | Kind.LIVE, "a form's action or a service, which spider never calls"),
)
_DESTRUCTIVE = re.compile(
    r"(?<![a-z])"
    r"(?:(?:log|sign)[-_ ]?(?:out|off)|delete|remove|destroy|unsubscribe|deactivate)(?![a-z])"
)


class Scope:
    """It grows as seeds are answered. The crawl db's lock guards it."""

    def __init__(self, settings: Settings, plugins: Plugins) -> None:
        self.canonical = Canonical(settings, plugins)
        self.seeds: set[str] = set()  # and the URLs that they redirect to
        self.roots: dict[str, list[str]] = {}  # the seeds' hosts, and the folders taken on each
        self.logged_in = False  # then a link could do harm in the user's name
        self._settings = settings
        self._plugins = plugins
        self._include = [re.compile(pattern) for pattern in settings.include]
        self._exclude = [re.compile(pattern) for pattern in settings.exclude]
        self._rules = read_rules(settings.url_rules) if settings.url_rules else []

    def add_seed(self, url: str) -> None:
        host = host_of(url)
        self.seeds.add(url)
        self.roots.setdefault(host, [])
        if not split_host(host)[1] and self.canonical.schemes.get(host) != "https":
            self.canonical.schemes[host] = url.partition(":")[0]

    def add_root(self, url: str) -> bool:
        """A seed has turned out to be a page: take its folder. True if that is news."""
        if self._in_root(url):
            return False
        self.roots[host_of(url)].append(target_of(folder_of(url)))
        return True

    def has_host(self, url: str) -> bool:
        return host_of(url) in self.roots

    def root_of(self, url: str) -> str | None:
        """The widest folder taken on this URL's host."""
        roots = self.roots.get(host_of(url))
        return url[: -len(target_of(url))] + min(roots, key=len) if roots else None

    def refusal(self, url: str, kinds: int, depth: int) -> str | None:
        """Why a URL, wanted for these reasons, is not to be fetched. May raise PluginError."""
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
        if is_page and not self._in_root(url):
            return OUTSIDE_FOLDER
        if len(url) > MAX_URL_LENGTH:
            return f"a URL longer than {MAX_URL_LENGTH} characters"
        if self._exclude and _matches(self._exclude, url):
            return "excluded (--exclude)"
        if is_page and self._include and not _matches(self._include, url):
            return "not included (--include)"
        if self._rules and not next((ok for ok, rule in self._rules if rule.search(url)), False):
            return "rejected by --url-rules"
        if "filter_url" in self._plugins and not self._plugins.filter_url(url):
            return "rejected by a plug-in"
        if is_seed:
            return None
        if settings.max_depth is not None and depth > settings.max_depth:
            return "too many links away (--max-depth)"
        if kinds == Kind.GUESS and settings.no_guess:
            return "a guess (--no-guess)"
        if self.logged_in and self._is_destructive(url, is_page):
            return "looks like logging out or deleting (--include with that word lifts this)"
        return traps.path_refusal(url) if settings.trap_limit else None

    def _in_root(self, url: str) -> bool:
        target = target_of(url)
        # `/docs` is how people link to `/docs/`, and the server will redirect it there.
        return any(target.startswith(r) or target == r[:-1] for r in self.roots[host_of(url)])

    def _is_destructive(self, url: str, is_page: bool) -> bool:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unquote(target_of(url))).lower()
        word = _DESTRUCTIVE.search(words)
        if not word or (not is_page and ending_of(url) in ASSET_ENDINGS):  # delete.png is an icon
            return False
        letters = re.sub("[^a-z]", "", word[0])
        naming = [p for p in self._include if letters in re.sub("[^a-z]", "", p.pattern.lower())]
        return not _matches(naming, url)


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
