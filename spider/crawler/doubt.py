"""Doubt: the one mechanism for calendars, filters, sorts, copies, visitor ids and guesses.

A suspected URL waits in the crawl db, and not in the frontier. When its host has nothing else left,
there is a *round*:

    weigh the last round's answers -> sort new suspects into families -> try some of each family

So the items of a site come first, no verdict depends on the order of arrival, and an ordinary page
never comes here. When a round has nothing to try, the members that remain are left out. The rules
are in `policy.families`.

Callers hold the crawl db's lock, which guards this object too.
"""

import math
import shutil
from collections import Counter, defaultdict
from dataclasses import replace

from spider.content.links import Kind
from spider.content.urls import host_of
from spider.crawler.controls import LARGE, Controls, drop_copy
from spider.crawler.discover import Discovery
from spider.crawler.intake import Source
from spider.crawler.weighing import Scales, by_way_of
from spider.db.crawldb import CrawlDb
from spider.db.doubts import Stage, Suspect
from spider.db.rows import Known
from spider.frontier.job import Job
from spider.mirror.store import Store
from spider.policy import reasons
from spider.policy.families import (
    LARGEST_ROUND,
    NEIGHBOURS,
    SMALL,
    Family,
    Provenance,
    Worth,
    turns_of,
    without_depth,
)
from spider.policy.opinions import Opinion
from spider.policy.reasons import Reason
from spider.policy.scope import Scope

FRESH_MEMBERS = 3  # of each family that was given up, in each update
MOST_VAIN_GUESSES = 80  # on one host, in all the families that have had no hit
MOST_SCALES = 8  # Each remembers much of a host.
DEEPEST = 20  # times --trap-limit, in links from a seed
LEAST_FREE_DISK = 256 * 1024 * 1024


