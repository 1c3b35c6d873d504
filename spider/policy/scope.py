"""Which URLs belong to the crawl, and the reason for each that does not."""

import re
from typing import NamedTuple, Protocol
from urllib.parse import unquote

from spider.config.plugins import PluginError, Plugins
from spider.config.rules import Rules
from spider.content import types
from spider.content.links import Kind
from spider.content.urls import (
    host_of,
    origin_of,
    split_host,
    target_of,
    top_folder_of,
    with_tidy_escapes,
    www_twin,
)
from spider.policy import reasons
from spider.policy.actions import TOKEN, is_plain_page, signs_in
from spider.policy.buttons import flips_a_switch
from spider.policy.canonical import Canonical
from spider.policy.clutter import is_form_or_service
from spider.policy.opinions import Opinion
from spider.policy.parts import is_id, parts_of
from spider.policy.reasons import Reason
from spider.policy.selection import Selection
from spider.policy.states import FAILED, QUEUED, SKIPPED
from spider.policy.trackers import is_tracker
from spider.policy.verbs import words_of
from spider.policy.words import Sense

MAX_URL_LENGTH = 8192

# For a URL that no link wants fetched. The first that applies is its reason.
_BY_OPINION = (
    (Opinion.TRAP, reasons.TRAP),
    (Opinion.ACTS, reasons.ACTION),
    (Opinion.PRESSED, reasons.PRESSED),
    (Opinion.NOFOLLOW, reasons.NOFOLLOW),
)
_BY_KIND = (
    (Kind.ACTION, reasons.ACTION),
    (Kind.FORM | Kind.LIVE, reasons.FORM),
    (Kind.ROUTE, reasons.ROUTE),
    (Kind.MENTION, reasons.MENTION),
)
_FEED = re.compile(r"/(?:feed|rss2?|atom)(?:/|\.xml|\.php)?\Z|/index\.xml\Z|[?&]feed=")


class ScopeOptions(NamedTuple):
    host: list[str]
    whole_host: bool
    external_assets: bool
    include: list[str]
    exclude: list[str]
    accept: list[str]
    reject: list[str]
    max_depth: int | None
    no_guess: bool
    keep_clutter: bool
    keep_visitor_ids: bool
    trap_limit: int


class Sighted(Protocol):
    """A URL, with what the links to it have said. Rows and the cache's entries are such."""

    @property
    def url(self) -> str: ...
    @property
    def kinds(self) -> int: ...
    @property
    def opinions(self) -> int: ...
    @property
    def depth(self) -> int: ...


class Sighting(NamedTuple):
    """For asking what the verdict would be."""

    url: str
    kinds: int
    opinions: int = 0
    depth: int = 0


