"""Where each URL of a site goes in a document root.

A static host finds a file by the URL's path alone, so as many URLs as can be get that place:

    /a/      a/index.html        /about     about/index.html      /s.css?v=3    s.css
    /a.png   a.png               /old.php   old.php/index.html    a redirect    a stub

Any other file is *shelved* under `_spider/`, where only the server's rules lead: one with a query,
one whose place is taken, and one with a name that a server would run or obey.
"""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from urllib.parse import unquote, unquote_to_bytes

from spider.content import types
from spider.content.links import Kind
from spider.content.urls import host_of, split_fragment, target_of, www_twin
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.fetch.examine import REDIRECTS
from spider.mirror.names import host_folder
from spider.policy.busters import names_only_a_version
from spider.policy.states import SKIPPED

SHELF = "_spider"
OTHER_HOSTS = f"{SHELF}/from"
RECODED = (types.HTML, types.CSS, types.SCRIPT)  # see `publish.recoding`
LONGEST_NAME, LONGEST_PATH = 255, 850  # bytes
# Apache runs a file for any of its endings, and not only for the last. Old IIS stops at a ;.
_IS_RUN = re.compile(
    r"\.(?:php(?:\d*|s)|pht(?:ml)?|phar|s?shtml?|stm|f?cgi|as[phm]x?|ashx|asmx|cshtml|jspx?|cf[mc]|var|asis)"
    r"(?:[.;]|\Z)",
    re.I,
).search
_IS_OBEYED = re.compile(
    r"(?:\A|/)(?:\.(?!well-known/)|web\.config\Z)|\A(?:_spider(?:/|\Z)|(?:_redirects|_headers|cname"
    r"|_worker\.js|_routes\.json|netlify\.toml|vercel\.json|staticwebapp\.config\.json)(?:/|\Z))",
    re.I,
).search
# A folder of such a name does no harm, so a page such as a repository's /file/.gitignore gets one.
_HARMLESS_DOT = re.compile(r"(?<![^/])\.(?!ht|git/|svn/|hg/|spider|nojekyll)(?=[^/]+/)", re.I)
_CHARSET = re.compile(r"""charset=["']?([\w-]{1,40})""", re.I | re.A)


@dataclass(eq=False)
class Entry:
    """One old URL."""

    url: str
    row: Row  # that of its copy, which may be another URL's; or of its redirect
    target: str  # its path and query from the new root
    file: str = ""  # what answers for it. For a redirect it is the stub, if there is room for one
    stand_in: str = ""  # for a URL with a query: a second file, at the place of its path

    @property
    def path(self) -> str:
        """As a server sees it, with its escapes undone."""
        return key_of(self.target)[0]

    @property
    def is_redirect(self) -> bool:
        return bool(self.row.location)

    @property
    def is_page(self) -> bool:
        return self.row.media in types.PAGES

    @property
    def is_shelved(self) -> bool:
        return self.file.startswith(f"{SHELF}/") and not self.file.startswith(f"{OTHER_HOSTS}/")

    @property
    def status(self) -> int:
        """Of its redirect."""
        return self.row.status if self.row.status in REDIRECTS else 301

    @property
    def content_type(self) -> str:
        """Only its type and charset, so that it is safe to write anywhere."""
        served = (self.row.content_type or "").lower().strip()
        named = re.match(r"[a-z0-9.+_-]{1,100}/[a-z0-9.+_-]{1,100}", served)
        charset = _CHARSET.search(served)
        media = named[0] if named else self.row.media or types.BINARY
        if not charset:
            return media
        return f"{media}; charset={'utf-8' if self.row.media in RECODED else charset[1]}"


