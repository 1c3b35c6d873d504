"""What the report tells a webmaster to fix: failures, dead links, and redirects."""

from collections import defaultdict
from dataclasses import dataclass, field

from spider.content.links import Kind
from spider.content.text import anchor_texts
from spider.db import graph, queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.mirror.pages import view_of
from spider.policy import reasons
from spider.policy.reasons import Reason
from spider.policy.states import FAILED, GONE, REDIRECT, SKIPPED
from spider.wording import command

MOST_LISTED = 1000
MOST_HOLDERS = 20_000  # of all dead links together
FEWEST_HOLDERS = 10  # for each, even beyond that
_FEWER_REQUESTS = "The site wants fewer requests. Wait a while", "--delay 2"
_CHECK_PROXY = "Check the proxy and its password", ""
_LARGER_FILE = "Allow a larger file, or leave it out with --exclude", "--max-size 10GB"
_CERTIFICATE = "Renew the certificate, or trust its issuer", "--ca-file FILE"
_SLOW_DOWNLOAD = "The download was slow. Give it more time", "--max-time 1h"
# What to do about a failure: the advice, and the flags to update with.
_ADVICE = {
    reasons.PAGE_TOO_LARGE: ("Allow a larger page", "--max-parse-size 256MiB"),
    reasons.TOO_LARGE: _LARGER_FILE,
    reasons.EXPANDS: _LARGER_FILE,
    reasons.UNTRUSTED: _CERTIFICATE,
    reasons.BAD_CERTIFICATE: _CERTIFICATE,
    reasons.LONG_WAIT: _FEWER_REQUESTS,
    reasons.BOT_CHECK: _FEWER_REQUESTS,
    reasons.WITH_PROXY: _CHECK_PROXY,
    reasons.TIMEOUT: ("The server was slow. Give it more time", "--timeout 120"),
    reasons.OVERTIME: _SLOW_DOWNLOAD,
    reasons.TOO_SLOW: _SLOW_DOWNLOAD,
    reasons.PLUGIN_FAILED: ("Mend the plug-in, and name it again", "--plugin MODULE"),
}
_ADVICE_BY_STATUS = {429: _FEWER_REQUESTS, 407: _CHECK_PROXY}


@dataclass
class Failure:
    """The URLs that the site may well have, and that we could not get, for one reason."""

    reason: Reason
    advice: str
    command: str
    total: int = 0
    rows: list[Row] = field(default_factory=list)


@dataclass
class Holder:
    row: Row
    words: list[str]  # those of its links
    by_way_of: str  # the URL that it links to, if that redirects to the dead one


@dataclass
class DeadLink:
    row: Row
    total: int = 0
    holders: list[Holder] = field(default_factory=list)

    @property
    def advice(self) -> str:
        if self.row.status in (401, 403):
            return "Open it to visitors, or remove the links."
        if self.row.reason == reasons.REDIRECT_LOOP:
            return "Break the loop in the server's rules."
        return "Correct or remove the links, or add a redirect."


class Faults:
    def __init__(self, db: CrawlDb) -> None:
        self.dead: list[DeadLink] = []
        self.redirects: list[Row] = []
        self.dead_total = self.redirect_total = 0
        self._db = db
        self._failures: dict[Reason, Failure] = {}

    @property
    def failures(self) -> list[Failure]:
        return sorted(self._failures.values(), key=lambda failure: -failure.total)

    def add(self, row: Row) -> None:
        if not row.linked or not row.kinds & ~Kind.UNSURE:
            return
        if row.incomplete and row.state != SKIPPED:
            failure = self._failure_for(row.reason or reasons.OTHER.of(""))
            failure.total += 1
            if failure.total <= MOST_LISTED:
                failure.rows.append(row)
        elif row.state in (GONE, FAILED) and not row.kinds & Kind.ASKED:
            self.dead_total += 1
            if self.dead_total <= MOST_LISTED:
                self.dead.append(DeadLink(row))
        elif row.state == REDIRECT and row.status != 200:
            self.redirect_total += 1
            if self.redirect_total <= MOST_LISTED:
                self.redirects.append(row)

    def find_holders(self) -> None:
        """Call this once all rows have been added. Each page is read once, for all its links."""
        leading_to, listed = self._leading_to_dead_links(), 0
        current = graph.outlinks(self._db) if leading_to else {}
        for id, targets in current.items():
            ids = leading_to.keys() & set(targets)
            if (
                not ids
                or not (row := queries.row_of(self._db, id))
                or row.location
                or not row.linked
            ):
                continue
            words = None
            for target in sorted(ids):
                dead, url = leading_to[target]
                dead.total += 1
                if listed < MOST_HOLDERS or dead.total <= FEWEST_HOLDERS:
                    words = words or self._words_in(row, ids)
                    dead.holders.append(Holder(row, words[target], url))
                    listed += 1
        for dead in self.dead:
            dead.holders.sort(key=lambda holder: holder.row.url)
        self.dead.sort(key=lambda dead: -dead.total)

    def _leading_to_dead_links(self) -> dict[int, tuple[DeadLink, str]]:
        """By the id of a link's target: the dead URL at its end, and its own if that differs."""
        leading_to = {dead.row.id: (dead, "") for dead in self.dead}
        sources = defaultdict[int, list[int]](list)
        for source, target in graph.redirects(self._db):
            sources[target].append(source)
        todo = list(leading_to)
        for target in todo:
            for known in self._db.by_ids(set(sources[target]) - leading_to.keys()).values():
                leading_to[known.id] = leading_to[target][0], known.url
                todo.append(known.id)
        return leading_to

    def _words_in(self, row: Row, ids: set[int]) -> dict[int, list[str]]:
        page, stored = view_of(self._db, row)
        words: dict[int, list[str]] = {id: [] for id in ids}
        for id, link in zip(stored.targets, stored.links, strict=True) if stored else ():
            if id in ids:
                words[id] += [text for text in anchor_texts(page, link) if text not in words[id]]
        return words

    def _failure_for(self, reason: Reason) -> Failure:
        if reason not in self._failures:
            advice, flags = _advice_for(reason)
            update = command("update", self._db.folder, *flags.split()).strip("`")
            self._failures[reason] = Failure(reason, advice, update)
        return self._failures[reason]


def _advice_for(reason: Reason) -> tuple[str, str]:
    for known, advice in _ADVICE.items():
        if reason.involves(known):
            return advice
    if reason.status >= 500:
        return "The server failed on these. Look in its error log", ""
    otherwise = "Check that the host is up, and can be reached from here", ""
    return _ADVICE_BY_STATUS.get(reason.status, otherwise)
