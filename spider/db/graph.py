"""The links between URLs, unpacked on demand: what has moved, what is reached, what scores."""

from array import array
from collections.abc import Iterator, Sequence

from spider.content.links import Kind
from spider.db.crawldb import CrawlDb
from spider.policy import reasons

DAMPING = 0.85
MAX_SWEEPS, TOLERANCE = 40, 1e-4


def redirects(db: CrawlDb) -> Iterator[tuple[int, int]]:
    """The ids of each redirect and its target."""
    return db.run(
        "SELECT a.id, b.id FROM urls a JOIN urls b"
        " ON b.url = substr(a.location, 1, instr(a.location || '#', '#') - 1)"
        " WHERE a.location IS NOT NULL"
    )


def mark_expected_as_moved(db: CrawlDb) -> None:
    db.run("UPDATE urls SET moved_at = ? WHERE waiting AND path IS NULL", db.tick())


def stale_documents(db: CrawlDb) -> list[int]:
    """Those whose file was written before one of its targets moved. See `mirror.relink`."""
    moved = dict(db.run("SELECT id, moved_at FROM urls WHERE moved_at > ?", db.meta.relinked_at))
    if not moved:
        return []
    sources: dict[int, list[int]] = {}
    for source, target in redirects(db):
        sources.setdefault(target, []).append(source)
    todo = list(sources.keys() & moved.keys())
    while todo:  # a redirect moves with its target
        for source in sources.get(target := todo.pop(), ()):
            if moved.get(source, 0) < moved[target]:
                moved[source] = moved[target]
                todo.append(source)
    return [
        id
        for id, written_at, targets in db.documents.all_targets()
        if any(moved[target] > written_at for target in moved.keys() & targets)
    ]


def gone_with_files(db: CrawlDb) -> list[int]:
    """The URLs that have a copy and are gone, or now redirect to one that is."""
    rows = db.run(
        "WITH RECURSIVE gone (id, url) AS (SELECT id, url FROM urls WHERE state = 'gone'"
        " UNION SELECT u.id, u.url FROM urls u JOIN gone ON u.location = gone.url)"
        " SELECT id FROM gone JOIN urls USING (id) WHERE path IS NOT NULL"
    )
    return [id for (id,) in rows]


def outlinks(db: CrawlDb, *, only_answered: bool = False) -> dict[int, Sequence[int]]:
    """As the site has them now: a page that is gone, or now redirects, has lost its own."""
    links: dict[int, Sequence[int]] = {
        id: array("q", set(targets) - {id}) for id, _, targets in db.documents.all_targets()
    }
    for (id,) in db.run("SELECT id FROM urls WHERE state = 'gone' AND path IS NOT NULL"):
        links.pop(id, None)
    links |= {source: [target] for source, target in redirects(db)}
    if only_answered:  # in this pass
        for (id,) in db.run("SELECT id FROM urls WHERE waiting OR pass < ?", db.current_pass):
            links.pop(id, None)
    return links


def lacking_assets(db: CrawlDb, id: int) -> list[int]:
    """What a page loads, or those files in turn, that still waits or has failed."""
    todo, seen, lacking = [id], {id}, []
    while todo:
        stored = db.documents.get(source := todo.pop())
        links = zip(stored.targets, stored.links, strict=True) if stored else ()
        loaded = {target for target, link in links if link.kind & Kind.FREE and not link.opinion}
        for known in db.by_ids(loaded.union(db.guesses_of(source))).values():
            if (end := db.redirect_chain(known)[-1]).id not in seen:
                seen.add(end.id)
                if end.path:
                    todo.append(end.id)
                elif db.value("SELECT waiting OR incomplete FROM urls WHERE id = ?", end.id):
                    lacking.append(end.id)
    return lacking


def inlinks(db: CrawlDb, id: int) -> list[int]:
    """The other documents that link to a URL, and the URLs that redirect to it."""
    documents = db.documents.all_targets()
    sources = [source for source, _, targets in documents if id in targets and source != id]
    return sources + [source for source, target in redirects(db) if target == id]


def reached(db: CrawlDb, seeds: list[str], links: dict[int, Sequence[int]]) -> set[int]:
    """The ids of the URLs that a chain of these links leads to from a seed."""
    guesses: dict[int, list[int]] = {}
    for source, target in db.run("SELECT source, target FROM guesses"):
        guesses.setdefault(source, []).append(target)
    todo = [known.id for url in seeds if (known := db.find(url))]
    # The sitemaps of robots.txt stand in no document's links, nor does what a browser asked for.
    sql = "SELECT id FROM urls WHERE (kinds & ? AND referrer IS NULL) OR kinds & ?"
    todo += [id for (id,) in db.rows(sql, Kind.SITEMAP, Kind.ASKED)]
    found = set(todo)
    while todo:
        id = todo.pop()
        onward = {*links.get(id, ()), *guesses.get(id, ())} - found
        found |= onward
        todo += onward
    return found


def mark_unlinked(db: CrawlDb, seeds: list[str]) -> None:
    """Note what no chain of links from a seed reaches any more, and what one reaches again."""
    found = reached(db, seeds, outlinks(db))
    for id, linked in db.rows("SELECT id, linked FROM urls"):
        if id in found and not linked:
            sql = "UPDATE urls SET linked = 1, change = nullif(change, 'unlinked') WHERE id = ?"
            db.run(sql, id)
        elif linked and id not in found:
            _unlink(db, id)
    db.reload()


def _unlink(db: CrawlDb, id: int) -> None:
    """Its kinds, copy and redirect stay, since the link may only be missing for an outage."""
    if db.value("SELECT state IN ('gone', 'failed') AND path IS NULL FROM urls WHERE id = ?", id):
        db.history.keep_row(id)  # It was a dead link in the runs before.
    db.run(
        "UPDATE urls SET linked = 0, waiting = 0,"
        " moved_at = CASE WHEN waiting THEN ? ELSE moved_at END, change = coalesce(change,"
        " CASE WHEN path IS NOT NULL AND state != 'gone' THEN 'unlinked' END) WHERE id = ?",
        db.tick(),
        id,
    )
    db.run(
        "UPDATE urls SET state = 'skipped', reason = ?, incomplete = 0"
        " WHERE id = ? AND path IS NULL AND location IS NULL",
        reasons.UNLINKED,
        id,
    )


def dormant(db: CrawlDb) -> set[int]:
    """The URLs that this pass asks for only once it has come across a link to them.

    They are those that nothing linked to in the last pass. In a full update they are also those
    with a query, since a page may name a new one each time, as in /count.gif?t=1700000000.
    """
    rows = db.rows(
        "SELECT id FROM urls WHERE NOT waiting AND (NOT linked OR"
        " (? AND pass < ? AND fetched_at IS NOT NULL AND instr(url, '?') AND NOT kinds & ?))",
        db.meta.waits_for_links,
        db.current_pass,
        Kind.SEED | Kind.SITEMAP | Kind.ASKED,
    )
    return {id for (id,) in rows}


def wrong_guesses(db: CrawlDb) -> set[int]:
    """Those that this pass does not ask for again. The gaps are of 1 pass, then 2, 4 and so on."""
    rows = db.rows(
        "SELECT id FROM urls WHERE state = 'skipped' AND NOT waiting"
        " AND json_extract(reason, '$[0]') = ? AND ? - pass < 1 << min(max(misses - 1, 0), 20)",
        reasons.WRONG_GUESS.code,
        db.current_pass,
    )
    return {id for (id,) in rows}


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
