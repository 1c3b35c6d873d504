"""Which of a site's cookies are sent back. No cookie is known by its name.

A browser sends them all, so a site can show it what it has looked at, or keep it in the language
that it last chose. A crawl looks at everything and chooses everything, so it must not. The cookies
of the seed are *kept*. Those of other pages are only *offered*, until the site turns a request
away. That request is then tried with them, and those that let it in are kept too.
"""

import threading
from collections import Counter, OrderedDict, deque
from collections.abc import Iterable
from typing import TYPE_CHECKING

from spider.config.cookies import cookies_for
from spider.content.urls import host_of, resolve, split_fragment
from spider.engine.messages import Response
from spider.fetch.cookies import MAX_COOKIES_AT_ONCE, Cookies, Jars
from spider.frontier.job import Job
from spider.policy.clutter import switches_in
from spider.policy.families import pattern_of
from spider.policy.states import REDIRECT, SAVED

if TYPE_CHECKING:
    from spider.fetch.examine import Outcome

TURNS_AWAY = (400, 401, 403, 412)
MOST_SINGLE_TRIES = 8  # Then those that were offered are tried together.
MOST_VAIN_TRIES = 2  # of one set of offered cookies, against one sort of refusal
PAGES_REMEMBERED, REDIRECTS_REMEMBERED, LONGEST_DETOUR = 64, 1000, 5
VISITS_REMEMBERED = 10_000  # A trail may leave out most pages, and so reach far back.
LONGEST_SETTING = 6  # characters; so short a value is the key to no session


def is_choice(value: str) -> bool:
    """Such as `de`, `en-GB` or `dark`, which anyone may have, so that it lets nobody in."""
    return len(value) <= LONGEST_SETTING and value.replace("-", "").replace("_", "").isalpha()


def only_settings(header: str) -> str:
    pairs = header.split("; ")
    return "; ".join(pair for pair in pairs if len(pair.partition("=")[2]) <= LONGEST_SETTING)


