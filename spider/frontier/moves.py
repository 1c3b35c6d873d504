"""Which URLs have moved: links to them must be written differently now. See `mirror.relink`."""

from collections.abc import Iterator

from spider.frontier.database import Database


def mark_expected_as_moved(db: Database, tick: int) -> None:
    db.run("UPDATE urls SET moved_at = ? WHERE waiting AND path IS NULL", tick)


def moved_since(db: Database, tick: int) -> dict[int, int]:
    """When each URL last moved. A redirect moves with its target."""
    moved = dict(db.run("SELECT id, moved_at FROM urls WHERE moved_at > ?", tick))
    sources: dict[int, list[int]] = {}
    for source, target in redirects(db) if moved else ():
        sources.setdefault(target, []).append(source)
    todo = list(sources.keys() & moved.keys())
    while todo:
        for source in sources.get(target := todo.pop(), ()):
            if moved.get(source, 0) < moved[target]:
                moved[source] = moved[target]
                todo.append(source)
    return moved


def redirects(db: Database) -> Iterator[tuple[int, int]]:
    """The ids of each redirect and its target."""
    return db.run(
        "SELECT a.id, b.id FROM urls a JOIN urls b"
        " ON b.url = substr(a.location, 1, instr(a.location || '#', '#') - 1)"
        " WHERE a.location IS NOT NULL"
    )