class Doubt:
    def __init__(self, db: CrawlDb, store: Store, scope: Scope, discovery: Discovery) -> None:
        self._db, self._book, self._store = db, db.doubts, store
        self._scope, self._options = scope, scope.options
        self._intake, self._guesser = discovery.intake, discovery.guesser
        self._controls = Controls(db, store, scope, self._intake)
        self.hosts = self._intake.doubted_hosts  # those that have suspects, or answers to weigh
        self._families = {family.key: family for family in self._book.families()}
        self._of_host = defaultdict[str, dict[str, Family]](dict)
        for family in self._families.values():
            self._of_host[host_of(family.pattern)][family.key] = family
        self._open = set(self._book.keys_with(Stage.WAITING, Stage.TRIED, Stage.FRESH))
        self._scales: dict[str, Scales] = {}
        self._changed: set[str] = set()
        self.hosts |= self._book.hosts_with_doubts()

    # Before a run's fetching

    def make_way_for_fresh_members(self) -> None:
        """Call this before an update's review. Barren members rest, so that it is no larger."""
        for family in map(self._families.__getitem__, self._book.keys_with(Stage.LEFT)):
            if not family.has_rested and not self._room_of(family):
                family.has_rested = True
                barren = self._book.last_barren(family.key, len(self._fresh_members(family)))
                self._book.move(barren, Stage.RESTING)
                self._book.put(family)

    def resume(self, *, is_update: bool) -> None:
        """Call this after the review. What it releases waits in the crawl db like any job."""
        for key in self._book.keys_with(Stage.LEFT):
            family = self._families[key]
            if not self._reopen(family) and is_update:
                self._try_fresh_members(family)
        self.hosts |= self._book.hosts_with_doubts()
        self._intake.touched_hosts |= self.hosts
        self.after_answer("")

    def _fresh_members(self, family: Family) -> list[Known]:
        is_settled = family.is_made_up or family.visitor_id
        return (
            []
            if is_settled
            else self._db.in_order(self._book.untried_left(family.key, FRESH_MEMBERS))
        )

    def _try_fresh_members(self, family: Family) -> None:
        for known in self._fresh_members(family):
            if self._take_back(known):
                self._intake.release(known)
                self._book.move([known.id], Stage.FRESH)
                self._open.add(family.key)
                self.hosts.add(host_of(family.pattern))

    # After each answer

    def note_change(self, id: int) -> None:
        """A barren page may have been given content since."""
        if (member := self._book.get(id)) and member.is_barren:
            self._book.move([id], Stage.TRIED)
            self._open.add(member.family)
            self.hosts.add(host_of(self._families[member.family].pattern))

    def after_answer(self, answering: str) -> list[Job]:
        """That host may have become idle, and an idle one may have been given suspects."""
        todo = self._intake.touched_hosts
        todo.add(answering)
        while todo:
            host = todo.pop()
            while host in self.hosts and (self._intake.leaves_pages or self._book.is_idle(host)):
                if self._take_round(host):
                    break
            todo.discard(host)
        return self._intake.hand_over()

    def _take_round(self, host: str) -> bool:
        """True if something has been released, so that its answers must be waited for."""
        if not self._intake.leaves_pages:
            self._weigh_answers(host)
        self._enrol(host)
        self.hosts.discard(host)  # Leaving a URL may bring a suspect, and so the host, back.
        released, pools = 0, self._pools(host)
        for family in self._open_families(host):
            released += self._try_more(family, pools)
        if released:
            self.hosts.add(host)
        elif host not in self.hosts:
            for family in self._open_families(host):
                self._leave_the_rest(family)
        for key in self._changed:
            self._book.put(self._families[key])
        self._changed.clear()
        return bool(released)

    def _open_families(self, host: str) -> list[Family]:
        """The simplest patterns first."""
        own = self._of_host[host]
        families = sorted(map(own.__getitem__, self._open & own.keys()), key=_simplicity)
        self._changed.update(family.key for family in families)
        return families

    # Weighing

    def _weigh_answers(self, host: str) -> None:
        """So few pages can do no harm, and weighing them would take longer than fetching them."""
        families = self._of_host[host].values()
        is_worth_it = (
            sum(each.members for each in families if each.provenance != Provenance.GUESSED) > SMALL
        )
        for family in self._open_families(host):
            if family.controls:
                self._controls.conclude(family, self._scales_of(host))
                if family.is_made_up:
                    del self._intake.suspicion.trusted[family.pattern]
            if is_worth_it or family.provenance == Provenance.GUESSED or family.spent:
                self._weigh_tried(family, host)
                self._weigh_fresh(family, host)

    def _weigh_tried(self, family: Family, host: str) -> None:
        tried = self._book.ids_in(family.key, Stage.TRIED)
        spent, news = family.paid + family.spent, family.news
        for at, known in enumerate(self._db.in_order(tried)):
            is_all_well = spent == family.paid + family.spent and 2 * (family.news - news) > SMALL
            if at == SMALL and is_all_well:  # Those were a fair sample of the rest.
                self._book.move(tried[at:], Stage.WEIGHED)
                family.run += len(tried) - at
                family.richness += len(tried) - at
                family.news += len(tried) - at
                break
            self._weigh(family, known, host)
        if tried:
            self._renew_trust(family)

    def _weigh_fresh(self, family: Family, host: str) -> None:
        for known in self._db.in_order(self._book.ids_in(family.key, Stage.FRESH)):
            if self._weigh(family, known, host) < Worth.UNKNOWN:
                self._forget_links_of(known)
                self._book.move([known.id], Stage.RESTING)
                drop_copy(self._db, self._store, known, self._reason_for(family, known))
                self._leave(family, known)

    def _forget_links_of(self, barren: Known) -> None:
        """They could begin new families, so that each update would go further than the last."""
        targets = self._db.documents.targets_of(barren.id)
        for child in self._db.in_order(self._book.children_among(barren.id, targets)):
            if self._book.is_doubted(child.id):
                self._forget(child)

    def _forget(self, known: Known) -> None:
        """It joins no family. A link from any other page brings it back."""
        self._db.leave(known, reasons.TRAP, None)
        self._db.drop_mention(known, known.kinds, Opinion.LEFT)

    def _weigh(self, family: Family, known: Known, host: str) -> Worth:
        worth, onward, is_growing = self._scales_of(host).weigh(family, known)
        is_kept_anyway = self._options.keep_clutter and family.provenance == Provenance.LISTED
        family.note(worth, 0 if is_kept_anyway else family.cost_of(worth, onward, is_growing))
        if worth != Worth.UNKNOWN:
            family.is_chain = 0 < onward <= NEIGHBOURS and not is_growing and worth < Worth.NEWS
        self._book.move([known.id], Stage.WEIGHED, worth)
        if worth == Worth.NEWS and family.provenance != Provenance.GUESSED:
            self._redeem_the_way_to(known)
        if worth == Worth.NEWS:
            self._reopen(family)
        return worth

    def _redeem_the_way_to(self, known: Known) -> None:
        """The pages that have led to news were not barren after all."""
        while (holder := self._book.get(self._db.referrer_of(known))) and holder.is_barren:
            family = self._families[holder.family]
            self._book.set_worth(holder.id, Worth.NEWS)
            family.note_news()
            self._changed.add(family.key)
            self._reopen(family)
            [known] = self._db.in_order([holder.id])

    def _renew_trust(self, family: Family) -> None:
        """So that a site that is all queries is not crawled a round at a time."""
        trusted = self._intake.suspicion.trusted
        is_trusted = family.is_rich and not family.is_made_up and self._has_disk()
        grant = min(family.richness, LARGEST_ROUND) if is_trusted else 0
        family.tries += grant - trusted[family.pattern] if is_trusted else 0
        trusted[family.pattern] = grant

    def _scales_of(self, host: str) -> Scales:
        if host not in self._scales:
            if len(self._scales) >= MOST_SCALES:
                del self._scales[next(iter(self._scales))]
            self._scales[host] = Scales(self._db, host)
        return self._scales[host]

    # Families

    def _enrol(self, host: str) -> None:
        groups = defaultdict[tuple[str, Provenance], list[Suspect]](list)
        for suspect in self._book.take_suspects(host):
            if suspect.is_beyond_a_vain_try:
                self._forget(*self._db.in_order([suspect.id]))
                continue
            provenance = Provenance.SELF_FED if suspect.is_self_fed else Provenance.LISTED
            if not suspect.kinds & Kind.FETCHED & ~Kind.GUESS:
                provenance = Provenance.GUESSED
            url = suspect.url.partition("?")[0] if provenance == Provenance.GUESSED else suspect.url
            pattern = self._intake.suspicion.pattern_of(url)
            if provenance == Provenance.SELF_FED:
                pattern = without_depth(pattern)
            groups[pattern, provenance].append(suspect)
        for (pattern, provenance), suspects in groups.items():
            family = self._families.setdefault((new := Family(pattern, provenance)).key, new)
            self._of_host[host][family.key] = family
            self._open.add(family.key)
            family.members += sum(not suspect.was_member for suspect in suspects)
            turns = turns_of([suspect.url for suspect in suspects])
            for suspect, turn in zip(suspects, turns, strict=True):
                # What feeds itself is tried from near to far, as a calendar from this month on.
                nearness = suspect.depth if provenance == Provenance.SELF_FED else 0
                self._book.add(suspect.id, family.key, nearness << 48 | turn)

    def _pools(self, host: str) -> Counter[str]:
        """Filters make a new family of each choice of names, so those of one path share a limit."""
        pools = Counter[str]()
        for family in self._of_host[host].values():
            if pool := _pool_of(family):
                pools[pool] += family.tries
        return pools

    def _room_of(self, family: Family, pools: Counter[str] | None = None) -> int:
        limit, pool = self._options.trap_limit, _pool_of(family)
        if not limit:
            return replace(family, is_made_up=False).room(limit)
        if self._lacks_disk(family):
            return 0
        pools = self._pools(host_of(family.pattern)) if pool and pools is None else pools
        room = family.room(limit)
        shared = min(limit, MOST_VAIN_GUESSES) if family.provenance == Provenance.GUESSED else limit
        return max(min(room, shared - pools[pool]), 0) if pool and pools is not None else room

    def _is_too_deep(self, known: Known) -> bool:
        return known.depth > (DEEPEST * self._options.trap_limit or math.inf)

    def _lacks_disk(self, family: Family) -> bool:
        return family.tries >= LARGE * self._options.trap_limit and not self._has_disk()

    def _has_disk(self) -> bool:
        return shutil.disk_usage(self._db.folder).free > LEAST_FREE_DISK

    # Trying

    def _try_more(self, family: Family, pools: Counter[str]) -> int:
        """Returns how many URLs have been released."""
        if self._intake.leaves_pages and not self._is_errands_turn(family):
            return 0
        if not self._book.ids_in(family.key, Stage.WAITING, 1):
            if not self._book.ids_in(family.key, Stage.TRIED, 1):
                self._open.discard(family.key)
            return 0
        if family.visitor_id and not self._options.keep_visitor_ids:
            self._leave_the_rest(family)
            return 0
        if not (room := self._room_of(family, pools)):
            return 0
        chosen = self._controls.begin(family)
        if chosen is None:
            chosen = self._db.in_order(self._book.ids_in(family.key, Stage.WAITING, room))
            chosen = [known for known in chosen if not self._is_too_deep(known)]
        self._release(chosen)
        family.tries += len(chosen)
        pools[_pool_of(family)] += len(chosen)
        return len(chosen) + len(family.controls)

    def _is_errands_turn(self, family: Family) -> bool:
        """A run of errands is never idle, since an unfinished crawl's URLs may wait beside it."""
        if family.provenance != Provenance.GUESSED:
            return False
        if any(
            known.waiting for known in self._db.in_order(self._book.ids_in(family.key, Stage.TRIED))
        ):
            return False
        self._weigh_tried(family, host_of(family.pattern))
        return True

    def _release(self, members: list[Known]) -> None:
        self._book.move((known.id for known in members), Stage.TRIED)
        for known in members:
            if self._book.is_doubted(known.id):  # Else it has had its turn otherwise.
                self._intake.release(known)

    # Giving up

    def _leave_the_rest(self, family: Family) -> None:
        if self._intake.leaves_pages and family.provenance != Provenance.GUESSED:
            return
        rest = self._db.in_order(self._book.ids_in(family.key, Stage.WAITING))
        self._book.move((known.id for known in rest), Stage.LEFT)
        for known in rest:
            if not self._book.is_doubted(known.id):  # It has had its turn otherwise.
                self._book.move([known.id], Stage.WEIGHED)
            elif known.kinds & Kind.LISTED:  # A sitemap has named it since.
                self._release([known])
            else:
                self._leave(family, known)

    def _leave(self, family: Family, known: Known) -> None:
        """Links to a copy lead to the page that it copies."""
        ways = [f"without {family.visitor_id}"] if family.visitor_id else family.ways or []
        url = by_way_of(self._db, known, ways[0]) if ways else None
        if url and url != known.url:
            source = Source(self._db.referrer_of(known), None, known.depth - 1)
            url = self._intake.admit_one(source, url, known.kinds & Kind.VISITED).url
        self._db.leave(known, self._reason_for(family, known), url if url != known.url else None)
        if known.kinds & (Kind.GUESS | Kind.SCRIPTED):
            self._guesser.pass_over(known)

    def _reason_for(self, family: Family, known: Known) -> Reason:
        if family.visitor_id:
            return reasons.VISITOR_ID
        if family.is_made_up:
            return reasons.MADE_UP
        by_provenance = {Provenance.LISTED: reasons.COPY, Provenance.GUESSED: reasons.MISSED_FAMILY}
        if self._is_too_deep(known) or self._lacks_disk(family):
            return reasons.ENDLESS
        return by_provenance.get(family.provenance, reasons.TRAP)

    def _reopen(self, family: Family) -> bool:
        """After news, or a higher limit, the members that were left out wait again."""
        if self._options.keep_clutter and family.provenance == Provenance.LISTED:
            family.spent = 0
        is_visitor_id = family.visitor_id and not self._options.keep_visitor_ids
        if is_visitor_id or not self._book.ids_in(family.key, Stage.LEFT, 1):
            return False
        if not self._room_of(family):
            return False
        resting, family.has_rested = self._book.ids_in(family.key, Stage.RESTING), False
        for known in self._db.in_order(self._book.ids_in(family.key, Stage.LEFT) + resting):
            if self._take_back(known) or (known.id in resting and self._scope.wants(known)):
                self._intake.doubt_again(known)
                self._book.move([known.id], Stage.WAITING)
        self._open.add(family.key)
        self.hosts.add(host_of(family.pattern))
        return True

    def _take_back(self, known: Known) -> bool:
        """True if nothing but doubt had kept it out."""
        if self._scope.verdict(known)[1] != reasons.LEFT:
            return False
        self._db.drop_mention(known, 0, Opinion.LEFT)
        return True


def _simplicity(family: Family) -> tuple[int, str]:
    return family.pattern.count("&"), family.key


def _pool_of(family: Family) -> str:
    """Empty for one that stands on its own, as it does once it has brought news."""
    if family.news or family.is_chain or family.provenance == Provenance.LISTED:
        return ""
    return (
        "guesses" if family.provenance == Provenance.GUESSED else family.pattern.partition("?")[0]
    )
