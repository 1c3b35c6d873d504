"""The small crawler's links: those that HTML and CSS spell out, each in one plain form."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote_to_bytes, urljoin, urlsplit

import lxml.html
from w3lib.encoding import html_to_unicode

_IN_CSS = re.compile(r"""(?:url\(\s*+["']?|@import\s*+["'])([^"')\s]+)""", re.I)
_IS_HOST = re.compile(r"[\w.:\[\]-]+", re.A).fullmatch


def links_in(body: bytes, media: str, content_type: str, url: str) -> Iterator[str]:
    if media not in ("text/html", "application/xhtml+xml", "text/css"):
        return
    text = html_to_unicode(content_type, body)[1]
    if media == "text/css":
        references = _IN_CSS.findall(text)
    else:
        # A parser must not be shared between threads. The <p> is there because lxml refuses a page
        # that has no element.
        parser = lxml.html.HTMLParser(encoding="utf-8")
        page: Any = lxml.html.document_fromstring(f"{text}<p>".encode(), parser)
        url = plain_url(page.xpath("string(//base/@href)"), base=url) or url
        references = [link for tag, _, link, _ in page.iterlinks() if tag.tag != "form"]
    # Many pages repeat a link with different fragments.
    for reference in {reference.partition("#")[0] for reference in references}:
        if link := plain_url(reference, base=url):
            yield link


def plain_url(reference: str, base: str = "") -> str | None:
    """None unless it is a web address.

    The query is dropped. A file cannot have one, and queries are where a site keeps its endless
    calendars and its "delete" links. The path gets no `..`, however that was escaped, so it cannot
    lead out of a folder.
    """
    try:
        url = urlsplit(urljoin(base, reference.strip()))
        host, _ = url.netloc.encode("idna").decode().lower(), url.port  # A bad port raises.
    except ValueError:
        return None
    if url.scheme not in ("http", "https") or not (url.hostname and _IS_HOST(host)):
        return None
    path = quote(unquote_to_bytes(url.path), safe="/:@!$&'()*+,;=")
    is_folder = path.endswith(("/", "/.", "/..")) or not path
    path = posixpath.normpath(f"/{path.lstrip('/')}").rstrip("/")
    return f"{url.scheme}://{host}{path}{'/' if is_folder else ''}"
