"""`spider diff`: a unified diff of the pages' own text, and then of their furniture, once."""

from collections.abc import Iterator

from spider.content import types
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.errors import SpiderError, UsageError
from spider.mirror.revisions import Edit, FurnitureChange, Revisions
from spider.views.records import find_row
from spider.wording import counted

CONTEXT = 1  # lines


def span_of(db: CrawlDb, since: int | None, until: int | None) -> tuple[int, int]:
    """The two runs to compare: by default the last, and the one before it."""
    until = db.history.last_run() if until is None else until
    since = max(until - 1, 1) if since is None else since
    db.history.check_run(since)
    db.history.check_run(until)
    if since > until:
        raise UsageError(f"run {since} comes after run {until}: swap --from and --to")
    return since, until


def diff_lines(db: CrawlDb, url: str | None, since: int, until: int) -> Iterator[str]:
    """One page that is asked for by its URL is shown with its furniture."""
    if not url:
        ids = db.history.changed_between(since, until)
    elif row := find_row(db, url):
        ids = [row.id]
    else:
        raise SpiderError(f"{url} is unknown: no page that was read links to it")
    with Revisions(db.folder, since, until, ids) as revisions:
        for id, revision in revisions.by_id.items():
            edits = revision.edits if url else revision.own_edits
            if edits and (url or _is_for_readers(revisions.new, id)):
                yield from _head(revision.url, revisions)
                yield from _hunks(revisions.old_lines(id), edits)
        for change in () if url else revisions.furniture():
            yield from _head(describe(change), revisions)
            yield from _hunks([], change.edits)


def describe(change: FurnitureChange) -> str:
    such_as = ", such as" if change.pages > 1 else ":"
    return f"the furniture of {counted(change.pages, 'page')}{such_as} {change.url}"


def _is_for_readers(db: CrawlDb, id: int) -> bool:
    """A feed repeats what its pages say."""
    row = queries.row_of(db, id)
    return not (row and row.media == types.XML)


def _head(name: str, revisions: Revisions) -> tuple[str, str]:
    return f"--- {name} after run {revisions.since}", f"+++ {name} after run {revisions.until}"


def _hunks(old: list[str], edits: list[Edit]) -> Iterator[str]:
    """Without `old`, they have no context."""
    context, shift = CONTEXT if old else 0, 0
    groups: list[list[Edit]] = []
    for edit in sorted(edits, key=lambda each: (each.start, len(each.old))):
        if groups and edit.start - _end_of(groups[-1][-1]) <= 2 * context:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    for group in groups:
        start, end = max(group[0].start - context, 0), _end_of(group[-1])
        end = max(min(end + context, len(old)), end)
        growth = sum(len(edit.new) - len(edit.old) for edit in group)
        yield f"@@ -{_range(start, end)} +{_range(start + shift, end + shift + growth)} @@"
        for edit in group:
            yield from (f" {line}" for line in old[start : edit.start])
            yield from (f"-{line}" for line in edit.old)
            yield from (f"+{line}" for line in edit.new)
            start = _end_of(edit)
        yield from (f" {line}" for line in old[start:end])
        shift += growth


def _end_of(edit: Edit) -> int:
    return edit.start + len(edit.old)


def _range(start: int, end: int) -> str:
    """As POSIX has it: an empty one is named by the line before it."""
    return {0: f"{start},0", 1: f"{end}"}.get(end - start, f"{start + 1},{end - start}")