class Session:
    """`wants_another_try` runs on the workers, and the rest on the loop.

    The loop owns what stands above `_lock`, which guards what stands below, and the moving of
    cookies from one jar to the other.
    """

    def __init__(self, jars: Jars, last_pages: list[str], *, is_logged_in: bool) -> None:
        self._kept, self._offered = jars
        self._is_logged_in = is_logged_in
        self._changes_by_pages: Counter[str] = Counter()  # by name
        self._redirects: dict[str, str] = {}
        self._lock = threading.Lock()
        self._vain_tries: Counter[tuple[str, ...]] = Counter()
        self._must_be_fresh: set[str] = set()  # names whose older values the site has refused
        self._digests: deque[str] = deque(maxlen=PAGES_REMEMBERED)
        self._visited = OrderedDict.fromkeys(reversed(last_pages))  # the latest last
        self._most_visits = VISITS_REMEMBERED + len(last_pages)

    def visited_among(self, urls: Iterable[str]) -> set[str]:
        """From any thread: those that the server has lately seen us ask for."""
        with self._lock:
            return {url for url in urls if url in self._visited}

    def _note_visit(self, url: str) -> None:
        """With the lock."""
        self._visited[url] = None
        self._visited.move_to_end(url)
        if len(self._visited) > self._most_visits:
            self._visited.popitem(last=False)

    def header_for(self, job: Job, url: str) -> str:
        with self._lock:
            if job.is_page:
                self._note_visit(job.url)
            pairs = self._kept.pairs_for(url)
            offered = dict(self._offered.pairs_for(url)) if job.cookie_tries else {}
        if offered:
            names = offered.keys() & job.cookie_tries[0]
            pairs = [pair for pair in pairs if pair[0] not in names]
            pairs += ((name, offered[name]) for name in sorted(names))
        return "; ".join(pair for _, pair in pairs)

    def note_redirect(self, response: Response) -> bool:
        """True for a gate, which sends us back to the URL that had sent us to it."""
        url = step = response.request.url
        if len(self._redirects) >= REDIRECTS_REMEMBERED:
            del self._redirects[next(iter(self._redirects))]
        self._redirects[url] = resolve(url, split_fragment(response.headers["location"])[0]) or ""
        for _ in range(LONGEST_DETOUR):
            step = self._redirects.get(step, "")
            if step == url:
                return True
        return False

    def take(self, response: Response, *, is_decisive: bool) -> list[str]:
        """Returns the values that are new. A seed is decisive, and so is a gate."""
        with self._lock:
            if is_decisive:  # The session may have begun with it.
                self._note_visit(response.request.url)
            return self._take(response, is_decisive)

    def _take(self, response: Response, is_decisive: bool) -> list[str]:
        url, is_redirect = response.request.url, "location" in response.headers
        held, values = dict(self._kept.pairs_for(url)), []
        for line in response.lines_of("set-cookie")[:MAX_COOKIES_AT_ONCE]:
            name, _, value = (part.strip() for part in line.partition(";")[0].partition("="))
            is_deletion = not Cookies().take(url, [line])
            if is_decisive or is_deletion or self._is_renewal(name, value, held.get(name)):
                is_new = self._kept.take(url, [line])
                self._offered.remove([each for each in self._offered.all() if each.name == name])
            elif is_redirect and self._changes_by_pages[name] > 1:
                is_new = False  # Any answer changes it, so we could not tell if this had logged in.
            else:
                is_new = held.get(name) != f"{name}={value}" and self._offered.take(url, [line])
            if is_new and not is_redirect and name in held:
                self._changes_by_pages[name] += 1
            values += [value] if is_new else []
        return values

    def _is_renewal(self, name: str, value: str, held: str | None) -> bool:
        """A site may end a login whose cookie is out of date, so no refusal is waited for."""
        if name in self._must_be_fresh:
            return True
        if not (held and self._is_logged_in):
            return False
        is_trail = held.partition("=")[2] in value
        return not (is_choice(value) or is_trail)

    def wants_another_try(self, job: Job, response: Response, outcome: "Outcome") -> bool:
        """If so, it has set the job's `cookie_tries`."""
        url = response.request.url
        is_turned_away = self._is_turned_away(job, response, outcome)
        if job.cookie_tries and not is_turned_away:
            if outcome.state == SAVED:
                self._keep(url, job.cookie_tries[0])
                outcome.notice = job.notice
            job.cookie_tries = []
        elif job.cookie_tries:
            if not job.cookie_tries.pop(0) and not job.has_retried_cookies:
                job.has_retried_cookies = True  # The kept ones were not enough.
                job.cookie_tries = self._tries_for(url, response, outcome)
            elif not job.cookie_tries:
                with self._lock:
                    self._vain_tries[self._refusal_in(response, outcome)] += 1
        elif is_turned_away and not job.has_tried_cookies:
            job.has_tried_cookies = True
            job.notice = outcome.payload.digest if outcome.payload else ""
            job.cookie_tries = self._tries_for(url, response, outcome)
        return bool(job.cookie_tries)

    def _refusal_in(self, response: Response, outcome: "Outcome") -> tuple[str, ...]:
        """With the names of the cookies that are on offer against it."""
        sort = pattern_of(outcome.location) if outcome.location else str(response.status)
        return sort, *sorted(name for name, _ in self._offered.pairs_for(response.request.url))

    def _is_turned_away(self, job: Job, response: Response, outcome: "Outcome") -> bool:
        if outcome.state == REDIRECT:
            # With a login, a link that redirects may have acted, and must not do so twice.
            is_respelt = (outcome.location or "").startswith(f"{job.url}/")
            return not (is_respelt or self._is_logged_in)
        if not (outcome.is_page and outcome.payload):
            return response.status in TURNS_AWAY
        digest = outcome.payload.digest
        with self._lock:  # One notice may stand in for every page.
            is_repeat = digest in self._digests
            self._digests.append(digest)
        return is_repeat and not self._is_logged_in

    def _tries_for(self, url: str, response: Response, outcome: "Outcome") -> list[tuple[str, ...]]:
        """One at a time first, so that no more are kept than the site needs."""
        sent = dict(response.request.headers).get("Cookie", "").split("; ")
        # A switch goes without cookies, and gets one of its own to hold its choice. If it does
        # not, it is a page that wants ours.
        is_switch = switches_in(url) and "set-cookie" in response.headers
        if not is_switch and any(pair not in sent for _, pair in self._kept.pairs_for(url)):
            return [()]  # Those may also have been kept since it set out.
        offered = {name: pair.partition("=")[2] for name, pair in self._offered.pairs_for(url)}
        with self._lock:
            is_in_vain = self._vain_tries[self._refusal_in(response, outcome)] >= MOST_VAIN_TRIES
        if is_in_vain:
            return []
        # A choice, such as a mobile view, is the least likely to be what lets us in.
        names = tuple(sorted(offered))
        keys = tuple(name for name in names if not is_choice(offered[name]))
        singles = [(name,) for name in dict.fromkeys([*keys, *names])][:MOST_SINGLE_TRIES]
        return list(dict.fromkeys(filter(None, [*singles, keys, names])))

    def _keep(self, url: str, names: tuple[str, ...]) -> None:
        with self._lock:  # Else the loop could be offered a newer value in between.
            offered = cookies_for([host_of(url)], self._offered.all())
            needed = [cookie for cookie in offered if cookie.name in names]
            self._must_be_fresh |= dict(self._kept.pairs_for(url)).keys() & names
            self._kept.add(needed)
            self._offered.remove(needed)
            self._vain_tries.clear()
