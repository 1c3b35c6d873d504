"""What can be told of every page without a browser: its file, and the files that it embeds."""

from spider.content import types
from spider.content.links import Kind
from spider.content.urls import USUAL_PATHS
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.mirror.store import digest_of
from spider.policy import reasons
from spider.policy.states import SKIPPED
from spider.verify.findings import Aside, Findings, Progress, aside_for, why_lacking
from spider.views.verdict import Fault


def take_inventory(db: CrawlDb, findings: Findings, progress: Progress) -> None:
    total = sum(each.urls for each in queries.host_totals(db))
    for done, row in enumerate(queries.all_rows(db)):
        progress(done, total)
        if row.path:
            _check_file(db, row, findings)
        elif row.linked and not row.location and row.kinds & Kind.FETCHED & ~Kind.UNSURE:
            _check_lacking(db, row, findings)


def note_lacking(findings: Findings, url: str, row: Row | None, page: str | None) -> bool:
    """For a URL that a page needs. True if that is the mirror's fault."""
    if aside := aside_for(row):
        findings.aside(aside, f"{url} ({why_lacking(row)})")
        return False
    findings.fault(Fault("missing", url, why_lacking(row), page))
    if row and row.reason == reasons.OTHER_HOST_ASSET:
        findings.mend_by_update("--external-assets")
    elif row and row.state == SKIPPED and row.kinds & Kind.ASSET and not row.waiting:
        findings.mend_by_add(row.url, row.reason)
    elif row and (row.waiting or row.incomplete):
        findings.mend_by_update()
    else:
        findings.mend_by_browser()
    return True


def _check_file(db: CrawlDb, row: Row, findings: Findings) -> None:
    findings.verification.files += 1
    digest = digest_of(db.file(row.path or ""))
    if digest != row.file_digest:
        kind, what = ("altered", "has been changed") if digest else ("missing", "is gone")
        page = None if row.media in types.PAGES else row.referrer
        findings.fault(Fault(kind, row.url, f"its file {row.path} {what}", page))
        findings.mend_by_update()


def _check_lacking(db: CrawlDb, row: Row, findings: Findings) -> None:
    if row.url.endswith(USUAL_PATHS) and row.kinds & Kind.GUESS and aside_for(row):
        return
    if row.waiting or row.state != SKIPPED:
        note_lacking(findings, row.url, row, row.referrer)
    elif row.kinds & Kind.ASSET or (row.kinds & Kind.FRAME and row.reason != reasons.OTHER_HOST):
        holder = queries.row_of(db, row.referrer) if row.referrer else None
        if holder and (holder.path or holder.location) and not row.kinds & Kind.ASKED:
            note_lacking(findings, row.url, row, row.referrer)
    elif row.kinds & Kind.FRAME:
        findings.aside(Aside.FRAMES, row.url)
    elif not (aside_for(row) or row.reason in (reasons.OTHER_HOST, reasons.TWIN, reasons.CLUTTER)):
        findings.aside(Aside.LEFT_OUT, row.url)
