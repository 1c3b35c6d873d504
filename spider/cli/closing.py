"""The summary at the end of a run."""

import shlex

from spider.account.left_out import LeftOut
from spider.account.result import CrawlResult, Problem
from spider.browser.finding import what_is_lacking
from spider.content.urls import target_of
from spider.policy import reasons
from spider.policy.states import GONE, SKIPPED
from spider.wording import counted, duration, size

MOST_CAUSES, MOST_PATTERNS = 12, 3
_SAID_APART = (reasons.OTHER_HOST.code, reasons.OTHER_HOST_ASSET.code)
_CHANGES = {"added": "added", "changed": "changed", "gone": "gone", "unlinked": "no longer linked"}


def closing_lines(result: CrawlResult, *, quiet: bool, how_to_go_on: str) -> list[str]:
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
    title = "Could not be updated" if _is_down(result) else "Failed, so the mirror is incomplete"
    trouble += _section(title, [p for p in unsaid if p.incomplete])
    if result.interrupted:
        left = f" with {counted(result.remaining, 'URL')} to go" if result.remaining else ""
        trouble.append(f"Interrupted{left}. The same command resumes.")
    warnings = [f"Warning: {warning}" for warning in result.warnings]
    if quiet:
        return trouble + (_dead_links(unsaid) if result.strict else []) + warnings

    lines = _headline(result)
    holds = f"The mirror holds {counted(result.saved, 'file')}, {size(result.bytes)}."
    if result.would_save is not None:
        holds = f"The mirror would hold {counted(result.saved, 'file')}. Nothing was kept."
    lines.append(f"Fetched {counted(result.fetched, 'URL')} in {duration(result.seconds)}. {holds}")
    if result.changes or (result.changes is not None and result.ok and not result.remaining):
        lines.append(_update_line(result, folder))
    if result.mended:
        lines.append(f"Restored {counted(result.mended, 'missing or altered file')}.")
    lines += _dead_links(unsaid)
    skipped = [p for p in unsaid if p.state == SKIPPED and p.code not in _SAID_APART]
    lines += _left_out(skipped, result.left_out)
    lines += _outside(result)
    lines += trouble
    if result.remaining and not (result.interrupted or result.held_back or result.blocked):
        lines.append(f"{counted(result.remaining, 'URL')} remaining: {how_to_go_on}.")
    if result.entry:
        if result.logged_in:
            lines.append("The crawl was logged in, so its pages may hold private data.")
        lines += _needs(result, folder)
        lines.append(f"Open {result.entry}")
    return lines + warnings


def _is_down(result: CrawlResult) -> bool:
    return any(warning.cause == "site_down" for warning in result.warnings)


def _headline(result: CrawlResult) -> list[str]:
    """If the mirror is not what was wanted, that comes first. The reasons come last."""
    if result.held_back:
        return ["The update was held back."]
    if result.blocked:
        return ["The site blocked the crawl, so the mirror is incomplete."]
    if _is_down(result):
        return ["The site is down, and the mirror is intact."]
    if any(problem.incomplete for problem in result.problems):
        return ["The mirror is incomplete."]
    return ["The mirror may not be what you wanted: see the last lines."] if result.warnings else []


def _needs(result: CrawlResult, folder: str) -> list[str]:
    """--external-assets has its line among what lies outside."""
    lines = []
    is_said = result.remaining or any(each.cause == "browser" for each in result.warnings)
    if "--browser" in result.needs and not is_said:
        lacking = what_is_lacking()
        how = f"That needs {lacking}. Then run" if lacking else "To run them:"
        lines.append(
            "The pages' scripts were not run, so the mirror may lack what they load."
            f" {how} spider update {folder} --browser"
        )
    if "serve" in result.needs:
        lines.append(f"Parts of this site work only from a web server: spider serve {folder}")
    return lines


def _update_line(result: CrawlResult, folder: str) -> str:
    if not (changes := result.changes):
        return "Update: nothing has changed."
    parts = {change: f"{changes.get(change, 0):,} {words}" for change, words in _CHANGES.items()}
    if result.same_text:
        parts["changed"] += f" ({result.same_text:,} not in their text)"
    for change in ("pruned", "tidied"):
        if change in changes:
            parts[change] = f"{changes[change]:,} {change}"
    return f"Update: {', '.join(parts.values())} (spider changes {folder})"


def _outside(result: CrawlResult) -> list[str]:
    def listed(places: dict[str, int]) -> str:
        return ", ".join(f"{place[:100]} ({count:,})" for place, count in places.items())

    outside, lines = result.outside, []
    if outside.folders:
        lines.append(
            f"Links lead out of the seed's folder, to {listed(outside.folders)}:"
            " --whole-host takes those too."
        )
    if outside.hosts:
        lines.append(
            f"Many links lead to {listed(outside.hosts)}: if one of those is part of the site,"
            " --host HOST takes it too."
        )
    for problem in result.problems:
        if problem.code == reasons.OTHER_HOST_ASSET.code:
            lines.append(
                f"{counted(problem.count, 'asset')} left on other hosts, such as"
                f" {listed(outside.asset_hosts)}: --external-assets fetches those too."
            )
    return lines


def _left_out(problems: list[Problem], groups: list[LeftOut]) -> list[str]:
    """The reasons, and the patterns of each, by how many pages link to them."""
    counts = {problem.reason: problem.count for problem in problems}
    by_reason: dict[str, list[LeftOut]] = {}
    for group in groups:
        if group.reason in counts:
            by_reason.setdefault(group.reason, []).append(group)
    lines = ["Left out:"] if by_reason else []
    for reason, own in list(by_reason.items())[:MOST_CAUSES]:
        flag = f" ({own[0].flag})" if own[0].flag not in reason else ""
        lines.append(f"{counts[reason]:7,}  {reason}{flag}")
        lines += map(_group_line, own[:MOST_PATTERNS])
    if len(by_reason) > MOST_CAUSES:
        lines.append(
            f"         and {counted(len(by_reason) - MOST_CAUSES, 'more cause')}: see spider status"
        )
    return lines


def _group_line(group: LeftOut) -> str:
    line = f"           {group.pattern[:200]}"
    if group.count > 1:
        line += f": {group.count:,}, such as {target_of(group.example)[:100]}"
    if group.linked_from:
        line += f", linked from {counted(group.linked_from, 'page')}"
    return line


def _dead_links(problems: list[Problem]) -> list[str]:
    dead = [p for p in problems if not p.incomplete and p.state != SKIPPED]
    dead.sort(key=lambda problem: problem.state != GONE)
    return _section("Links that are dead or refused on the site itself", dead)


def _section(title: str, problems: list[Problem]) -> list[str]:
    lines = [f"{title}:"] if problems else []
    for problem in problems[:MOST_CAUSES]:
        lines.append(f"{problem.count:7,}  {problem.reason}")
        for url, referrer in problem.examples[:2]:
            lines.append(f"           {url[:300]}")
            if referrer:
                lines.append(f"             linked from {referrer[:300]}")
    if problems[MOST_CAUSES:]:
        lines.append(
            f"         and {counted(len(problems) - MOST_CAUSES, 'more cause')}: see spider status"
        )
    return lines
