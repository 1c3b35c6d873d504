"""One login, from the URL to the file in which it is kept."""

import asyncio
import os
import shlex
from collections.abc import Coroutine, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, TypeVar
from urllib.parse import unquote, unquote_plus

from spider.browser.chromium import Chromium, drive, open_chromium
from spider.browser.finding import what_is_lacking
from spider.config.options import PASSWORD_VARIABLE, Settings
from spider.config.seeds import Seed, read_seeds
from spider.content.urls import host_of, origin_of, www_twin
from spider.crawler.access import own_hosts
from spider.crawler.credentials import Credentials, Entry
from spider.crawler.login_file import read_login
from spider.crawler.remembered import seeds_without_db, settings_for_update
from spider.db.crawldb import CrawlDb
from spider.db.database import explaining_disk_errors, has_mirror, state_path
from spider.errors import SpiderError, UsageError
from spider.fetch.monitor import Monitor
from spider.logging_in.form import through_form
from spider.logging_in.mark import find_mark, still_has_mark
from spider.logging_in.result import BrowserState, LoginResult, Refused
from spider.logging_in.site import NamedSite
from spider.logging_in.window import has_display, through_window
from spider.policy.disaster import looks_like_login
from spider.policy.keys import named_keys_in

T = TypeVar("T")

LONGEST_LOGIN = 300  # seconds, by the form
MOST_PAGES_VISITED = 3  # that are tried for a mark
SHORTEST_SOUGHT = 8  # A shorter password may stand in a longer value by chance.


def settings_for_login(given: Settings, flags: dict[str, Any]) -> Settings:
    """A folder that has a mirror knows how to reach the site."""
    if not has_mirror(given.out):
        return replace(given, url=flags["url"])
    return settings_for_update(given.out, flags)


def check_means(settings: Settings, *, has_user: bool) -> None:
    if not (has_user or has_display()):
        raise UsageError(
            "there is no display for a window. Add --user NAME to have the form filled in. Or log"
            " in with a browser on any machine, export its cookies, and crawl with --cookies FILE"
        )
    if lacking := what_is_lacking(has_window=not has_user):
        raise UsageError(f"`spider login` needs {lacking}")
    if os.path.exists(settings.out) and not os.path.isdir(settings.out):
        raise UsageError(f"{settings.out} is a file: --out takes a folder")


def log_in(settings: Settings, monitor: Monitor, user: str, password: str) -> LoginResult:
    """By the form if there is a `user`, and otherwise in a window."""
    check_means(settings, has_user=bool(user))
    [seed] = read_seeds(settings.url, None)
    with _holding_folder(settings, seed) as site:
        if not user:
            monitor.say("Log in, or pass the gate, in the window that opens. Then close it.")
        entry = _drive(_log_in(site, user, password) if user else _by_hand(site))
        _keep(site, entry)
    flags = [
        word
        for name in ("ca_file", "user_agent")
        if (value := getattr(site.settings, name)) != getattr(Settings(), name)
        and name not in settings.remembered
        for word in (f"--{name.replace('_', '-')}", value)
    ]
    if any(map(site.holds, seeds_without_db(settings.out))):
        return LoginResult(entry.page, shlex.join(["spider", "update", settings.out, *flags]))
    start = f"{origin_of(site.url)}/" if site.is_its_form else site.url
    return LoginResult(entry.page, shlex.join(["spider", start, "--out", settings.out, *flags]))


def renew(settings: Settings, monitor: Monitor, password: str) -> None:
    """Before a crawl: log in again, if the login was made by --user and has lapsed."""
    entries = [Entry(*each) for each in read_login(settings.out).get("entries", {}).values()]
    entries = [entry for entry in entries if entry.user]
    if not entries or settings.repair or settings.cookies:
        return
    if entries[1:]:
        monitor.say(
            f"{PASSWORD_VARIABLE} is not used, since the folder has logins to several sites."
        )
    elif lacking := what_is_lacking():
        monitor.say(f"{PASSWORD_VARIABLE} is not used, since logging in needs {lacking}")
    else:
        with _holding_folder(settings, Seed(entries[0].url)) as site:
            _renew(site, entries[0], monitor, password)