class Scope:
    """It grows as seeds are answered. The crawl db's lock guards it."""

    def __init__(
        self, options: ScopeOptions, canonical: Canonical, plugins: Plugins, rules: Rules
    ) -> None:
        self.canonical = canonical
        self.selection = Selection(options.accept, options.reject)
        self.named_seeds: set[str] = set()  # those that the user gave
        self.seeds: set[str] = set()  # those, and the URLs that they redirect to
        self.hosts: set[str] = set()  # the seeds'
        # By name without www, once it is known: whether that and its twin are one site.
        self.twins: dict[str, bool] = {}
        self.caseless_hosts: set[str] = set()  # their servers ignore letter case
        # Other hosts whose pictures it embeds, and folders outside the seeds' with its documents
        self.file_places: set[str] = set()
        self.may_be_logged_in = False  # then a link could do harm in the user's name
        self._folders: dict[str, set[str]] = {}  # those taken on each host, by its name without www
        self._named_hosts: set[str] = set()
        self._added_hosts = [host for hosts in options.host for host in hosts.split(",")]
        self.options = options
        self._plugins = plugins
        self._include = [re.compile(pattern) for pattern in options.include]
        self._exclude = [re.compile(pattern) for pattern in options.exclude]
        self._rules = rules

    def name_seeds(self, urls: list[str]) -> list[str]:
        """Returns them as this crawl spells them, which depends on all of them together."""
        self._named_hosts = set(map(host_of, urls))
        for url in urls:
            self.add_seed(url)
        spelt = list(map(self.spelling_of, urls))
        for url in spelt:
            self.add_seed(url)
        self.named_seeds = set(spelt)
        return spelt

    def add_seed(self, url: str) -> None:
        host = host_of(url)
        self.seeds.add(url)
        self.hosts.add(host)
        self._folders.setdefault(_site(host), {"/"} if self.options.whole_host else set())
        if not split_host(host)[1] and self.canonical.schemes.get(host) != "https":
            self.canonical.schemes[host] = url.partition(":")[0]
        self.prefer(host)

    def prefer(self, host: str) -> bool:
        """From now on, its www twin is spelt as this host. True if that is a change.

        Twins stay apart until they are known to be one site, and if the user has named them both.
        """
        twin, twins = www_twin(host), self.canonical.twins
        are_apart = {host, twin} <= self._named_hosts or {host, twin} & {*self._added_hosts}
        if are_apart or not self.twins.get(_site(host)) or twins.get(twin) == host:
            return False
        twins.pop(host, None)
        twins[twin] = host
        return True

    def learn_twin(self, host: str, *, is_same: bool) -> None:
        """`host` is the one of the two that is not to be preferred."""
        self.twins[_site(host)] = is_same
        self.prefer(www_twin(host))

    def is_untested_twin(self, host: str) -> bool:
        return self._is_twin(host) and _site(host) not in self.twins

    def _is_twin(self, host: str) -> bool:
        return host not in self.hosts and www_twin(host) in self.hosts and not self._is_added(host)

    def add_folder(self, folder: str) -> bool:
        """True if it was not taken yet."""
        if self.root_of(folder):
            return False
        self._folders.setdefault(_site(host_of(folder)), set()).add(target_of(folder))
        return True

    def spelling_of(self, url: str) -> str:
        """The canonical form. If a plug-in raises, `verdict` will meet that again and report it."""
        try:
            return self.canonical(url)
        except PluginError:
            return with_tidy_escapes(url)

    def has_host(self, url: str) -> bool:
        return _site(host := host_of(url)) in self._folders or self._is_added(host)

    def root_of(self, url: str) -> str | None:
        """The widest folder taken that holds this URL."""
        host = host_of(url)
        if self._is_added(host):
            return origin_of(url) + "/"
        folders = self._folders.get(_site(host), ())
        # `/docs` is how people link to `/docs/`, and the server will redirect it there.
        path, end = target_of(url).partition("?")[0] + "/", 0
        while folders and (end := path.find("/", end) + 1):
            if path[:end] in folders:
                return origin_of(url) + path[:end]
        return self.root_in_any_case(url) if host in self.caseless_hosts else None

    def root_in_any_case(self, url: str) -> str | None:
        path = f"{target_of(url).partition('?')[0]}/".lower()
        folders = self._folders.get(_site(host_of(url)), ())
        holding = [folder for folder in folders if path.startswith(folder.lower())]
        return origin_of(url) + min(holding) if holding else None

    def admits_page(self, url: str, kinds: int) -> bool:
        """For a URL that has turned out to be a page, though it may have passed for a file."""
        return bool(kinds & Kind.FREE or self.root_of(url))

    def wants(self, sighted: Sighted) -> bool:
        return self.verdict(sighted)[0] == QUEUED

    def verdict(self, sighted: Sighted) -> tuple[str, Reason | None]:
        """The URL's state, and the reason unless that is QUEUED."""
        url = sighted.url
        try:
            if refusal := self._refusal(url, sighted.kinds, sighted.opinions, sighted.depth):
                return SKIPPED, refusal
            if self._plugins.hooks:  # a hook that raises for a URL fails it, in every run
                self.canonical(url)
                self._plugins.score_url(url, 0.0)
        except PluginError as error:
            return FAILED, reasons.PLUGIN_FAILED.of(str(error))
        return QUEUED, None

    def _refusal(self, url: str, kinds: int, opinions: int, depth: int) -> Reason | None:
        options = self.options
        is_seed = kinds & Kind.SEED and url in self.seeds
        is_page = not is_seed and not kinds & Kind.FREE & ~Kind.SEED
        if not self.has_host(url):
            if refusal := self._refusal_elsewhere(url, kinds):
                return refusal
        elif (host := host_of(url)) not in self.hosts and kinds & Kind.FETCHED:
            if self.is_untested_twin(host):
                return None if kinds & Kind.PROBE else reasons.UNTESTED_TWIN
            is_apart = self._is_twin(host) and not self.twins[_site(host)]
            if is_apart and not kinds & (Kind.ASSET | Kind.GUESS):
                return reasons.OTHER_HOST
        if not kinds & Kind.FETCHED:
            return _why_unwanted(kinds, opinions)
        is_outside = is_page and not self.root_of(url)
        if is_outside and not (_is_attachment(url, kinds) or self._is_among_files(url, kinds)):
            return reasons.OUTSIDE_FOLDER
        if len(url) > MAX_URL_LENGTH:
            return reasons.URL_TOO_LONG.of(MAX_URL_LENGTH)
        if self._exclude and _matches(self._exclude, url):
            return reasons.EXCLUDED
        if is_page and self._include and not _matches(self._include, url):
            return reasons.NOT_INCLUDED
        if self._rules and not next((ok for ok, rule in self._rules if rule.search(url)), False):
            return reasons.BY_RULES
        if "filter_url" in self._plugins.hooks and not self._plugins.filter_url(url):
            return reasons.BY_PLUGIN
        if url not in self.named_seeds and self._is_action(url, kinds, opinions):
            return reasons.ACTION
        if is_seed:
            return None
        if self.selection.is_choosy and not kinds & Kind.SITEMAP and self.selection.rules_out(url):
            return reasons.UNWANTED
        # A redirect may lead through a login that only sets a cookie.
        may_be_clutter = is_page and not (options.keep_clutter or kinds & Kind.REDIRECTED)
        if may_be_clutter and not types.is_static(url) and is_form_or_service(url):
            return reasons.CLUTTER
        if options.max_depth is not None and depth > options.max_depth:
            return reasons.TOO_DEEP
        if options.no_guess and not kinds & Kind.FETCHED & ~(Kind.GUESS | Kind.SCRIPTED):
            return reasons.NO_GUESS
        if opinions & Opinion.HELD and not self._is_included_by(_name_in(url), url):
            return reasons.HELD
        if opinions & Opinion.LEFT:
            return reasons.LEFT
        return None

    def _refusal_elsewhere(self, url: str, kinds: int) -> Reason | None:
        """Another host gives what our pages embed, and the files that the site keeps there."""
        is_embedded = kinds & (Kind.ASSET | Kind.GUESS)
        if not (is_embedded or self._is_among_files(url, kinds)):
            return reasons.OTHER_HOST
        if is_tracker(url):
            return reasons.TRACKER
        if not self.options.external_assets:
            return reasons.OTHER_HOST_ASSET if kinds & Kind.ASSET else reasons.OTHER_HOST
        return None

    def _is_among_files(self, url: str, kinds: int) -> bool:
        is_file = kinds & Kind.ATTACHMENT or types.ending_of(url) in types.DOWNLOAD_ENDINGS
        if not (is_file and kinds & (Kind.PAGE | Kind.SCRIPTED)):
            return False
        return bool(kinds & Kind.REDIRECTED) or self._place_of(url) in self.file_places

    def learn_file_place(self, url: str, kinds: int) -> str | None:
        """For a URL that is wanted. Returns where the site keeps its files, if that is news."""
        if self.has_host(url):
            shows_it = _is_attachment(url, kinds) and not self.root_of(url)
        else:
            shows_it = kinds & (Kind.ASSET | Kind.SCRIPT | Kind.STYLE) == Kind.ASSET
        if not shows_it or (place := self._place_of(url)) in self.file_places:
            return None
        self.file_places.add(place)
        return place

    def _place_of(self, url: str) -> str:
        return top_folder_of(url) if self.has_host(url) else f"{origin_of(url)}/"

    def _is_added(self, host: str) -> bool:
        """A --host without a port stands for any."""
        if not self._added_hosts:
            return False
        spellings = {each for name in (host, _site(host)) for each in (name, _without_port(name))}
        return any(
            name == _site(added) or (added[0] == "*" and f".{name}".endswith(added[1:]))
            for added in self._added_hosts
            for name in spellings
        )

    def _is_action(self, url: str, kinds: int, opinions: int) -> bool:
        """An --include pattern that holds the action's word frees it, unless it has a token."""
        is_button = kinds & Kind.FETCHED == Kind.SCRIPTED
        if is_button and (opinions & Opinion.ACTS or flips_a_switch(url)):
            return True
        # A script needs no login to act, so it is held to the rule for one.
        is_scripted = is_button or bool(kinds & Kind.ASKED and kinds & Kind.REDIRECTED)
        is_embedded = kinds & (Kind.ASSET | Kind.ASKED) == Kind.ASSET
        logged_in = self.may_be_logged_in or is_scripted
        if not logged_in and is_plain_page(url):
            return False
        signs = signs_in(url, logged_in=logged_in, is_embedded=is_embedded)
        if opinions & Opinion.TITLED:
            signs = [sign for sign in signs if sign.sense >= Sense.CHANGES]
        return any(sign == TOKEN or not self._is_included_by(sign.word, url) for sign in signs)

    def _is_included_by(self, word: str, url: str) -> bool:
        naming = [p for p in self._include if word in "".join(words_of(p.pattern))]
        return _matches(naming, url)


