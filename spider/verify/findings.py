"""Gathers what a verification finds, and works out the one command that mends it."""

import time
from collections.abc import Callable
from contextlib import suppress
from enum import Enum

from spider.crawler.known_secrets import has_had_login, known_secrets
from spider.crawler.remembered import settings_for_update
from spider.db.crawldb import CrawlDb
from spider.db.database import state_path
from spider.db.rows import Row
from spider.policy import reasons
from spider.policy.reasons import Reason
from spider.policy.states import SKIPPED
from spider.views.records import timestamp
from spider.views.verdict import Fault, Note, Verification
from spider.wording import command

MOST_EXAMPLES = 20
NEVER_SEEN = "the crawl has not come across it"

Progress = Callable[[int, int], None]  # how many are done, and of how many


class Aside(Enum):
    """Why something counts for nothing in the verdict. Each value is its heading."""

    BROKEN_ON_SITE = "Broken or refused on the site itself"
    LIVE_ONLY = "Never requested by spider: actions, forms, services and trackers"
    NEEDS_LOGIN = "Behind a login that the crawl did not have"
    SEARCH = "Searches that only the site's own server can answer"
    EVER_NEW = "Requests whose address is new each time, as a counter's is"
    THROWS_ANYWAY = "Pages with a script that throws, though they lack nothing"
    EMPTY_ANYWAY = "Pages that stay empty, though they lack nothing that the site has"
    NOT_TRIED = "Pages that Chromium could not get through"
    NOT_COMPARED = "Pages that could not be compared with the site"
    LEFT_OUT = "Linked pages that the crawl left out, for reasons that `spider status` gives"
    FRAMES = "Frames of other sites, which were not tried"
    NO_SUCCESS = "Lines of the log that are no GET with success"
    UNREAD = "Lines that could not be read"
    ELSEWHERE = "Hits on other hosts"


_LIVE_ONLY = (
    *(reasons.ACTION, reasons.HELD, reasons.PRESSED, reasons.FORM, reasons.TRACKER),
    *(reasons.PRIVATE_ADDRESS, reasons.LIVE_STREAM, reasons.SEEMS_LIVE, reasons.NO_CONTENT),
)
_BROKEN_ON_SITE = (
    *(reasons.WRONG_GUESS, reasons.ANSWERED_BY_PAGE, reasons.CLOSED_HOST, reasons.WRONG_SCHEME),
    reasons.URL_TOO_LONG,
)
# With these, `spider add` fetches what an option has kept out. The folder does not remember them.
_LIFTED_BY = {
    reasons.EXCLUDED.code: ("--exclude", ""),
    reasons.UNWANTED.code: ("--accept", "", "--reject", ""),
    reasons.NOT_KEPT.code: ("--accept", "", "--reject", ""),
    reasons.TOO_LARGE.code: ("--max-size", "none"),
    reasons.OTHER_HOST_ASSET.code: ("--external-assets",),
}


def aside_for(row: Row | None) -> Aside | None:
    """For a URL that has no copy. None if that is the mirror's fault."""
    if not row or not row.reason or row.waiting:
        return None
    if row.reason.involves(*_LIVE_ONLY):
        return Aside.LIVE_ONLY
    # A 500 is a page's own fault. After any other failure, the site may well answer another time.
    has_answered = row.state != SKIPPED and row.status and (not row.incomplete or row.status == 500)
    return Aside.BROKEN_ON_SITE if has_answered or row.reason.involves(*_BROKEN_ON_SITE) else None


def why_lacking(row: Row | None) -> str:
    if not row:
        return NEVER_SEEN
    return str(row.reason) if row.reason and not row.waiting else "the crawl has yet to fetch it"


class Findings:
    """It belongs to one thread at a time."""

    def __init__(self, db: CrawlDb, mode: str) -> None:
        self.verification = Verification(mode, db.history.last_run(), timestamp(time.time()) or "")
        self.source: str | None = None  # the list to add from, if not one of our own
        self._folder, self._had_login = db.folder, has_had_login(db)
        self._secrets = known_secrets(db)
        self._faults: dict[tuple[str, str], Fault] = {}
        self._asides: dict[Aside, dict[str, None]] = {}
        self._counts: dict[Aside, int] = {}
        self._advice: dict[str, None] = {}
        self._update_flags: list[str] | None = None
        self._add_flags: dict[tuple[str, ...], None] = {}
        self._to_add: dict[str, None] = {}
        self._by_robots: dict[str, None] = {}

    def fault(self, fault: Fault) -> None:
        self._faults.setdefault((fault.kind, fault.url), fault)

    def aside(self, why: Aside, example: str) -> None:
        self._asides.setdefault(why, {})[example] = None

    def count(self, why: Aside, count: int) -> None:
        if count:
            self._counts[why] = count

    def advise(self, text: str) -> None:
        self._advice[text] = None

    def mend_by_update(self, *flags: str) -> None:
        self._update_flags = sorted({*(self._update_flags or ()), *flags})

    def mend_by_browser(self) -> None:
        is_off = settings_for_update(self._folder, {}).browser is False
        self.mend_by_update(*["--browser"] * is_off)

    def mend_by_add(self, url: str, reason: Reason | None) -> None:
        """Unless the site's owner has kept it out, or the user may have for fear of harm."""
        if reason == reasons.ROBOTS:
            self._by_robots[url] = None
        elif reason == reasons.EXCLUDED and self._had_login:
            self.advise(
                "What --exclude keeps out stays out, since with a login it may do harm. If a URL"
                f" does none, run {command('add', self._folder, 'URL', '--exclude', '')}."
            )
        else:
            self._to_add[url] = None
            self._add_flags[_LIFTED_BY.get(reason.code, ()) if reason else ()] = None

    def conclude(self) -> Verification:
        found, masked = self.verification, self._masked
        found.faults = sorted(self._faults.values(), key=lambda each: (-each.hits, each.url))
        for fault in found.faults:
            fault.url, fault.why = masked(fault.url), masked(fault.why)
            fault.page = fault.page and masked(fault.page)
        for why in Aside:
            examples = sorted(self._asides.get(why, ()))
            if count := self._counts.get(why, len(examples)):
                shown = list(map(masked, examples[:MOST_EXAMPLES]))
                found.notes.append(Note(why.name.lower(), why.value, count, shown))
        found.remedy = self._remedy()
        if self._by_robots:
            listed = self._write_list("disallowed.txt", self._by_robots)
            self.advise(
                f"robots.txt keeps {len(self._by_robots):,} of them out. If the site is yours, run"
                f" {command('add', self._folder, '--from', listed, '--no-robots')}."
            )
        found.advice = list(self._advice)
        return found

    def _masked(self, text: str) -> str:
        return (
            self._secrets.masked_with_keys(text) if self._had_login else self._secrets.masked(text)
        )

    def _remedy(self) -> str | None:
        commands = []
        if self._update_flags is not None:
            commands.append(command("update", self._folder, "--refresh", *self._update_flags))
        if self._to_add:
            listed = self.source or self._write_list("lacking.txt", self._to_add)
            flags = [flag for flags in sorted(self._add_flags) for flag in flags]
            commands.append(command("add", self._folder, "--from", listed, *flags))
        return "; ".join(each[1:-1] for each in commands) or None

    def _write_list(self, name: str, urls: dict[str, None]) -> str:
        """A mirror that cannot be written cannot be added to either."""
        path = state_path(self._folder, name)
        with suppress(OSError), open(path, "w") as file:
            file.writelines(
                f'"{url}"\n' if url.endswith((",", ";")) else f"{url}\n" for url in urls
            )
        return path
