"""Warnings: the ways in which a mirror is probably not what was wanted, each with its remedy.

A healthy crawl gets none. Every command that a warning names is safe to run without thinking.
"""

import os
from collections import Counter
from collections.abc import Iterator

from spider.account import logins
from spider.account.facts import Facts
from spider.account.inspection import Inspection
from spider.account.result import CrawlWarning
from spider.config.options import OPTIONS
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.mirror.names import host_folder
from spider.policy import reasons
from spider.policy.blocking import REFUSALS_IN_A_ROW
from spider.policy.reasons import Reason
from spider.wording import command, counted

MOST_OF_ONE_CAUSE = 5


def warnings_of(facts: Facts, causes: list[queries.Cause]) -> list[CrawlWarning]:
    found = [*_of_the_site(facts), *_of_the_options(facts), *_of_an_outage(facts)]
    if facts.has_new_guard:
        found += _of_new_rules(facts)
    found += _of_the_trials(facts.db)
    if not facts.login.works and not facts.held_back:
        found += logins.warnings_of(facts)
    if facts.cut_off and (facts.options.tidy or "unlinked" in queries.change_totals(facts.db)):
        found.append(_of_pages_cut_off(facts))
    if facts.is_repair and not facts.held_back:
        found += _of_the_repair(facts)
    if facts.complete:
        found += Inspection(facts, causes).warnings()
    found += _of_the_files(facts)
    return _at_most_a_few(found)


def _at_most_a_few(warnings: list[CrawlWarning]) -> list[CrawlWarning]:
    """A list of a thousand seeds must not end in a thousand warnings."""
    counts: Counter[str] = Counter()
    shown = []
    for warning in dict.fromkeys(warnings):
        counts[warning.cause] += 1
        if counts[warning.cause] <= MOST_OF_ONE_CAUSE:
            shown.append(warning)
    for cause, count in counts.items():
        if count > MOST_OF_ONE_CAUSE:
            more = counted(count - MOST_OF_ONE_CAUSE, "more warning")
            shown.append(CrawlWarning(cause, f"{more} of the kind '{cause}' are not shown."))
    return shown


def _of_the_site(facts: Facts) -> Iterator[CrawlWarning]:
    """What the judge saw the site do."""
    update, force = facts.update(), facts.update("--force")
    for finding in dict.fromkeys(facts.held_back.values()):
        again = f"Once the site is back, run {update}."
        if facts.db.meta.was_logged_in:
            again += f" If the login has lapsed, log in again with {logins.with_login(facts)}."
        yield CrawlWarning(
            "held_back",
            f"The update was held back, because {finding.what}: {finding.example}. The mirror is as"
            f" it was. {again} Only if the site is really meant to be so, run {force}.",
        )
    for host, finding in facts.blocked.items():
        if host not in facts.held_back:
            slower = facts.update("--delay", f"{max(2 * facts.options.delay, 2):g}")
            yield CrawlWarning(
                "blocked",
                f"{host} has blocked the crawl, so the mirror is incomplete: {finding.what}, and"
                f" {finding.example}. Its URLs are kept. Wait a while, then run {slower}.",
            )
    for merged, last_good_run in facts.same_text:
        yield CrawlWarning(
            "same_text",
            f"{merged.what}: {merged.example}. If that is a fault of the site,"
            f" {_undo_update(facts.db, last_good_run)} brings the old ones back.",
        )
    for host, refusals in facts.refusals.items():
        is_notable = refusals.total >= REFUSALS_IN_A_ROW or refusals.has_bot_check
        if is_notable and host not in facts.held_back and host not in facts.blocked:
            yield CrawlWarning(
                "refused",
                f"{host} refused {counted(refusals.total, 'page')}: {refusals.example}. If they"
                f" need a login, log in with {logins.with_login(facts)}.",
            )


def _undo_update(db: CrawlDb, to: int | None) -> str:
    """It names the run, so that it is still right after later ones."""
    return command("undo", db.folder, "--to", str(to or db.history.before_update(db.history.run)))


def _of_an_outage(facts: Facts) -> Iterator[CrawlWarning]:
    """For each host of the mirror whose seed has failed, and that has given nothing else either."""
    seeds = (queries.landing_row(facts.db, url) for url in facts.seeds)
    failed = {row.host: row for row in seeds if row and row.path and row.incomplete}
    for host, row in failed.items():
        is_down = (
            row.reason
            and _is_outage(row.reason)
            and not queries.has_answered(facts.db, host, facts.began_at)
        )
        if is_down:
            yield CrawlWarning(
                "site_down",
                f"{host} is down, and the mirror is intact. Once the site is back, run"
                f" {facts.update()}.",
            )


