"""The Python API. What `spider.__all__` names stays compatible; all else may change."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, Self

from spider.account.left_out import LeftOut
from spider.account.result import CrawlResult, CrawlWarning, Problem
from spider.config.load import load_settings, parse_keywords, settings_from
from spider.config.options import PASSWORD_VARIABLE, Settings
from spider.config.plugins import Page
from spider.config.seeds import read_seeds
from spider.crawler.adding import Adding, AddResult, settings_for_errands
from spider.crawler.crawl import Crawl
from spider.crawler.remembered import settings_for_update
from spider.crawler.undo import UndoResult
from spider.crawler.undo import undo as put_back
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.database import explaining_disk_errors, explaining_read_errors
from spider.errors import UsageError
from spider.fetch.monitor import Monitor
from spider.launch import draw_timeline, new_crawl
from spider.logging_in.result import LoginResult
from spider.mirror.pages import served_bytes
from spider.publish.markdown import MarkdownResult, write_markdown
from spider.publish.pack import PackResult, pack
from spider.publish.reading import Reading, SavedPage
from spider.publish.relocate import Leftover
from spider.publish.static import PublishResult, publish
from spider.views import records
from spider.views.diff import diff_lines, span_of
from spider.views.history import Run, runs_of
from spider.views.records import UrlRecord
from spider.views.search import Hit, Index
from spider.views.status import status_of
from spider.views.verdict import Verification

__all__ = [
    "AddResult",
    "CrawlResult",
    "CrawlWarning",
    "Hit",
    "LeftOut",
    "Leftover",
    "LoginResult",
    "MarkdownResult",
    "Mirror",
    "PackResult",
    "Page",
    "Problem",
    "PublishResult",
    "Run",
    "SavedPage",
    "UndoResult",
    "UrlRecord",
    "Verification",
    "add",
    "crawl",
    "login",
    "undo",
    "update",
]


def crawl(
    urls: str | Iterable[str] = (),
    out: str | os.PathLike[str] | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    **options: object,
) -> CrawlResult:
    """Mirror, resume or update, as `spider crawl` does. It prints nothing.

    Options have the names that they have in spider.conf, which is read only if `config` names it.
    Raises UsageError for a bad option, and SpiderError if the folder cannot be written.
    """
    seeds = [urls] if isinstance(urls, str) else list(urls)
    flags = _flags_of({"url": seeds or None, "out": out} | options)
    monitor = Monitor()
    settings = (
        load_settings(flags, os.fspath(config), monitor.say) if config else settings_from({}, flags)
    )
    return _run(settings, monitor)


def update(folder: str | os.PathLike[str], **options: object) -> CrawlResult:
    """Resume or update with the options that the folder remembers, changed by those given."""
    return _run(settings_for_update(os.fspath(folder), _flags_of(options)), Monitor())


def add(folder: str | os.PathLike[str], urls: str | Iterable[str], **options: object) -> AddResult:
    """Fetch these URLs and what they load, with the folder's options. Nothing else is asked for."""
    named = parse_keywords({"url": [urls] if isinstance(urls, str) else list(urls)})["url"]
    adding = Adding([seed.url for seed in read_seeds(named, None)])
    settings = settings_for_errands(os.fspath(folder), _flags_of(options))
    Crawl(settings, Monitor(), adding).run()
    return adding.result


def login(
    url: str,
    out: str | os.PathLike[str] | None = None,
    *,
    user: str | None = None,
    password: str | None = None,
    **options: object,
) -> LoginResult:
    """What `spider login` does. Raises SpiderError if the site does not let us in."""
    from spider.logging_in.logging_in import log_in, settings_for_login

    password = password or os.environ.get(PASSWORD_VARIABLE)
    if user and not password:
        raise UsageError(f"give a password, or set {PASSWORD_VARIABLE}")
    flags = parse_keywords({"url": url, "out": out} | options)
    settings = settings_for_login(settings_from({}, flags), flags)
    return log_in(settings, Monitor(), user or "", password or "")


def undo(folder: str | os.PathLike[str], to: int | None = None) -> UndoResult:
    """Put the mirror back as it was after run `to`, or before the last run that changed it."""
    return put_back(os.fspath(folder), to)


