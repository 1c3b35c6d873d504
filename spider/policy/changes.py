"""What became of the words of one page, and whether two pages have turned into one text.

Every changed page of an update passes through here, so the first questions are cheap ones.
"""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, compress, count, filterfalse, starmap, zip_longest
from operator import eq, ne
from urllib.parse import unquote

from spider.content.text import title_of

# These count characters.
LONGEST_COMPARED = 500_000  # Of a longer page, the start and the end stand for all.
SAMPLE = 1000  # So much of what is gone is looked for, word by word, in what has come.
A_PHRASE, A_PARAGRAPH = 30, 60
ROOM_FOR_NAMES = 200  # by which two copies of one notice may differ: their titles, a request's id

WORDS_OF_A_SENTENCE = 10

# Chinese, Japanese and Thai put no spaces between words, so there each character counts as one.
# Such ranges are slow to compile, so `re` does that when they are first used.
_WORD = r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+"
_IS_FIGURE = re.compile(r"[!-~]*\d[!-~]*").fullmatch
_AGE = re.compile(r"\b\d{1,4} (?:second|minute|hour|day|week|month|year)s?\b")  # as in "3 days ago"
_MARKUP = re.compile(
    r"<(?:!--(?:[^-]++|-(?!->))*+(?:-->)?"
    r"|(script|style|template|noscript|svg(?![^<>]*/>))(?=[\s/>])(?:[^<]++|<(?!/\1))*+[^>]*+>?"
    r"""|[a-z/!?](?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?+)*+>?)""",
    re.I,
)

Words = Counter[str]


def words_shown(page: str) -> str:
    """Its title and text, or the ends of a very long one. It is far quicker than a parser."""
    return html.unescape(" ".join(_passages_of(page)))


def passages_changed(before: str, after: str) -> tuple[tuple[str, str], ...] | None:
    """Each text between two tags that has another in its place. None unless they all pair up."""
    old, new = (list(filter(None, _MARKUP.split(page)[::2])) for page in (before, after))
    if len(old) != len(new):
        return None
    return tuple(compress(zip(old, new, strict=True), map(ne, old, new)))


class TextChange:
    """It goes by *passages*, the texts between tags, since most of those stay as they are."""

    def __init__(self, url: str, before: str, after: str) -> None:
        """`before` and `after` are markup."""
        self._names = f"{unquote(url)} {title_of(before)}"
        self._passages = old, new = _passages_of(before), _passages_of(after)
        had, self._has = set(old), set(new)
        gone = " ".join(filterfalse(self._has.__contains__, old))
        self.news = " ".join(filterfalse(had.__contains__, new))
        self._had, self._left = _length(old), _length(new)
        self._lost = max(len(gone) * _share_lacking(gone, self.news), self._had - self._left)
        self.has_news = bool(self.news.strip())
        self.news = html.unescape((self.news if self.has_news else " ".join(new))[:SAMPLE])
        self._new_words = set(self.news.split()) if self.has_news else set()
        self.is_same = _reads_the_same(before, after, old, new)

    @property
    def loses_text(self) -> bool:
        has_shrunk = self._lost >= A_PARAGRAPH and self._left < self._had
        return not self.is_same and (has_shrunk or self._lost > self._had / 2)

    @property
    def may_be_ruin(self) -> bool:
        return not self.is_same and self._lost > min(A_PHRASE, self._had / 20)

    @property
    def share_left(self) -> float:
        return self._left / max(self._had, 1)

    def has_merged_with(self, other: "TextChange") -> bool:
        """Whether the two pages used to differ, and now hardly do. Their frame cancels out."""
        if not self._may_be_like(other):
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

    def _may_be_like(self, other: "TextChange") -> bool:
        room = (self._lost + other._lost) / 4 + ROOM_FOR_NAMES
        fewer, more = sorted((self._new_words, other._new_words), key=len)
        has_other_news = len(fewer - more) > max(2 * WORDS_OF_A_SENTENCE, len(fewer) / 2)
        if has_other_news or abs(self._left - other._left) > room:
            return False
        ours, theirs = (
            " ".join(filterfalse(two._has.__contains__, one._passages[1]))
            for one, two in ((self, other), (other, self))
        )
        is_alike = len(ours) * _share_lacking(ours, theirs) <= room / 2
        return is_alike and not (self._keeps_a_sentence(other) or other._keeps_a_sentence(self))

    def _keeps_a_sentence(self, other: "TextChange") -> bool:
        """Of its own, beside its title. Then what it lost was only a part of it."""
        kept = (self._has - other._has).intersection(self._passages[0])
        names = _words_in(self._names).keys()
        return any(len(_words_in(each).keys() - names) >= WORDS_OF_A_SENTENCE for each in kept)

    @cached_property
    def _words(self) -> list[Words]:
        texts = (html.unescape(" ".join(passages)) for passages in self._passages)
        return [_words_in(_AGE.sub("", text)) for text in texts]


def _passages_of(page: str) -> list[str]:
    if len(page) > LONGEST_COMPARED:
        half = LONGEST_COMPARED // 2
        return _passages_of(page[:half]) + _passages_of(page[-half:])
    return list(filter(None, _MARKUP.split(page)[::2]))


def _reads_the_same(before: str, after: str, old: list[str], new: list[str]) -> bool:
    """It stops at the first word that differs."""
    if max(len(before), len(after)) > LONGEST_COMPARED:
        texts = _each_passage(before), _each_passage(after)
    else:
        first = next(compress(count(), map(ne, old, new)), min(len(old), len(new)))
        texts = iter(old[first:]), iter(new[first:])
    words = (chain.from_iterable(map(str.split, map(html.unescape, each))) for each in texts)
    return all(starmap(eq, zip_longest(*words)))


def _each_passage(page: str) -> Iterator[str]:
    """One at a time, since a list of them all takes twenty times the page's size."""
    start = 0
    for end, next_start in chain(map(re.Match.span, _MARKUP.finditer(page)), [(len(page), 0)]):
        yield page[start:end]
        start = next_start


def _share_lacking(text: str, other: str) -> float:
    """Of the text's first words, by their length, how many the other does not begin with.

    Those with figures do not count, since times and ids change by themselves.
    """
    words = set(text[:SAMPLE].split()[: None if len(text) <= SAMPLE else -1]) or {text[:SAMPLE]}
    lacking = filterfalse(_IS_FIGURE, words.difference(other[: 2 * SAMPLE].split()))
    return _length(lacking) / max(_length(words), 1)


def _length(texts: Iterable[str]) -> int:
    return sum(map(len, texts))


def _words_in(text: str) -> Words:
    return Counter(re.findall(_WORD, text.lower()))


def _difference(one: Words, other: Words) -> Words:
    return (one - other) + (other - one)


def _without_numbers(words: Words) -> Words:
    return Counter({word: count for word, count in words.items() if word.isalpha()})
