"""Reads scripts: their module imports, which are certain, and their strings, which are not."""

import re
from collections.abc import Iterator

from spider.content import bundles, conventions
from spider.content.links import Document, Kind, Reference, Sign, Syntax
from spider.content.strings import Setting, find_in_string, find_in_template, has_telling_ending

MAX_GUESSES = 500  # for one script
PACKAGE = 0  # in place of a kind: a bare specifier, which only an import map can resolve

_STRINGS = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
# A string without a dot or a slash names no file. A search index has 100,000 of them.
_DULL_STRINGS = r""""[^"\\\n./]*+"|'[^'\\\n./]*+'"""
_MARKS = rf"//[^\n]*+|/\*.*?(?:\*/|\Z)|{_STRINGS}|[`/{{}}]"
_TOKEN = re.compile(rf"""(?:[^"'`/]++|{_DULL_STRINGS})*+({_MARKS})""", re.S)
_TOKEN_IN_TEMPLATE = re.compile(rf"""[^"'`/{{}}]*+({_MARKS})""", re.S)
_TEMPLATE_TEXT = re.compile(r"(?:[^`\\$]++|\\.|\$(?!\{))*+(`|\$\{)?", re.S)
_REGEX_LITERAL = re.compile(r"(?:[^/\\\[\n]++|\\.|\[(?:[^\]\\\n]++|\\.)*+\]?)*+/?")
_BEFORE_REGEX = re.compile(r"(?:[(,=:\[!&|?{};>*%~^]|\breturn|\btypeof|\bcase|^)\Z")
_BEFORE_SPECIFIER = re.compile(r"(?<![\w$.])(?:import\s*+(\(\s*+(?:/\*.*\*/\s*+)?)?|from\s*+)\Z")
_AFTER_DYNAMIC_SPECIFIER = re.compile(r"\s{0,80}+[,)]")
_IS_PATH = re.compile(r"\.{0,2}/|https?:")
_NEEDS_SERVER = ("new Worker(", "fetch(", "htmx:")
_NAMES_TILES = re.compile(r"""/\{z\}/\{[xy]\}/\{-?[xy]\}[^\s"'`]{0,200}+["'`]""").search
# The closing quote is optional, or each \" of an unclosed string would begin a new search.
_MAP_ENTRY = re.compile(r'"((?:[^"\\]++|\\.)*+)"?+(?:\s*+:\s*+"((?:[^"\\]++|\\.)*+)"?+)?', re.S)


def find_links(code: str, setting: Setting = Setting.SCRIPT_FILE) -> Iterator[Reference]:
    """JSON is read as a script too."""
    is_in_page = setting in (Setting.IN_PAGE, Setting.HANDLER)
    for start, end in _strings(code):
        if not 0 < end - start <= 2000:
            continue
        if (
            code[start - 2] in ",:[{"
            and not is_in_page
            and not has_telling_ending(code, start, end)
        ):
            continue  # as nearly all the 100,000 strings of a search index do
        if code[start - 1] == "}":
            yield from find_in_template(code, start, end)
        elif _is_imported(code, start, end):
            yield _specifier(code[start:end], start)
        else:
            yield from find_in_string(code, start, end, setting)


def _is_imported(code: str, start: int, end: int) -> bool:
    if code[start - 2] in ",:[{":  # as all strings of a search index are
        return False
    lead_in = code[max(start - 120, 0) : start - 1]
    keyword = ("import" in lead_in or "from" in lead_in) and _BEFORE_SPECIFIER.search(lead_in)
    return bool(keyword and (not keyword[1] or _AFTER_DYNAMIC_SPECIFIER.match(code, end + 1)))


def note_effects(code: str, url: str, document: Document) -> None:
    """What a script loads without naming it in one string, and what it needs in order to run."""
    worked_out = bundles.chunk_names(code) + conventions.files_loaded_by(code, url)
    document.guesses += worked_out
    if worked_out:
        document.public_path = document.public_path or bundles.public_path(code)
    document.needs_server |= bool(worked_out) or any(sign in code for sign in _NEEDS_SERVER)
    if "serviceWorker" in code:
        document.note(Sign.SERVICE_WORKER)
    if _NAMES_TILES(code):
        document.note(Sign.TILED_MAP)


def find_in_import_map(text: str, prefixes: dict[str, str]) -> Iterator[Reference]:
    """Yields the modules that a map names, and adds its folders to `prefixes`."""
    for entry in _MAP_ENTRY.finditer(text):
        if entry[2] and _IS_PATH.match(target := entry[2].replace("\\/", "/")):
            if target.endswith("/"):
                prefixes.setdefault(entry[1].replace("\\/", "/"), target)
            else:
                yield _specifier(entry[2], entry.start(2))


def find_in_manifest(text: str) -> Iterator[Reference]:
    """A browser reads a web manifest only from a server, so its text can stay as it is."""
    for entry in _MAP_ENTRY.finditer(text):
        kind = {"src": Kind.ASSET, "start_url": Kind.PAGE}.get(entry[1])
        if kind and entry[2]:
            yield Reference(*entry.span(2), entry[2].replace("\\/", "/"), kind, Syntax.FIXED)


def _specifier(written: str, start: int) -> Reference:
    written = written.partition("#")[0]
    reference = written.replace("\\/", "/")
    kind = Kind.ASSET if _IS_PATH.match(reference) else PACKAGE
    return Reference(start, start + len(written), reference, kind, Syntax.MODULE)


def _strings(code: str) -> Iterator[tuple[int, int]]:
    """The inside of each string, passing over comments and regular expressions.

    Of a template with values in it, these are the pieces that follow a value.
    """
    braces: list[str] = []  # those open inside a template: "{", or "${" where its text goes on
    at = 0
    while token := (_TOKEN_IN_TEMPLATE if braces else _TOKEN).match(code, at):
        start, at = token.span(1)
        first = code[start]
        if first in "\"'":
            yield start + 1, at - 1
        elif first == "{":
            braces.append(first)
        elif first == "`" or (first == "}" and braces.pop() == "${"):
            text = _TEMPLATE_TEXT.match(code, at)
            assert text
            at = text.end()
            if text[1] == "${":
                braces.append("${")
            if first == "}" or text[1] != "${":
                yield start + 1, at - len(text[1] or "`")
        # Only what stands before a slash tells a regular expression from a division.
        elif token[1] == "/" and _BEFORE_REGEX.search(code[max(start - 20, 0) : start].rstrip()):
            literal = _REGEX_LITERAL.match(code, at)
            assert literal
            at = literal.end()
