"""Text as the search index holds it, and back."""

import re

# FTS5 finds no word inside a run of Chinese, so each character is made a word of its own.
# It also drops + and #, so those of c++ and c# are swapped for characters that it keeps.
_GAP, _PLUS, _SHARP, OPEN, CLOSE = "\u200b\ue000\ue001\x02\x03"
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]"
)
_SYMBOL = re.compile(r"(?<=[^\W\d_])(?:\+\+|(?<!\w\w)#(?!\w))")
_RESERVED = re.compile("[\0\x02\x03\u200b\ue000\ue001\ud800-\udfff]")
_RESTORE = {ord(_GAP): None, ord(_PLUS): "++", ord(_SHARP): "#"}


def for_index(text: str) -> str:
    text = _RESERVED.sub("", text)
    if "++" in text or "#" in text:
        text = _SYMBOL.sub(lambda symbol: (_SHARP if symbol[0] == "#" else _PLUS) + _GAP, text)
    return text if text.isascii() else _UNSPACED.sub(rf"{_GAP}\g<0>{_GAP}", text)


def is_unspaced(text: str) -> bool:
    return bool(_UNSPACED.match(text))


def unmarked(marked: str) -> tuple[str, list[tuple[int, int]]]:
    text, spans = "", []
    for n, piece in enumerate(re.split(f"[{OPEN}{CLOSE}]", marked.translate(_RESTORE))):
        if n % 2:
            spans.append((len(text), len(text) + len(piece)))
        text += piece
    return text, spans