def may_follow_seed(seed: str, target: str) -> bool:
    """A seed may redirect within its host, or to its https or www twin."""
    (name, port), (new_name, new_port) = split_host(host_of(seed)), split_host(host_of(target))
    upgraded = seed.startswith("http:") and target.startswith("https:")
    return name.removeprefix("www.") == new_name.removeprefix("www.") and (
        port == new_port or upgraded
    )


def _why_unwanted(kinds: int, opinions: int) -> Reason:
    found = [reason for opinion, reason in _BY_OPINION if opinions & opinion]
    found += (reason for kind, reason in _BY_KIND if kinds & kind)
    return found[0] if found else reasons.UNLINKED


def _site(host: str) -> str:
    return host.removeprefix("www.")


def _without_port(host: str) -> str:
    return host if split_host(host)[1] is None else host.rpartition(":")[0]


def _is_attachment(url: str, kinds: int) -> bool:
    """A picture, document, recording or feed that a page links to, and not only a sitemap."""
    if not kinds & (Kind.PAGE | Kind.SCRIPTED):
        return False
    has_ending = types.ending_of(url) in types.ATTACHMENT_ENDINGS
    return has_ending or bool(kinds & Kind.ATTACHMENT or _FEED.search(url))


def _name_in(url: str) -> str:
    """What the user calls it by, as `kphp` for /k.php?z=3 and `open` for /notes/3/open."""
    parts = parts_of(url)
    names = [segment for segment in parts.segments if not is_id(segment)]
    return "".join(words_of(names[-1] if names else "".join(dict(parts.parameters))))


def _matches(patterns: list[re.Pattern[str]], url: str) -> bool:
    """People write patterns for the URL that they see, which may have letters for its escapes."""
    spellings = (url, unquote(url)) if "%" in url else (url,)
    return any(pattern.search(spelling) for pattern in patterns for spelling in spellings)
