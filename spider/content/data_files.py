"""Markdown and YAML that a script loads, read for the files that they name in turn.

Only the script knows what those names count from, so all of them are guesses.
"""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from spider.content import conventions, types
from spider.content.links import Document

MOST_NAMED = 5000

_FENCED_CODE = re.compile(r"^ {0,3}+(```|~~~).*?(?:^ {0,3}+\1|\Z)|`[^`\n]*+`", re.M | re.S)
_MARKDOWN_LINK = re.compile(
    r"""\]\(\s*+<?([^\s()<>]++)|^ {0,3}+\[[^\]\n]++\]:[ \t]*+<?([^\s<>]++)"""
    r"""|\s(?:src|href|poster)=["']([^"'<>\n]++)""",
    re.M,
)
_YAML_VALUE = re.compile(r"""[:-][ \t]++["']?([\w./~%@-]++)(?=[#"'\s,}]|\Z)""")
_IS_ELSEWHERE = re.compile(r"(?!https?:)[a-z][a-z0-9+.-]*:", re.I).match

Reader = Callable[[bytes, str], Document]


def reader_for(url: str) -> Reader | None:
    """By its ending, since servers agree on no type for these."""
    readers = {"md": _read_markdown, "yaml": _read_yaml, "yml": _read_yaml}
    return readers.get(types.ending_of(url)) or conventions.reader_for(url)


def _read_markdown(data: bytes, url: str) -> Document:
    text = _FENCED_CODE.sub("", data.decode(errors="replace"))
    return Document(base=url, guesses=_first_few(_named_in_markdown(text)))


def _named_in_markdown(text: str) -> Iterator[str]:
    for link in _MARKDOWN_LINK.finditer(text):
        reference = link[link.lastindex or 0].partition("#")[0]
        path, ending = reference.partition("?")[0], types.ending_of(reference)
        if _IS_ELSEWHERE(reference) or not path:
            continue
        if ending in types.ASSET_ENDINGS | types.DOWNLOAD_ENDINGS:
            yield reference
        elif ending in types.DATA_ENDINGS:
            yield path
        elif not ending and "//" not in path:  # a route, which stands for another such file
            yield f"{path}README.md" if path.endswith("/") else f"{path}.md"


def _read_yaml(data: bytes, url: str) -> Document:
    values = (value[1] for value in _YAML_VALUE.finditer(data.decode(errors="replace")))
    endings = types.ASSET_ENDINGS | types.DATA_ENDINGS
    files = (value for value in values if types.ending_of(value) in endings)
    return Document(base=url, guesses=_first_few(files))


def _first_few(references: Iterator[str]) -> list[str]:
    return list(islice(dict.fromkeys(references), MOST_NAMED))
