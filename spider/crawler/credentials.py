"""What a crawl must remember to get in again: its login, with its bounds and its trust."""

import hashlib
import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from spider.config.cookies import Cookie, cookies_for, unexpired
from spider.config.headers import is_credential
from spider.config.options import Settings
from spider.config.rules import Rules
from spider.config.seeds import Seed
from spider.content.urls import host_of, origin_of, www_twin
from spider.crawler import login_file
from spider.errors import SpiderError
from spider.fetch.cookies import Jars
from spider.policy.keys import named_keys_in
from spider.policy.secrets import secrets_of
from spider.policy.storage import with_stand_ins

MOST_RETIRED = 1000


class Entry(NamedTuple):
    """How `spider login` got into a site. The password is no part of it."""

    url: str
    user: str  # empty if a person did it
    page: str  # one that shows the login
    gained: list[str]  # some of the words that it has only with the login,
    lost: list[str]  # and only without


class Credentials:
    """The crawl db's lock guards all but the `jars`, which have locks of their own."""

    def __init__(
        self, settings: Settings, seeds: list[Seed], hosts: list[str], from_file: list[Cookie]
    ) -> None:
        """Only the cookies of `hosts` are taken from the file, and only theirs are kept."""
        self._folder, self._is_dry_run = settings.out, settings.dry_run
        self._stored = stored = login_file.read_login(settings.out)
        self.entries = {host: Entry(*each) for host, each in stored.get("entries", {}).items()}
        self.has_entry = not self.entries.keys().isdisjoint(hosts)
        # A login may have been made for a site that the folder has yet to be given.
        self._hosts = sorted({*hosts, *self.entries, *map(www_twin, self.entries)})
        self._id = login_file.claim(settings.out, stored)
        # A seed's key needs the id too, as the salt of its stand-in.
        needs_file = bool(stored) or any(named_keys_in(seed.url) for seed in seeds)
        self._must_write = needs_file and not login_file.is_settled(self._folder, stored)
        self.options: dict[str, Any] = stored.get("options", {})  # see `crawler.remembered`
        self.logins: dict[str, str] = dict(stored.get("logins", {}))  # Authorization, by origin
        self.logins |= {origin_of(s.url): s.authorization for s in seeds if s.authorization}
        self.tokens: dict[str, str] = dict(stored.get("tokens", {}))  # see `policy.storage`
        self.storage: dict[str, dict[str, str]] = dict(stored.get("storage", {}))  # without those
        # By name: the digests of those that --insecure has accepted
        self.certificates: dict[str, list[str]] = dict(stored.get("certificates", {}))
        self.may_accept_certificates = settings.insecure
        if "insecure" in settings.dropped:
            self.certificates.clear()
        self.bounds: dict[str, Any] | None = stored.get("bounds")
        self.jars = Jars.of(offered=stored.get("offered", ()))
        self.cookies = self.jars.kept
        kept = [Cookie(*each) for each in stored.get("cookies", ())]
        self.cookies.add(cookies_for(self._hosts, kept))
        stored["cookies"] = [list(each) for each in self.cookies.all()]
        # The same file again must not undo what the server has set since. A new one must.
        self.cookie_file: str = stored.get("cookie_file", "")
        from_file = unexpired(from_file)
        own = cookies_for(hosts, from_file)
        # A login that an earlier release stored has the digest of the whole file.
        if own and self.cookie_file not in (_digest(own), _digest(from_file)):
            self.cookies.add(own)
        if own:
            self.cookie_file = _digest(own)
        self._first_cookies = self.cookies.all()

    def take_storage(self, storage: dict[str, dict[str, str]]) -> None:
        """Only that of the site's own origins. Its secrets are parted from the rest."""
        for origin, items in storage.items():
            if host_of(f"{origin}/") in self._hosts:
                self.storage[origin], secrets = with_stand_ins(origin, items)
                self.tokens |= secrets

    def replace_login(
        self, host: str, cookies: list[Cookie], storage: dict[str, dict[str, str]]
    ) -> None:
        """Of one site. What the browser had for any other is left behind."""
        site = (host, www_twin(host))
        for jar in self.jars:
            jar.remove(cookies_for(site, jar.all()))
        self.cookies.add(cookies_for(site, cookies))
        emptied = {origin: dict[str, str]() for origin in self.storage}
        self.take_storage(
            {o: s for o, s in (emptied | storage).items() if host_of(f"{o}/") in site}
        )

    def bind(self, settings: Settings, rules: Rules, *, is_stored: bool) -> tuple[Settings, Rules]:
        """Note this run's exclusions. With a stored login, those of earlier runs hold too."""
        if is_stored and (bounds := self.bounds):
            kept = {name: bounds[name] for name in bounds.keys() - settings.dropped}
            exclude = list(dict.fromkeys([*settings.exclude, *kept.get("exclude", ())]))
            include = settings.include or kept.get("include", [])
            settings = replace(settings, exclude=exclude, include=include)
            rules = rules or [(ok, re.compile(rule)) for ok, rule in kept.get("url_rules", ())]
        self.bounds = {
            "exclude": settings.exclude,
            "include": settings.include,
            "url_rules": [[ok, rule.pattern] for ok, rule in rules],
        }
        return settings, rules

    def revert_cookies(self, hosts: Collection[str]) -> None:
        """A site that was not itself may have ended the login, or set a cookie of its own."""
        self.cookies.remove(cookies_for(hosts, self.cookies.all()))
        self.cookies.add(cookies_for(hosts, self._first_cookies))

    def save(self) -> None:
        now = self.as_stored()
        has_changed = any((now[name] or None) != (self._stored.get(name) or None) for name in now)
        if self._is_dry_run or not (has_changed or self._must_write):
            return
        # Older pages may repeat a session that has been replaced, and that still works.
        retired = secrets_of(self._stored).items() - secrets_of(now).items()
        now["retired"] = [*self._stored.get("retired", ()), *sorted(retired)][-MOST_RETIRED:]
        has_header = any(map(is_credential, self._headers))
        is_given = self.logins or self.cookie_file or self.tokens or self.entries or has_header
        # A crawl that has only a visitor's cookies must not need a home folder.
        with suppress(*() if is_given else (SpiderError,)):
            login_file.write_login(self._folder, self._id, now)
        self._stored, self._must_write = now, False

    def as_stored(self) -> dict[str, Any]:
        return {
            "logins": self.logins,
            "cookies": [list(each) for each in cookies_for(self._hosts, self.cookies.all())],
            "offered": [list(each) for each in cookies_for(self._hosts, self.jars.offered.all())],
            "tokens": dict(self.tokens),
            "storage": dict(self.storage),
            "entries": {host: list(entry) for host, entry in self.entries.items()},
            "cookie_file": self.cookie_file,
            "options": self.options,
            "certificates": dict(self.certificates),
            "bounds": self.bounds,
        }

    @property
    def _headers(self) -> list[str]:
        return list(self.options.get("header", ()))


def _digest(cookies: list[Cookie]) -> str:
    return hashlib.sha256(json.dumps(cookies).encode()).hexdigest()
