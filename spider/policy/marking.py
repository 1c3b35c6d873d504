"""Reads the labels of a page's links for the guard on actions. It needs no lock."""

from collections import defaultdict

from spider.content import types
from spider.content.encoding import View
from spider.content.labels import Label, button_labels, has_fragment, labels_of
from spider.content.links import Document, Kind, Link
from spider.policy.actions import labelled_as_actions, signs_in, titled
from spider.policy.buttons import says_it_reads
from spider.policy.opinions import Opinion
from spider.policy.rows import families_in
from spider.policy.verbs import verb_in
from spider.policy.words import Sense

_CLICKED = Kind.PAGE | Kind.SCRIPTED


def mark_actions(document: Document, page: bytes, *, logged_in: bool, site: str = "") -> None:
    """Objects to the links that act and, with a login, sets `document.families`.

    If the crawl keeps to one `site`, only the links that have its name in them can matter.
    """
    view = View(page, document.codec)
    labels = _labels(document, view, logged_in, site)
    actions = labelled_as_actions(labels, logged_in=logged_in)
    titles = set(titled(labels) if logged_in else ())
    for at, (url, link) in enumerate(zip(document.urls, document.links, strict=True)):
        if url in actions and link.kind & _CLICKED:
            document.links[at] = link._replace(opinion=link.opinion | Opinion.ACTS)
        elif url in titles and link.kind & Kind.PAGE and signs_in(url, logged_in=True):
            document.links[at] = link._replace(opinion=link.opinion | Opinion.TITLED)
    if logged_in:
        families = families_in(_unmarked(document, view, labels))
        document.families = [(*family, urls) for family, urls in families.items()]


def offers_to_log_out(document: Document, page: bytes) -> bool:
    view = View(page, document.codec)
    verbs = [*labelled_as_actions(_labels(document, view, True), logged_in=True).values()]
    verbs += (verb for url in document.urls for verb in signs_in(url, logged_in=True))
    verbs += (verb for label in button_labels(view) if (verb := verb_in(label.text)).is_bare)
    return any(verb.sense is Sense.LOGS_OUT for verb in verbs)


def _unmarked(
    document: Document, view: View, labels: dict[str, list[Label]]
) -> dict[str, Label | None]:
    """The links that a reader can click on, and that may act though nothing says so."""
    unmarked: dict[str, Label | None] = {}
    for url, link in zip(document.urls, document.links, strict=True):
        is_followed = link.kind & _CLICKED and not link.opinion & Opinion.OBJECTIONS
        if not (is_followed and link.starts and labels.get(url)):
            continue
        label = labels[url][0]
        only_reads = _is_download(url, link) or says_it_reads(label.text)
        if not only_reads:
            # A permalink has one label in each row too, and shows the same page again.
            unmarked[url] = None if has_fragment(view, link) else label
    return unmarked


def _labels(
    document: Document, view: View, logged_in: bool, site: str = ""
) -> dict[str, list[Label]]:
    labels = defaultdict[str, list[Label]](list)
    for url, link in zip(document.urls, document.links, strict=True):
        # Most links of most sites are static, and reading their labels would slow every crawl.
        if link.kind & _CLICKED and (logged_in or (site in url and not types.is_static(url))):
            labels[url] += labels_of(view, link)
    return labels


def _is_download(url: str, link: Link) -> bool:
    return bool(link.kind & Kind.ATTACHMENT) or types.ending_of(url) in types.DOWNLOAD_ENDINGS
