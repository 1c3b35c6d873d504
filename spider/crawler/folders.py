"""Which folders the seeds stand for. That is known only once each seed has been answered.

    /docs/  is a page                 the pages under /docs/
    /docs   redirects to /docs/en/    those under /docs/en/
    /blog/  redirects to /blog        those under /blog/
    /       redirects to /en/         the whole host
    /files/ is refused                those under /files/, if another seed's pages link there
    /club/  redirects to /login       those under /club/, as if it had been refused
    /feed/  lists /blog/a, /blog/b    those under /blog/
    /a.pdf  is a file                 only that file

The crawl db's lock guards all of this.
"""

import posixpath
import re
from itertools import cycle, pairwise

from spider.content import types
from spider.content.links import Document, Kind
from spider.content.text import title_of
from spider.content.urls import folder_of, host_of, origin_of, split_fragment, split_host, target_of
from spider.crawler.intake import Intake, Mention, Source
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Known
from spider.fetch.examine import Outcome
from spider.fetch.monitor import Monitor
from spider.frontier.job import Job
from spider.policy import clutter, reasons
from spider.policy.disaster import looks_like_login
from spider.policy.reasons import Reason
from spider.policy.scope import Scope, may_follow_seed
from spider.policy.states import QUEUED, REDIRECT, SAVED, SKIPPED

FOLDERS_NAMED_ON_SCREEN = 5
_IS_INDEX = re.compile(r"(?:(?:index|default)\.\w+)?", re.I).fullmatch


