"""The links between URLs, unpacked on demand: what is still reached, and how each URL scores."""

from array import array
from collections.abc import Sequence

from spider.content.links import Kind
from spider.frontier import moves
from spider.frontier.crawldb import CrawlDb
from spider.frontier.scope import UNLINKED

DAMPING = 0.85
MAX_SWEEPS, TOLERANCE = 40, 1e-4


def outlinks(db: CrawlDb) -> dict[int, Sequence[int]]:
    """As the site has them now: a page that is gone, or now redirects, has lost its own."""
    links: dict[int, Sequence[int]] = {
        id: array("q", set(targets) - {id}) for id, _, targets in db.documents.all_targets()
    }
    for (id,) in db.run("SELECT id FROM urls WHERE state = 'gone' AND path IS NOT NULL"):
        links.pop(id, None)
    return links | {source: [target] for source, target in moves.redirects(db)}


def mark_unlinked(db: CrawlDb, seeds: list[str]) -> None:
    """After an update: note what no chain of links from a seed reaches any more."""
    links = outlinks(db)
    # Guesses and the sitemaps of robots.txt stand in no document's links.
    unwritten: dict[int | None, list[int]] = {}
    sql = "SELECT referrer, id FROM urls WHERE kinds & ? OR (kinds & ? AND referrer IS NULL)"
    for referrer, id in db.run(sql, Kind.GUESS, Kind.SITEMAP):
        unwritten.setdefault(referrer, []).append(id)
    todo = [known.id for url in seeds if (known := db.find(url))] + unwritten.get(None, [])
    reached = set(todo)
    while todo:
        id = todo.pop()
        onward = {*links.get(id, ()), *unwritten.get(id, ())} - reached
        reached |= onward
        todo += onward
    mentioned = reached.union(*links.values())
    rows = db.run("SELECT id, linked, path, state, kinds FROM urls").fetchall()
    for id, linked, path, state, kinds in rows:
        if id not in mentioned and not path and kinds:  # so that no update asks for it again
            sql = (
                "UPDATE urls SET linked = 0, kinds = 0, location = NULL, state = 'skipped',"
                " reason = ? WHERE id = ?"
            )
            db.run(sql, UNLINKED, id)
        elif linked != (id in reached):
            change = "unlinked" if linked and path and state != "gone" else None
            sql = "UPDATE urls SET linked = NOT linked, change = coalesce(?, change) WHERE id = ?"
            db.run(sql, change, id)
    db.make_room(everything=True)


def scores(db: CrawlDb) -> Sequence[float]:
    """By id: a URL's own weight, plus a damped share of the score of each page that links to it.

    This is PageRank with the seeds as its sources. It depends on the links alone, so unlike
    Nutch's OPIC it cannot grow by fetching the same pages again.
    """
    links = outlinks(db)
    weights = dict(db.run("SELECT id, weight FROM urls WHERE weight"))
    size = (db.value("SELECT max(id) FROM urls") or 0) + 1
    # In URL order, so that the rounding is the same whichever order they were found in.
    order = [id for (id,) in db.run("SELECT id FROM urls ORDER BY url")]
    inlinks = [array("q") for _ in range(size)]
    for source in order:
        for target in links.get(source, ()):
            inlinks[target].append(source)
    score, share = [0.0] * size, [0.0] * size
    for _ in range(MAX_SWEEPS):
        before = sum(score)
        for id in order:
            score[id] = weights.get(id, 0.0) + sum(map(share.__getitem__, inlinks[id]))
            if targets := links.get(id):
                share[id] = DAMPING * score[id] / len(targets)
        if sum(score) - before <= TOLERANCE * before:
            break
    return score
