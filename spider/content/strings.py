"""Strings that may be URLs: in scripts, in event handlers, and in attributes of a theme's own.

Nothing marks them as links, so each is judged by its shape and by the code around it.

    "img/on.png"                    a file that may be loaded: a guess
    "about.html"                    a page that may be opened: a guess too
    location.href = "/rooms?id=3"   a page that is opened
    "https://example.org/shop/"     a mention, which is not fetched

Inside a page, any of these leads to the copy if there is one. A piece of a URL, as in
`"/img/" + name`, and a string that is only compared, stay as they are.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

from spider.content import types
from spider.content.links import Kind, Reference, Syntax


class Setting(Enum):
    DATA_FILE = auto()
    SCRIPT_FILE = auto()
    IN_PAGE = auto()
    HANDLER = auto()  # it runs on a click, as a javascript: URL does


_LEAD_IN = 120
_ESCAPE = re.compile(r"\\(?:/|x(2[fF6]|3[dD])|u(?![dD][89a-fA-F])([0-9a-fA-F]{4}))")
_FILE = re.compile(
    # Commas and spaces only after a folder, or a list of names would pass for one.
    r"(?:https?:)?(?:[\w.@~%+:-]{0,300}+/(?!.*\.\w{2,4},)[\w./@~%+:,=-]{0,300}|[\w.@~%+:-]{0,300})"
    r"(?:/[\w ()-]{0,80})?[\w~)-]\.(\w{2,11})(?:\?[\w=&.%,-]{0,100})?(?=#|\Z)"
)
_IS_URL = re.compile(r"(?:https?://|(?![^/?]*:))[\w./?~%@-][\w./?~%@+:=&,;!()\[\]-]*+").fullmatch
_IS_ROOTED = re.compile(r"(?:https?:)?//[\w.:\[\]-]++/|/[\w~%@?]").match
_IS_ONLY_AN_ENDING = re.compile(r"\.\w+").fullmatch
_OPENED_ENDINGS = types.PAGE_ENDINGS | {"pdf"}
_TELLING_ENDINGS = types.ASSET_ENDINGS | types.DATA_ENDINGS | _OPENED_ENDINGS
_ENDING = re.compile(r"\.(\w++)")
_ATTRIBUTE = re.compile(r"""\s(href|src)=\\?["']?((?:[^"'\\\s<>]|\\/)++)(?=\\?["']|[\s>])""", re.I)
# What may stand before a string, or after it.
_NAVIGATES = re.compile(
    r"(?:\blocation(?:\.href)?\s*+=|\b(?:location\.(?:replace|assign)|window\.open|navigate)\()\s*+\Z"
)
_CALLS_AN_OPENER = re.compile(r"(?:open|pop|window|goto|jump)\w{0,30}+\([^()]*+\Z", re.I)
_COMPARES = re.compile(
    r"(?:[=!]=|\bcase|\.(?:\w*[iI]ndexOf|\w+With|includes|split|replace|match|test)\()\s*+\Z"
)
_NAMES_A_PREFIX = re.compile(r"(?:base|root|prefix|path|dir|origin|host)\w{0,30}+\W{1,9}\Z", re.I)
_NAMES_A_CAPTION = re.compile(r"(?:[tT]itle|[lL]abel|[cC]aption|\balt)\W?\s*+[:=]\s*+\Z")
_LOADS = re.compile(
    r"(?:(?:fetch|get|load|init)\w{0,9}+\(|(?:url|ref|src|spec|homepage)\W?\s*+[:=])\s*+\Z", re.I
)
_PLACEHOLDER = re.compile(r"(?<=\w)\{\w{1,20}\}")  # in index{language}.json it may be empty
_JOINED_OR_COMPARED = re.compile(r"\s{0,80}+(?:\+|[=!]=|\.concat\()")
_ENDS_A_KEY = re.compile(r"\s{0,80}+:")


def has_telling_ending(code: str, start: int, end: int) -> bool:
    return not _TELLING_ENDINGS.isdisjoint(_ENDING.findall(code[start:end].lower()))


def looks_like_file(text: str, endings: frozenset[str] = types.ASSET_ENDINGS) -> str | None:
    """The text up to its fragment, if that is a path with the ending of an asset."""
    file = _FILE.match(text)
    return file[0] if file and file[1].lower() in endings else None


def looks_like_page(reference: str) -> bool:
    """Whether it could be nothing but the address of a page or a download."""
    ending = types.ending_of(reference)
    has_ending = any(
        ending in endings
        for endings in (types.PAGE_ENDINGS, types.PROGRAM_ENDINGS, types.DOWNLOAD_ENDINGS)
    )
    is_path = _IS_ROOTED(reference) or reference.startswith(("./", "../"))
    return bool(_IS_URL(reference) and (is_path or (has_ending and "@" not in reference)))


def is_rooted(reference: str) -> bool:
    """Whether it is a URL that means the same on every page of its host."""
    return bool(_IS_ROOTED(reference) and _IS_URL(reference))


def opened(start: int, end: int, reference: str, syntax: str) -> Reference:
    """A script may put a folder before a relative one, so that changes only if it is saved."""
    kind = Kind.SCRIPTED if is_rooted(reference) else Kind.SCRIPTED | Kind.MENTION
    return Reference(start, end, reference, kind, syntax)


def find_in_value(start: int, end: int, reference: str, syntax: str) -> Iterator[Reference]:
    """For a string with nothing around it to say what it is for. A guess has no syntax."""
    if looks_like_file(reference):
        yield Reference(start, end, reference, Kind.GUESS, Syntax.FIXED)
    elif _IS_ONLY_AN_ENDING(reference):
        return
    elif types.ending_of(reference) in _OPENED_ENDINGS and looks_like_page(reference):
        yield Reference(start, end, reference, Kind.SCRIPTED, Syntax.FIXED)
    elif not (is_rooted(reference) or ("?" in reference and looks_like_page(reference))):
        return
    if syntax:
        yield Reference(start, end, reference, Kind.MENTION, syntax)


def find_in_string(code: str, start: int, end: int, setting: Setting) -> Iterator[Reference]:
    """For the string whose inside is `code[start:end]`."""
    is_in_page = setting in (Setting.IN_PAGE, Setting.HANDLER)
    lead_in = code[max(start - _LEAD_IN, 0) : start - 1]
    may_be_opened = is_in_page or lead_in.rstrip().endswith(("=", "("))
    if not (may_be_opened or has_telling_ending(code, start, end)):
        return
    if "<" in code[start:end]:
        is_written = is_in_page and ("write" in lead_in or "HTML" in lead_in)
        found = find_in_markup(code, start, end, Syntax.STRING if is_written else Syntax.FIXED)
    else:
        found = _find_whole(code, start, end, lead_in, setting)
    for each in found:
        if each.kind & Kind.SCRIPTED and setting is Setting.DATA_FILE:
            continue  # its pages count from a base that only the script knows
        yield each


def find_in_template(code: str, start: int, end: int) -> Iterator[Reference]:
    """For the piece after a value, as in `${base}/index.json`, where that is mostly a folder."""
    path = code[start:end].partition("?")[0].removeprefix("/")
    if path[:1].isalnum() and looks_like_file(path):
        yield Reference(start, end, path, Kind.GUESS, Syntax.FIXED)


def find_in_markup(text: str, start: int, end: int, syntax: str) -> Iterator[Reference]:
    """For a piece of HTML, as in document.write('<img src="a.png">')."""
    for attribute in _ATTRIBUTE.finditer(text, start, end):
        if not _JOINED_OR_COMPARED.match(text, attribute.end() + 1):
            yield from find_in_value(*_reference_in(text, *attribute.span(2)), syntax)


def _find_whole(
    code: str, start: int, end: int, lead_in: str, setting: Setting
) -> Iterator[Reference]:
    before, after = lead_in.rstrip()[-1:], end + 1
    start, end, reference = _reference_in(code, start, end)
    syntax = Syntax.MODULE if reference.startswith("./") else Syntax.STRING
    if setting in (Setting.DATA_FILE, Setting.SCRIPT_FILE):
        syntax = Syntax.FIXED
    if "{" in reference and looks_like_file(bare := _PLACEHOLDER.sub("", reference)):
        yield Reference(start, end, bare, Kind.GUESS, Syntax.FIXED)
    elif looks_like_file(reference, types.DATA_ENDINGS) and _LOADS.search(lead_in):
        yield Reference(start, end, reference, Kind.GUESS, Syntax.FIXED)
    elif before == "+" or _JOINED_OR_COMPARED.match(code, after):
        if looks_like_file(reference):
            yield Reference(start, end, reference, Kind.GUESS, Syntax.FIXED)
    elif _opens(lead_in, reference, setting):
        yield opened(start, end, reference, syntax)
    elif not _NAMES_A_CAPTION.search(lead_in):  # a wiki's page may have the title "Node.js"
        is_key = before in "{," and _ENDS_A_KEY.match(code, after)
        is_prefix = not types.ending_of(reference) and _NAMES_A_PREFIX.search(lead_in)
        if syntax and (is_key or is_prefix or _COMPARES.search(lead_in)):
            syntax = Syntax.FIXED
        yield from find_in_value(start, end, reference, syntax)


def _opens(lead_in: str, reference: str, setting: Setting) -> bool:
    if _NAVIGATES.search(lead_in):
        return bool(_IS_URL(reference))
    is_popup = setting is Setting.HANDLER and _CALLS_AN_OPENER.search(lead_in)
    return bool(is_popup) and looks_like_page(reference)


def _reference_in(code: str, start: int, end: int) -> tuple[int, int, str]:
    """Without its fragment, and with the escapes undone that JSON writers put into URLs."""
    written = code[start:end].partition("#")[0]
    reference = _ESCAPE.sub(lambda escape: chr(int(escape[1] or escape[2] or "2f", 16)), written)
    return start, start + len(written), reference
