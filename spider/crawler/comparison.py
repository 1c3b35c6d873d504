"""A new answer beside the copy that it would replace."""

from typing import NamedTuple

from spider.content import types
from spider.db.crawldb import CrawlDb
from spider.db.documents import Packed, Stored
from spider.db.rows import Copy
from spider.fetch.examine import Outcome
from spider.fetch.payload import Payload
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


NOTHING_TO_COMPARE = Comparison()


def compare(db: CrawlDb, job: Job, outcome: Outcome) -> Comparison:
    """For a URL that has a copy. The caller holds the lock, and this lets go of it to compare."""
    payload = outcome.payload
    if not payload or not (outcome.document or payload.digest != job.digest):
        return NOTHING_TO_COMPARE
    packed, copy = db.documents.packed(job.id), db.copy_of(db.entry(job.url))
    with db.lock.released():
        return _compared(job, outcome, payload, packed, copy)


def _compared(
    job: Job, outcome: Outcome, payload: Payload, packed: Packed | None, copy: Copy | None
) -> Comparison:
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
