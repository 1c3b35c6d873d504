"""`spider report`: one page about a crawl. Every list in it is bounded."""

import os
import tempfile
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from spider.content import types
from spider.content.links import Kind
from spider.content.text import title_of
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.database import can_write, state_path
from spider.db.rows import Row
from spider.mirror.names import reference
from spider.policy.states import FAILED, GIVEN_UP, GONE, SKIPPED
from spider.views.pages import characters_of, inlinks
from spider.views.records import timestamp
from spider.views.render import render
from spider.views.status import phase_of, status_of
from spider.wording import duration, size

MOST_LISTED, MOST_HOLDERS, MOST_SUBFOLDERS, MOST_FOLDERS, DEEPEST_FOLDER = 200, 3, 12, 400, 5
COLUMNS = 48
LONGEST_BREAK = 600.0  # a longer silence between fetches separates two runs
_TIMES = (0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)
_SIZES = (1e3, 1e4, 1e5, 1e6, 1e7, 1e8)


@dataclass
class Folder:
    name: str
    files: int = 0
    bytes: int = 0
    children: dict[str, "Folder"] = field(default_factory=dict)
    shown: list["Folder"] = field(default_factory=list)


class Survey:
    """What one pass over the URLs adds up."""

    def __init__(self, db: CrawlDb) -> None:
        self.site = Folder("")
        self.statuses: Counter[str] = Counter()
        self.type_files: Counter[str] = Counter()
        self.type_bytes: Counter[str] = Counter()
        self.times, self.sizes = [0] * (len(_TIMES) + 1), [0] * (len(_SIZES) + 1)
        self.moments = array("d")
        self.dead: list[Row] = []
        self.dead_total = self.wrong_guesses = 0
        self.changed: dict[str, list[Row]] = {}
        for row in queries.all_rows(db):
            self._add(row)

    def _add(self, row: Row) -> None:
        if row.fetched_at:
            self.moments.append(row.fetched_at)
            self.statuses[str(row.status or "no answer")] += 1
            self.times[bisect_right(_TIMES, row.elapsed or 0)] += 1
        is_aside = not row.kinds & ~Kind.UNSURE
        if is_aside and row.state == SKIPPED:
            self.wrong_guesses += 1
        if row.state in (GONE, FAILED) and row.linked and not is_aside:
            self.dead_total += 1
            if len(self.dead) < MOST_LISTED:
                self.dead.append(row)
        if row.change and len(listed := self.changed.setdefault(row.change, [])) < MOST_LISTED:
            listed.append(row)
        if not row.path:
            return
        self.type_files[row.media or ""] += 1
        self.type_bytes[row.media or ""] += row.size or 0
        self.sizes[bisect_right(_SIZES, row.size or 0)] += 1
        holders = [self.site]
        for name in filter(None, row.url.partition("?")[0].split("/")[2:-1][:DEEPEST_FOLDER]):
            if name not in (children := holders[-1].children):
                children[name] = Folder(unquote(name))
            holders.append(children[name])
        for folder in holders:
            folder.files += 1
            folder.bytes += row.size or 0


def write_report(db: CrawlDb) -> str:
    """It goes in `.spider/`, since nothing in the mirror itself may tell the time of the crawl.

    For a read-only mirror it goes in a new temporary folder.
    """
    path, top = state_path(db.folder, "report.html"), "../"
    if not can_write(path):
        path = os.path.join(tempfile.mkdtemp(prefix="spider-"), "report.html")
        top = f"{Path(db.folder).resolve().as_uri()}/"
    page = report_page(db, lambda row: top + reference("", row.path or ""))
    with open(path, "wb") as file:
        file.write(page)
    return path


def report_page(db: CrawlDb, link_to: Callable[[Row], str], *, served: bool = False) -> bytes:
    status, survey = status_of(db), Survey(db)
    holders = inlinks(db, [row.id for row in survey.dead], MOST_HOLDERS)
    described: dict[int | str, dict[str, str]] = {}

    def describe(key: int | str) -> dict[str, str]:
        if key not in described and (row := queries.row_of(db, key)):
            if row.location and isinstance(key, str):
                row = queries.landing_row(db, key) or row
            title = (
                title_of(characters_of(db, row)) if row.path and row.media in types.PAGES else ""
            )
            described[key] = {
                "url": row.url,
                "title": title,
                "href": link_to(row) if row.path else "",
            }
        return described.get(key, {"url": str(key), "title": "", "href": ""})

    _choose_folders(survey.site)
    given_up = [cause for cause in status["failures"] if cause["reason"].startswith(GIVEN_UP)]
    return render(
        "report.html",
        served=served,
        status=status,
        phase=phase_of(status),
        seeds=list(map(describe, status["seeds"][:3])),
        survey=survey,
        throughput=_throughput(sorted(survey.moments)),
        times=_histogram(_TIMES, survey.times, lambda s: duration(s).replace(".0", "")),
        sizes=_histogram(_SIZES, survey.sizes, lambda n: size(n).replace(".0", "")),
        dead=[
            (row, holders[row.id][0], list(map(describe, holders[row.id][1])))
            for row in survey.dead
        ],
        skipped=[cause for cause in queries.causes(db, examples=20) if cause.state == SKIPPED][:50],
        given_up=given_up[:50],
        is_update=db.current_pass > 1,
    )


def _choose_folders(site: Folder) -> None:
    """Breadth first, the largest of each folder's children, until there are enough."""
    todo = [site]
    for folder in todo:
        if len(todo) < MOST_FOLDERS:
            folder.shown = nlargest(
                MOST_SUBFOLDERS, folder.children.values(), key=lambda f: f.bytes
            )
            todo += folder.shown


def _histogram(
    bounds: tuple[float, ...], counts: list[int], spell: Callable[[float], str]
) -> list[tuple[str, int]]:
    between = [f"{spell(low)} to {spell(high)}" for low, high in pairwise(bounds)]
    labels = [f"under {spell(bounds[0])}", *between, f"{spell(bounds[-1])} or more"]
    used = [n for n, count in enumerate(counts) if count]
    return list(zip(labels, counts, strict=True))[used[0] : used[-1] + 1] if used else []


def _throughput(moments: list[float]) -> dict[str, object] | None:
    """URLs a second, over the last unbroken stretch of fetching."""
    breaks = [n for n in range(1, len(moments)) if moments[n] - moments[n - 1] > LONGEST_BREAK]
    moments = moments[breaks[-1] :] if breaks else moments
    if len(moments) < 2 or not (span := moments[-1] - moments[0]):
        return None
    columns = max(min(COLUMNS, len(moments) // 3), 1)
    counts = Counter(
        min(int((moment - moments[0]) / span * columns), columns - 1) for moment in moments
    )
    rates = [counts[column] * columns / span for column in range(columns)]
    began = (timestamp(moments[0]) or "")[:19].replace("T", " ")
    return {"rates": rates, "span": span, "mean": len(moments) / span, "began": began}
