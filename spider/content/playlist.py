"""Links in an HLS playlist (RFC 8216) or a plain M3U: its lines, and its tags' URI attributes."""

import re
from collections.abc import Iterator

from spider.content.links import Kind, Reference, Syntax, found_in

_REFERENCE = re.compile(r'^[ \t\ufeff]*+([^#\s][^\r\n]*+)|[:,]URI="([^"\r\n]*+)', re.M)


def find_links(playlist: str) -> Iterator[Reference]:
    for match in _REFERENCE.finditer(playlist):
        yield found_in(playlist, *match.span(match.lastindex or 0), Kind.ASSET, Syntax.PLAIN)


def is_live(playlist: bytes) -> bool:
    """A live stream's playlist has no end, and names only the last few seconds."""
    has_end = b"#EXT-X-ENDLIST" in playlist or b"#EXT-X-PLAYLIST-TYPE:VOD" in playlist
    return b"#EXT-X-TARGETDURATION" in playlist and not has_end
