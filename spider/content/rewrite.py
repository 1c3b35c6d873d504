"""Splices new links into the original bytes. Whatever is not edited stays as it was served."""

import re
from collections.abc import Callable, Iterable

from spider.content.encoding import View
from spider.content.links import Edit, Link, Syntax

_HAS_SCHEME = re.compile("https?://").match
_IS_ABSOLUTE = re.compile(b"https?://", re.I).match
_CSS_SPECIAL = re.compile(r"""[\\()'"]""")
_STRING_SPECIAL = re.compile(r"""[\\'"`$]""")


def rewrite(
    served: bytes,
    codec: str,
    targets: Iterable[tuple[Link, str | None]],
    repairs: Iterable[Edit] = (),
    is_live: Callable[[str], object] = _HAS_SCHEME,
) -> bytes:
    """Each target is a local reference, an absolute URL, or None to leave the link alone.

    If nothing changes, the result is `served` itself.
    """
    view = View(served, codec)
    data, edits = view.data, list(repairs)
    for (_, syntax, length, starts, offline_blockers, _), target in targets:
        if not syntax or target is None:
            continue
        if offline_blockers and not is_live(target):
            edits += ((start, end, "") for start, end in offline_blockers)
        if len(target) == length and data.startswith(target.encode("latin-1"), starts[0]):
            continue
        if is_live(target) and _IS_ABSOLUTE(data, starts[0]):
            continue
        new = spell(target, syntax)
        for start in starts:
            # A redirect's fragment holds only where the link has none (RFC 9110, 10.2.2).
            has_two = "#" in target and data.startswith(b"#", start + length)
            written = spell(target.partition("#")[0], syntax) if has_two else new
            edits.append((start, start + length, written))
    return view.spliced(sorted(edits)) if edits else served


def spell(url: str, syntax: str) -> str:
    """Escape a URL, which is ASCII with no spaces or angle brackets, for its surroundings."""
    for layer in syntax:
        if layer == Syntax.ATTRIBUTE:
            url = url.replace("&", "&amp;").replace('"', "&quot;").replace("'", "&#39;")
        elif layer == Syntax.CSS:
            url = _CSS_SPECIAL.sub(r"\\\g<0>", url)
        elif layer == Syntax.URL:
            url = url.replace("%", "%25")
        elif layer in (Syntax.STRING, Syntax.MODULE):
            url = _STRING_SPECIAL.sub(lambda char: f"\\u{ord(char[0]):04x}", url)
            if layer == Syntax.MODULE and not url.startswith(("../", "/", "http:", "https:")):
                url = f"./{url}"
    return url
