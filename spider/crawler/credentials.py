"""What a crawl must remember to get in again: its login, with its bounds and its trust."""

import hashlib
import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from spider.config.cookies import Cookie, cookies_for, unexpired
from spider.config.headers import is_credential
from spider.config.options import Settings
from spider.config.rules import Rules
from spider.config.seeds import Seed
from spider.content.urls import host_of, origin_of
from spider.crawler import login_file
from spider.errors import SpiderError
from spider.fetch.cookies import Jars
from spider.policy.keys import named_keys_in
from spider.policy.secrets import secrets_of
from spider.policy.storage import with_stand_ins

MOST_RETIRED = 1000


class Credentials:
    """The crawl db's lock guards all but the `jars`, which have locks of their own."""

    def __init__(
        self, settings: Settings, seeds: list[Seed], hosts: list[str], from_file: list[Cookie]
    ) -> None:
        """Only the cookies of `hosts` are taken from the file, and only theirs are kept."""
        self._folder, self._is_dry_run, self._hosts = settings.out, settings.dry_run, hosts
        self._stored = stored = login_file.read_login(settings.out)
        self._id = login_file.claim(settings.out, stored)
        # A seed's key needs the id too, as the salt of its stand-in.
        needs_file = bool(stored) or any(named_keys_in(seed.url) for seed in seeds)
        self._must_write = needs_file and not login_file.is_settled(self._folder, stored)
        self.options: dict[str, Any] = stored.get("options", {})  # see `crawler.remembered`
        self.logins: dict[str, str] = dict(stored.get("logins", {}))  # Authorization, by origin
        self.logins |= {origin_of(s.url): s.authorization for s in seeds if s.authorization}
        self.tokens: dict[str, str] = dict(stored.get("tokens", {}))  # see `policy.storage`
        # By name: the digests of those that --insecure has accepted
        self.certificates: dict[str, list[str]] = dict(stored.get("certificates", {}))
        self.may_accept_certificates = settings.insecure
        if "insecure" in settings.dropped:
            self.certificates.clear()
        self.bounds: dict[str, Any] | None = stored.get("bounds")
        self.jars = Jars.of(offered=stored.get("offered", ()))
        self.cookies = self.jars.kept
        self.cookies.add(cookies_for(hosts, [Cookie(*each) for each in stored.get("cookies", ())]))
        stored["cookies"] = [list(each) for each in self.cookies.all()]
        # The same file again must not undo what the server has set since. A new one must.
        self.cookie_file: str = stored.get("cookie_file", "")
        from_file = unexpired(from_file)
        own = cookies_for(hosts, from_file)
        if own and self.cookie_file not in (_digest(own), _digest(from_file)):
            self.cookies.add(own)
        if own:
            self.cookie_file = _digest(own)
        self._first_cookies = self.cookies.all()

    def take_storage(self, storage: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
        """Keeps the secrets of the site's own origins, and returns their storage without them."""
        public = {}
        for origin, items in storage.items():
            if host_of(f"{origin}/") in self._hosts:
                public[origin], secrets = with_stand_ins(origin, items)
                self.tokens |= secrets
        return public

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
        is_given = self.logins or self.cookie_file or self.tokens or has_header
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
