"""Works out the file names that a bundle puts together as it runs.

    id => "js/" + ({7: "shop"}[id] || id) + "." + {7: "1f2e", 8: "9a0b"}[id] + ".js"

names js/shop.1f2e.js and js/8.9a0b.js. No code is run: only a sum of strings, one variable and
tables that are looked up by it is understood. The names count from the bundle's *public path*.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

MOST_CHUNKS = 20_000

_STRING = r"""(?:"[^"\\\n]{0,200}+"|'[^'\\\n]{0,200}+')"""
_NAME = r"[\w$]++"
_ENTRY = re.compile(rf"({_NAME}|{_STRING})\s*+:\s*+({_STRING})")
_TABLE = rf"\{{(?:\s*+(?:{_NAME}|{_STRING})\s*+:\s*+{_STRING}\s*+,?)*+\s*+\}}"
_LOOKUP = rf"{_TABLE}\)?\[{_NAME}\](?:\s*+(?:\|\||\?\?)\s*+{_NAME})?"
_CHOICE = (
    rf"(?:{_NAME}|{_STRING})\s*+===?\s*+(?:{_NAME}|{_STRING})\s*+\?\s*+{_STRING}\s*+:\s*+{_NAME}"
)
_TERM = rf"\({{0,3}}+(?:{_LOOKUP}|{_CHOICE}|{_STRING}|{_NAME}(?:\.{_NAME})?)\){{0,3}}+"
_TEMPLATE_TERM = rf"\$\{{{_TERM}\}}|[^`$\\\n]{{1,200}}+"
_SUM = re.compile(
    rf"(?:=>|\breturn\b|[:=])\s*+(?:({_TERM}(?:\s*+\+\s*+{_TERM}){{1,12}}+)"
    rf"|`((?:{_TEMPLATE_TERM}){{2,12}}+)`)"
)
_SIGNS_OF_SUMS = (".u=", ".u =", "}[", "})[")
_IS_CHUNK = re.compile(r"\.(?:m?js|css|wasm)(?:\?|\Z)").search
# These three are webpack's words: for a chunk's name, for asking for it, and for the public path.
_NAMES_CHUNKS = re.compile(r"\.u\s?=\s?(?:function\s?)?\(?[\w$]++\)?\s?\{?\s?\Z").search
_ASKED_FOR = re.compile(r"""\.e\((\d++(?:e\d)?|"[\w~-]++")\)""")
_PUBLIC_PATH = re.compile(r"""\.p\s?=\s?["']([^"'\s]{0,300}/)["']""")
_HELD = re.compile(r"""\.js(?:on)?["']\s?:\s?(?:function\b|[({\[])""")


class _Term(NamedTuple):
    text: str = ""
    table: dict[str, str] | None = None
    defaults_to_id: bool = False

    def value(self, id: str) -> str | None:
        if self.table is None:
            return self.text
        return self.table.get(id, id if self.defaults_to_id else None)


def chunk_names(code: str) -> list[str]:
    has_sums = any(sign in code for sign in _SIGNS_OF_SUMS)
    return list(islice(_names(code), MOST_CHUNKS)) if has_sums else []


def public_path(code: str) -> str:
    declared = _PUBLIC_PATH.search(code)
    return declared[1] if declared else ""


def _names(code: str) -> Iterator[str]:
    # A worker's bundle may have no table, and only the ids that it asks for.
    asked_for = [_key(id) for id in _ASKED_FOR.findall(code)]
    for found in _SUM.finditer(code):
        terms = _terms_of_sum(found[1]) if found[1] else _terms_of_template(found[2])
        if not any(_IS_CHUNK(term.text) for term in terms):
            continue
        ids = [id for term in terms for id in term.table or ()]
        if _NAMES_CHUNKS(code[max(found.start() - 40, 0) : found.start()]):
            ids, asked_for = ids + asked_for, []
        for id in dict.fromkeys(ids):
            pieces = [term.value(id) for term in terms]
            if None not in pieces:
                yield "".join(filter(None, pieces))


def _terms_of_sum(written: str) -> list[_Term]:
    return [_term(term) for term in re.findall(_TERM, written)]


def _terms_of_template(written: str) -> list[_Term]:
    pieces = re.findall(_TEMPLATE_TERM, written)
    return [_term(piece[2:-1]) if piece.startswith("${") else _Term(piece) for piece in pieces]


def _term(written: str) -> _Term:
    written = written.strip("()")
    if written.startswith("{"):
        table = {_key(key): text[1:-1] for key, text in _ENTRY.findall(written)}
        return _Term(table=table, defaults_to_id=not written.endswith("]"))
    if re.fullmatch(_CHOICE, written):  # 7 === id ? "shop" : id
        one, other, text, id = re.findall(f"{_STRING}|{_NAME}", written)
        return _Term(table={_key(other if one == id else one): text[1:-1]}, defaults_to_id=True)
    if written[0] in "\"'":
        return _Term(written[1:-1])
    is_public_path = "." in written
    return _Term() if is_public_path else _Term(table={}, defaults_to_id=True)


def _key(written: str) -> str:
    """A minifier writes 3000 as 3e3."""
    if short := re.fullmatch(r"([0-9]+)e([0-9])", written):
        return short[1] + "0" * int(short[2])
    return written.strip("\"'")


def without_held_files(guesses: list[str], code: str) -> list[str]:
    """A bundle that has `"util.js": function` holds that file, and will not ask for it."""
    held = {
        re.split("""["'/]""", code[max(found.start() - 200, 0) : found.start()])[-1]
        for found in _HELD.finditer(code)
    }
    names = (re.sub(r"\.js(?:on)?\Z", "", each.rpartition("/")[2]) for each in guesses)
    return [each for each, name in zip(guesses, names, strict=True) if name not in held]
