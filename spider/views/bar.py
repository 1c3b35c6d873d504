"""The small bar that a served page has in a person's browser. `templates/bar.js` draws it."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.policy.states import GONE
from spider.views.records import timestamp


@cache
def _script() -> str:
    return files(__package__).joinpath("templates/bar.js").read_text("utf-8")


def bar_for(db: CrawlDb, row: Row, key: str | None) -> str:
    """`key` is given only while recording. No script of the page ever sees it."""
    facts = json.dumps(facts_of(db, row) | {"key": key}).replace("<", "\\u003c")
    return f"({_script().strip()})({facts});"


def facts_of(db: CrawlDb, row: Row) -> dict[str, Any]:
    last = db.history.last_run()
    shown = db.at or last
    versions = db.history.starts_of_versions(row.id)
    starts = [run for run, has_copy in versions if has_copy]
    number = sum(run <= shown for run in starts)
    is_gone = db.history.is_gone_now(row.id)
    return {
        "run": shown if shown < last else None,
        "date": (timestamp(db.history.time_of(starts[number - 1] if number else shown)) or "")[:10],
        "version": number,
        "versions": len(starts),
        "older": starts[number - 2] if number > 1 else None,
        # The newest version is shown with the mirror as it is now.
        "newer": (starts[number] if starts[number + 1 :] or not versions[-1][1] else last)
        if starts[number:]
        else None,
        "deleted": row.path and ("now" if row.state == GONE else "since" if is_gone else None),
    }
