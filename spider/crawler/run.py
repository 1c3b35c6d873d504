"""How a run is opened, begun and finished. A plain crawl, a cluster and `merge` all do it so.

A *run* is one use of a command, and has a number in the mirror's history. It is a part of a
*pass*: see `policy.passes`.
"""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial

from spider.account.facts import AccountOptions, Facts, Login, SameText
from spider.account.result import CrawlResult
from spider.account.summary import causes_of, ending_of_run, summarize
from spider.account.warnings import warnings_of
from spider.config.options import OPTIONS, Settings
from spider.crawler import copies, moving, review
from spider.crawler.archiving import RunArchive
from spider.crawler.judge import Judge
from spider.crawler.login_check import LoginCheck
from spider.crawler.remembered import DEMO_URL, remember
from spider.crawler.repair_check import RepairCheck
from spider.crawler.save import SaveOptions, Saver
from spider.crawler.undo import put_back_held
from spider.crawler.upkeep import Upkeep
from spider.crawler.worker import Keeper
from spider.crawler.workspace import Workspace, open_workspace
from spider.db import graph, queries
from spider.db.database import state_path
from spider.db.editions import DamagedEditionError
from spider.engine.trace import Trace
from spider.fetch.asking import Asker
from spider.fetch.logs import CrawlLog
from spider.fetch.monitor import Monitor
from spider.fetch.options import FetchOptions
from spider.frontier.hosts import HostState
from spider.mirror import front_door, history, relink
from spider.mirror.store import DISPLACED, UNRECORDED
from spider.policy import passes, reasons
from spider.policy.passes import Asked, PassEvent, PassState, Want

# Going without one of these can do harm, so a run that drops one says so.
_BINDING_OPTIONS = (
    "header",
    "accept",
    "reject",
    "include",
    "exclude",
    "url_rules",
    "max_depth",
    "max_size",
    "proxy",
    "delay",
    "keep",
)


@contextmanager
def open_run(settings: Settings, monitor: Monitor, trace: Trace | None = None) -> Iterator["Run"]:
    with open_workspace(settings, monitor, trace) as space:
        with space.db.lock:
            run = Run(space)
        with closing(run):
            yield run


