"""Links in CSS: `url()`, `@import` and `image-set()`.

As for HTML, a pattern cuts out the tokens that matter, with their offsets, and the library reads
them. tinycss2 alone gives no token's end, and keeps an object for every token of a sheet.
"""

import re
from collections import deque
from collections.abc import Iterator

from spider.content.links import Kind, Reference, Syntax

_ESCAPE = r"\\(?:[0-9a-fA-F]{1,6}+(?:\r\n|[\t\n\f\r ])?|\r\n|.)"
_SPACES = r"[\t\n\f\r ]*+"
_TOKEN = re.compile(
    r"/\*.*?(?:\*/|\Z)"
    rf"""|(?P<quote>["'])(?P<string>(?:{_ESCAPE}|(?!(?P=quote))[^\\\n\f\r])*+)(?P<shut>(?P=quote))?"""
    rf"|(?P<name>@?(?:[\w-]++|{_ESCAPE})++)(?P<call>\()?|(?P<mark>[();{{}}])",
    re.DOTALL,
)
_BARE_URL = re.compile(rf"""{_SPACES}(?!["'])((?:{_ESCAPE}|[^\\)\t\n\f\r ])*+)([^)]*+)\)?""", re.S)
_MAY_LINK = re.compile(r"url\(|@import|image-set\(|\\", re.I)
_TAKES_STRINGS = ("url", "src", "image-set", "-webkit-image-set")
_BEFORE_FRAGMENT = re.compile(r"(?:[^#\\]++|\\[^#])*+")


def find_links(sheet: str) -> Iterator[Reference]:
    if not _MAY_LINK.search(sheet):
        return
    functions: deque[str] = deque(maxlen=100)  # those that are open, or the innermost of them
    rule, at = "", 0  # the at-rule whose first value is still to come
    while token := _TOKEN.search(sheet, at):
        at, span = token.end(), None
        name = token["name"] and _read(token["name"]).lower()
        if token["shut"]:
            wanted = functions[-1] in _TAKES_STRINGS if functions else rule == "@import"
            span = token.span("string") if wanted else None
        elif name == "url" and token["call"] and (bare := _BARE_URL.match(sheet, at)):
            at = bare.end()
            span = None if bare[2].strip() else bare.span(1)
        elif token["call"] or token["mark"] == "(":
            functions.append(name or "")
        elif token["mark"]:
            if token["mark"] != ")":
                functions.clear()
            elif functions:
                functions.pop()
            rule = ""
        elif name and token["name"][0] == "@":
            rule = name
        if span:
            if rule != "@namespace" and (found := _found(sheet, *span)).reference:
                yield found
            rule = ""


def _read(written: str) -> str:
    """Undo the escapes, which are the same in names, strings and URLs."""
    if "\\" not in written:
        return written
    import tinycss2  # few sheets have escapes, and importing takes longer than reading one

    quoted = re.sub(r'(\\.)|"', lambda match: match[1] or '\\"', written, flags=re.S)
    token = tinycss2.parse_component_value_list(f'"{quoted}"')[0]
    return str(token.value) if token.type == "string" else ""


def _found(sheet: str, start: int, end: int) -> Reference:
    before_fragment = _BEFORE_FRAGMENT.match(sheet, start, end)
    assert before_fragment
    reference = _read(before_fragment[0]).partition("#")[0].strip()
    return Reference(start, before_fragment.end(), reference, Kind.ASSET, Syntax.CSS)
