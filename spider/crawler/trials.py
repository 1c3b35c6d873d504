"""The net behind the guard on actions, for links that nothing marks.

With a login, a family of links that repeats row by row is *held*, and one member is tried alone.
If that brings anything, the rest follow. If it only leads back to the page that held it, the rest
are left for good. The rules are in `policy.rows`.

Callers hold the crawl db's lock, which guards this object too.
"""

from spider.content import types
from spider.content.links import Document, Kind
from spider.content.text import text_of
from spider.content.urls import split_fragment
from spider.crawler.intake import Intake
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Known
from spider.db.trials import ACTS, OPEN, READS, Trial
from spider.fetch.examine import Outcome
from spider.policy import marking, rows
from spider.policy.opinions import Opinion
from spider.policy.parts import parts_of
from spider.policy.scope import Scope, Sighting
from spider.policy.states import REDIRECT, SAVED

NO_CONTENT, PERMANENT = (204, 205), (301, 308)


class Trials:
    def __init__(self, db: CrawlDb, scope: Scope, intake: Intake) -> None:
        self._db, self._book = db, db.trials
        self._scope = scope
        self._intake = intake
        self.awaited = {trial.awaited: trial.family for trial in self._book.still_open()}
        # By family. A member may answer before the page that held it has been saved.
        self._holders: dict[str, tuple[int, str]] = {}

    def to_hold(self, document: Document) -> dict[str, rows.Family]:
        """Those of a page's links that must be admitted as held."""
        held: dict[str, rows.Family] = {}
        for pattern, label, urls in document.families:
            family = rows.Family(pattern, label)
            trial = self._book.get(family.key)
            if not trial or trial.verdict != READS:
                held |= {url: family for url in urls if self._is_unknown(url)}
        return held

    def take_members(self, holder: int, page: str, held: dict[Known, rows.Family]) -> None:
        for known, family in held.items():
            self._book.add_member(known.id, family.key, holder)
        for family in dict.fromkeys(held.values()):
            trial = self._book.get(family.key)
            trial = trial or Trial(family.key, family.label is None, family.strikes)
            if trial.verdict == OPEN and not trial.awaited:
                self._try_next(trial)
                if self._awaits_answer(family.key):
                    self._holders[family.key] = holder, page

    def take_answer(self, known: Known, outcome: Outcome, targets: list[Known]) -> None:
        """For a URL that is `awaited`."""
        trial = self._book.get(self.awaited.pop(known.id))
        assert trial
        target = self._db.find(split_fragment(outcome.location or "")[0])
        if outcome.state == REDIRECT and target and not self._is_holder(trial, target):
            if target.waiting and not target.fetched and target.id not in self.awaited:
                self._await(trial, target)  # It may be the list with a notice, as /?done=3 is.
            else:
                self._acquit(trial)
        elif outcome.status in PERMANENT and self._stands_alone(trial):
            self._acquit(trial)  # It is the page's own short address.
        elif self._is_front_page_again(trial, outcome):
            self._try_next(trial)
        elif self._leads_back(trial, known, outcome, targets):
            self._strike(trial)
        elif outcome.state == SAVED:
            self._acquit(trial)
        else:
            self._try_next(trial)  # A failure says nothing of the others.

    def resume(self) -> None:
        """Call this before the review, which then queues whatever is no longer held."""
        for trial in self._book.still_open():
            awaited = self._db.by_ids([trial.awaited or 0]).get(trial.awaited or 0)
            if not (awaited and self._scope.wants(awaited)):
                self.awaited.pop(trial.awaited, None)
                self._try_next(trial)
        self._intake.hand_over()

    def guard_stored_pages(self) -> None:
        """For a mirror that was made with less of a guard, as one without a login or --host is."""
        labelled, plain = set[int](), set[int]()
        for row in queries.saved_rows(self._db):
            stored = self._db.documents.get(row.id) if row.media in types.PAGES else None
            if not stored or not stored.original:
                continue
            entries = self._db.by_ids(stored.targets)
            urls = [entries[id].url for id in stored.targets]
            document = Document(stored.codec, urls=urls, links=stored.links)
            marking.mark_actions(document, stored.original, logged_in=self._scope.may_be_logged_in)
            for id, link in zip(stored.targets, document.links, strict=True):
                (labelled if link.opinion & Opinion.ACTS else plain).add(id)
            held = {self._db.find(url): family for url, family in self.to_hold(document).items()}
            members = {known: family for known, family in held.items() if known}
            for known in members:
                self._db.add_mention(known, 0, Opinion.HELD)
            self.take_members(row.id, stored.characters, members)
        for known in self._db.by_ids(labelled - plain).values():
            self._db.add_mention(known, 0, Opinion.ACTS)
            self._db.drop_mention(known, Kind.PAGE | Kind.SCRIPTED)
        self._intake.hand_over()

    def _is_unknown(self, url: str) -> bool:
        """Whether it is yet to show that it only reads, and is on no trial."""
        known = self._db.find(self._scope.spelling_of(url))
        if not known:
            return True
        is_settled = known.path or known.waiting or known.kinds & Kind.SEED
        return not (is_settled or self._book.is_member(known.id))

    def _awaits_answer(self, family: str) -> bool:
        trial = self._book.get(family)
        return bool(trial and trial.awaited)

    # Judging

    def _is_holder(self, trial: Trial, target: Known) -> bool:
        """A site's front page counts too, since many programs go there when they are done."""
        holders = self._book.members_of(trial.family).values()
        return any(
            step.id in holders or step.kinds & Kind.SEED for step in self._db.redirect_chain(target)
        )

    def _stands_alone(self, trial: Trial) -> bool:
        return list(self._book.members_of(trial.family).values()).count(trial.holder or 0) == 1

    def _is_front_page_again(self, trial: Trial, outcome: Outcome) -> bool:
        """As /index.php?id=1 is. Like a failure, that says nothing of the others."""
        document, payload = outcome.document, outcome.payload
        if not (document and payload and trial.holder and self._stands_alone(trial)):
            return False
        [holder] = self._db.in_order([trial.holder])
        if holder.depth or parts_of(holder.url).names_one:
            return False
        answer = (payload.data or b"").decode(document.codec, "replace")
        return text_of(answer) == text_of(self._page_of_holder(trial))

    def _leads_back(
        self, trial: Trial, known: Known, outcome: Outcome, targets: list[Known]
    ) -> bool:
        if outcome.state == REDIRECT or outcome.status in NO_CONTENT:
            return True
        document, payload = outcome.document, outcome.payload
        is_redirected = known.id != trial.member
        if not (document and payload and outcome.is_page) or (
            trial.is_titled and not is_redirected
        ):
            return False
        answer = (payload.data or b"").decode(document.codec, "replace")
        # The list, and what it loads, may still be waiting too.
        waiting = (each for each in targets if each.waiting and not each.opinions & Opinion.HELD)
        new = [each for each in waiting if self._db.referrer_of(each) == known.id]
        if any(not each.fetched and not each.kinds & Kind.VISITED for each in new):
            return False  # It shows a file that the list did not, as a gallery does.
        pages = {each.id for each in targets if each.kinds & (Kind.SEED | Kind.PAGE)}
        if pages == {trial.holder} and not new:
            return rows.is_notice(answer)
        has_rows = not self._book.members_of(trial.family).keys().isdisjoint(pages)
        return has_rows and rows.is_list_again(self._page_of_holder(trial), answer)

    def _page_of_holder(self, trial: Trial) -> str:
        holder, page = self._holders.get(trial.family, (None, ""))
        stored = None if holder == trial.holder else self._db.documents.get(trial.holder or 0)
        return stored.characters if stored else page

    # Moving on

    def _try_next(self, trial: Trial) -> None:
        while untried := self._book.take_untried(trial.family, from_the_end=bool(trial.member)):
            id, holder = untried
            member = self._db.by_ids([id])[id]
            if self._scope.wants(
                Sighting(member.url, member.kinds, member.opinions & ~Opinion.HELD)
            ):
                self._release(member)
            if member.waiting:
                self._await(trial._replace(member=id, holder=holder), member)
                return
            self._db.add_mention(member, 0, Opinion.HELD)
        self._book.put(trial._replace(awaited=None))

    def _await(self, trial: Trial, awaited: Known) -> None:
        self.awaited[awaited.id] = trial.family
        self._book.put(trial._replace(awaited=awaited.id))

    def _strike(self, trial: Trial) -> None:
        for member in self._db.by_ids([trial.member or 0]).values():
            self._db.add_mention(member, 0, Opinion.HELD)  # An update must not do it again.
        trial = trial._replace(strikes_left=trial.strikes_left - 1)
        if trial.strikes_left:
            self._try_next(trial)
        else:
            self._close(trial, ACTS)

    def _acquit(self, trial: Trial) -> None:
        self._close(trial, READS)
        for member in self._db.by_ids(self._book.members_of(trial.family)).values():
            if member.opinions & Opinion.HELD:
                self._release(member)
        self._book.forget_members(trial.family)

    def _close(self, trial: Trial, verdict: str) -> None:
        self._holders.pop(trial.family, None)
        self._book.put(
            trial._replace(verdict=verdict, awaited=None, judged_in=self._db.current_pass)
        )

    def _release(self, member: Known) -> None:
        self._db.drop_mention(member, 0, Opinion.HELD)
        self._intake.judge_again(member)
