"""Benchmarks of history: what versions take, and whether time follows the size of the change."""

import itertools
import os
import random
import shutil
import statistics

from tests.bench.race import SPIDER, measure
from tests.bench.sites import nginx, scratch
from tests.support.mirrors import files

VOCABULARY = ["".join(random.Random(n).choices("etaoinshrdlu", k=2 + n % 8)) for n in range(20_000)]
FREQUENCIES = list(itertools.accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))
_dates = itertools.count(1_600_000_000, 10)


def article(n, pages, word="", token="", topic=0):
    """20 kB: 40 links, and paragraphs whose words follow Zipf's law."""
    dice = random.Random(f"{n} {topic}")
    menu = "".join(
        f'<li><a href="/p{(n * 40 + k) % (pages - 1) + 1}.html">Page {k}</a>' for k in range(40)
    )
    paragraphs = [
        f"<p class=text>{' '.join(dice.choices(VOCABULARY, cum_weights=FREQUENCIES, k=80))}</p>\n"
        for _ in range(39)
    ]
    paragraphs.insert(20, f"<p>{word}</p>")
    head = f'<!doctype html><title>Page {n}</title><meta name="csrf" content="{token}">'
    return f"{head}<ul>{menu}</ul>{''.join(paragraphs)}"


def put(work, bodies):
    """With a new date, since nginx makes its ETag of that and the size."""
    (work / "site").mkdir(exist_ok=True)
    date = next(_dates)
    for n, body in enumerate(bodies):
        file = work / "site" / (f"p{n}.html" if n else "index.html")
        file.write_text(body)
        os.utime(file, (date, date))
    return work / "site"


def timed(work, *command):
    done = measure([SPIDER, *command], work)
    assert not done.status, command
    return done


def tokens():
    def night():
        tokens = (dice.randbytes(dice.randint(14, 18)).hex() for _ in range(300))
        return put(work, (article(n, 300, token=token) for n, token in enumerate(tokens)))

    def stored():
        return sum(map(len, files(work / "out/.spider").values()))

    dice = random.Random(1)
    with scratch() as work, nginx(night(), work) as url:
        timed(work, url, "--out", "out")
        first = stored()
        for _ in range(20):
            night()
            timed(work, "update", "out")
        print(f"a new token, 20 nights: {(stored() - first) / 300 / 20:.0f} bytes a page a night")


def _costs(before, after):
    """The median CPU seconds of a crawl, and of an update, a diff and an undo, and peak memory."""
    runs = []
    with scratch() as work, nginx(put(work, before), work) as url:
        for _ in range(3):
            shutil.rmtree(work / "out", ignore_errors=True)
            put(work, before)
            first = timed(work, url, "--out", "out")
            put(work, after)
            runs.append([first, *(timed(work, name, "out") for name in ("update", "diff", "undo"))])
    names = ("crawl", "update", "diff", "undo")
    return {
        name: (statistics.median(run.cpu for run in own), max(run.peak_mb for run in own))
        for name, own in zip(names, zip(*runs, strict=True), strict=True)
    }


def _compare(what, small, large):
    print(what, *(f"{n} {large[n][0]:.2f} s, {large[n][0] / small[n][0]:.1f}x;" for n in large))


def changed_pages():
    def costs(pages, **change):
        before = [article(n, pages, "old") for n in range(pages)]
        return _costs(before, [article(n, pages, **change) for n in range(pages)])

    small, large, rewritten = costs(400, word="new"), costs(4000, word="new"), costs(4000, topic=1)
    _compare("4,000 pages, against 400:", small, large)
    for what, each in (("one word", large), ("all the text", rewritten)):
        print(f"{what} of each page: {each['update'][0] / each['crawl'][0]:.2f} first crawls")


def _table(rows, changed):
    cells = (f"<tr><td>Station {n}<td>{n * 37 % 900 + changed * (n % 3 == 0)}" for n in range(rows))
    return [f"<!doctype html><title>Rain</title><table>{''.join(cells)}</table>"]


def changed_rows():
    small, large = (_costs(_table(rows, 0), _table(rows, 1)) for rows in (10_000, 100_000))
    _compare("100,000 rows, against 10,000:", small, large)


def large_page():
    before, after = _table(870_000, 0), _table(870_000, 1)
    peaks = (f"{name} {peak:.0f} MB;" for name, (_, peak) in _costs(before, after).items())
    print(f"a page of {len(before[0]) / 1e6:.0f} MB:", *peaks)


TRIALS = {trial.__name__: trial for trial in (tokens, changed_pages, changed_rows, large_page)}
