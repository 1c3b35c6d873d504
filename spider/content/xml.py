"""Makes a feed or a sitemap well formed, as far as sites commonly spoil that.

Left to itself, lxml drops each `&amp;` that follows a stray `&`, and takes a notice that PHP has
printed before the document for the whole of it. It reports neither.
"""

import re
from html.entities import name2codepoint

_NOTICES = re.compile(
    rb"(?:(?!<\?xml).){1,20000}?"
    rb"(?=<\?xml\s|<(?:rss|feed|urlset|sitemapindex)\s++(?:version|xmlns))",
    re.I | re.S,
)
_AMPERSAND = re.compile(
    rb"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!(?:amp|lt|gt|quot|apos|#\d++|#x[\da-fA-F]++);)"
    rb"(?:(\w{1,10});)?",
    re.S,
)


def without_notices(data: bytes) -> bytes:
    data = data.lstrip()
    is_as_it_should_be = re.match(rb"(?:\xef\xbb\xbf)?<(?:[?!]|rss|feed|urlset|sitemapindex)", data)
    notices = None if is_as_it_should_be else _NOTICES.match(data)
    return data[notices.end() :] if notices else data


def well_formed(data: bytes) -> bytes:
    """One that declares entities of its own is left alone, as is one in UTF-16."""
    data = without_notices(data)
    if b"<!ENTITY" in data or b"\0" in data[:100]:
        return data
    return _AMPERSAND.sub(_escaped, data)


def _escaped(found: re.Match[bytes]) -> bytes:
    if found[0].startswith(b"<"):
        return found[0]
    code = found[1] and name2codepoint.get(found[1].decode())
    return b"&#%d;" % code if code else b"&amp;" + found[0][1:]
