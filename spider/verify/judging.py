"""Which of the things that went wrong on a page are the mirror's fault."""

from spider.config.options import Settings
from spider.content import types
from spider.content.links import Kind
from spider.content.urls import USUAL_ICON, folder_of, origin_of, split_fragment, target_of
from spider.crawler.errands import Errand
from spider.crawler.renderings import is_barred
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.policy import reasons
from spider.policy.calls import without_key
from spider.policy.trackers import is_tracker
from spider.verify.findings import Aside, Findings, aside_for
from spider.verify.foresight import Foresight
from spider.verify.inventory import note_lacking
from spider.verify.trial import Miss, Outcome
from spider.views.lookup import look_up
from spider.views.site import Site
from spider.views.verdict import Fault

# The crawl passed these over for want of a reason to ask, and a page that asks is one.
_NOT_TRIED = (reasons.MENTION, reasons.MISSED_FAMILY, reasons.NO_GUESS, reasons.UNLINKED)


class Judge:
    def __init__(self, db: CrawlDb, settings: Settings, findings: Findings) -> None:
        self.misses: list[Errand] = []  # those that the next crawl's browser is to ask for
        self._db, self._settings, self._findings = db, settings, findings
        self._site = Site(db, None)
        self._hosts = self._site.addresses("127.0.0.1", 0)
        self._foresight = Foresight(db, settings)
        self._canonical = self._foresight.canonical
        top = (lambda url: f"{origin_of(url)}/") if settings.whole_host else folder_of
        self._folders = tuple(map(top, self._site.seeds))

    def doubts(self, outcome: Outcome) -> set[str]:
        """The URLs with a query that would count against it. A second visit must confirm them."""
        missed = (miss.errand.url for miss in outcome.misses if self._counts(miss, outcome))
        urls = [*missed, *filter(self._is_lacking_page, outcome.links)]
        return {url for url in urls if "?" in url and not self._db.find(url)}

    def judge(self, outcome: Outcome, ever_new: set[str]) -> bool:
        """True if the page is faulty. `ever_new` has the doubts that were not confirmed."""
        findings, page, lacks, refused = self._findings, outcome.row.url, [], []
        for url in ever_new:
            findings.aside(Aside.EVER_NEW, without_key(url).partition("?")[0])
        for miss in outcome.misses:
            if miss.errand.url in ever_new or self._is_answered(miss):
                continue
            if aside := self._aside_for(miss, outcome):
                findings.aside(aside, _named(miss.errand).partition("?")[0])
                is_post = miss.errand.is_post
                refused += [miss.errand] if is_post and not is_tracker(miss.errand.url) else []
            elif self._note(miss, page):
                lacks.append(_named(miss.errand))
        links = [url for url in outcome.links if url not in ever_new and self._is_lacking_page(url)]
        for url in links:
            findings.fault(Fault("missing", url, "only a script writes the link to it", page))
            findings.mend_by_browser()
        if outcome.trouble:
            findings.aside(Aside.NOT_TRIED, f"{page} ({outcome.trouble})")
        is_ruined = self._judge_effects(outcome, lacks, refused)
        return bool(lacks or links or is_ruined)

    def _judge_effects(self, outcome: Outcome, lacks: list[str], refused: list[Errand]) -> bool:
        """A page that lacks nothing behaves as it does on the site."""
        findings, page = self._findings, outcome.row.url
        if outcome.errors and lacks:
            findings.fault(Fault("throws", page, f"{outcome.errors[0]}, with {lacks[0]} missing"))
        elif outcome.errors:
            findings.aside(Aside.THROWS_ANYWAY, f"{page} ({outcome.errors[0]})")
        if not (outcome.is_empty or outcome.error_shown):
            return False
        if not (lacks or refused):
            if outcome.is_empty:
                findings.aside(Aside.EMPTY_ANYWAY, page)
            return False
        why = f"for want of {lacks[0] if lacks else _named(refused[0])}"
        if outcome.is_empty:
            findings.fault(Fault("empty", page, why))
        else:
            findings.fault(Fault("error", page, f"it says {outcome.error_shown!r}, {why}"))
        if not lacks:
            findings.advise(
                f"spider does not send {_named(refused[0])}, since it may change something. If you"
                " know that it only reads, update with --allow-post and a pattern for it."
            )
        return True

    def _counts(self, miss: Miss, outcome: Outcome) -> bool:
        return not (self._is_answered(miss) or self._aside_for(miss, outcome))

    def _is_answered(self, miss: Miss) -> bool:
        """Another version of a file will do, and a router that is refused loads the whole page."""
        url = without_key(miss.errand.url)
        if target_of(url) == USUAL_ICON:  # Chromium asks for it unprompted.
            return True
        call = miss.errand.call
        if miss.is_live or (call and call.body is not None):
            return False
        if url == miss.errand.url:
            return bool(look_up(self._db, url).row)
        is_a_routers = miss.is_for_a_link or "prefetch" in str(call and call.headers).lower()
        pages = (look_up(self._db, each).row for each in (url, url.partition("?")[0]))
        return is_a_routers and any(row and row.media in types.PAGES for row in pages)

    def _aside_for(self, miss: Miss, outcome: Outcome) -> Aside | None:
        errand, url = miss.errand, without_key(miss.errand.url)
        known, call = self._db.find(self._canonical(url)), errand.call
        may_post = self._settings.may_post_to(url)
        is_refused = errand.refusal(logged_in=self._db.meta.may_be_logged_in)
        if is_refused or (call and not call.only_reads(may_post=may_post)):
            return Aside.LIVE_ONLY
        if known and known.kinds & Kind.VISITED and not (known.fetched or known.waiting):
            return Aside.LEFT_OUT
        if (known and is_barred(known)) or (is_tracker(url) and not self._hosts.local(url)):
            return Aside.LIVE_ONLY
        return Aside.SEARCH if url.partition("?")[0] in outcome.searched else None

    def _note(self, miss: Miss, page: str) -> bool:
        errand, findings = miss.errand, self._findings
        row = queries.landing_row(self._db, self._canonical(errand.url))
        is_held = bool(row and row.path)
        if miss.is_live and self._hosts.local(errand.url) and (is_held or not aside_for(row)):
            why = "a script puts the address together, so the mirror cannot answer it"
            findings.fault(Fault("live", _named(errand), why, page))
            findings.advise(
                "A request for the live site works only at the site's own address, as after"
                " `spider publish` without --base-url."
            )
            if is_held:
                return True
        if is_held:
            return False  # It is held under another spelling.
        if row and not (row.reason in _NOT_TRIED and not row.waiting):
            return note_lacking(findings, _named(errand), row, page)
        refusal = self._foresight.refusal_of(without_key(errand.url))
        if refusal == reasons.OTHER_HOST_ASSET:
            findings.mend_by_update("--external-assets")
        elif refusal:
            findings.fault(Fault("missing", _named(errand), str(refusal), page))
            findings.mend_by_add(without_key(errand.url), refusal)
            return True
        self.misses.append(errand)
        return note_lacking(findings, _named(errand), None, page)

    def _is_lacking_page(self, url: str) -> bool:
        is_in_scope = url.startswith(self._folders) and not self._db.find(self._canonical(url))
        return is_in_scope and look_up(self._db, split_fragment(url)[0]).is_lacking


def _named(errand: Errand) -> str:
    is_post = errand.is_post
    return f"{'POST ' if is_post else ''}{without_key(errand.url)}"
