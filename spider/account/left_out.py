"""The URLs that were seen and not saved, in groups of one pattern and one reason."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from spider.content.urls import USUAL_PATHS, origin_of
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.policy import reasons
from spider.policy.families import pattern_of
from spider.policy.reasons import Reason


@dataclass(frozen=True)
class LeftOut:
    pattern: str  # the URL itself, if it is the only one
    reason: str
    code: str
    flag: str  # what would take them in; empty if nothing safe does
    count: int
    linked_from: int  # so many documents link to one of them
    example: str  # the one that most link to


def left_out_of(db: CrawlDb) -> list[LeftOut]:
    """Those that most pages link to come first, since a reader is likeliest to miss them."""
    groups = defaultdict[tuple[Reason, str], dict[int, str]](dict)
    for id, url, reason in queries.skipped(db):
        is_vain = url.endswith(USUAL_PATHS) and reason.involves(reasons.WRONG_GUESS)
        if is_vain or reason == reasons.CONTROL:  # We made it up, so it is no URL of the site.
            continue
        is_foreign = reason in (reasons.OTHER_HOST, reasons.OTHER_HOST_ASSET)
        groups[reason, f"{origin_of(url)}/*" if is_foreign else pattern_of(url)][id] = url
    group_of = {id: key for key, urls in groups.items() for id in urls}
    links_to, links_into = Counter[int](), Counter[tuple[Reason, str]]()
    for _, _, targets in db.documents.all_targets() if groups else ():
        if ids := group_of.keys() & targets:
            links_to.update(ids)
            links_into.update(set(map(group_of.__getitem__, ids)))
    found = []
    for (reason, pattern), urls in groups.items():
        example = urls[max(urls, key=links_to.__getitem__)]
        found.append(
            LeftOut(
                pattern=pattern if len(urls) > 1 else example,
                reason=str(reason),
                code=reason.code,
                flag=reason.flag,
                count=len(urls),
                linked_from=links_into[reason, pattern],
                example=example,
            )
        )
    return sorted(found, key=lambda group: (-group.linked_from, -group.count, group.pattern))
