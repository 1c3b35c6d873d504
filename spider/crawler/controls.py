"""Controls: URLs that no page links to, whose answers show what a family is.

    a member without its long token,
    and with one that we have invented   the same page?  Then that token is a visitor's id.
    two members that we have invented    two new pages?  Then the site makes its pages up.

Callers hold the crawl db's lock.
"""

import re
from urllib.parse import unquote

from spider.content.links import Kind
from spider.content.passages import skeleton_of, terms_in
from spider.content.urls import origin_of, parameters_of, target_of, without_parameter
from spider.crawler.intake import Intake, Source
from spider.crawler.weighing import Scales
from spider.db.crawldb import CrawlDb
from spider.db.doubts import Stage
from spider.db.rows import Known
from spider.mirror import history
from spider.mirror.store import Store
from spider.policy import reasons
from spider.policy.families import SMALL, Family, Provenance
from spider.policy.keys import is_opaque
from spider.policy.reasons import Reason
from spider.policy.scope import Scope

PAIR = 2
SHORTEST_ID = 16
FEWEST_NEW_TERMS = 3
LARGE = 2  # times --trap-limit: after so many tries, a family is asked whether it has an end
_TOKEN = re.compile(r"([^/?&;,=+.-]+)")


class Controls:
    def __init__(self, db: CrawlDb, store: Store, scope: Scope, intake: Intake) -> None:
        self._db, self._book, self._store = db, db.doubts, store
        self._options = scope.options
        self._intake = intake

    def begin(self, family: Family) -> list[Known] | None:
        """If there is something to test, asks for the controls. Returns the members to try too."""
        if family.provenance == Provenance.GUESSED:
            return None
        if family.visitor_id is None:
            samples = self._members(family, Stage.WAITING)
            name = "" if self._options.keep_visitor_ids else _token_in(samples[0].url)
            if name and not self._one_page_has_two(family, name):
                urls = [without_parameter(each.url, name) for each in samples]
                self._ask(family, urls, samples, Stage.CONTROL)
                other = _with_other_token(samples[0].url, name)
                self._ask(family, [other], samples[:1], Stage.INVENTED)
                return samples
            family.visitor_id = ""
        limit = self._options.trap_limit
        if limit and family.is_made_up is None and family.tries >= LARGE * limit and family.news:
            samples = self._members(family, Stage.WEIGHED) + self._members(family, Stage.WAITING)
            urls = [each.url for each in samples]
            invented = [_invented(urls, n) for n in range(PAIR)]
            self._ask(family, invented, samples[:1] * PAIR, Stage.INVENTED)
            return []
        return None

    def conclude(self, family: Family, scales: Scales) -> None:
        """Once they have been answered."""
        controls = self._db.in_order(family.controls)
        family.controls = []
        if family.visitor_id is None:
            samples = self._members(family, Stage.TRIED)
            is_id = len(samples) + 1 == len(controls) and all(
                self._is_same(scales, *pair)
                for pair in zip([*samples, samples[0]], controls, strict=True)
            )
            family.visitor_id = _token_in(samples[0].url) if is_id else ""
            if is_id:
                self._fold(samples, controls[:-1])
        else:
            # A page that says "not found" may show some random items, but fewer than a real one.
            real = self._difference(scales, self._members(family, Stage.WEIGHED))
            family.is_made_up = self._difference(scales, controls) >= max(
                real / 2, FEWEST_NEW_TERMS
            )
        for control in controls:
            member = self._book.get(control.id)
            if member and member.stage >= Stage.CONTROL and control.kinds == Kind.SCRIPTED:
                drop_copy(self._db, self._store, control, reasons.CONTROL)

    def _one_page_has_two(self, family: Family, name: str) -> bool:
        """A visitor has one id, while a list of revisions has another in each link."""
        tokens: dict[int | None, str | None] = {}
        for known in self._members(family, Stage.WAITING, SMALL):
            token = dict(parameters_of(known.url)).get(name)
            if tokens.setdefault(self._db.referrer_of(known), token) != token:
                return True
        return False

    def _members(self, family: Family, stage: Stage, most: int = PAIR) -> list[Known]:
        return self._db.in_order(self._book.ids_in(family.key, stage, most))

    def _ask(self, family: Family, urls: list[str], models: list[Known], stage: Stage) -> None:
        """They are guesses, so the guard on actions is at its strictest, and a miss is no fault."""
        for url, model in zip(urls, models, strict=True):
            source = Source(self._db.referrer_of(model), None, model.depth, is_redirect=True)
            is_ours = not self._db.find(url)
            control = self._intake.admit_one(source, url, Kind.SCRIPTED)
            family.controls.append(control.id)
            if is_ours:
                self._book.add(control.id, family.key, stage=stage)
            elif self._book.is_doubted(control.id):
                self._intake.release(control)

    def _is_same(self, scales: Scales, one: Known, other: Known) -> bool:
        pages = [scales.page_of(self._db.redirect_chain(each)[-1].id) for each in (one, other)]
        # A counter of views has gone on between the two.
        texts = [list(map(skeleton_of, page.passages.text)) for page in pages if page]
        files = [page.files for page in pages if page]
        return len(texts) == PAIR and texts[0] == texts[1] and files[0] == files[1]

    def _difference(self, scales: Scales, pair: list[Known]) -> int:
        """How many terms each page has that the other lacks, at least."""
        pages = [None if each.location else scales.page_of(each.id) for each in pair]
        terms = [
            set(terms_in(" ".join(page.passages.text))) - set(terms_in(page.url))
            for page in pages
            if page
        ]
        return min(len(terms[0] - terms[1]), len(terms[1] - terms[0])) if len(terms) == 2 else 0

    def _fold(self, samples: list[Known], controls: list[Known]) -> None:
        for sample, control in zip(samples, controls, strict=True):
            if (member := self._book.get(control.id)) and member.stage == Stage.CONTROL:
                self._book.forget(control.id)
            self._db.add_mention(control, sample.kinds & Kind.VISITED)
            drop_copy(self._db, self._store, sample, reasons.VISITOR_ID)
            self._db.leave(sample, reasons.VISITOR_ID, control.url)
        self._book.move((each.id for each in samples), Stage.LEFT)


def drop_copy(db: CrawlDb, store: Store, known: Known, reason: Reason) -> None:
    """For a URL that this run has saved, and that was not worth it. History keeps no trace."""
    history.take_out(db, store, known)
    db.turn_into_skipped(known, reason)


def _token_in(url: str) -> str:
    """The name of a parameter whose value chance has chosen."""
    values = ((name, unquote(value)) for name, value in parameters_of(url))
    return next((name for name, value in values if is_opaque(value, SHORTEST_ID)), "")


def _with_other_token(url: str, name: str) -> str:
    token = dict(parameters_of(url))[name]
    return url.replace(token, re.sub("[0-9]", lambda digit: str(9 - int(digit[0])), token))


def _invented(members: list[str], number: int) -> str:
    """Like the first member, but with a value of ours wherever the members differ."""
    first, *others = (_TOKEN.split(target_of(url)) for url in members)
    for at in range(1, len(first), 2):
        if any(other[at : at + 1] != [first[at]] for other in others):
            first[at] += f"9182736{number}" if first[at].isdigit() else f"qzxj{'kv'[number]}"
    return origin_of(members[0]) + "".join(first)
