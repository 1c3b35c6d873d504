"""Signs of what no crawler gets past: a login, a gate, a pager that posts, a map made of tiles."""

from collections import Counter
from collections.abc import Iterator

from spider.account.facts import Facts
from spider.account.logins import with_login
from spider.account.result import CrawlWarning
from spider.content.links import Kind, Sign
from spider.content.urls import split_fragment
from spider.db import queries
from spider.db.documents import Stored
from spider.db.rows import Row
from spider.policy.changes import words_shown
from spider.policy.clutter import switches_in
from spider.policy.disaster import looks_like_login
from spider.wording import command, counted

FEW_PAGES = 5
PAGES_COMPARED = 10
WORDS_OF_A_NOTICE = 3


class Walls:
    def __init__(self, facts: Facts, pages: int) -> None:
        self._facts, self._db, self._pages = facts, facts.db, pages
        self._holds = f"The mirror holds only {counted(pages, 'page')}"

    def warnings(self) -> Iterator[CrawlWarning]:
        redirects = queries.linked_redirects(self._db)
        if wall := self._login(redirects) or self._same_page() or self._gate(redirects):
            yield wall
        signs, record = self._db.meta.signs, command("serve", self._db.folder, "--record")
        if url := signs.get(Sign.POSTING_PAGER):
            yield CrawlWarning(
                "posting_pager",
                f"{url} turns its pages by posting a form, which spider never does, so the mirror"
                " may lack the later ones. If you have a list of their items, give it to"
                f" {command('add', self._db.folder, '--from', 'FILE')}.",
            )
        if url := signs.get(Sign.TILED_MAP):
            yield CrawlWarning(
                "tiled_map",
                f"{url} makes a map from tiles, and the mirror holds at most those of its first"
                f" view. To keep more, look around in it under {record}.",
            )

    def _login(self, redirects: list[tuple[str, str]]) -> CrawlWarning | None:
        """A site may show its front page to anyone, and one answer for all the rest."""
        barred = sum(looks_like_login(target) for _, target in redirects)
        barred += queries.pages_with_status(self._db, 401)
        if barred < max(self._pages, FEW_PAGES):
            return None
        return CrawlWarning(
            "login_page",
            f"{self._holds}, because {barred:,} more ask for a login. Log in with"
            f" {with_login(self._facts)}.",
        )

    def _same_page(self) -> CrawlWarning | None:
        copies, example = queries.commonest_page(self._db)
        if copies < 2 * FEW_PAGES or copies <= 0.8 * self._pages:
            return None
        return CrawlWarning(
            "same_text",
            f"{copies:,} of the mirror's {self._pages:,} pages are one and the same, such as"
            f" {example}. Look at it: it may be a bot check, a login, a gate or an empty shell.",
        )

    def _gate(self, redirects: list[tuple[str, str]]) -> CrawlWarning | None:
        if not (found := self._all_lead_to_one(redirects) or self._all_read_alike()):
            return None
        return CrawlWarning(
            "gate",
            f"{found}. That may be a gate, which asks for consent or for your age. Pass it with"
            f" {with_login(self._facts)}.",
        )

    def _all_lead_to_one(self, redirects: list[tuple[str, str]]) -> str:
        landings = Counter(
            _path_of(target)
            for url, target in redirects
            if _path_of(url) != _path_of(target) and "#" not in target  # That is a part of a page.
        )
        for landing, count in landings.most_common(1):
            own = sum(_path_of(row.url) == landing for row in self._nearest_pages())
            if count >= FEW_PAGES and self._pages - own <= 1:
                return f"{count:,} of the site's addresses redirect to one page, {landing}"
        backs = (url for url, to in redirects if "?" in url and _path_of(url) == to)
        ways_in = (url for url in backs if not switches_in(url))
        if self._pages == 1 and (way_in := next(ways_in, None)):
            return f"{self._holds}, whose link {way_in} only leads back to it"
        return ""

    def _all_read_alike(self) -> str:
        """Each copy of a gate names the page to go on to, so their bytes differ."""
        rows = [row for row in self._nearest_pages() if not row.is_rendered]
        if len(rows) < FEW_PAGES or len({row.digest for row in rows}) < FEW_PAGES:
            return ""
        texts = set()
        for row in rows[1:]:
            if stored := self._db.documents.get(row.id):
                texts.add((words_shown(stored.characters), self._links_of(row, stored)))
            if len(texts) > 1:
                return ""
        is_notice = texts and len(texts.pop()[0].split()) >= WORDS_OF_A_NOTICE
        return f"The pages all say the same, such as {rows[-1].url}" if is_notice else ""

    def _links_of(self, row: Row, stored: Stored) -> frozenset[str]:
        """Without the queries of those that a reader follows, where a gate names the page."""
        entries = self._db.by_ids(stored.targets)
        pairs = zip(map(entries.__getitem__, stored.targets), stored.links, strict=True)
        has_host = self._facts.scope.has_host
        links = {
            _path_of(to.url) if has_host(to.url) and not link.kind & Kind.FREE else to.url
            for to, link in pairs
        }
        return frozenset(links - {_path_of(row.url)})

    def _nearest_pages(self) -> list[Row]:
        return queries.nearest_pages(self._db, PAGES_COMPARED)


def _path_of(url: str) -> str:
    return split_fragment(url)[0].partition("?")[0]
