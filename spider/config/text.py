"""The lines of a file that a person wrote."""

import re
from collections.abc import Iterator

from spider.errors import UsageError

MAX_SIZE = 256 * 1024 * 1024
QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’", "„": "“", "«": "»"}

_LINE = re.compile(r"([^\r\n]*+)(?:\r*+\n|\r|\Z)")
# What comes along unseen when text is pasted from a web page or a document.
_INVISIBLE = str.maketrans("\xa0", " ", "\ufeff\u200b\u200e\u200f\u2060\x1a")


def numbered_lines(path: str, strip: bool = True) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, after a `FILE:NUMBER` for messages."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_SIZE + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    return lines_in(data, path, strip)


def lines_in(data: bytes, name: str, strip: bool = True) -> Iterator[tuple[str, str]]:
    from w3lib.encoding import html_to_unicode

    if len(data) > MAX_SIZE:
        raise UsageError(f"{name} is larger than {MAX_SIZE // 2**20} MiB")
    text = html_to_unicode(None, data)[1].translate(_INVISIBLE)
    if "\0" in text:
        raise UsageError(f"{name} is not plain text: save it as UTF-8")
    for number, line in enumerate(_LINE.finditer(text), 1):
        if line[1].strip():
            yield f"{name}:{number}", line[1].strip() if strip else line[1]


def unquoted(value: str, comment_marks: str = "#") -> str:
    """Without its quotes, or without the comment that follows it after a space."""
    closing = QUOTES.get(value[:1])
    if not closing:
        return re.split(rf"(?:^|\s)[{comment_marks}]", value, maxsplit=1)[0].strip()
    if not (end := re.search(rf"{closing}\s*+(?:[#;,]|$)", value[1:])):
        raise ValueError("a quote is not closed, or text follows it")
    return value[1 : end.start() + 1]
