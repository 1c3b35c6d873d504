"""The small crawler's links: those that HTML and CSS spell out, each in one plain form."""

import re
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from lxml import etree
from w3lib.encoding import html_to_unicode

_IN_CSS = re.compile(r"""(?:url\(\s*+["']?|@import\s*+["'])([^"')\s]+)""", re.I)
_IS_HOST = re.compile(r"[\w.:\[\]-]+", re.A).fullmatch
_LEFT_UNESCAPED = "%/:@!$&'()*+,;=?"


def links_in(body: bytes, content_type: str, url: str) -> list[str]:
    """Without their queries, which is where sites keep endless calendars and "delete" links."""
    if not content_type.startswith(("text/html", "application/xhtml+xml", "text/css")):
        return []
    css, references = html_to_unicode(content_type, body)[1], []
    if not content_type.startswith("text/css"):
        # A parser must not be shared between threads. Without the <p>, an empty page gives None.
        page: Any = etree.fromstring(f"{css}<p>".encode(), etree.HTMLParser(encoding="utf-8"))
        url = plain_url(page.xpath("string(//base/@href)"), base=url) or url
        references = page.xpath("//@href | //@src | //object/@data")
        css = " ".join(page.xpath("//style/text() | //@style"))
    paths = dict.fromkeys(re.split("[?#]", each)[0] for each in references + _IN_CSS.findall(css))
    return [link for path in paths if path and (link := plain_url(path, base=url))]


def plain_url(reference: str | bytes, base: str = "") -> str | None:
    """It is ASCII, and has no `..` however that was escaped. None unless it is a web address."""
    if isinstance(reference, bytes):
        reference = quote(reference, safe=f"{_LEFT_UNESCAPED}#[]")
    try:
        url = urlsplit(urljoin(base, reference.strip()))
        host, _ = url.netloc.encode("idna").decode().lower(), url.port  # A bad port raises.
    except ValueError:
        return None
    if url.scheme not in ("http", "https") or not (url.hostname and _IS_HOST(host)):
        return None
    segments: list[str] = []
    for segment in url.path.split("/")[1:]:
        dots = segment.lower().replace("%2e", ".")
        if dots == "..":
            del segments[-1:]
        elif dots != ".":
            segments.append(segment)
    target = f"/{'/'.join(segments)}{f'?{url.query}' if url.query else ''}"
    return f"{url.scheme}://{host}{quote(target, safe=_LEFT_UNESCAPED)}"