class Layout:
    def __init__(self, db: CrawlDb, origin: str, masked: Callable[[str], str]) -> None:
        """`masked` takes the secrets out of a URL."""
        self._masked = masked
        self.host = host_of(f"{origin}/")
        self.entries: dict[str, Entry] = {}  # by target
        self._files: dict[str, Entry] = {}
        self._folders: set[str] = set()
        for row in queries.all_rows(db):
            entry = self._entry_for(db, row)
            if entry and (entry.target not in self.entries or row.url.startswith(f"{origin}/")):
                self.entries[entry.target] = entry
        ranked = sorted(self.entries.values(), key=_rank)
        self._by_key = {key_of(entry.target): entry for entry in reversed(ranked)}
        for entry in ranked:
            if entry.is_redirect and self._would_loop(entry):
                del self.entries[entry.target]
                if self._by_key.get(key := key_of(entry.target)) is entry:
                    del self._by_key[key]
            else:
                self._place(entry)

    def is_own(self, host: str) -> bool:
        return host in (self.host, www_twin(self.host))

    def target_for(self, url: str) -> str:
        if self.is_own(host := host_of(url)):
            return self._masked(target_of(url))
        return f"/{OTHER_HOSTS}/{host_folder(host)}{self._masked(target_of(url))}"

    def entry_of(self, url: str) -> Entry | None:
        target = self.target_for(url)
        return self.entries.get(target) or self._by_key.get(key_of(target))

    def error_page(self) -> Entry | None:
        """The site's own page for what it lacks, if the mirror has that."""
        found = map(self.entries.get, ("/404.html", "/404", "/404/", "/404.htm"))
        return next(
            (each for each in found if each and each.is_page and not each.is_redirect), None
        )

    def is_found_by_path(self, entry: Entry) -> bool:
        """Whether a host with no rules gives the right file, or another version of it."""
        if not entry.is_shelved:
            return True
        holder = self._files.get(entry.path[1:])
        is_same = holder and holder.row.digest == entry.row.digest
        return bool(is_same or (holder and names_only_a_version(entry.url)))

    def _entry_for(self, db: CrawlDb, row: Row) -> Entry | None:
        is_wanted = row.host == self.host or (
            row.kinds & (Kind.ASSET | Kind.GUESS) and not self.is_own(row.host)
        )
        if not is_wanted or row.kinds & Kind.ROUTE or not (row.path or row.location):
            return None
        target = self.target_for(row.url)
        if row.location and self.target_for(split_fragment(row.location)[0]) == target:
            return None  # from http to https, which is the new server's business
        if row.state == SKIPPED and row.location:  # one of many copies, which was never fetched
            row = row._replace(status=200)
        return Entry(row.url, queries.as_shown(db, row), target)

    def _destination(self, redirect: Entry) -> str:
        return self.target_for(split_fragment(redirect.row.location or "")[0])

    def _would_loop(self, redirect: Entry) -> bool:
        """The new server tells fewer URLs apart than the old one, and guesses at those it lacks."""
        seen = {key_of(redirect.target)}
        at: Entry | None = redirect
        while at and at.is_redirect:
            path, query = key_of(self._destination(at))
            guesses = ((path, query), (path, ""), (f"{path}/", ""))
            key = next((key for key in guesses if key in self._by_key), (path, query))
            if key in seen:
                return key == key_of(redirect.target)
            seen.add(key)
            at = self._by_key.get(key)
        return False

    def _place(self, entry: Entry) -> None:
        place = _natural_place(entry)
        if entry.is_redirect:
            to = replace(entry, target=self._destination(entry))
            if place == _natural_place(to) or to.path == f"{entry.path.rstrip('/')}.html":
                return  # Its stub would forward to itself, since many hosts give a.html for /a.
        if place and "?" in entry.target:
            # Any page would pass for all the others of its path, but the site needs its first.
            bare = self.entries.get(entry.target.partition("?")[0])
            is_led_to = bare and bare.is_redirect and self._destination(bare) == entry.target
            may_stand_in = not entry.is_page or entry.row.kinds & Kind.SEED or is_led_to
            if may_stand_in and not entry.is_redirect and self._claim(place, entry):
                entry.stand_in = place
        elif place and (self._claim(place, entry) or _is_same_file(entry, self._files.get(place))):
            entry.file = place
        if not (entry.file or entry.is_redirect):
            entry.file = _place_on_shelf(entry)
            # Some hosts leave out what begins with a dot, and others have no rules.
            hidden = entry.is_page and "?" not in entry.target and _natural_place(entry, dots=True)
            if hidden and not place and self._claim(hidden, entry):
                entry.stand_in = hidden

    def _claim(self, place: str, entry: Entry) -> bool:
        parts = place.split("/")
        folders = {"/".join(parts[:end]) for end in range(1, len(parts))}
        is_taken = place in self._files or place in self._folders
        if is_taken or any(folder in self._files for folder in folders):
            return False
        self._files[place] = entry
        self._folders |= folders
        return True


