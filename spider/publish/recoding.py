"""Pages, style sheets and scripts are published in UTF-8.

Static hosts label all text so, and a label beats a <meta>. A byte order mark beats both, so with
one a file reads the same under any server.
"""

import codecs
import re
from contextlib import suppress

from spider.content import encoding, types

_DECLARATIONS = {
    types.HTML: re.compile(r"""(<meta\s[^<>]*?charset\s*=\s*["']?)[\w-]++""", re.I),
    types.CSS: re.compile(r'\A(@charset ")[\w-]++'),
}


def in_utf8(data: bytes, media: str, codec: str) -> bytes:
    if data.isascii() or codecs.lookup(codec).name.startswith("utf-8"):
        return data
    text = data.decode(codec, "replace").removeprefix("\ufeff")
    if declaration := _DECLARATIONS.get(media):
        text = declaration.sub(r"\1utf-8", text, count=1)
    return text.encode("utf-8-sig")


def codec_of_script(data: bytes, content_type: str, of_its_page: str) -> str:
    """Without a label, it is in the encoding of the page that loads it."""
    if "charset" in content_type.lower() or data.startswith(
        (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    ):
        return encoding.codec_of(data, content_type, types.SCRIPT)
    with suppress(UnicodeDecodeError):
        data.decode()
        return "utf-8"
    return of_its_page or "cp1252"
