"""Warnings: the ways in which a mirror is probably not what was wanted, each with its remedy.

A healthy crawl gets none. Every command that a warning names is safe to run without thinking.
"""

import os
from collections import Counter
from collections.abc import Iterator
from typing import Self

from spider.config.cookies import cookies_for, unexpired
from spider.config.options import OPTIONS
from spider.crawler.judge import Judge
from spider.crawler.workspace import Workspace
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.fetch.requests import is_credential
from spider.mirror.names import host_folder
from spider.policy import reasons
from spider.policy.blocking import REFUSALS_IN_A_ROW
from spider.policy.keys import is_name_of_key
from spider.policy.reasons import Reason
from spider.wording import command, counted

MOST_OF_ONE_CAUSE = 5


class CrawlWarning(str):
    """Whole sentences, with a `cause` by which a program can tell them apart."""

    cause: str

    def __new__(cls, cause: str, text: str) -> Self:
        warning = super().__new__(cls, text)
        warning.cause = cause
        return warning

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.cause, self.text

    @property
    def text(self) -> str:
        return str(self)


def at_most_a_few(warnings: list[CrawlWarning]) -> list[CrawlWarning]:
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


def with_login(space: Workspace) -> str:
    """The command that gives a new login, in the way that the old one was given."""
    if names := [line.partition(":")[0] for line in space.settings.header if is_credential(line)]:
        return command("update", space.db.folder, "--header", f"{names[0]}: VALUE")
    return command("update", space.db.folder, "--cookies", "FILE")


def of_the_site(space: Workspace, judge: Judge) -> Iterator[CrawlWarning]:
    """What the judge saw the site do."""
    folder = space.db.folder
    update, force = command("update", folder), command("update", folder, "--force")
    for finding in dict.fromkeys(judge.held_back.values()):
        again = f"Once the site is back, run {update}."
        if space.db.meta.was_logged_in:
            again += f" If the login has lapsed, log in again and run {with_login(space)}."
        yield CrawlWarning(
            "held_back",
            f"The update was held back, because {finding.what}: {finding.example}. The mirror is as"
            f" it was. {again} Only if the site is really meant to be so, run {force}.",
        )
    for host, finding in judge.blocked.items():
        if host not in judge.held_back:
            slower = command("update", folder, "--delay", f"{max(2 * space.settings.delay, 2):g}")
            yield CrawlWarning(
                "blocked",
                f"{host} has blocked the crawl, so the mirror is incomplete: {finding.what}, and"
                f" {finding.example}. Its URLs are kept. Wait a while, then run {slower}.",
            )
    for host, merged in judge.damage.merged():
        if not judge.has_stopped(host):
            runs = (judge.damage.last_good_runs.get(id) for id in merged.ids)
            undo = _undo_update(space.db, min(filter(None, runs), default=None))
            yield CrawlWarning(
                "same_text",
                f"{merged.what}: {merged.example}. If that is a fault of the site, {undo} brings"
                " the old ones back.",
            )
    for host, refusals in judge.refusals.items():
        is_notable = refusals.total >= REFUSALS_IN_A_ROW or refusals.has_bot_check
        if is_notable and not judge.has_stopped(host):
            yield CrawlWarning(
                "refused",
                f"{host} refused {counted(refusals.total, 'page')}: {refusals.example}. If they"
                f" need a login, run {with_login(space)}.",
            )


def _undo_update(db: CrawlDb, to: int | None = None) -> str:
    """It names the run, so that it is still right after later ones."""
    return command("undo", db.folder, "--to", str(to or db.history.before_update(db.history.run)))


def of_an_outage(space: Workspace, since: float) -> Iterator[CrawlWarning]:
    """For each host of the mirror whose seed has failed, and that has given nothing else either."""
    seeds = (queries.landing_row(space.db, seed.url) for seed in space.seeds)
    failed = {row.host: row for row in seeds if row and row.path and row.incomplete}
    for host, row in failed.items():
        is_down = (
            row.reason
            and _is_outage(row.reason)
            and not queries.has_answered(space.db, host, since)
        )
        if is_down:
            yield CrawlWarning(
                "site_down",
                f"{host} is down, and the mirror is intact. Once the site is back, run"
                f" {command('update', space.db.folder)}.",
            )


def _is_outage(reason: Reason) -> bool:
    has_no_answer = reason.involves(reasons.UNREACHABLE, reasons.LOST, reasons.TIMEOUT)
    return has_no_answer or reason.status >= 500


