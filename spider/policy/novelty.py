"""Whether a page brings anything that the mirror lacks."""

import re
from collections import Counter
from collections.abc import Collection
from urllib.parse import unquote, unquote_plus

from spider.content.passages import PIECE_END, Passages, skeleton_of, terms_in
from spider.content.urls import target_of
from spider.policy.families import Worth
from spider.policy.keys import is_opaque

MOST_REMEMBERED = 400_000  # Then it starts over. Forgetting costs requests, and no content.
WORDS_OF_A_SENTENCE = 8  # So many known words in a new order say something new.
FEWEST_FOR_FURNITURE, MOST_FOR_FURNITURE = 3, 50
LAST_DAY = 31
YEARS = range(1500, 2500)
SHORTEST_TOKEN = 10
_TOKEN = re.compile(r"(?<![\w+/-])[\w+/-]{10,128}+(?![\w+/.-])", re.A)
_NUMBER = re.compile(r"\d+")


class Knowledge:
    """What the pages that have been looked at say, as hashes that hold within one process."""

    def __init__(self) -> None:
        self._known: set[int] = set()  # passages, terms and sentences
        self._pages: dict[int, str] = {}  # by signature: the first URL that had it
        self._skeletons: Counter[str] = Counter()  # on how many ordinary pages each stands
        self._ordinary_pages = 0
        self._on_a_seed: set[str] = set()
        self._furniture: set[str] = set()

    def note_furniture(self, passages: Passages, *, is_seed: bool) -> None:
        """Call this for some ordinary pages, before anything is learnt.

        A clock, a counter or a token stands on most pages and on the front page. Its figures
        change with each answer, and say nothing.
        """
        skeletons = {
            each for each in map(skeleton_of, passages.text + passages.data) if "#" in each
        }
        self._skeletons.update(skeletons)
        self._ordinary_pages += 1
        if is_seed:
            self._on_a_seed |= skeletons
        if self._ordinary_pages >= FEWEST_FOR_FURNITURE:
            most = self._ordinary_pages / 2
            self._furniture = {each for each in self._on_a_seed if self._skeletons[each] > most}

    def signature_of(self, url: str, passages: Passages, files: Collection[int]) -> int:
        """Equal for pages that read the same, hold the same data and have the same files."""
        data = self._data_of(url, passages)
        return hash((*self._steady(url, passages.text), *sorted(data), *sorted(files)))

    def first_with(self, signature: int) -> str | None:
        return self._pages.get(signature)

    def weigh(self, url: str, passages: Passages, signature: int, links: list[str]) -> Worth:
        """It is learnt too."""
        if self._pages.setdefault(signature, url) != url:
            return Worth.COPY
        if len(self._known) > MOST_REMEMBERED:
            self._known, self._pages = set(), {}
        text, data = self._steady(url, passages.text), self._data_of(url, passages)
        new_text, new_data = self._take_new(text), self._take_new(data)
        echoes = _Echoes(url, links)
        pieces = {piece for passage in new_text for piece in passage.split(PIECE_END)}
        pieces.update(map(_without_tokens, new_data))
        worths = [self._weigh_piece(piece, echoes) for piece in pieces]
        has_new_figures = self._learn_figures(text + data)
        # It is no copy, so if it reads as another page does, it has other files or links.
        has_other_files = not self.learn_lines(["\n".join(["", *text, *sorted(data)])])
        differs = has_new_figures or has_other_files
        return max(worths, default=Worth.FIGURES if differs else Worth.REPEAT)

    def learn_lines(self, lines: list[str]) -> bool:
        """True if one of them is new, as a row of a table may be."""
        return bool(self._take_new(lines))

    def _take_new(self, passages: list[str]) -> list[str]:
        new = [passage for passage in passages if hash(passage) not in self._known]
        self._known.update(map(hash, new))
        return new

    def _learn_figures(self, passages: list[str]) -> bool:
        """A passage like "12 degrees" says something new under each town's title."""
        return self.learn_lines([passages[0] + each for each in passages if _NUMBER.search(each)])

    def _weigh_piece(self, piece: str, echoes: "_Echoes") -> Worth:
        terms = terms_in(piece)
        own = [term for term in terms if term not in echoes]
        telling = [term for term in own if not _may_be_of_a_date(term)]
        facts = {hash((term,)) for term in telling}
        if len(telling) >= WORDS_OF_A_SENTENCE:
            facts.add(hash(tuple(telling)))
        if facts - self._known:
            self._known |= facts
            return Worth.NEWS
        has_own_figures = any(term[0].isdigit() for term in own)
        return Worth.FIGURES if has_own_figures else Worth.VARIETY

    def _steady(self, url: str, passages: list[str]) -> list[str]:
        """Without the figures of the furniture. "Page 7" at /7 is no counter, though."""
        if not self._furniture:
            return passages
        own_numbers = _NUMBER.findall(target_of(url))

        def steady(passage: str) -> str:
            if (skeleton := skeleton_of(passage)) not in self._furniture:
                return passage
            is_own = own_numbers and _NUMBER.findall(passage) == own_numbers[-1:]
            return passage if is_own else skeleton

        return list(map(steady, passages))

    def _data_of(self, url: str, passages: Passages) -> list[str]:
        """Forms and scripts repeat the page's own address, to come back to it."""
        first_pair = unquote_plus(url.partition("?")[2].partition("&")[0])
        address = unquote(target_of(url).partition("?")[0]).rstrip("/")
        repeats = [each for each in (first_pair, address) if len(each) > 2]
        return [
            datum
            for datum in self._steady(url, passages.data)
            if not any(each in unquote_plus(datum) for each in repeats)
        ]


class _Echoes:
    """The terms that a page only repeats from its own address, or the figures from its links."""

    def __init__(self, url: str, links: list[str]) -> None:
        self._own = set(terms_in(unquote_plus(target_of(url))))
        self._addresses = " ".join(map(target_of, [url, *links])).lower()

    def __contains__(self, term: str) -> bool:
        if term in self._own or term.isalpha():
            return term in self._own
        return len(term) > 2 and term in self._addresses


def _without_tokens(datum: str) -> str:
    """A nonce is new in each answer. It might be an id, so it counts as a small figure does."""
    return _TOKEN.sub(lambda match: "0" if is_opaque(match[0], SHORTEST_TOKEN) else match[0], datum)


def _may_be_of_a_date(term: str) -> bool:
    """A calendar makes up days and years without end."""
    numbers = term.replace(",", ".").split(".")
    if not all(map(str.isdecimal, numbers)):
        return False
    has_year = any(len(each) == 4 and int(each) in YEARS for each in numbers)
    return has_year or (len(term) <= 2 and int(term) <= LAST_DAY)
