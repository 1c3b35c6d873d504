"""What anyone should know before a mirror leaves their hands."""

from spider.account.result import CrawlWarning
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.errors import UsageError
from spider.wording import command, counted


def cautions(db: CrawlDb) -> list[CrawlWarning]:
    """Raises UsageError if the mirror holds nothing."""
    if db.at is not None:
        raise UsageError("an earlier run cannot be handed on as it is: undo to it first")
    db.reload()  # A run may have ended since this reader last looked.
    totals, found = queries.host_totals(db), []
    if not any(total.files for total in totals):
        raise UsageError(f"{db.folder} holds no files yet")
    if db.meta.was_logged_in:
        was_seen = any(mark["is_sure"] for mark in (db.meta.login_marks or {}).values())
        how = "was logged in" if was_seen else "was given a login"
        text = (
            f"The crawl {how}, so its pages may hold private data, such as drafts and names."
            " Look through them before anyone else can."
        )
        found.append(CrawlWarning("logged_in", text))
    failed = sum(cause.total for cause in queries.causes(db) if cause.incomplete)
    if lacking := failed + sum(total.waiting for total in totals):
        text = (
            f"The mirror is incomplete: {counted(lacking, 'URL')} failed or still wait."
            f" {command('update', db.folder)} fetches them."
        )
        found.append(CrawlWarning("incomplete", text))
    return found + [CrawlWarning(each["cause"], each["text"]) for each in db.meta.warnings]
