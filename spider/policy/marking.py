"""Reads the labels of a page's links for the guard on actions. It needs no lock."""

from collections import defaultdict

from spider.content import types
from spider.content.encoding import View
from spider.content.labels import Label, has_fragment, labels_of
from spider.content.links import Document, Kind, Link
from spider.content.text import tag_around
from spider.policy.actions import labelled_as_actions, signs_in
from spider.policy.rows import families_in
from spider.policy.words import Sense

_CLICKED = Kind.PAGE | Kind.SCRIPTED
_FILE_ENDINGS = types.PAGE_ENDINGS | types.DOWNLOAD_ENDINGS


def mark_actions(document: Document, page: bytes, *, logged_in: bool) -> None:
    """Changes the kinds of the links that act and, with a login, sets `document.families`."""
    view = View(page, document.codec)
    labels = _labels(document, view, logged_in)
    actions = labelled_as_actions(labels, logged_in=logged_in)
    if actions:
        document.links = [
            link._replace(kind=Kind.LABELLED) if url in actions and link.kind & _CLICKED else link
            for url, link in zip(document.urls, document.links, strict=True)
        ]
    if logged_in:
        unmarked: dict[str, Label | None] = {}
        for url, link in zip(document.urls, document.links, strict=True):
            is_seen = labels.get(url) and tag_around(view.text, (link.starts or [0])[0]) != "link"
            if link.kind & _CLICKED and is_seen and not _is_download(url, link):
                # A permalink has one label in each row too, and shows the same page again.
                unmarked[url] = None if has_fragment(view, link) else labels[url][0]
        document.families = [(*family, urls) for family, urls in families_in(unmarked).items()]


def offers_to_log_out(document: Document, page: bytes) -> bool:
    labels = _labels(document, View(page, document.codec), logged_in=True)
    verbs = [*labelled_as_actions(labels, logged_in=True).values()]
    verbs += (verb for url in document.urls for verb in signs_in(url, logged_in=True))
    return any(verb.sense is Sense.LOGS_OUT for verb in verbs)


def _labels(document: Document, view: View, logged_in: bool) -> dict[str, list[Label]]:
    labels = defaultdict[str, list[Label]](list)
    for url, link in zip(document.urls, document.links, strict=True):
        if link.kind & _CLICKED and (logged_in or not _is_file(url)):
            labels[url] += labels_of(view, link)
    return labels


def _is_file(url: str) -> bool:
    """Most links of most sites are, and reading their labels would slow every crawl."""
    return "?" not in url and url.rpartition(".")[2] in _FILE_ENDINGS


def _is_download(url: str, link: Link) -> bool:
    return bool(link.kind & Kind.ATTACHMENT) or types.ending_of(url) in types.DOWNLOAD_ENDINGS
