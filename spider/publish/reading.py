"""A mirror's pages as things to read: each once, with its title, its own text and its Markdown."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.util import find_spec

from spider.config.plugins import Plugins
from spider.content.layout import TITLE, is_lazy_source
from spider.content.urls import resolve, split_fragment, with_tidy_escapes
from spider.crawler.renderings import ROUTE_MARK
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.errors import UsageError
from spider.mirror.relink import destination_of
from spider.mirror.texts import Text, Texts, is_page
from spider.policy.canonical import Canonical, SpellingOptions
from spider.policy.states import GONE
from spider.publish.converting import Relinker, markdown_of
from spider.views.records import timestamp
from spider.wording import how_to_install


@dataclass(frozen=True)
class SavedPage:
    url: str
    path: str  # of its file, from the mirror's folder
    title: str
    date: str  # of the run that brought this text
    gone: bool  # The site has deleted it.
    text: str  # its own, a line for each paragraph, heading, item or row
    _convert: Callable[[], str] = field(repr=False, compare=False)

    @cached_property
    def markdown(self) -> str:
        """Its links lead to the site. Ask for it while the mirror is open."""
        return self._convert()


def check_converter() -> None:
    if not find_spec("html_to_markdown"):
        raise UsageError(f"Markdown needs an extra: {how_to_install('markdown')}")


class Reading:
    """It belongs to the thread that has `db`, and holds one page at a time."""

    def __init__(self, db: CrawlDb) -> None:
        self._db, self._texts = db, Texts(db)
        self._canonical = Canonical(SpellingOptions([], keep_visitor_ids=False), Plugins([]))
        self._last: tuple[int, Text] | None = None
        self.originals: dict[str, str] = {}  # by the file of each page: that of the one it copies

    def rows(self) -> Iterator[Row]:
        """Those that have a text of their own and are no copy, the nearest to the seed first."""
        order = sorted(
            (row.state == GONE, "?" in row.url, row.depth, row.url)
            for row in queries.saved_rows(self._db)
            if is_page(row)
        )
        seen: dict[bytes, str] = {}
        for row in filter(None, (queries.row_of(self._db, each[-1]) for each in order)):
            text = self._texts.of(row)
            lines = [line.text for line in text.own if line.place != TITLE]
            pictures = [each and (resolve(row.url, each) or each) for each in text.layout.pictures]
            digest = hashlib.sha256(repr((lines, pictures)).encode(errors="replace")).digest()
            if row.path and (lines or any(pictures)):
                self.originals[row.path] = seen.setdefault(digest, row.path)
                if self.originals[row.path] == row.path:
                    yield row

    def page(self, row: Row, place_of: Callable[[str], str | None] = lambda _: None) -> SavedPage:
        """`place_of` gives the link to a file of the mirror, if that is not to be its URL."""
        text = self._text_of(row)
        own = [line for line in text.own if line.place != TITLE]
        titles = [line.text for line in text.own if line.place == TITLE or line.heading]
        shown = self._db.at or self._db.history.last_run()
        starts = [run for run, _ in self._db.history.starts_of_versions(row.id) if run <= shown]
        return SavedPage(
            url=row.url,
            path=row.path or "",
            title=next(iter(titles), "")
            or (text.layout.lines[0].text if text.layout.lines else row.url),
            date=(timestamp(self._db.history.time_of(max(starts, default=1))) or "")[:10],
            gone=row.state == GONE,
            text="\n".join(line.text for line in own),
            _convert=partial(self._markdown_of, row, place_of),
        )

    def _text_of(self, row: Row) -> Text:
        if not (self._last and self._last[0] == row.id):
            self._last = row.id, self._texts.of(row, keeps_events=True)
        return self._last[1]

    def _markdown_of(self, row: Row, place_of: Callable[[str], str | None]) -> str:
        check_converter()
        text, base = self._text_of(row), split_fragment(row.url)[0]
        for what, tag, attributes in text.layout.events:
            if (what, tag) == ("start", "base") and "href" in attributes:
                base = resolve(base, attributes["href"]) or base
                break
        relinker = Relinker(
            partial(self._link, base, place_of), partial(self._picture, base, place_of)
        )
        return markdown_of(text, relinker)

    def _link(self, base: str, place_of: Callable[[str], str | None], href: str) -> str | None:
        """None for one that would run a script."""
        href = href.strip()
        if re.match(r"#.|mailto:|tel:", href, re.I):
            return href
        if not (url := resolve(base, href)):
            return None
        url, fragment = url.replace(ROUTE_MARK, "#"), split_fragment(href)[1]
        path, place = self._file_of(url), None
        if path:
            place = place_of(self.originals.get(path, path))
        return (place or url) + fragment

    def _picture(
        self, base: str, place_of: Callable[[str], str | None], attributes: dict[str, str]
    ) -> str | None:
        lazy = [value for name, value in attributes.items() if is_lazy_source(name)]
        written = [*lazy, attributes.get("src", ""), attributes.get("srcset", "")]
        urls = [url for each in written if each.strip() and (url := resolve(base, _first_in(each)))]
        for url in urls:
            if path := self._file_of(url):
                return place_of(path) or url
        return urls[0] if urls else None

    def _file_of(self, url: str) -> str | None:
        known = self._db.find(with_tidy_escapes(url)) or self._db.find(self._canonical(url))
        return destination_of(self._db, known)[0] if known else None


def _first_in(sources: str) -> str:
    return re.sub(r"(?<!\s)\s++[\d.]++[wx]\s*(?:,.*)?", "", sources.strip(), flags=re.S)
