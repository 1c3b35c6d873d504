"""Whether the login works, as seen by asking for pages with it and without it.

A page has a mark if its saved copy and its answer to the login share something that a visitor
does not get. The crawl db notes one such page for each host. An update looks for a mark before it
replaces anything, and again before it prunes.

The caller holds the crawl db's lock, and no other fetcher runs meanwhile.
"""

from typing import NamedTuple

from spider.config.cookies import cookies_for
from spider.config.headers import is_credential
from spider.content import types
from spider.content.urls import host_of
from spider.crawler.judge import Judge
from spider.crawler.workspace import Workspace
from spider.db import queries
from spider.fetch.asking import Asker, answer_in
from spider.policy import keys, marks
from spider.policy.disaster import Finding, is_login_page
from spider.policy.marks import Answer

MOST_PAGES, FEWEST_OF_HOST = 30, 3  # sampled in all, if the first page shows no mark
MOST_CANDIDATES = 5
PUBLIC_KEYS_KEPT = 200
MOVED = (301, 308, 404, 410)


class Sight(NamedTuple):
    """What some pages of one host have shown."""

    compared: int = 0  # pages that were answered
    marked: str = ""  # a page that has a mark
    offer: str = ""  # what that page offers with the login: to log out, to log in, or neither
    is_sure: bool = False  # The mark cannot be the work of some other cookie, such as a consent.
    lost: str = ""  # a page that was saved, and that the login no longer gets as it was
    has_moved: bool = False  # The page that had the mark is gone, or has moved, for everyone.


