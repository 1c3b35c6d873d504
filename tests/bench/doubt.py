"""What doubt loses and wastes in large families: python -m tests.bench.doubt"""

import tempfile
from contextlib import closing
from pathlib import Path

import spider
from tests.support.families import SHAPES, WAYS, RandomSite
from tests.support.web import Site

SIZE = 1000


def measure(way, hiding):
    """Returns the shares of the hidden texts that were lost, and of the rest that was fetched."""
    lost = wasted = 0
    for shape in SHAPES:
        made = RandomSite(f"{shape} {way} {hiding}")
        made.add_family(shape, way, SIZE, hiding)
        with closing(Site(made.routes)) as site, tempfile.TemporaryDirectory() as folder:
            spider.crawl(site.url(), out=Path(folder, "out"))
            lost += len(made.lost_from(Path(folder, "out")))
            wasted += len(set(site.paths()) & set(made.members) - made.hidden.keys())
    return lost / (hiding * len(SHAPES) or 1), wasted / ((SIZE - hiding) * len(SHAPES))


if __name__ == "__main__":
    print("| Members with a text of their own | " + " | ".join(WAYS) + " |")
    for hiding in (0, 2, 10, 50, 200):
        cells = ("{:.0%} lost, {:.0%} fetched".format(*measure(way, hiding)) for way in WAYS)
        print(f"| {hiding} | " + " | ".join(cells) + " |", flush=True)
