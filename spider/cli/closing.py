"""The summary at the end of a run."""

import shlex

from spider.crawler.summary import CrawlResult, Problem
from spider.policy.scope import OTHER_HOST, OTHER_HOST_ASSET
from spider.policy.states import GONE, SKIPPED
from spider.wording import counted, duration, size

MOST_CAUSES = 12
_CHANGES = {"added": "added", "changed": "changed", "gone": "gone", "unlinked": "no longer linked"}


def closing_lines(
    result: CrawlResult,
    *,
    quiet: bool,
    how_to_go_on: str = "stopped at --max-pages; run it again for more",
) -> list[str]:
    folder = shlex.quote(str(result.out))
    lost = list(result.lost_seeds.items())
    trouble = [f"Could not save {url}: {why}" for url, why in lost[:MOST_CAUSES]]
    if lost[MOST_CAUSES:]:
        trouble.append(f"... nor {counted(len(lost) - MOST_CAUSES, 'more seed')}")
    unsaid = [
        problem
        for problem in result.problems
        if problem.count > sum(url in result.lost_seeds for url, _ in problem.examples)
    ]
    trouble += _section("Failed, so the mirror is incomplete", [p for p in unsaid if p.incomplete])
    if result.interrupted:
        trouble.append(
            f"Interrupted with {counted(result.remaining, 'URL')} to go. The same command resumes."
        )
    if quiet:
        return trouble

    lines = [
        f"Fetched {counted(result.fetched, 'URL')} in {duration(result.seconds)}. "
        f"The mirror holds {counted(result.saved, 'file')}, {size(result.bytes)}."
    ]
    is_whole = result.ok and not result.remaining
    if result.changes or (result.changes is not None and is_whole):
        lines.append(_update_line(result.changes, folder))
    dead = [p for p in unsaid if not p.incomplete and p.state != SKIPPED]
    lines += _section(
        "Links that are dead or refused on the site itself",
        sorted(dead, key=lambda p: p.state != GONE),
    )
    skipped = [
        p for p in unsaid if p.state == SKIPPED and p.reason not in (OTHER_HOST, OTHER_HOST_ASSET)
    ]
    lines += _section("Left out", skipped, examples=0)
    for problem in unsaid:
        if problem.reason == OTHER_HOST_ASSET:
            assets = counted(problem.count, "asset")
            lines.append(f"{assets} left on other hosts: --external-assets fetches those too.")
    lines += trouble
    if result.remaining and not result.interrupted:
        lines.append(f"{counted(result.remaining, 'URL')} remaining: {how_to_go_on}.")
    if result.entry:
        if result.needs_server:
            lines.append(f"Parts of this site work only from a web server: spider serve {folder}")
        lines.append(f"Open {result.entry}")
    return lines


def _update_line(changes: dict[str, int], folder: str) -> str:
    if not changes:
        return "Update: nothing has changed."
    parts = [f"{changes.get(change, 0):,} {words}" for change, words in _CHANGES.items()]
    if "pruned" in changes:
        parts.append(f"{changes['pruned']:,} pruned")
    return f"Update: {', '.join(parts)} (spider changes {folder})"


def _section(title: str, problems: list[Problem], examples: int = 2) -> list[str]:
    lines = [f"{title}:"] if problems else []
    for problem in problems[:MOST_CAUSES]:
        lines.append(f"{problem.count:7,}  {problem.reason}")
        for url, referrer in problem.examples[:examples]:
            lines.append(f"           {url[:300]}")
            if referrer:
                lines.append(f"             linked from {referrer[:300]}")
    if problems[MOST_CAUSES:]:
        lines.append(
            f"         and {counted(len(problems) - MOST_CAUSES, 'more cause')}: see spider status"
        )
    return lines
