"""Splices new links into the original bytes. Whatever is not edited stays as it was served."""

from collections.abc import Iterable

from spider.content import encoding
from spider.content.links import Edit, Link, spell

_SCHEMES = ("http://", "https://")


def rewrite(
    data: bytes,
    codec: str,
    targets: Iterable[tuple[Link, str | None]],
    repairs: Iterable[Edit] = (),
    text: str | None = None,
) -> bytes:
    """Each target is a local reference, an absolute URL, or None to leave the link alone.

    `text` is `data` decoded, if the caller has that. If nothing changes, `data` itself comes back.
    """
    text = text or encoding.decode(data, codec)
    edits = list(repairs)
    for (_, syntax, length, starts, hindrances), target in targets:
        if not syntax or target is None:
            continue
        is_online = target.startswith(_SCHEMES)
        if hindrances and not is_online:
            edits += ((start, end, "") for start, end in hindrances)
        written = text[starts[0] : starts[0] + length]
        if written == target or (is_online and written[:8].lower().startswith(_SCHEMES)):
            continue
        new = spell(target, syntax)
        # A redirect's fragment holds only where the link has none of its own (RFC 9110, 10.2.2).
        bare = spell(target.partition("#")[0], syntax) if "#" in target else new
        for start in starts:
            end = start + length
            edits.append((start, end, bare if text[end : end + 1] == "#" else new))
    return splice(data, text, codec, sorted(edits)) if edits else data


def splice(data: bytes, text: str, codec: str, edits: list[Edit]) -> bytes:
    """Edits are sorted, and count characters of `text`, which is `data` decoded."""
    pieces: list[str] = []  # in threes: text to keep, text to drop, text to put in its place
    at = 0
    for start, end, new in edits:
        if start >= at:  # two links of one tag may both ask to drop an attribute
            pieces += text[at:start], text[start:end], new
            at = end
    pieces.append(text[at:])
    if codec in ("utf-8", encoding.STATEFUL) or len(encoding.encode(text, codec)) != len(data):
        del pieces[1::3]
        return encoding.encode("".join(pieces), codec)
    # Shift_JIS and Big5 have two spellings of some characters, so copy bytes rather than encode.
    spliced, byte = list[bytes](), 0
    for kept, dropped, new in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
        size = len(encoding.encode(kept, codec))
        spliced += data[byte : byte + size], encoding.encode(new, codec)
        byte += size + len(encoding.encode(dropped, codec))
    return b"".join([*spliced, data[byte:]])
