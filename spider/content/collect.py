"""Gathers the references found in one text, and resolves each spelling once."""

from collections.abc import Iterable

from spider.content.encoding import View
from spider.content.lexer import Anchors
from spider.content.links import (
    MAX_LINKS,
    MAX_PLACES,
    Document,
    Kind,
    Link,
    Reference,
    Syntax,
    too_many_links,
)
from spider.content.places import MASKED_ADDRESS
from spider.content.scripts import MAX_GUESSES, PACKAGE
from spider.content.urls import resolve_all

MAX_MENTIONS = 5000  # then a page's other strings stay as they are

Spans = tuple[tuple[int, int], ...]


class Collector:
    def __init__(self, document: Document, view: View) -> None:
        self.document = document
        self.anchors = Anchors(list)  # the lexer fills this
        self._view = view
        self._others: dict[tuple[str, int, str, str, Spans], list[int]] = {}
        self._places = 0
        self._guesses: dict[str, None] = {}
        self._page_guesses: dict[str, None] = {}
        self._mentions = 0
        self._packages: dict[str, None] = {}

    def add(self, piece: str, offset: int, found: Iterable[Reference], spans: Spans = ()) -> None:
        """`found` and `spans` count characters of `piece`, which was decoded from `offset` on."""
        size = self._view.sizes(piece)
        spans = spans and tuple((offset + size(start), offset + size(end)) for start, end in spans)
        for start, end, reference, kind, syntax in found:
            if kind == PACKAGE:
                self._packages[reference] = None
            elif not syntax and kind & (Kind.GUESS | Kind.SCRIPTED):
                guesses = self._guesses if kind == Kind.GUESS else self._page_guesses
                if len(guesses) < MAX_GUESSES:
                    guesses[reference] = None
                continue
            elif kind == Kind.MENTION and self._mentions == MAX_MENTIONS:
                continue
            elif reference[:5].lower() != "data:":
                if kind == Kind.MENTION:
                    self._mentions += 1
                first = offset + size(start)
                written = self._view.text[first : offset + size(end)]
                self._others.setdefault((reference, kind, syntax, written, spans), []).append(first)
            self._places += 1
            if self._places > MAX_PLACES or len(self._others) > MAX_LINKS:
                raise too_many_links()

    def finish(self, url: str) -> Document:
        if len(self.anchors) + len(self._others) > MAX_LINKS:
            raise too_many_links()
        document = self.document
        base = document.base = document.base or url
        if base == url:  # then href="#top" means this very page, wherever it is saved
            self.anchors.pop("", None)
        links = [
            Link(Kind.PAGE, Syntax.ATTRIBUTE, len(reference), starts)
            for reference, starts in self.anchors.items()
        ]
        references = list(self.anchors)
        for (reference, kind, syntax, written, spans), starts in self._others.items():
            if reference or (kind == Kind.PAGE and base != url):
                links.append(Link(kind, syntax, len(written), starts, spans))
                references.append(reference)
        for link, target in zip(links, resolve_all(base, references, document.codec), strict=True):
            is_in_script = link.kind & Kind.SCRIPTED and link.syntax != Syntax.ATTRIBUTE
            if is_in_script and target and _is_same_page(target, url):
                continue  # a script that goes to https, say, would reload the copy for ever
            if target and not target.endswith(MASKED_ADDRESS):
                document.urls.append(target.partition("?")[0] if link.kind == Kind.FORM else target)
                document.links.append(link)
        document.guesses += self._guesses
        document.packages = list(self._packages)
        document.page_guesses = list(self._page_guesses)
        return document


def _is_same_page(one: str, other: str) -> bool:
    first, second = (url.partition("://")[2].removeprefix("www.") for url in (one, other))
    return first == second