class Run:
    """Whoever calls a method holds the crawl db's lock."""

    def __init__(self, space: Workspace) -> None:
        self.space = space
        self.may_browse = False  # Chromium is at hand, and the user has not turned it off.
        self.browser_failure = ""
        self.was_browsed = False  # The browser had seen the mirror as it was before this run.
        db, settings, scope = space.db, space.settings, space.scope
        self.archive = RunArchive(db, settings.warc, settings.header) if settings.warc else None
        log = state_path(db.folder, "crawl.log")
        self.log = CrawlLog(log, space.monitor, space.secrets, space.access)
        self.judge = Judge(db, scope, space.seed_urls, is_forced=settings.force)
        saver = Saver(settings.part(SaveOptions), db, space.store, scope, space.plugins)
        self.keeper = Keeper(
            db,
            space.discovery,
            space.doubt,
            saver,
            self.judge,
            self.log,
            self.archive,
            space.credentials,
        )
        options, jars = FetchOptions.of(settings), space.credentials.jars
        self.asker = Asker(options, scope.canonical, space.access, jars, self.log.add)
        self._upkeep = Upkeep(db, space.store, scope, space.seed_urls)
        self.login = LoginCheck(space, self.judge, self.asker)
        self._began, self._began_at = time.monotonic(), time.time()
        self._is_repair = space.db.meta.takes_over_folders and not queries.copies_by_host(space.db)
        self._damaged: list[int] = []

    def close(self) -> None:
        self.log.close()
        if self.archive:
            self.archive.close()

    @property
    def browses(self) -> bool:
        return self.may_browse and self.space.db.meta.has_scripts

    # Beginning

    def begin(self) -> Counter[str]:
        """Resume the pass or begin the next. Returns how many URLs of each host wait."""
        space, db = self.space, self.space.db
        self.was_browsed = self.browses and db.meta.browsed_state == queries.state_of_copies(db)
        asks_anew = space.settings.refresh or db.meta.pass_state == PassState.TAKEN_BACK
        last_pass, want = db.current_pass, self._choose_pass()
        self._take_number("crawl" if db.current_pass == 1 else "update", db.current_pass)
        self._join_pass(is_new=db.current_pass != last_pass)
        space.note_reading_options()
        if self.archive and self.archive.needs_every_body:
            db.distrust_all_copies()
        self._note_archive()
        if space.settings.insecure:
            space.monitor.say(
                "Certificates from the seeds' hosts are not checked (--insecure). Later runs accept"
                " the same ones."
            )
        db.meta.move_pass(PassEvent.RUN_BEGINS)
        space.inject_seeds(reschedule=True)
        space.discovery.trials.resume()
        self._remember_options()
        if want is Want.EVERYTHING:
            self._damaged = self._upkeep.mend(queries.saved_rows(db))
        intake = space.discovery.intake
        is_update = db.current_pass != last_pass and want is Want.EVERYTHING
        if is_update:
            space.doubt.make_way_for_fresh_members()
        resting = set() if asks_anew else graph.wrong_guesses(db)
        resting |= db.doubts.resting()
        intake.dormant = graph.dormant(db).difference(self._damaged, resting)
        resting |= intake.dormant | self._rejected_by_absent_rules()
        review.review(db, space.scope, intake, want, resting)
        space.doubt.resume(is_update=is_update)
        if want is not Want.EVERYTHING:
            self._damaged = self._upkeep.mend(queries.waiting_saved_rows(db))
        self.checkpoint()
        return db.waiting_by_host()

    def begin_errands(self, command: str) -> None:
        """Fetch only what a companion asks for, and what that loads. The pass stays as it is."""
        self._take_number(command)
        self.space.discovery.intake.leaves_pages = True
        self._note_archive()
        self.checkpoint()

    def begin_merging(self) -> None:
        db = self.space.db
        self._take_number("merge", db.current_pass)
        first = db.history.before_update(db.history.run) + 1
        self._join_pass(is_new=first == db.history.run)

    def look_before_fetching(self, hosts: dict[str, HostState]) -> dict[str, HostState]:
        """Takes what is known of the hosts, and returns it with what has been learnt since."""
        space, self.asker.hosts = self.space, hosts
        if self._is_repair and not space.settings.force:
            for found in RepairCheck(space.store, space.scope).disasters(
                space.seed_urls, self.asker
            ):
                self.judge.hold_back(*found)
        self.login.before_fetching()
        return self.asker.hosts

    def look_after_fetching(self, hosts: dict[str, HostState]) -> None:
        self.asker.hosts = hosts
        self.login.after_fetching()

    def _note_archive(self) -> None:
        self.space.db.meta.last_archive = self.archive.path if self.archive else ""

    def _take_number(self, command: str, part_of_pass: int | None = None) -> None:
        self.space.db.history.begin_run(command, part_of_pass)
        history.reconcile(self.space.db, self.space.store)

    def _join_pass(self, *, is_new: bool) -> None:
        db = self.space.db
        if self.space.settings.force:
            db.meta.before_pass = db.meta.last_forced = db.history.run
        elif is_new:
            db.meta.before_pass = db.history.run - 1
        elif db.meta.before_pass:
            self.judge.damage.recall(db.meta.before_pass)

    def _choose_pass(self) -> Want:
        db, settings = self.space.db, self.space.settings
        has_work_left = bool(db.current_pass) and (
            (self.may_browse and db.meta.is_browsing) or review.has_unfinished(db, self.space.scope)
        )
        is_new, want = passes.plan(db.meta.pass_state, self._asked, has_work_left=has_work_left)
        if not is_new:
            return want
        db.begin_pass()
        db.meta.is_browsing = False
        # --prune must ask about every URL, to learn which are gone.
        db.meta.waits_for_links = want is Want.EVERYTHING and not settings.prune
        if not self._is_repair:  # The log is all that is left of which URLs the files had.
            self.log.start_anew()
        return want

    @property
    def _asked(self) -> Asked:
        settings = self.space.settings
        if self.archive and self.archive.needs_every_body:
            return Asked.REFRESH
        if settings.refresh:
            return Asked.REFRESH
        return Asked.DUE if settings.due else Asked.NOTHING

    def _remember_options(self) -> None:
        space, meta, defaults = self.space, self.space.db.meta, Settings()
        settings, seeds = space.settings, space.seed_urls
        if seeds == [DEMO_URL]:
            return
        used = [
            name for name in _BINDING_OPTIONS if getattr(settings, name) != getattr(defaults, name)
        ]
        used += settings.not_named_again.keys() & _BINDING_OPTIONS
        if dropped := [OPTIONS[name].flag for name in meta.binding_options if name not in used]:
            space.monitor.say(f"The last run had {', '.join(dropped)}, and this one does not.")
        meta.binding_options = used
        space.credentials.options = remember(settings, seeds, meta.seeds)

    def _rejected_by_absent_rules(self) -> set[int]:
        """What a plug-in or a rules file kept out stays out while they are not named again."""
        by_option = {"plugin": reasons.BY_PLUGIN, "url_rules": reasons.BY_RULES}
        absent = by_option.keys() & self.space.settings.not_named_again
        return {
            id for name in absent for id in queries.ids_with_reason(self.space.db, by_option[name])
        }

    # Under way

    def checkpoint(self) -> None:
        """Make what has been recorded survive a crash."""
        self.space.credentials.save()
        self.keeper.checkpoint()

    def keep_host_states(self, states: Mapping[str, HostState]) -> None:
        """The URLs of a host that the judge has stopped have not failed. They still wait."""
        self.space.keep_host_states(
            {
                host: replace(state, given_up=None) if self.judge.has_stopped(host) else state
                for host, state in states.items()
            }
        )

    # Finishing

    def finish_errands(self, *, fetched: int, interrupted: bool) -> CrawlResult:
        """What the last crawl or update warned of still holds."""
        facts = self._facts(fetched, interrupted)
        facts.entry = self._make_browsable()
        self._close("finished")
        return summarize(facts, causes_of(facts.db), [], time.monotonic() - self._began)

    def finish(self, *, complete: bool, fetched: int, interrupted: bool = False) -> CrawlResult:
        """Make the mirror browsable, whether or not the pass is `complete`."""
        space, db = self.space, self.space.db
        db.meta.is_public |= space.access.is_public
        self._act_on_verdicts(complete)
        facts = self._facts(fetched, interrupted)
        self._note_verdicts(facts)
        facts.complete = complete and not (facts.held_back or facts.blocked)

        copies.fold(db, space.store)
        if facts.complete:
            self._end_pass(facts)
        facts.unmended = self._upkeep.beyond_mending(self._damaged)
        facts.mended = len(self._damaged) - len(facts.unmended)
        if self.browses and facts.complete and not self.browser_failure:
            db.meta.browsed_state = queries.state_of_copies(db)
        facts.browses, facts.browser_failure = self.browses, self.browser_failure
        facts.entry = self._make_browsable()
        history.sort_out_shelf(space.store, UNRECORDED)
        facts.displaced = history.sort_out_shelf(space.store, DISPLACED)
        if db.current_pass > 1 and not interrupted:
            self._find_changes_of_furniture()

        causes = causes_of(db)
        warnings = warnings_of(facts, causes)
        db.meta.keep_warnings(
            db.history.run, [{"cause": w.cause, "text": w.text} for w in warnings]
        )
        db.meta.move_pass(PassEvent.RUN_ENDS)
        self._close(ending_of_run(facts, causes))
        return summarize(facts, causes, warnings, time.monotonic() - self._began)

    def _act_on_verdicts(self, complete: bool) -> None:
        space, judge = self.space, self.judge
        judge.conclude(is_complete=complete)
        for host in judge.blocked:
            space.db.put_off(host, judge.refusals[host].ids)
        if judge.held_back:
            self.checkpoint()
            space.credentials.revert_cookies(judge.held_back)
            space.credentials.save()
            put_back_held(space.db, space.store, space.seed_urls, judge)

    def _end_pass(self, facts: Facts) -> None:
        """Only now is it known what the site no longer has, or no longer links to."""
        space, db, settings = self.space, self.space.db, self.space.settings
        if db.current_pass > 1:
            moving.follow_the_site(db, space.store, space.scope)
            graph.mark_unlinked(db, db.meta.seeds)
        # A front page without its links may be a passing fault, which must not empty the mirror.
        facts.cut_off = 0 if settings.force else queries.pages_cut_off(db)
        if not facts.cut_off:
            db.meta.last_linked_run = db.history.run
        if self.login.is_in_doubt and (settings.prune or settings.tidy):
            space.monitor.say("The site did not show whether the login works, so all copies stay.")
            return
        if settings.prune:
            facts.pruned = self._upkeep.prune()
        if settings.tidy and not facts.cut_off:
            facts.tidied = self._upkeep.tidy()

    def _find_changes_of_furniture(self) -> None:
        """Only now that all pages are in can it be seen what they share."""
        db = self.space.db
        since = db.history.before_update(db.history.run)
        ids = [r.id for r in queries.changed_rows(db) if r.change == "changed" and not r.same_text]
        if not (ids and since):
            return
        from spider.mirror.revisions import Revisions

        self.checkpoint()
        with (
            suppress(DamagedEditionError),  # `spider check` names it.
            Revisions(db.folder, since, db.history.run, ids) as revisions,
        ):
            db.note_same_text([id for id, it in revisions.by_id.items() if not it.own_edits], since)

    def _close(self, ending: str) -> None:
        space, db = self.space, self.space.db
        db.history.end_run(ending)
        if space.settings.keep is not None:
            db.history.drop_old_versions(space.settings.keep)
        if self.archive:
            self.archive.finish()
        space.checkpoint()
        # Else a worker has failed in mid-write, as on a full disk.
        if not self.keeper.saver.being_written:
            space.store.settle()
            history.drop_unused_files(db, space.store)

    def _make_browsable(self) -> str | None:
        """Returns the file that the user should open."""
        db, store = self.space.db, self.space.store
        self.checkpoint()
        relink.relink(db, store, partial(self.space.monitor.working, "relinking", "pages"))
        entrances = front_door.put_up(db, store)
        own = front_door.entrances(db, self.space.seed_urls)
        if not own:
            return None
        if db.meta.has_front_door and (len(entrances) == 1 or len(own) > 1):
            return store.path(front_door.NAME)
        return store.path(next(iter(own.values())))

    # For the account

    def _facts(self, fetched: int, interrupted: bool) -> Facts:
        space, settings, credentials = self.space, self.space.settings, self.space.credentials
        seeds = space.seed_urls
        entries = [each for each in credentials.entries.values() if space.scope.has_host(each.url)]
        login = Login(
            is_given=space.access.logged_in,
            header_names=[line.partition(":")[0] for line in settings.header],
            has_password=bool(space.access.logins),
            has_tokens=bool(credentials.tokens),
            cookie_file=settings.cookies,
            given_cookies=space.given_cookies,
            has_cookies_from_file=bool(credentials.cookie_file),
            sends_cookies=bool(space.given_cookies)
            and any(map(credentials.cookies.header_for, seeds)),
            entry=(entries[0].url, entries[0].user) if entries else None,
            works=self.login.works,
            pages_without_mark=self.login.pages_without_mark,
        )
        options = settings.part(AccountOptions)
        facts = Facts(
            space.db, space.scope, seeds, options, login, self._began_at, fetched, interrupted
        )
        facts.is_repair, facts.has_new_guard = self._is_repair, space.has_new_guard
        return facts

    def _note_verdicts(self, facts: Facts) -> None:
        judge = self.judge
        facts.held_back, facts.blocked = judge.held_back, judge.blocked
        facts.refusals = judge.refusals
        for host, merged in judge.damage.merged():
            if not judge.has_stopped(host):
                runs = filter(None, map(judge.damage.last_good_runs.get, merged.ids))
                facts.same_text.append(SameText(merged, min(runs, default=None)))
