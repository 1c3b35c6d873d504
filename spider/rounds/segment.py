"""A segment: a folder that holds a list of URLs and, once fetched, all that came of them.

segment.json     the order: URLs, settings, credentials, and what is known of their hosts
responses.warc   every exchange
outcomes.jsonl   a line for each try, and one for each URL's result and links
done.json        what was learnt of the hosts. It is written last, and so marks the end
"""

import json
import os
from dataclasses import dataclass, field, fields
from typing import Any

from spider.content.links import Document, Link
from spider.crawler.login_file import write_private
from spider.db.crawldb import JOB_FIELDS
from spider.errors import UsageError
from spider.fetch.examine import Outcome
from spider.frontier.job import Job
from spider.policy import reasons
from spider.rounds import migrations

VERSION = 3
ORDER, RESPONSES, OUTCOMES, DONE = "segment.json", "responses.warc", "outcomes.jsonl", "done.json"
_NOT_STORED = ("payload", "sitemaps", "retry_in", "retry_was_asked")


@dataclass
class Order:
    id: str
    mirror: str  # the id of the crawl db that made it
    settings: dict[str, Any]
    access: dict[str, Any]
    schemes: dict[str, str]
    cookies: list[Any]
    hosts: dict[str, dict[str, Any]]  # a HostState for each
    urls: list[dict[str, Any]]
    offered_cookies: list[Any] = field(default_factory=list)
    twins: dict[str, str] = field(default_factory=dict)
    leased_until: float | None = None
    time_limit: float | None = None  # after which no more URLs are begun
    patient: bool = False  # its hosts are known to be slow, so it waits for all of them
    format: int = VERSION

    def jobs(self) -> list[Job]:
        return [Job(**url) for url in self.urls]


def job_as_json(job: Job) -> dict[str, Any]:
    return {name: getattr(job, name) for name in JOB_FIELDS}


def write_order(folder: str, order: Order) -> None:
    os.makedirs(folder, mode=0o700)
    write_private(os.path.join(folder, ORDER), vars(order))


def read_order(folder: str) -> Order:
    try:
        with open(os.path.join(folder, ORDER)) as file:
            stored = json.load(file)
        if stored["format"] > VERSION:
            raise UsageError(f"{folder} was made by a newer spider (format {stored['format']})")
        if stored["format"] < VERSION:
            migrations.upgrade_order(stored)
        return Order(**stored)
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"{folder} is not a segment: `spider generate` makes those") from None
    except (ValueError, TypeError, KeyError):
        raise UsageError(f"{folder} is damaged: its {ORDER} cannot be read") from None


def read_done(folder: str) -> dict[str, Any]:
    try:
        with open(os.path.join(folder, DONE)) as file:
            done: dict[str, Any] = json.load(file)
        whole = all(os.path.getsize(os.path.join(folder, n)) == s for n, s in done["sizes"].items())
    except (FileNotFoundError, ValueError, KeyError):
        whole = False
    if not whole:
        raise UsageError(f"{folder} is unfinished: run `spider fetch {folder}` first")
    migrations.upgrade_done(done)
    return done


def outcome_as_json(outcome: Outcome) -> dict[str, Any]:
    """Without its payload, which is in the WARC."""
    plain = {f.name: getattr(outcome, f.name) for f in fields(outcome) if f.name not in _NOT_STORED}
    if document := outcome.document:
        plain["document"] = {f.name: getattr(document, f.name) for f in fields(document)}
    return plain


def outcome_from_json(plain: dict[str, Any]) -> Outcome:
    migrations.upgrade_outcome(plain)
    outcome = Outcome(**plain)
    outcome.reason = reasons.from_json(plain["reason"])
    if stored := plain["document"]:
        outcome.document = Document(**stored)
        outcome.document.links = list(map(Link._make, stored["links"]))
        outcome.document.repairs = [tuple(edit) for edit in stored["repairs"]]
    return outcome