def _is_outage(reason: Reason) -> bool:
    has_no_answer = reason.involves(reasons.UNREACHABLE, reasons.LOST, reasons.TIMEOUT)
    return has_no_answer or reason.status >= 500


def _of_new_rules(facts: Facts) -> Iterator[CrawlWarning]:
    """For the first run in which stricter rules on actions apply to pages saved before."""
    rows = queries.saved_rows(facts.db)
    left = [row.url for row in rows if facts.scope.verdict(row)[1] == reasons.ACTION]
    if left:
        yield CrawlWarning(
            "actions",
            f"From now on {counted(len(left), 'saved URL')} will count as actions, such as"
            f" {left[0]}. Their copies stay, but are not updated. If they only read, name them by"
            " --include.",
        )


def _of_the_trials(db: CrawlDb) -> Iterator[CrawlWarning]:
    for trial in db.trials.acted_in(db.current_pass):
        ids = [trial.member or 0, trial.holder or 0]
        member, holder = db.in_order(ids)
        left = len(db.trials.members_of(trial.family)) - 1
        rest = f" spider left the {counted(left, 'link')} like it alone." if left else ""
        yield CrawlWarning(
            "may_have_acted",
            f"Requesting {member.url} may have changed something on the site, because it only led"
            f" back. It stands on {holder.url}, so look at that page.{rest}",
        )


def _of_the_options(facts: Facts) -> Iterator[CrawlWarning]:
    if facts.browser_failure:
        yield CrawlWarning(
            "browser",
            f"The pages' scripts were not run, because {facts.browser_failure}. The mirror may lack"
            f" what they load. Once that is mended, run {facts.update()}.",
        )
    elif facts.browses and facts.db.meta.is_browsing:
        yield CrawlWarning(
            "browser",
            "The run ended before the browser had finished, so the mirror may lack what scripts"
            f" load. {facts.update()} goes on from there.",
        )
    flags = []
    for name, value in facts.options.not_named_again.items():
        for each in value if isinstance(value, list) else [value]:
            flags += [OPTIONS[name].flag, str(each)]
    if flags:
        yield CrawlWarning(
            "not_named_again",
            f"This run went without {' '.join(flags)}, which the last crawl had. A folder may be"
            " someone else's, so its plug-ins and the paths outside it count only if you name them"
            f" again. If they are yours, add them to {facts.update()}.",
        )


def _of_pages_cut_off(facts: Facts) -> CrawlWarning:
    count, cut_in = facts.cut_off, facts.db.meta.last_linked_run or None
    text = (
        f"The site no longer links to {count:,} of its pages, which is nearly all of them. If that"
        f" is a fault of the site, {_undo_update(facts.db, cut_in)} brings the links back."
    )
    if facts.options.tidy:
        text += f" Nothing was tidied; {facts.update('--tidy', '--force')} would."
    return CrawlWarning("unlinked", text)


def _of_the_repair(facts: Facts) -> Iterator[CrawlWarning]:
    folders = (facts.db.file(host_folder(host)) for host in facts.scope.hosts)
    on_disk = sum(len(files) for folder in folders for _, _, files in os.walk(folder))
    totals = queries.host_totals(facts.db)
    known = sum(total.files for total in totals if total.host in facts.scope.hosts)
    if on_disk > known:
        yield CrawlWarning(
            "not_fetched_again",
            f"The new crawl db lacks {counted(on_disk - known, 'file')} of the old mirror, which"
            " this run did not fetch again. They are still in their places, but links to them now"
            " lead to the live site. If the site was down, run"
            f" {facts.update()} later.",
        )


def _of_the_files(facts: Facts) -> Iterator[CrawlWarning]:
    folder, displaced, unmended = facts.db.folder, facts.displaced, facts.unmended
    if displaced:
        yield CrawlWarning(
            "moved_aside",
            f"spider moved {counted(len(displaced), 'file')} out of its way, because its crawl db"
            f" did not know them as they were. The first is now {displaced[0]}.",
        )
    if unmended:
        yield CrawlWarning(
            "damaged",
            f"The site gave no new copy for {counted(len(unmended), 'missing or altered file')},"
            f" such as {unmended[0].path}. {command('check', folder)} lists what is still wrong.",
        )
