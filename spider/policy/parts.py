"""A URL in parts, and what they say of it: whether it names one thing, and which URLs are alike."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from spider.content import types
from spider.content.urls import origin_of, parameters_of, target_of
from spider.policy import words

# A number, a hash or UUID, a ticket such as ABC-12, or a ULID.
is_id = re.compile(r"\d+|[0-9a-fA-F-]{16,}|[A-Z]{2,10}-\d+|\d[0-9A-Z]{25}", re.A).fullmatch
# A date, as in /2022/03/, or a section of the Unix manual, as in /man/3/.
_ENDS_IN_NO_ID = re.compile(r"(?:\A|/)(?:(?:19|20)\d\d/\d\d?(?:/\d\d?)?|man/\d)\Z").search


class Parts(NamedTuple):
    """With their escapes undone, and the names of parameters in lower case."""

    origin: str
    segments: tuple[str, ...]
    parameters: tuple[tuple[str, str], ...]
    ending: str

    @property
    def is_static(self) -> bool:
        return not self.parameters and self.ending in types.PAGE_ENDINGS

    @property
    def is_in_manual(self) -> bool:
        return any(each.lower().partition(".")[0] in words.MANUALS for each in self.segments)

    def has_id_at(self, at: int) -> bool:
        if not (0 <= at < len(self.segments) and is_id(self.segments[at])):
            return False
        return not _ENDS_IN_NO_ID("/".join(self.segments[: at + 1]))

    @property
    def has_id_in_query(self) -> bool:
        return any(is_id(value) or name.endswith("id") for name, value in self._choices)

    @property
    def names_one(self) -> bool:
        """Whether it is about one thing, as /tasks/3 and ?x=3 are, and /docs/16/sql.html is not."""
        last = len(self.segments) - 1
        is_in_path = self.has_id_at(last) or (self.has_id_at(last - 1) and not self.is_static)
        return is_in_path or self.has_id_in_query

    @property
    def has_object(self) -> bool:
        """Whether it names anything that a verb could act on, as /index.php alone does not."""
        is_named_by_path = self.segments and self.ending not in types.PROGRAM_ENDINGS
        return bool(self.names_one or self._choices or is_named_by_path)

    @property
    def outline(self) -> str:
        """Equal for the links of one column of a list, whatever their rows are called."""
        return f"{self.origin} {len(self.segments)} {self._names}"

    @property
    def neighbourhood(self) -> str:
        """Equal for the entries of one index: those of a folder, or the queries of one path."""
        path = self.segments if self.parameters else self.segments[:-1]
        return f"{self.origin}/{'/'.join(path)}?{self._names}"

    @property
    def _names(self) -> str:
        return "&".join(name for name, _ in self.parameters)

    @property
    def _choices(self) -> list[tuple[str, str]]:
        return [pair for pair in self.parameters if pair[1] and pair[0] not in ("page", "lang")]


@lru_cache(4096)
def parts_of(url: str) -> Parts:
    path = target_of(url).partition("?")[0]
    parameters = [(unquote_plus(n).lower(), unquote_plus(v)) for n, v in parameters_of(url)]
    segments = tuple(unquote(segment) for segment in path.split("/") if segment)
    return Parts(origin_of(url), segments, tuple(parameters), types.ending_of(path))
