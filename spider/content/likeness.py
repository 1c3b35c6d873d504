"""Whether two pages say the same, apart from numbers, dates and echoes of their own URLs."""

import re

_TAG = re.compile(rb"<[^<>]*+>")
_WORD = re.compile(rb"[\w\x80-\xff]++")
_DIGIT = re.compile(rb"\d")
_CALENDAR_WORDS = (
    b"january february march april may june july august september october november december "
    b"monday tuesday wednesday thursday friday saturday sunday"
).split()
_IGNORED = {*_CALENDAR_WORDS, *(word[:3] for word in _CALENDAR_WORDS)}
NUMBERS_IN_A_TABLE = 5  # this many, that are neither days nor years, are data
READ_AT_MOST = 1024 * 1024


def likeness(page: bytes, url: str) -> int:
    """Equal for pages that are alike, within one process."""
    words = set(_WORD.findall(_TAG.sub(b" ", page[:READ_AT_MOST]).lower()))
    words -= _IGNORED | set(_WORD.findall(url.encode().lower()))
    numbers = {word for word in words if word.isdigit() and int(word[:9]) > 366 and len(word) != 4}
    kept = {word for word in words if not _DIGIT.search(word)}
    return hash(frozenset(kept | numbers if len(numbers) >= NUMBERS_IN_A_TABLE else kept))
