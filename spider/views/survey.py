"""The report's figures and charts, from one pass over the URLs."""

from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import pairwise
from urllib.parse import unquote

from spider.content.links import Kind
from spider.db.rows import Row
from spider.policy.states import SKIPPED
from spider.views.records import timestamp
from spider.wording import duration, size

MOST_UNLINKED, MOST_SUBFOLDERS, MOST_FOLDERS, DEEPEST_FOLDER = 200, 12, 400, 5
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
    def __init__(self) -> None:
        self.site = Folder("")
        self.statuses: Counter[str] = Counter()
        self.type_files: Counter[str] = Counter()
        self.type_bytes: Counter[str] = Counter()
        self.times, self.sizes = [0] * (len(_TIMES) + 1), [0] * (len(_SIZES) + 1)
        self.moments = array("d")
        self.wrong_guesses = 0
        self.unlinked: list[Row] = []

    def charts(self) -> dict[str, object]:
        """Call this once all rows have been added."""
        _choose_folders(self.site)
        return {
            "throughput": _throughput(sorted(self.moments)),
            "times": _histogram(_TIMES, self.times, lambda s: duration(s).replace(".0", "")),
            "sizes": _histogram(_SIZES, self.sizes, lambda n: size(n).replace(".0", "")),
        }

    def add(self, row: Row) -> None:
        if row.fetched_at:
            self.moments.append(row.fetched_at)
            self.statuses[str(row.status or "no answer")] += 1
            self.times[bisect_right(_TIMES, row.elapsed or 0)] += 1
        if row.state == SKIPPED and row.fetched_at and not row.kinds & ~Kind.UNSURE:
            self.wrong_guesses += 1
        if row.change == "unlinked" and len(self.unlinked) < MOST_UNLINKED:
            self.unlinked.append(row)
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
