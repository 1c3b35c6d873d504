"""`spider add`: fetch the URLs of a list, and what they load. It is no update, and no new seed."""

from dataclasses import dataclass, replace

from spider.config.options import Settings
from spider.crawler.errands import Errand, Errands
from spider.crawler.remembered import settings_for_update
from spider.db import queries
from spider.errors import UsageError
from spider.policy.buttons import Why


@dataclass(frozen=True)
class AddResult:
    saved: list[str]  # of the URLs that were named, those that the mirror now holds
    lacking: dict[str, str]  # the others, and why


def settings_for_errands(folder: str, given: dict[str, object]) -> Settings:
    if given.get("dry_run"):
        raise UsageError("only `crawl` and `update` have a dry run")
    return replace(settings_for_update(folder, given), browser=False, cluster=None)


class Adding:
    """A companion of the crawl. Read `result` only once the run has ended."""

    command = "add"

    def __init__(self, urls: list[str]) -> None:
        self._errands = [Errand(url, "", Why.NAMED) for url in dict.fromkeys(urls)]
        self.result = AddResult([], dict.fromkeys(urls, "the run ended before its turn"))

    def run(self, errands: Errands) -> None:
        for errand in self._errands:
            errands.start(errand)
        space = errands.run.space
        for errand in self._errands:
            errands.fetch(errand)
            with errands.locked():
                row = queries.landing_row(space.db, space.scope.spelling_of(errand.url))
            if row and row.path:
                self.result.saved.append(errand.url)
                del self.result.lacking[errand.url]
            else:
                why = (row and row.reason) or "its host did not answer"
                self.result.lacking[errand.url] = str(why)

    def stop(self) -> None:
        """There is nothing to do, since `errands` raises once the run has ended."""