def _flags_of(options: dict[str, object]) -> dict[str, Any]:
    """A plug-in that is an object gets a name, as the others have."""
    given = options.get("plugin")
    plugins = given if isinstance(given, list | tuple | set) else [given] * (given is not None)
    names, objects = [], {}
    for plugin in plugins:
        if isinstance(plugin, str | os.PathLike):
            names.append(os.fspath(plugin))
        else:
            names.append(f"<{getattr(plugin, '__name__', type(plugin).__name__)}-{len(names) + 1}>")
            objects[names[-1]] = plugin
    if not objects:
        return parse_keywords(options)
    return parse_keywords(options | {"plugin": names}) | {"plugin_objects": objects}


def _run(settings: Settings, monitor: Monitor) -> CrawlResult:
    result = new_crawl(settings, monitor).run()
    draw_timeline(settings)
    return result


class Mirror:
    """A mirror, opened for reading by one thread at a time. With `at`, as it was after that run."""

    def __init__(self, folder: str | os.PathLike[str], at: int | None = None) -> None:
        with explaining_read_errors(os.fspath(folder)):
            self._db = CrawlDb(os.fspath(folder), at=at)
        self._ranking: records.Ranking | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def urls(self) -> Iterator[UrlRecord]:
        """Every known URL, as `spider export` lists them."""
        return records.all_records(self._db)

    def get(self, url: str) -> UrlRecord | None:
        row = records.find_row(self._db, url)
        if row and not (self._ranking and self._ranking.covers(row.id)):
            self._ranking = records.Ranking(self._db)
        return self._ranking.record(row) if row and self._ranking else None

    def search(self, words: str, limit: int = 10) -> list[Hit]:
        with Index(self._db) as index:
            return index.search(words, limit)

    def status(self) -> dict[str, Any]:
        """What `spider status --json` prints."""
        return status_of(self._db)

    def verify(
        self,
        *,
        live: bool = False,
        against: str | os.PathLike[str] | None = None,
        **options: object,
    ) -> Verification:
        """What `spider verify` does. `options`, such as `ca_file`, are for reaching the site."""
        from spider.verify.verifying import verify

        if self._db.at:
            raise UsageError("only the mirror as it is now can be verified")
        path, given = os.fspath(against) if against else None, parse_keywords(options)
        return verify(self._db.folder, Monitor(), live=live, against=path, options=given)

    def history(self) -> list[Run]:
        return runs_of(self._db)

    def diff(
        self, url: str | None = None, since: int | None = None, until: int | None = None
    ) -> str:
        """What `spider diff` prints. `since` and `until` are its --from and --to."""
        lines = diff_lines(self._db, url, *span_of(self._db, since, until))
        return "".join(f"{line}\n" for line in lines)

    def publish(
        self, dest: str | os.PathLike[str], base_url: str | None = None, site: str | None = None
    ) -> PublishResult:
        """What `spider publish` does."""
        with explaining_disk_errors(os.fspath(dest)):
            return publish(self._db, os.fspath(dest), base_url, site)

    def pack(
        self, file: str | os.PathLike[str], warc: str | os.PathLike[str] | None = None
    ) -> PackResult:
        """What `spider pack` does."""
        with explaining_disk_errors(os.fspath(file)):
            return pack(self._db, os.fspath(file), os.fspath(warc) if warc else None)

    def pages(self) -> Iterator[SavedPage]:
        """Each page that has a text of its own and is no copy, the nearest to the seed first."""
        reading = Reading(self._db)
        return map(reading.page, reading.rows())

    def markdown(self, dest: str | os.PathLike[str]) -> MarkdownResult:
        """What `spider markdown` does."""
        with explaining_disk_errors(os.fspath(dest)):
            return write_markdown(self._db, os.fspath(dest))

    def read(self, url: str) -> bytes | None:
        """The bytes that the site served, with their own links. None if there is no copy."""
        found = records.find_row(self._db, url)
        row = found and queries.as_shown(self._db, found)
        return served_bytes(self._db, row) if row and row.path else None