class Folders:
    def __init__(self, db: CrawlDb, scope: Scope, intake: Intake, monitor: Monitor) -> None:
        self._db = db
        self._scope = scope
        self._intake = intake
        self._monitor = monitor
        self._named_on_screen = 0
        self._origins: dict[str, str] = {}  # by where a seed redirects to: the seed that was named
        self._probed: set[str] = set()  # hosts
        scope.caseless_hosts = set(db.meta.caseless_hosts)
        scope.twins = db.meta.twins

    # Before a run begins

    def take_seed(self, url: str, written: str) -> Known:
        """The seed waits in the crawl db, where `review` will find it."""
        known = self._db.find(url) or self._db.blank(url)
        self._intake.take_mentions(Source(), [Mention(known, Kind.SEED, 0, written)])
        self._intake.hand_over()
        return known

    def recall(self, seed: str) -> None:
        """Extend the scope by what earlier runs learnt of this seed."""
        if (known := self._db.find(seed)) and (folder := self._known_folder(known)):
            self._add(folder)

    # As seeds are answered

    def take_answer(self, job: Job, outcome: Outcome) -> None:
        """For a seed that does not redirect."""
        document, folder = outcome.document, None
        if outcome.state == SAVED and self._scope.prefer(job.host):
            self._db.forget_spellings()
        if outcome.state != SAVED:
            folder = self._if_refused(job.url, outcome.status, outcome.reason)
        elif document and document.is_list:
            folder = _common_folder(job.url, document)
            self._db.meta.listed_folders |= {job.url: folder}
        elif document and (document.is_sitemap or outcome.is_page):
            folder = self._if_page(job.url)
        self._open(folder)

    def follow(self, seed: str, target: str) -> bool:
        """The target of a seed's redirect is a seed too, unless it lies on another site."""
        if not may_follow_seed(seed, target):
            return False
        self._note_twins(seed, target)
        self._scope.add_seed(target)
        self._add_step(seed, self._scope.spelling_of(target))
        self._db.forget_spellings()  # the site's scheme or name may just have changed
        return True

    def take_landing(self, target: Known) -> None:
        """Where a seed redirects to may have been answered already."""
        self._open(self._known_folder(target))

    def _note_twins(self, seed: str, target: str) -> None:
        """A site that redirects to its www twin says itself that the two are one."""
        names = {split_host(host_of(url))[0] for url in (seed, target)}
        if len(names) == 2:
            self._scope.twins[host_of(target).removeprefix("www.")] = True
            self._db.meta.twins = self._scope.twins

    def _add_step(self, seed: str, target: str) -> None:
        self._note_twins(seed, target)
        self._scope.add_seed(target)
        self._origins[target] = self._origins.get(seed, seed)

    def _known_folder(self, seed: Known) -> str | None:
        chain = self._db.redirect_chain(seed)
        for step, target in pairwise(chain):
            if not may_follow_seed(step.url, target.url):
                return None
            self._add_step(step.url, target.url)
        end = chain[-1]
        if end.location or not (row := queries.row_of(self._db, end.id)):
            return None
        if row.media in types.PAGES:
            return self._if_page(end.url)
        stored = self._db.documents.get(end.id) if row.media not in types.READABLE else None
        if stored and any(link.kind & (Kind.VISITED | Kind.SITEMAP) for link in stored.links):
            return self._db.meta.listed_folders.get(end.url) or self._if_page(end.url)
        if row.path or row.state == QUEUED:
            return None
        return self._if_refused(end.url, row.status, row.reason)

    def _if_page(self, url: str) -> str | None:
        """Whoever names the root of a site wants all of it, wherever its front page lies."""
        named = clutter.real_page(self._origins.get(url, url))  # without ?utm_source=
        if _IS_INDEX(target_of(named)[1:]):
            return f"{origin_of(url)}/"
        if target_of(folder_of(named)) == f"{target_of(url)}/":  # /blog/ has redirected to /blog.
            return f"{url}/"
        # Only where it would widen the scope, since a manual's /oauth2/ looks like a login too.
        would_widen = target_of(named).startswith(target_of(folder_of(url)))
        if would_widen and looks_like_login(url) and not looks_like_login(named):
            return self._if_refused(named, 401, None)
        return folder_of(url)

    def _if_refused(self, url: str, status: int | None, reason: Reason | None) -> str | None:
        """A file that is missing must not stand for its folder, as the file itself would not."""
        name = url.partition("?")[0].rpartition("/")[2]
        if _IS_INDEX(name):
            return self._if_page(url)
        is_barred = status in (401, 403) or reason == reasons.ROBOTS
        if not is_barred or types.expected_type(url) not in types.PAGES:
            return None
        return folder_of(url) if "." in name else f"{folder_of(url)}{name}/"

    def _open(self, folder: str | None) -> None:
        """Links into the folder may have come before its seed's answer, in this run or another."""
        if folder and self._add(folder):
            self._judge_all_under(folder.removesuffix("/"))

    def _judge_all_under(self, prefix: str) -> None:
        for known in self._db.untried_under(prefix):
            if self._scope.spelling_of(known.url) == known.url:
                self._intake.judge_again(known)

    def _add(self, folder: str) -> bool:
        if not self._scope.add_folder(folder):
            return False
        self._named_on_screen += 1
        if self._named_on_screen <= FOLDERS_NAMED_ON_SCREEN:
            self._monitor.say(f"Taking the pages under {folder}")
        return True

    # Letter case. To IIS, /Manual/ is /manual/. To most other servers it is another folder.

    def probe_letter_case(self) -> None:
        """If a link has missed a folder only by its case, ask for the seed as /mAnUaL/."""
        outside, self._intake.outside = self._intake.outside, []
        for url in outside:
            if host_of(url) in self._probed or not (folder := self._scope.root_in_any_case(url)):
                continue
            self._probed.add(host_of(url))
            seeds = (self._db.find(s) for s in sorted(self._scope.seeds) if s.startswith(folder))
            if seed := next((each for each in seeds if each and not each.location), None):
                path = target_of(folder)
                odd = "".join(case(c) for c, case in zip(path, cycle((str.upper, str.lower))))
                probe = origin_of(folder) + odd + seed.url.removeprefix(folder)
                self._intake.admit_one(Source(seed.id), probe, Kind.PROBE)

    def take_probe(self, job: Job, outcome: Outcome) -> None:
        """Nothing of the answer is kept."""
        if self._is_seed_again(job, outcome):
            self._scope.caseless_hosts.add(job.host)
            self._db.meta.caseless_hosts = sorted(self._scope.caseless_hosts)
            self._judge_all_under(f"{origin_of(job.url)}/")
        outcome.state, outcome.incomplete, outcome.location = SKIPPED, False, None
        outcome.reason = reasons.PROBE

    def _is_seed_again(self, job: Job, outcome: Outcome) -> bool:
        if outcome.state == REDIRECT:
            return split_fragment(outcome.location or "")[0].lower() == job.url.lower()
        if outcome.state != SAVED or not outcome.payload or not outcome.document:
            return False
        page = (outcome.payload.data or b"").decode(outcome.document.codec, "replace")
        seed_id = self._db.referrer_of(self._db.entry(job.url))
        seed = self._db.documents.get(seed_id or 0)
        if not seed or seed.original is None:
            return True  # it is still being written, and to take too much is the smaller fault
        return title_of(page) == title_of(seed.characters)


def _common_folder(seed: str, document: Document) -> str:
    """The narrowest that holds the pages which a feed or a list names on its own host."""
    site = host_of(seed).removeprefix("www.")
    folders = [
        target_of(folder_of(url))
        for url, link in zip(document.urls, document.links, strict=True)
        if link.kind in (Kind.PAGE, Kind.LISTED) and host_of(url).removeprefix("www.") == site
    ]
    if not folders:
        return folder_of(seed)
    return origin_of(seed) + posixpath.commonpath(folders).removesuffix("/") + "/"
