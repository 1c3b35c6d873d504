"""Splices new links into the original bytes. Whatever is not edited stays as it was served."""

from collections.abc import Iterable

from spider.content.encoding import View
from spider.content.links import Edit, Link, spell

_SCHEMES = ("http://", "https://")


def rewrite(
    served: bytes,
    codec: str,
    targets: Iterable[tuple[Link, str | None]],
    repairs: Iterable[Edit] = (),
) -> bytes:
    """Each target is a local reference, an absolute URL, or None to leave the link alone.

    If nothing changes, `served` itself comes back.
    """
    view = View(served, codec)
    data, edits = view.data, list(repairs)
    for (_, syntax, length, starts, hindrances), target in targets:
        if not syntax or target is None:
            continue
        is_online = target.startswith(_SCHEMES)
        if hindrances and not is_online:
            edits += ((start, end, "") for start, end in hindrances)
        written = data[starts[0] : starts[0] + length].decode("latin-1")
        if written == target or (is_online and written[:8].lower().startswith(_SCHEMES)):
            continue
        new = spell(target, syntax)
        # A redirect's fragment holds only where the link has none of its own (RFC 9110, 10.2.2).
        bare = spell(target.partition("#")[0], syntax) if "#" in target else new
        for start in starts:
            end = start + length
            edits.append((start, end, bare if data[end : end + 1] == b"#" else new))
    return view.spliced(sorted(edits)) if edits else served
