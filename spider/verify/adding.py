"""Which URLs `spider add` asks for: those that are named, and the gaps that `--against` finds."""

from spider.config.listing import Form
from spider.db.crawldb import CrawlDb
from spider.db.database import explaining_read_errors
from spider.verify.against import absent_from, listing_for
from spider.verify.findings import Aside


class Wanted:
    def __init__(self, folder: str, named: list[str], path: str | None) -> None:
        self.left_alone: list[str] = []
        self._folder, self._named, self._listing = folder, named, None
        self._given: set[str] = set()
        if path:
            with explaining_read_errors(folder), CrawlDb(folder) as db:
                self._listing = listing_for(db, path)

    def next_urls(self) -> list[str]:
        """Ask again once these are fetched, since a sitemap among them lists more."""
        urls = dict.fromkeys([*self._named, *self._listed()])
        new = [url for url in urls if url not in self._given]
        self._given.update(new)
        return new

    def _listed(self) -> list[str]:
        """A person has chosen each line of a list. A log has whatever anyone asked for."""
        if not self._listing or self._listing.form is Form.LIST:
            return list(self._listing.hits) if self._listing else []
        if self._given and not self._listing.sitemaps:
            return []
        with explaining_read_errors(self._folder), CrawlDb(self._folder) as db:
            absent = list(absent_from(db, self._listing))
        self.left_alone = [each.url for each in absent if each.aside is Aside.LIVE_ONLY]
        return [each.url for each in absent if not each.aside]
