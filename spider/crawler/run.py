"""How a run is opened, begun and finished. A plain crawl, a cluster and `merge` all do it so.

A *run* is one use of a command. A *pass* is one crawl or one update, however many runs it takes.
"""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager

from spider.config.options import OPTIONS, Settings
from spider.crawler import review
from spider.crawler.journal import Journal
from spider.crawler.review import Want
from spider.crawler.save import Saver
from spider.crawler.summary import CrawlResult, summarize
from spider.crawler.workspace import Workspace, open_workspace
from spider.db import graph, queries
from spider.engine.trace import NO_TRACE, Tracer
from spider.fetch.monitor import Monitor
from spider.mirror import front_door, relink
from spider.mirror.originals import distrust_damaged

_BINDING_OPTIONS = ("header", "include", "exclude", "url_rules", "max_depth", "max_size", "proxy")


@contextmanager
def open_run(settings: Settings, monitor: Monitor, trace: Tracer = NO_TRACE) -> Iterator["Run"]:
    with open_workspace(settings, monitor, trace) as space:
        with space.db.lock:
            run = Run(space)
        with closing(run.journal):
            yield run


class Run:
    """Whoever calls a method holds the crawl db's lock."""

    def __init__(self, space: Workspace) -> None:
        self.space = space
        self.journal = Journal(space.settings, space.db, space.monitor)
        self.saver = Saver(space.settings, space.db, space.store, space.scope, space.plugins)
        self._began = time.monotonic()

    def begin(self) -> Counter[str]:
        """Resume the pass or begin the next. Returns how many URLs of each host wait."""
        space, db = self.space, self.space.db
        want = self._choose_pass()
        self._warn_of_dropped_options()
        space.note_reading_options()
        if self.journal.needs_every_body:
            db.distrust_all_copies()
        db.meta.running = True
        space.inject_seeds(reschedule=True)
        waiting = review.review(db, space.scope, want)
        distrust_damaged(db, queries.waiting_saved_rows(db))
        self.checkpoint()
        return waiting

    def checkpoint(self) -> None:
        """Make what has been recorded survive a crash."""
        self.journal.checkpoint()
        self.space.checkpoint()

    def finish(self, *, complete: bool, fetched: int, interrupted: bool = False) -> CrawlResult:
        """Make the mirror browsable, whether or not the pass is `complete`."""
        space, db, pruned = self.space, self.space.db, 0
        db.meta.is_public |= space.access.is_public
        if complete and db.current_pass > 1:
            graph.mark_unlinked(db, db.meta.seeds)
        if complete and space.settings.prune:
            pruned = relink.prune(db, space.store)
        self.checkpoint()
        relink.relink(db, space.store, space.monitor.relinking)
        entry = self._open_front_door()
        self.journal.finish()
        db.meta.running = False
        db.commit()
        seconds = time.monotonic() - self._began
        return summarize(space, entry, fetched, pruned, seconds, interrupted)

    def _choose_pass(self) -> Want:
        db, settings = self.space.db, self.space.settings
        is_unfinished = db.meta.running or review.has_unfinished(db, self.space.scope)
        must_start_over = settings.refresh or self.journal.needs_every_body
        if db.current_pass and is_unfinished and not must_start_over:
            return Want.DUE if settings.due else Want.UNFINISHED
        db.begin_pass()
        return Want.DUE if settings.due and not must_start_over else Want.EVERYTHING

    def _open_front_door(self) -> str | None:
        """Returns the file that the user should open."""
        db, store = self.space.db, self.space.store
        entrances = front_door.entrances(db, db.meta.seeds)
        has_door = db.meta.has_front_door = front_door.write_front_door(store, entrances)
        own = front_door.entrances(db, [seed.url for seed in self.space.seeds])
        if not own:
            return None
        if has_door and (len(entrances) == 1 or len(own) > 1):
            return store.path(front_door.NAME)
        return store.path(next(iter(own.values())))

    def _warn_of_dropped_options(self) -> None:
        """A folder remembers its seeds, so people may think that it remembers their options too."""
        settings, meta = self.space.settings, self.space.db.meta
        used = [name for name in _BINDING_OPTIONS if getattr(settings, name) not in (None, [])]
        if dropped := [OPTIONS[name].flag for name in meta.binding_options if name not in used]:
            self.space.monitor.say(f"The last run had {', '.join(dropped)}, and this one does not.")
        meta.binding_options = used
