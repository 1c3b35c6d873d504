"""What became of the words of one page, and whether two pages have turned into one text.

Every changed page of an update passes through here, so the first questions are cheap ones.
"""

import html
import re
from collections import Counter
from functools import cached_property
from itertools import filterfalse
from urllib.parse import unquote

from spider.content.text import title_of

LONGEST_COMPARED = 500_000  # characters of text; of more, the start and the end stand for all
# In characters of the words that a page had, and no longer has at all.
A_PHRASE, A_PARAGRAPH = 30, 60
ROOM_FOR_NAMES = 200  # by which two copies of one notice may differ: their titles, a request's id

# Chinese, Japanese and Thai put no spaces between words, so there each character counts as one.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+")
_AGE = re.compile(r"\b\d{1,4} (?:second|minute|hour|day|week|month|year)s?\b")  # as in "3 days ago"
_MARKUP = re.compile(
    r"<(?:!--(?:[^-]++|-(?!->))*+(?:-->)?"
    r"|(script|style|template|noscript|svg)\b(?:[^<]++|<(?!/\1))*+[^>]*+>?"
    r"""|[a-z/!?](?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?+)*+>?)""",
    re.I,
)

Words = Counter[str]


def words_shown(page: str) -> str:
    """Its title and text, several times quicker than a parser gives them."""
    return html.unescape(_MARKUP.sub(" ", page))


class TextChange:
    def __init__(self, url: str, before: str, after: str, title: str = "") -> None:
        self._names = f"{unquote(url)} {title}"
        self._texts = _shortened(before), _shortened(after)
        old, new = self._texts[0].split(), self._texts[1].split()
        is_whole = max(len(before), len(after)) <= LONGEST_COMPARED
        self.is_same = before == after or (is_whole and old == new)
        had, self._has = set(old), set(new)
        self._lost, self._had = _length(had - self._has), _length(had)
        self._has_shrunk = len(new) < len(old)
        first = new.index(word) if (word := next(filterfalse(had.__contains__, new), "")) else 0
        self.news = " ".join(new[max(first - 3, 0) : first + 50])  # from its first new word on

    @classmethod
    def of_pages(cls, url: str, before: str, after: str) -> "TextChange":
        return cls(url, words_shown(before), words_shown(after), title_of(before))

    @property
    def loses_text(self) -> bool:
        return (self._has_shrunk and self._lost >= A_PARAGRAPH) or self._lost > self._had / 2

    @property
    def may_be_ruin(self) -> bool:
        return self._lost > min(A_PHRASE, self._had / 20)

    @property
    def share_left(self) -> float:
        return _length(self._has) / max(self._had, 1)

    def has_merged_with(self, other: "TextChange") -> bool:
        """Whether the two pages used to differ, and now hardly do. Their frame cancels out."""
        if _length(self._has ^ other._has) > (self._lost + other._lost) / 4 + ROOM_FOR_NAMES:
            return False
        before, after = map(_difference, self._words, other._words)
        if not after:
            return bool(before)
        # A refusal often repeats the name of the page that it refuses.
        for word in _words_in(f"{self._names} {other._names}"):
            del before[word], after[word]
        # New numbers are times and request ids, which differ even on copies of one refusal. But
        # where it was numbers that told the pages apart, such as prices, new ones are new content.
        were_figures = _without_numbers(before).total() < before.total() / 2
        new = after - before if were_figures else _without_numbers(after - before)
        left = (before & after).total() + new.total()
        had = before.total()
        return had > 0 and left <= min(had / 3, max(had / 10, 6))

    @cached_property
    def _words(self) -> list[Words]:
        return [_words_in(_AGE.sub("", text)) for text in self._texts]


def _shortened(text: str) -> str:
    half = LONGEST_COMPARED // 2
    return text if len(text) <= LONGEST_COMPARED else f"{text[:half]} {text[-half:]}"


def _length(words: set[str]) -> int:
    return sum(map(len, words))


def _words_in(text: str) -> Words:
    return Counter(_WORD.findall(text.lower()))


def _difference(one: Words, other: Words) -> Words:
    return (one - other) + (other - one)


def _without_numbers(words: Words) -> Words:
    return Counter({word: count for word, count in words.items() if word.isalpha()})