class LoginCheck:
    def __init__(self, space: Workspace, judge: Judge, asker: Asker) -> None:
        self.works = False  # That was seen in this run.
        self.is_in_doubt = False  # It worked once, and the site has not said whether it still does.
        self.pages_without_mark = 0
        self._space, self._db, self._judge = space, space.db, judge
        self._asker = asker

    def before_fetching(self) -> None:
        # A login that the site gives is made anew by each crawl, so it cannot be tried before.
        marked = self._db.meta.login_marks or {}
        was_given = any(mark["was_given"] for mark in marked.values())
        is_due = was_given or (self._space.access.logged_in and self._was_never_checked)
        if is_due and not self._space.settings.force:
            self._check(has_fetched=False)

    def after_fetching(self) -> None:
        if self._space.scope.may_be_logged_in:
            self._check(has_fetched=True)

    @property
    def _was_never_checked(self) -> bool:
        """As for a mirror whose first run was stopped."""
        return self._space.had_login and self._db.meta.login_marks is None

    def _check(self, *, has_fetched: bool) -> None:
        space, marked = self._space, self._db.meta.login_marks or {}
        self.works, self.is_in_doubt, self.pages_without_mark = False, False, 0
        hosts = [host for host in sorted(space.scope.hosts) if self._is_checked(host)]
        for host in hosts:
            known = marked.get(host, {})
            sight = self._look_at(host, known, max(MOST_PAGES // len(hosts), FEWEST_OF_HOST))
            if sight.marked:
                self._note_mark(host, sight)
            elif not sight.compared or (sight.has_moved and not has_fetched):
                self.is_in_doubt |= bool(known)
            elif (known or (sight.lost and self._was_never_checked)) and not space.settings.force:
                example = (
                    f"{sight.lost or known['url']} no longer shows what it showed to the login"
                )
                self._judge.hold_back(host, Finding("the login no longer works", example))
            else:
                self.pages_without_mark += sight.compared
                others = (self._db.meta.login_marks or {}).items()
                self._db.meta.login_marks = {name: mark for name, mark in others if name != host}

    def _is_checked(self, host: str) -> bool:
        space = self._space
        if self._judge.has_stopped(host):
            return False
        has_login = (
            cookies_for([host], space.credentials.cookies.all())
            or any(host_of(f"{origin}/") == host for origin in space.access.logins)
            or any(map(is_credential, space.settings.header))
        )
        return bool(has_login) or host in (self._db.meta.login_marks or {})

    def _note_mark(self, host: str, sight: Sight) -> None:
        self.works |= sight.is_sure
        self._space.make_private()
        mark = {
            "url": sight.marked,
            "offer": sight.offer,
            "is_sure": sight.is_sure,
            "was_given": self._space.access.logged_in,
        }
        self._db.meta.login_marks = (self._db.meta.login_marks or {}) | {host: mark}

    # Looking

    def _look_at(self, host: str, known: dict[str, object], most: int) -> Sight:
        """One page is mostly enough: the one that had the mark, or the nearest to the seed."""
        sample = self._sample(host, str(known.get("url", "")), most)
        offer = "" if self._space.settings.force else str(known.get("offer", ""))
        had_mark = sample[:1] == [known.get("url")] and not self._space.settings.force
        first = self._compare(sample[:1], offer, had_mark=had_mark)
        has_lost_its_offer = bool(known and first.lost and not first.marked and first.offer)
        if first.is_sure or (first.marked and known) or not first.compared or has_lost_its_offer:
            return first
        rest = self._compare(sample[1:], offer, had_mark=False)
        best = first if first.marked and not rest.is_sure else rest
        compared = first.compared + rest.compared
        return best._replace(
            compared=compared, lost=first.lost or rest.lost, has_moved=first.has_moved
        )

    def _sample(self, host: str, marked: str, most: int) -> list[str]:
        """A URL that holds a key would let a visitor in too."""
        rows = [
            row
            for row in queries.nearest_copies(self._db, host, marked)
            if self._space.scope.wants(row) and not keys.named_keys_in(row.url)
        ]
        return marks.most_unlike(((row.url, row.media or "") for row in rows), most)

    def _compare(self, urls: list[str], old_offer: str, *, had_mark: bool) -> Sight:
        visitor = self._ask_as_visitor(urls)
        copies = {url: self._copy_of(url) for url in visitor}
        found = {url: copies[url].traits - answer.traits for url, answer in visitor.items()}
        # A visitor's 404 is the least telling, since the site may simply have deleted the page.
        ranked = sorted(found, key=lambda url: (visitor[url].status == 404, -len(found[url])))
        differing = [url for url in ranked if found[url]]
        missing = [url for url in differing if visitor[url].status == 404]
        asked = list(dict.fromkeys(differing[:MOST_CANDIDATES] + missing))
        member = self._asker.ask(asked, as_visitor=False)
        lost = next(
            (url for url in member if (found[url] - member[url].traits) & marks.CERTAIN), ""
        )
        compared = len(visitor) - len(asked) + len(member)
        sight = Sight(compared, lost=lost)
        for url, answer in member.items():
            offer = next(iter(answer.traits & {marks.OFFERS_LOGOUT, marks.OFFERS_LOGIN}), "")
            # A password or a gate may still let us in when the session behind it has ended.
            if had_mark and offer == marks.OFFERS_LOGIN != old_offer:
                return Sight(compared, offer=offer, lost=url)
            if had_mark and answer.status in MOVED and visitor[url].status == answer.status:
                sight = sight._replace(has_moved=True)
            if old_offer == marks.OFFERS_LOGOUT != offer:
                continue
            if mark := self._confirmed(url, found[url] & answer.traits, answer):
                is_sure = bool(mark & marks.CERTAIN) or offer != marks.OFFERS_LOGIN
                sight = sight._replace(marked=url, offer=offer, is_sure=is_sure)
                if is_sure:
                    break
        return sight

    def _confirmed(self, url: str, mark: frozenset[str], answer: Answer) -> frozenset[str]:
        """Words may differ by chance, as a quotation of the day does, so they must do so again."""
        if is_login_page(answer.text) and marks.OFFERS_LOGOUT not in mark:
            return frozenset()  # It may say that the session has expired.
        # In this order, a site that takes turns between two texts cannot keep step.
        for as_visitor in (False, True, True, False):
            if not mark or mark & marks.CERTAIN:
                break
            again = self._asker.ask([url], as_visitor=as_visitor)
            if url in again:
                mark = mark - again[url].traits if as_visitor else mark & again[url].traits
        return mark

    def _ask_as_visitor(self, urls: list[str]) -> dict[str, Answer]:
        answers = self._asker.ask(urls, as_visitor=True)
        public = [key for answer in answers.values() for key in keys.keys_in_text(answer.text)]
        kept = dict.fromkeys([*self._db.meta.public_keys, *public])
        self._db.meta.public_keys = list(kept)[-PUBLIC_KEYS_KEPT:]
        return answers

    def _copy_of(self, url: str) -> Answer:
        row = queries.row_of(self._db, url)
        assert row
        stored = self._db.documents.get(row.id)
        data = (stored and stored.original) or b""
        return answer_in(url, data, row.content_type or "", row.media or types.BINARY)