def key_of(target: str) -> tuple[str, str]:
    """Its path and query, in one spelling for all those that a server takes for the same."""
    path, _, query = target.partition("?")
    query = re.sub(r"%(?=2[56b]|3d)", "%25", query, flags=re.I)  # these differ from their signs
    return re.sub("/+", "/", os.fsdecode(unquote_to_bytes(path))), unquote(query, "latin-1")


def is_servable(path: str) -> bool:
    """Whether a server can tell it apart once it has undone its escapes."""
    has_dots = not {".", ".."}.isdisjoint(path.split("/"))
    is_short = len(os.fsencode(path)) <= LONGEST_PATH
    return is_short and not (has_dots or re.search(r"[\0-\x1f\x7f]", path))


def _rank(entry: Entry) -> tuple[object, ...]:
    """Who gets a place that two want. Of /api and /api/1, the first can do with the shelf."""
    ending = types.ending_of(entry.target)
    is_bare_file = not (entry.is_page or ending)
    is_moved_page = entry.is_page and not (ending or entry.path.endswith("/"))
    return (
        entry.is_redirect,
        "?" in entry.target,
        is_bare_file,
        is_moved_page,
        entry.path.endswith("/"),
        not entry.row.linked,
        -entry.target.count("/"),
        entry.target,
    )


def _natural_place(entry: Entry, *, dots: bool = False) -> str | None:
    path = entry.path
    is_html = entry.is_page or entry.is_redirect
    if path.endswith("/"):
        if not is_html:
            return None
        path += "index.html"
    elif is_html and types.ending_of(path.replace("?", "_")) not in ("html", "htm", "xhtml"):
        path += "/index.html"
    place, names = path[1:], path[1:].split("/")
    is_short = all(len(os.fsencode(name)) <= LONGEST_NAME for name in names)
    is_ours = place.startswith(f"{OTHER_HOSTS}/") and not target_of(entry.url).startswith(
        f"/{SHELF}"
    )
    seen = place.removeprefix(SHELF) if is_ours else place
    is_obeyed = _IS_OBEYED(_HARMLESS_DOT.sub("", seen) if dots else seen)
    is_obeyed = is_obeyed or re.search("[#?]", place)  # One such name fails a deploy to Netlify.
    return (
        place if is_short and is_servable(path) and not (is_obeyed or _IS_RUN(names[-1])) else None
    )


def _is_same_file(entry: Entry, holder: Entry | None) -> bool:
    """As for /a/ and /a/index.html. The links of /a would count from another folder."""
    if not holder or entry.is_redirect or entry.row.id != holder.row.id:
        return False
    return entry.path.rpartition("/")[0] == holder.path.rpartition("/")[0]


def shelf_for(content_type: str) -> str:
    """Each type has a folder, so that one rule of the server's serves all its files."""
    return f"{SHELF}/{_digest(content_type)[:8]}"


def _place_on_shelf(entry: Entry) -> str:
    ending = types.ending_of(entry.row.path or "")
    if entry.is_page or ending not in types.BY_ENDING:
        ending = types.ENDINGS.get(entry.row.media or "", ("bin",))[0]
    return f"{shelf_for(entry.content_type)}/{_digest(entry.target)[:24]}.{ending}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
