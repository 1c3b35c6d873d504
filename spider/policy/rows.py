"""Links that repeat row by row, and what the answer to one of them says of the others.

    Note 1  [◈] /k.php?z=1          The links of one column are a *family*: "◈ /k.php?z=*".
    Note 2  [◈] /k.php?z=2          If the first only leads back to the list, it was a button.

`crawler.trials` keeps the books.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from spider.content.labels import Label
from spider.content.text import text_of, title_of
from spider.policy.parts import is_id, parts_of

WORDS_OF_A_NOTICE = 8  # as in "Your note was put away. Undo"
ANY = "*"


class Family(NamedTuple):
    pattern: str
    label: str | None  # None if each row has words of its own, as titles have

    @property
    def strikes(self) -> int:
        """How many members must lead back. A title may do so only because its item is locked."""
        return 2 if self.label is None else 1

    @property
    def key(self) -> str:
        return self.pattern if self.label is None else f"{self.pattern} {self.label}"


def families_in(labels: Mapping[str, Label | None]) -> dict[Family, list[str]]:
    """Of one page's links. One that has no label counts as a title."""
    columns = defaultdict[tuple[str, Label | None], list[str]](list)
    for url, label in labels.items():
        columns[parts_of(url).outline, label].append(url)
    families, others = defaultdict[Family, list[str]](list), defaultdict[str, list[str]](list)
    for (_, label), urls in columns.items():
        if label and len(urls) > 1 and (pattern := _common_pattern(urls)):
            families[Family(pattern, _name_of(label))] += urls
            continue
        for url in urls:
            if parts_of(url).names_one:
                others[_pattern(url, [is_id(piece) for piece in _pieces(url)])].append(url)
    for pattern, urls in others.items():
        label = labels[urls[0]] if len(urls) == 1 else None  # Each item's page may have one.
        families[Family(pattern, _name_of(label) if label else None)] += urls
    return families


def is_list_again(holder: str, answer: str) -> bool:
    """Whether it says what the page that held the link said, but for a notice or a row."""
    before, after = Counter(text_of(holder).split()), Counter(text_of(answer).split())
    gained, lost = (after - before).total(), (before - after).total()
    is_same_page = title_of(holder) == title_of(answer) and lost <= before.total() / 2
    return is_same_page and gained <= lost + WORDS_OF_A_NOTICE


def is_notice(answer: str) -> bool:
    return len(text_of(answer).split()) <= WORDS_OF_A_NOTICE


def _name_of(label: Label) -> str:
    return label.text[:100] or " ".join(label.icons)[:100]


def _pieces(url: str) -> list[str]:
    parts = parts_of(url)
    return [*parts.segments, *(value for _, value in parts.parameters)]


def _common_pattern(urls: list[str]) -> str:
    """Empty unless the URLs differ only as rows do: by ids, or by one name."""
    places = [set(values) for values in zip(*map(_pieces, urls), strict=True)]
    varies = [len(values) > 1 for values in places]
    names = sum(len(values) > 1 and not all(map(is_id, values)) for values in places)
    is_page = parts_of(urls[0]).is_static
    return _pattern(urls[0], varies) if names <= 1 and not (all(varies) or is_page) else ""


def _pattern(url: str, varies: Collection[object]) -> str:
    parts = parts_of(url)
    pieces = [ANY if flag else piece for piece, flag in zip(_pieces(url), varies, strict=True)]
    path, values = pieces[: len(parts.segments)], pieces[len(parts.segments) :]
    names = (name for name, _ in parts.parameters)
    query = "&".join(f"{name}={value}" for name, value in zip(names, values, strict=True))
    return f"{parts.origin}/{'/'.join(path)}{'?' if query else ''}{query}"