def of_the_login(space: Workspace, pages_without_mark: int) -> Iterator[CrawlWarning]:
    """For a login that was not seen to work. A header may be meant for something else."""
    names = [line.partition(":")[0] for line in space.settings.header]
    has_header = any(name.lower() == "cookie" or is_name_of_key(name) for name in names)
    is_given = has_header or space.credentials.cookie_file or space.access.logins
    if pages_without_mark and is_given:
        seen = f"the site shows {counted(pages_without_mark, 'sampled URL')} the same without it"
        what = f"The login seems to do nothing, since {seen}"
    elif space.settings.cookies and not is_given:
        what = "The crawl had no login"
    else:
        return
    yield CrawlWarning(
        "login_does_nothing",
        f"{what}: {why_login_fails(space)}. Log in again, and run {with_login(space)}.",
    )


def why_login_fails(space: Workspace) -> str:
    """The likely cause."""
    hosts, file = sorted(space.scope.hosts), space.settings.cookies
    own = cookies_for(hosts, space.given_cookies)
    if file and not own:
        return f"{file} has no cookie for {hosts[0]}"
    if expired := [cookie.name for cookie in own if not unexpired([cookie])]:
        return f"the cookie {expired[0]} in {file} has expired"
    if own and not any(space.credentials.cookies.header_for(seed.url) for seed in space.seeds):
        return f"the cookies in {file} are only for https, or for another path"
    if space.access.logins:
        return "the password may be wrong, or the site may want its own form filled in"
    if space.credentials.cookie_file:
        return "the session may have ended, or be tied to the browser's --user-agent"
    return "the header's value may be wrong, or out of date"


def of_new_rules(space: Workspace) -> Iterator[CrawlWarning]:
    """For the first run in which stricter rules on actions apply to pages saved before."""
    rows = queries.saved_rows(space.db)
    left = [row.url for row in rows if space.scope.verdict(row)[1] == reasons.ACTION]
    if left:
        yield CrawlWarning(
            "actions",
            f"From now on {counted(len(left), 'saved URL')} will count as actions, such as"
            f" {left[0]}. Their copies stay, but are not updated. If they only read, name them by"
            " --include.",
        )


def of_the_trials(db: CrawlDb) -> Iterator[CrawlWarning]:
    for trial in db.trials.acted_in(db.current_pass):
        ids = [trial.member or 0, trial.holder or 0]
        member, holder = map(db.by_ids(ids).__getitem__, ids)
        left = len(db.trials.members_of(trial.family)) - 1
        rest = f" spider left the {counted(left, 'link')} like it alone." if left else ""
        yield CrawlWarning(
            "may_have_acted",
            f"Requesting {member.url} may have changed something on the site, because it only led"
            f" back. It stands on {holder.url}, so look at that page.{rest}",
        )


def of_the_options(space: Workspace) -> Iterator[CrawlWarning]:
    if space.settings.browser and space.db.meta.is_browsing:
        yield CrawlWarning(
            "browser",
            "The run ended before the browser had finished, so the mirror may lack what scripts"
            f" load. {command('update', space.db.folder)} goes on from there.",
        )
    flags = []
    for name, value in space.settings.not_named_again.items():
        for each in value if isinstance(value, list) else [value]:
            flags += [OPTIONS[name].flag, str(each)]
    if flags:
        yield CrawlWarning(
            "not_named_again",
            f"This run went without {' '.join(flags)}, which the last crawl had. A folder may be"
            " someone else's, so its plug-ins and the paths outside it count only if you name them"
            f" again. If they are yours, add them to {command('update', space.db.folder)}.",
        )


def of_pages_cut_off(space: Workspace, count: int) -> CrawlWarning:
    folder, cut_in = space.db.folder, space.db.meta.last_linked_run or None
    text = (
        f"The site no longer links to {count:,} of its pages, which is nearly all of them. If that"
        f" is a fault of the site, {_undo_update(space.db, cut_in)} brings the links back."
    )
    if space.settings.tidy:
        text += f" Nothing was tidied; {command('update', folder, '--tidy', '--force')} would."
    return CrawlWarning("unlinked", text)


def of_the_repair(space: Workspace) -> Iterator[CrawlWarning]:
    folders = (space.store.path(host_folder(host)) for host in space.scope.hosts)
    on_disk = sum(len(files) for folder in folders for _, _, files in os.walk(folder))
    totals = queries.host_totals(space.db)
    known = sum(total.files for total in totals if total.host in space.scope.hosts)
    if on_disk > known:
        yield CrawlWarning(
            "not_fetched_again",
            f"The new crawl db lacks {counted(on_disk - known, 'file')} of the old mirror, which"
            " this run did not fetch again. They are still in their places, but links to them now"
            " lead to the live site. If the site was down, run"
            f" {command('update', space.db.folder)} later.",
        )


def of_the_files(folder: str, displaced: list[str], unmended: list[Row]) -> Iterator[CrawlWarning]:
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