def _renew(site: NamedSite, old: Entry, monitor: Monitor, password: str) -> None:
    """Only a refusal ends the run. If the site is down, the crawl is the one to say so."""
    try:
        new = _drive(_log_in(site, old.user, password, unless_it_has=old))
    except Refused:
        raise
    except SpiderError as error:
        monitor.say(f"Could not log in again: {error}")
        return
    _keep(site, new)
    if new is not old:
        monitor.say(f"The login had lapsed, so spider has logged in again as {old.user}.")


@contextmanager
def _holding_folder(settings: Settings, seed: Seed) -> Iterator[NamedSite]:
    """A crawl that ran meanwhile would write its own login over ours."""
    with explaining_disk_errors(settings.out), ExitStack() as cleanup:
        hosts = [host_of(seed.url), www_twin(host_of(seed.url))]
        if has_mirror(settings.out):
            db = cleanup.enter_context(CrawlDb(settings.out, write=True))
            with db.lock:
                hosts = own_hosts(db, settings, [seed])
        yield NamedSite(seed.url, settings, Credentials(settings, [seed], hosts, []))


def _drive(work: Coroutine[Any, Any, T]) -> T:
    from playwright.async_api import Error

    try:
        return drive(work)
    except Error as error:  # Its later lines may repeat what was typed.
        raise SpiderError(f"the browser failed: {error.message.splitlines()[0]}") from None
    except TimeoutError:
        raise SpiderError(f"the login took over {LONGEST_LOGIN // 60} minutes") from None


async def _log_in(
    site: NamedSite, user: str, password: str, unless_it_has: Entry | None = None
) -> Entry:
    async with open_chromium([]) as chromium, asyncio.timeout(LONGEST_LOGIN):
        if unless_it_has and await still_has_mark(chromium, site, unless_it_has):
            return unless_it_has
        state = _without(password, await through_form(chromium, site, user, password))
        if entry := await _confirm(chromium, site, state, is_by_password=True):
            return entry._replace(user=user)
    raise Refused(
        f"the site shows the same with the login of {user!r} as without. The password may be"
        " wrong, or the site may want a code too: leave out --user to log in by hand"
    )


async def _by_hand(site: NamedSite) -> Entry:
    state = await through_window(site)
    async with open_chromium([]) as chromium:
        # A site may tie what it has given to the browser that it gave it to.
        for user_agent in (site.settings.user_agent, state.user_agent):
            site.settings = replace(site.settings, user_agent=user_agent)
            if entry := await _confirm(chromium, site, state, is_by_password=False):
                return entry
    raise SpiderError(
        f"{host_of(site.url)} shows the same with what the window has left as without, so nothing"
        " was kept. Close the window only once you see the pages that you want"
    )


async def _confirm(
    chromium: Chromium, site: NamedSite, state: BrowserState, *, is_by_password: bool
) -> Entry | None:
    site.credentials.replace_login(host_of(site.url), state.cookies, state.storage)
    front = f"{origin_of(site.url)}/"
    visited = [url for url in state.pages if site.holds(url) and not named_keys_in(url)]
    seeds = [url for url in seeds_without_db(site.settings.out) if site.holds(url)]
    pages = [*seeds[:1], site.url, front, *visited[:MOST_PAGES_VISITED]]
    pages.sort(key=looks_like_login)
    entry = await find_mark(
        chromium, site, list(dict.fromkeys(pages)), is_by_password=is_by_password
    )
    site.is_its_form |= bool(entry and entry.page == front)
    return entry


def _without(password: str, state: BrowserState) -> BrowserState:
    """Some sites put the password itself into a cookie, or into local storage."""

    def has_it(value: str | None) -> bool:
        spellings = {value or "", unquote(value or ""), unquote_plus(value or "")}
        is_in_it = any(password in each for each in spellings) and len(password) >= SHORTEST_SOUGHT
        return is_in_it or password in spellings

    cookies = [cookie for cookie in state.cookies if not has_it(cookie.value)]
    storage = {
        origin: {name: value for name, value in items.items() if not has_it(value)}
        for origin, items in state.storage.items()
    }
    return state._replace(cookies=cookies, storage=storage)


def _keep(site: NamedSite, entry: Entry) -> None:
    os.makedirs(state_path(site.settings.out, ""), 0o700, exist_ok=True)
    site.credentials.entries.pop(www_twin(host := host_of(site.url)), None)
    site.credentials.entries[host] = entry
    site.credentials.save()
