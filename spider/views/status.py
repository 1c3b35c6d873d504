"""`spider status`: totals, hosts, and failures by cause."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from spider.account.left_out import left_out_of
from spider.account.summary import needs_of
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.database import is_being_written
from spider.policy.passes import PassState
from spider.policy.states import SKIPPED, STATES
from spider.wording import counted, size

MOST_HOSTS = 20


def status_of(db: CrawlDb) -> dict[str, Any]:
    def empty() -> dict[str, int]:
        return dict.fromkeys((*STATES, "pending", "files", "bytes"), 0)

    totals, hosts = empty(), dict[str, dict[str, int]]()
    for host, state, urls, waiting, files, stored in queries.host_totals(db):
        for counts in (totals, hosts.setdefault(host, empty())):
            counts[state] += urls
            counts["pending"] += waiting
            counts["files"] += files
            counts["bytes"] += stored
    causes = [
        {"state": c.state, "reason": str(c.reason), "code": c.reason.code}
        | {"count": c.total, "incomplete": c.incomplete}
        | {"examples": [{"url": url, "referrer": referrer} for url, referrer in c.examples]}
        for c in queries.causes(db)
    ]
    return {
        "seeds": db.meta.seeds,
        "running": is_being_written(db.folder) and not db.is_past,
        "finished": not totals["pending"] and db.meta.pass_state != PassState.RUNNING,
        "totals": totals,
        # A host that is only linked to is no part of the crawl.
        "hosts": {
            host: counts
            for host, counts in hosts.items()
            if any(counts[s] for s in STATES if s != SKIPPED)
        },
        "failures": [cause for cause in causes if cause["state"] != SKIPPED],
        "skipped": [cause for cause in causes if cause["state"] == SKIPPED],
        "left_out": [asdict(group) for group in left_out_of(db)],
        "changes": queries.change_totals(db),
        "warnings": _warnings_then(db) if db.is_past else db.meta.warnings,
        "needs": needs_of(db),
    }


def _warnings_then(db: CrawlDb) -> list[dict[str, str]]:
    """An `add` leaves those of the run before it standing."""
    kept = (db.meta.warnings_of(run) for run in range(db.at or 0, 0, -1))
    return next((warnings for warnings in kept if warnings is not None), [])


def phase_of(status: dict[str, Any]) -> str:
    causes: set[str] = {warning["cause"] for warning in status["warnings"]}
    if status["running"]:
        return "running"
    if stopped := causes & {"held_back", "blocked"}:
        return max(stopped).replace("_", " ")
    if not status["finished"]:
        return "unfinished"
    is_incomplete = any(failure["incomplete"] for failure in status["failures"])
    return "incomplete" if is_incomplete or not status["totals"]["files"] else "finished"


def status_lines(status: dict[str, Any]) -> Iterator[str]:
    totals = status["totals"]
    yield (
        f"The crawl is {phase_of(status)}: {counted(totals['files'], 'file')}, "
        f"{size(totals['bytes'])}, {totals['pending']:,} pending"
    )
    yield ", ".join(f"{totals[state]:,} {state}" for state in STATES)
    yield ""
    yield f"{'files':>9} {'size':>9} {'pending':>9} {'failed':>7}  host"
    hosts = sorted(status["hosts"].items(), key=lambda item: -item[1]["files"])
    for host, n in hosts[:MOST_HOSTS]:
        yield f"{n['files']:9,} {size(n['bytes']):>9} {n['pending']:9,} {n['failed']:7,}  {host}"
    if hosts[MOST_HOSTS:]:
        yield f"and {counted(len(hosts) - MOST_HOSTS, 'more host')}: --json lists them all"
    for title, key in (("Failures and dead links:", "failures"), ("Left out:", "skipped")):
        yield from ("", title) if status[key] else ()
        for cause in status[key]:
            yield f"{cause['count']:9,}  {cause['reason']}"
            yield f"           such as {cause['examples'][0]['url'][:200]}"
    for warning in status["warnings"]:
        yield from ("", f"Warning: {warning['text']}")
