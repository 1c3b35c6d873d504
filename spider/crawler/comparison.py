"""A new answer beside the copy that it would replace. Comparing is slow, so it holds no lock."""

from contextlib import nullcontext
from typing import NamedTuple

from spider.content import types
from spider.db.crawldb import CrawlDb
from spider.db.documents import Packed, Stored
from spider.fetch.examine import Outcome
from spider.frontier.job import Job
from spider.policy.changes import TextChange

TEXTS = (*types.PAGES, types.TEXT, types.JSON, types.XML)  # what an error may come as


class Comparison(NamedTuple):
    packed: Packed | None = None  # its document, if it has one
    old: Stored | None = None  # the same, unpacked
    text: TextChange | None = None  # if it was a page, and its bytes have changed
    same_text: bool = False

    @property
    def loses_text(self) -> bool:
        return bool(self.text and self.text.loses_text)


def compare(db: CrawlDb, job: Job, outcome: Outcome) -> Comparison:
    """It takes the lock only to read the old row, unless the caller holds it throughout."""
    payload = outcome.payload
    if not (job.digest and payload and (outcome.document or payload.digest != job.digest)):
        return Comparison()
    with nullcontext() if db.lock.is_mine() else db.lock:
        packed, copy = db.documents.packed(job.id), db.copy_of(db.entry(job.url))
    old = packed.unpacked() if packed else None
    was_page = copy and copy.media in types.PAGES
    if payload.digest == job.digest or not was_page or payload.media not in TEXTS:
        return Comparison(packed, old)
    text = TextChange(job.url, old.characters if old else "", text_in(outcome))
    return Comparison(packed, old, text, text.is_same and payload.media in types.PAGES)


def text_in(outcome: Outcome) -> str:
    """The markup of a page, or the text of whatever small thing has come in its place."""
    data = (outcome.payload and outcome.payload.data) or b""
    return data.decode(outcome.document.codec if outcome.document else "utf-8", "replace")
