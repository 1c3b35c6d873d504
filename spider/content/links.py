"""What a link is: where it stood, and what surrounds it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple


class Kind:
    """Where a link stood. These are bits, stored in the crawl db: never renumber them.

    A URL collects the kinds of the links to it. What spider thinks of a link is its `Opinion`.
    They are plain integers because `enum.IntFlag` runs Python code for every `&`.
    """

    SEED = 1
    PAGE = 2
    ASSET = 4
    FRAME = 8
    GUESS = 16  # a string in a script that looks like a file
    SITEMAP = 32
    FORM = 64  # a GET form's action: never fetched, but local if something else saved it
    LIVE = 128  # only the live site can answer it
    ACTION = 1024  # its markup says that a click would do something, and not just show a page
    SCRIPTED = 1 << 11  # a script, a button or a menu would take the reader there
    LISTED = 1 << 12  # a sitemap names it
    MENTION = 1 << 14  # a string that may not be a link, and changes only if its target is saved
    ROUTE = 1 << 21  # what scripts show for a fragment, as in /#/about; it is never fetched

    # These say more about a link of one of the kinds above.
    ATTACHMENT = 1 << 16  # its markup says that it leads to a download or a feed
    SCRIPT = 1 << 17
    STYLE = 1 << 18

    # These stood in no document.
    PROBE = 1 << 13  # spider made it up, to learn whether the server ignores letter case
    REDIRECTED = 1 << 19  # a Location header
    ASKED = 1 << 20  # a browser's request

    VISITED = PAGE | SCRIPTED | LISTED  # a reader goes there, as opposed to a page loading it
    FREE = SEED | ASSET | FRAME | GUESS | SITEMAP | PROBE  # following these costs no depth
    FETCHED = VISITED | FREE
    # With only these, a failure is not worth a word.
    UNSURE = GUESS | PROBE | MENTION | REDIRECTED | ASKED | ROUTE


class Syntax:
    """What surrounds a link, as letters from the inside out: `ca` is CSS in an attribute."""

    FIXED = ""  # never rewritten
    PLAIN = "p"  # a line of a playlist
    ATTRIBUTE = "a"
    CSS = "c"
    STRING = "s"  # of JavaScript or JSON
    MODULE = "m"  # such a string, in which `a.js` would name a package
    URL = "u"  # the code of a javascript: URL, which a browser first unescapes


class Sign:
    """What a document shows of its site. The crawl db stores these words."""

    SCRIPTS = "scripts"
    SERVICE_WORKER = "service worker"
    TILED_MAP = "tiled map"
    POSTING_PAGER = "posting pager"


class Reference(NamedTuple):
    """A reference in some text. The span leaves out the fragment, which so stays as it is."""

    start: int
    end: int
    reference: str
    kind: int
    syntax: str

    def moved(self, by: int) -> "Reference":
        return Reference(self.start + by, self.end + by, *self[2:])


Edit = tuple[int, int, str]  # start, end, new text


class Link(NamedTuple):
    """One spelling of a reference, and every place where it stands, in bytes."""

    kind: int
    syntax: str
    length: int
    starts: list[int]
    offline_blockers: tuple[tuple[int, int], ...] = ()  # attributes to drop if the target is local
    opinion: int = 0  # bits of `policy.opinions.Opinion`


def unwritten(kind: int, opinion: int = 0) -> Link:
    """A link that has no place in a text to rewrite."""
    return Link(kind, Syntax.FIXED, 0, [], opinion=opinion)


@dataclass(slots=True)
class Document:
    """What reading a page, style sheet, script or sitemap found. `urls[i]` goes with `links[i]`."""

    codec: str = "utf-8"
    base: str = ""
    urls: list[str] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    repairs: list[Edit] = field(default_factory=list)  # needed only where there is no server
    guesses: list[str] = field(default_factory=list)  # not yet resolved, as are `packages`
    page_guesses: list[str] = field(default_factory=list)  # likewise, for pages
    public_path: str = ""  # where a bundle says that its files lie
    packages: list[str] = field(default_factory=list)  # bare module specifiers
    import_prefixes: dict[str, str] = field(default_factory=dict)
    last_modified: dict[str, float] = field(default_factory=dict)  # a sitemap's claims
    canonical: str = ""  # the URL that a page gives as its real one
    # With a login: the pattern, label and URLs of each `policy.rows.Family` among its links
    families: list[tuple[str, str | None, list[str]]] = field(default_factory=list)
    referrer_policy: str = ""
    referrer_policies: dict[str, str] = field(default_factory=dict)  # of single links, by URL
    is_sitemap: bool = False
    is_list: bool = False  # a feed, or a text file of URLs
    nofollow: bool = False
    needs_server: bool = False
    signs: list[str] = field(default_factory=list)  # each a `Sign`

    def note(self, sign: str) -> None:
        if sign not in self.signs:
            self.signs.append(sign)

    def add_unwritten(self, url: str, kind: int) -> None:
        self.urls.append(url)
        self.links.append(unwritten(kind))


class UnreadableError(Exception):
    """A document is past one of the stated limits."""


MAX_LINKS = 100_000  # different ones in one document; a sitemap may have 50,000
MAX_PLACES = 300_000  # counting each repeat


def too_many_links() -> UnreadableError:
    return UnreadableError(f"over {MAX_LINKS:,} different links, or {MAX_PLACES:,} in all")


def bounded(found: Iterable[Reference]) -> tuple[Reference, ...]:
    if len(taken := tuple(islice(found, MAX_LINKS + 1))) > MAX_LINKS:
        raise too_many_links()
    return taken


_SPACE = "\t\n\f\r "


def found_in(text: str, start: int, end: int, kind: int, syntax: str) -> Reference:
    """The reference that `text[start:end]` holds, unescaped already."""
    value = text[start:end]
    reference = value.lstrip(_SPACE)
    start += len(value) - len(reference)
    reference = reference.rstrip(_SPACE).partition("#")[0]
    return Reference(start, start + len(reference), reference, kind, syntax)
