"""Looks over a finished mirror for signs that it is not what was wanted, such as a lone page."""

import re
from collections import Counter
from collections.abc import Iterator

from spider.account.facts import Facts
from spider.account.logins import with_login
from spider.account.outside import flags_to_take
from spider.account.result import CrawlWarning
from spider.account.walls import FEW_PAGES, Walls
from spider.content.markup import style_sheets_of
from spider.content.text import lines_of
from spider.content.types import PAGES
from spider.content.urls import host_of, origin_of, split_host
from spider.db import queries
from spider.db.doubts import Stage
from spider.db.rows import Row
from spider.policy import reasons
from spider.policy.changes import words_shown
from spider.policy.disaster import is_login_page, looks_like_login
from spider.policy.families import pattern_of
from spider.policy.reasons import Reason
from spider.policy.states import FAILED, GONE, SKIPPED
from spider.wording import command, counted, size

PAGES_SAMPLED = 10
WORDS_OF_AN_EMPTY_PAGE = 10
LONGEST_HEAD = 100_000  # characters
_NO_ROBOTS = "If the site is yours, or its owner agrees,"


class Inspection:
    def __init__(self, facts: Facts, causes: list[queries.Cause]) -> None:
        self._facts, self._causes = facts, causes
        self._db, self._options, self._seeds = facts.db, facts.options, facts.seeds
        self._scope = facts.scope
        self._update = facts.update
        self._pages = sum(pages for pages, _ in queries.copies_by_host(facts.db).values())

    def warnings(self) -> Iterator[CrawlWarning]:
        for seed in self._seeds[:PAGES_SAMPLED]:
            if (row := queries.landing_row(self._db, seed)) and row.path:
                yield from self._of_seed(row)
        if self._pages and self._options.max_depth != 0:
            yield from self._of_pages_left_out()
            yield from self._of_scope()
        yield from self._of_selection()
        yield from Walls(self._facts, self._pages).warnings()
        yield from self._of_style_sheets()
        yield from self._of_files()
        yield from self._of_browsing()

    def _page(self, row: Row) -> str:
        stored = self._db.documents.get(row.id) if row.media in PAGES else None
        return stored.characters if stored else ""

    def _of_seed(self, row: Row) -> Iterator[CrawlWarning]:
        if row.state in (GONE, FAILED, SKIPPED) and not row.incomplete:
            yield CrawlWarning(
                "stale_seed",
                f"The seed {row.url} could not be updated ({row.reason}), so the mirror shows an"
                f" older copy. Once the site is back, run {self._update()}.",
            )
        page = self._page(row)
        if (self._pages <= FEW_PAGES or looks_like_login(row.url)) and is_login_page(page):
            yield CrawlWarning(
                "login_page",
                f"The seed leads to a login page, {row.url}, so the mirror lacks what lies behind"
                f" it. Log in with {with_login(self._facts)}.",
            )
        elif re.search("<script", page, re.I) and _is_empty(page):
            rendering = self._db.documents.rendering_of(row)
            is_told = rendering and queries.browsing_troubles(self._db)
            if not rendering or (_is_empty(rendering.characters) and not is_told):
                yield from self._of_shell(row)

    def _of_shell(self, row: Row) -> Iterator[CrawlWarning]:
        if not self._facts.browses:
            remedy = (
                f". To run them, and keep what they load and show, run {self._update('--browser')}."
            )
        elif any(queries.left_out(self._db, reasons.OTHER_HOST_ASSET, ~0)):
            remedy = (
                f", but they need files from other hosts. Run {self._update('--external-assets')}."
            )
        else:
            remedy = (
                f", but they showed next to nothing. {command('serve', self._db.folder)} lists"
                " what they lack. It may be something that only the live site gives."
            )
        yield CrawlWarning(
            "empty_shell", f"{row.url} is an empty shell that its scripts fill in{remedy}"
        )

    def _of_browsing(self) -> Iterator[CrawlWarning]:
        if self._facts.browses and (troubles := queries.browsing_troubles(self._db)):
            url, trouble = troubles[0]
            yield CrawlWarning(
                "browser",
                f"The browser had trouble with {counted(len(troubles), 'page')}, so the mirror may"
                f" lack what their scripts load: {url} {trouble}. To try them by hand, run"
                f" {command('serve', self._db.folder, '--record')}.",
            )

    def _of_pages_left_out(self) -> Iterator[CrawlWarning]:
        holds = f"The mirror holds only {counted(self._pages, 'page')}"
        if count := self._many_left_out(reasons.NOFOLLOW, at_least=1):
            yield CrawlWarning(
                "nofollow",
                f"{holds}, because the site marks its links to {count:,} more as nofollow. To"
                f" follow them, run {self._update('--follow-nofollow')}.",
            )
        if count := self._many_left_out(reasons.ROBOTS, at_least=3):
            yield CrawlWarning(
                "robots",
                f"{holds}, because robots.txt bars {count:,} more. {_NO_ROBOTS} run"
                f" {self._update('--no-robots')}.",
            )
        if count := self._many_left_out(reasons.ACTION, at_least=3, with_queries=False):
            yield CrawlWarning(
                "actions",
                f"{holds}, because {count:,} more look like actions or lie in an admin area, and"
                " spider changes nothing on a site. Start from the site's public pages instead.",
            )
        yield from self._of_traps()

    def _of_traps(self) -> Iterator[CrawlWarning]:
        """Filters that were cut have been sampled all over. What lies beyond a chain is unknown."""
        higher = self._update("--trap-limit", str(10 * self._options.trap_limit))
        causes = {cause.reason: cause for cause in self._causes}
        if cut := causes.get(reasons.TRAP):
            given_up = set(self._db.doubts.keys_with(Stage.LEFT))
            families = (each for each in self._db.doubts.families() if each.key in given_up)
            pattern = next((each.pattern for each in families if each.is_chain), None)
            if pattern or not given_up:
                yield CrawlWarning(
                    "trap",
                    f"spider stopped following {pattern or cut.examples[0][0][:200]}, where page"
                    " after page said the same. A calendar has no end, so look at one first. Only"
                    f" if it has something new, run {higher}.",
                )
        if made_up := causes.get(reasons.MADE_UP):
            yield CrawlWarning(
                "trap",
                f"The site has no end at {pattern_of(made_up.examples[0][0])}: it answered two"
                " invented URLs with new pages. The mirror holds only the first of those. To leave"
                " them all out, name them by --exclude.",
            )
        if endless := causes.get(reasons.ENDLESS):
            yield CrawlWarning(
                "trap",
                f"The site may have no end at {pattern_of(endless.examples[0][0])}: it still went"
                " on when it had grown very deep, or the disk nearly full. Look at"
                f" {endless.examples[0][0][:200]}. Only if that is real, make room and run"
                f" {higher}.",
            )

    def _many_left_out(self, reason: Reason, at_least: int, with_queries: bool = True) -> int:
        """A healthy wiki bars ten URLs with a query for each page, so those count only on few."""
        urls = list(queries.left_out(self._db, reason))
        plain = sum("?" not in url for url in urls)
        count = len(urls) if with_queries else plain
        outnumber_few = self._pages <= FEW_PAGES and count >= max(self._pages, at_least)
        return count if outnumber_few or plain >= FEW_PAGES * self._pages else 0

    def _of_scope(self) -> Iterator[CrawlWarning]:
        if self._pages > 2 or self._options.include:
            return
        names = {split_host(host)[0].removeprefix("www.") for host in self._scope.hosts}
        outside = list(queries.left_out(self._db, reasons.OUTSIDE_FOLDER))
        for url in queries.left_out(self._db, reasons.OTHER_HOST):
            if any(f".{split_host(host_of(url))[0]}".endswith(f".{name}") for name in names):
                outside.append(url)
        for origin, count in Counter(map(origin_of, outside)).most_common(1):
            if count >= 3 * self._pages:
                wider = self._update(*flags_to_take(self._scope, origin))
                yield CrawlWarning(
                    "scope",
                    f"The mirror holds only {counted(self._pages, 'page')}, because {count:,} links"
                    f" lead out of the seed's folder or host, to {origin}/. To take those too, run"
                    f" {wider}.",
                )

    def _of_selection(self) -> Iterator[CrawlWarning]:
        if self._options.accept and not queries.copies_by_host(self._db):
            yield CrawlWarning(
                "nothing_accepted",
                f"Nothing was saved, because no file that was found is of the kind"
                f" {','.join(self._options.accept)}. {command('export', self._db.folder)} lists"
                " every URL, with the reason.",
            )

    def _of_style_sheets(self) -> Iterator[CrawlWarning]:
        rows = queries.nearest_pages(self._db, PAGES_SAMPLED)
        causes = Counter(filter(None, map(self._why_unstyled, rows)))
        remedies = {
            reasons.ROBOTS: f"robots.txt bars them. {_NO_ROBOTS} run {self._update('--no-robots')}",
            reasons.OTHER_HOST_ASSET: "they are on another host. To fetch them, run"
            f" {self._update('--external-assets')}",
        }
        for reason, count in causes.most_common(1):
            if count >= len(rows) / 2:
                why = remedies.get(
                    reason, f"they could not be had ({reason}). Try {self._update()}"
                )
                yield CrawlWarning("style_sheets", f"Pages lack their style sheets, because {why}.")

    def _why_unstyled(self, row: Row) -> Reason | None:
        """A font's sheet on another host does not count if the page has styles of its own."""
        urls, has_inline_styles = style_sheets_of(self._page(row)[:LONGEST_HEAD], row.url)
        sheets = [queries.landing_row(self._db, self._scope.spelling_of(url)) for url in urls]
        lacking = [sheet for sheet in sheets if sheet and not sheet.path and sheet.state != GONE]
        whys = [sheet.reason for sheet in lacking]
        if reasons.ROBOTS in whys:
            return reasons.ROBOTS
        if not lacking or has_inline_styles or any(sheet and sheet.path for sheet in sheets):
            return None
        was_chosen = lacking[0].state == SKIPPED and whys[0] != reasons.OTHER_HOST_ASSET
        return None if was_chosen else whys[0]

    def _of_files(self) -> Iterator[CrawlWarning]:
        if unread := queries.unread_rows(self._db, self._options.max_parse_size):
            largest = max(unread, key=lambda row: row.size or 0)
            yield CrawlWarning(
                "too_large",
                f"The mirror may lack what {counted(len(unread), 'large file')} would load, because"
                f" spider did not read them for links. The largest is {largest.url}, with"
                f" {size(largest.size or 0)}. Run"
                f" {self._update('--max-parse-size', str(largest.size))}.",
            )
        for cause in self._causes:
            if cause.reason == reasons.TURNED_INTO_PAGE:
                yield CrawlWarning(
                    "turned_into_page",
                    f"The site now answers with a page for {counted(cause.total, 'file')}, such as"
                    f" {cause.examples[0][0]}, so the old copies were kept. Only if they are meant"
                    f" to be pages, run {self._update('--force')}.",
                )


def _is_empty(page: str) -> bool:
    if (
        len(words_shown(page).split()) > 100 * WORDS_OF_AN_EMPTY_PAGE
    ):  # A large page is slow to parse.
        return False
    words = sum(len(line.split()) for line in lines_of(page))
    page = re.sub(r"<(script|noscript)\b.*?(?:</\1|\Z)", "", page, flags=re.I | re.S)
    has_content = re.search(
        r"<(?:img|i?frame|video|object|embed|a)\s|http-equiv=.?refresh", page, re.I
    )
    return not has_content and words < WORDS_OF_AN_EMPTY_PAGE
