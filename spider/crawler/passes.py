"""How a run takes up and leaves a pass: one crawl or one update, however many runs it needs."""

from spider.config.options import OPTIONS
from spider.content.links import Kind
from spider.crawler.workspace import Queues, Workspace
from spider.frontier import graph, review
from spider.frontier.review import Want
from spider.mirror import front_door, relink

# These decide which links are read from a page, so changing one means reading every page again.
_READING_OPTIONS = (
    "strip_param",
    "keep_visitor_ids",
    "no_guess",
    "no_robots",
    "trap_limit",
    "plugin",
)
_BINDING_OPTIONS = ("header", "include", "exclude", "url_rules", "max_depth", "max_size", "proxy")


def begin(space: Workspace, queues: Queues, *, afresh: bool = False) -> None:
    """Resume the crawl or begin an update. `afresh` forgoes 304s, as a new archive must."""
    db, settings = space.db, space.settings
    space.recall_scope()
    resuming = db.recall("running", False) or review.has_unfinished(db, space.scope)
    want = Want.DUE if settings.due else Want.UNFINISHED
    if settings.refresh or afresh or not resuming or not db.current_pass:
        review.begin_pass(db)
        want = Want.DUE if settings.due and not afresh else Want.EVERYTHING
    _warn_of_dropped_options(space)
    note_reading_options(space, afresh=afresh)
    db.remember("running", True)
    inject(space, reschedule=True)
    waiting = review.review(db, space.scope, want)
    space.queues = queues
    space.add_backlog(waiting)
    space.checkpoint()


def inject(space: Workspace, *, reschedule: bool = False) -> int:
    """Give each seed a row. Returns how many were new. The others stay as they are, unless
    `reschedule` is set and the list gives them another score or interval than it did."""
    new, accepted, given = 0, [], space.db.recall("seed_fields", {})
    for seed in space.seeds:
        space.db.make_room()
        before = space.db.find(seed.url)
        was_seed = before and before.kinds & Kind.SEED
        known = space.intake.admit_seed(seed.url)
        new += not before and known.waiting
        if space.intake.accepts(known):
            accepted.append(seed.url)
        if before and not was_seed:
            space.db.update(known, weight=1.0)
        if seed.fields and seed.fields != given.get(seed.url) and (reschedule or not was_seed):
            given[seed.url] = seed.fields
            space.db.update(known, **seed.fields, due_at=None)
    space.db.remember("seed_fields", given)
    space.remembered = list(dict.fromkeys(space.remembered + accepted))
    space.db.remember("seeds", space.remembered)
    return new


def note_reading_options(space: Workspace, *, afresh: bool = False) -> None:
    reading = [getattr(space.settings, name) for name in _READING_OPTIONS]
    if afresh or space.db.recall("reading", reading) != reading:
        review.forget_validators(space.db)
    space.db.remember("reading", reading)


def finish(space: Workspace, *, complete: bool) -> str | None:
    """Make the mirror browsable, whether or not the crawl is over. Returns the file to open."""
    db = space.db
    db.remember("is_public", db.recall("is_public", {}) | space.access.is_public)
    if complete and space.is_update:
        graph.mark_unlinked(db, space.remembered)
    space.pruned = relink.prune(db, space.store) if space.settings.prune and complete else 0
    space.checkpoint()
    relink.relink(db, space.store, space.monitor.relinking)
    entrances = front_door.entrances(db, space.remembered)
    has_door = front_door.write_front_door(space.store, entrances)
    db.remember("has_front_door", has_door)
    db.remember("running", False)
    db.commit()
    own = front_door.entrances(db, [seed.url for seed in space.seeds])
    if has_door and (len(entrances) == 1 or len(own) > 1):
        return space.store.path(front_door.NAME) if own else None
    return next((space.store.path(file) for file in own.values()), None)


def _warn_of_dropped_options(space: Workspace) -> None:
    """A folder remembers its seeds, so people may think that it remembers their options too."""
    used = [name for name in _BINDING_OPTIONS if getattr(space.settings, name) not in (None, [])]
    dropped = [OPTIONS[name].flag for name in space.db.recall("binding", []) if name not in used]
    if dropped:
        space.monitor.say(f"The last run had {', '.join(dropped)}, and this one does not.")
    space.db.remember("binding", used)
