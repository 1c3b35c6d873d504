"""The file name for a URL: as close to it as Linux, Windows, macOS, zip and static hosts allow.

These are pure functions. Two URLs may want one name; `store` settles that.
"""

import hashlib
import re
import unicodedata
from functools import lru_cache
from urllib.parse import quote, unquote

from spider.content import types

MAX_NAME = 150  # bytes, leaving room under the usual 255 for a mark and an ending
MAX_NATIVE_NAME, MAX_NATIVE_FOLDERS = 255, 3000  # Linux allows 4096 for a whole path
MAX_FOLDERS = 600  # bytes, for the folders of one path together; macOS allows 1024 in all

_PLAIN = re.compile(r"[\w~-][\w.~-]{0,99}(?<!\.)", re.A)
# What some system forbids, hides or changes. \udc80 and up stand for bytes that are not UTF-8.
# A control character steers a terminal, and one that turns text around can disguise an ending.
_NEVER = r"\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\udc80-\udcff/"
_UNSAFE = re.compile(rf'[{_NEVER}<>:"\\|?*#]|^[. ]|[. ]\Z')
_UNSAFE_ON_LINUX = re.compile(f"[{_NEVER}]")
_SUGGESTED_ENDING = re.compile(r"(?:\.tar)?\.[a-z0-9]{1,10}\Z", re.I)
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d) *(?=\.|\Z)", re.I)
_PLAIN_PAGE = re.compile(r"[^?#]*/(?!(?i:con|prn|aux|nul|com\d|lpt\d)\.)[\w-]{1,100}\.html", re.A)
_PLAIN_HREF = re.compile(r"[\w./~@=+-]*", re.A)
# A browser or a static host runs, or refuses, a file by these endings.
_ACTIVE = types.PROGRAM_ENDINGS.union(*(types.ENDINGS[t] for t in (*types.PAGES, types.SVG)))
_MUST_MATCH = (*types.PAGES, types.SVG, types.CSS, types.SCRIPT, "application/pdf")


def name_for(url: str, media: str, filename: str = "", *, native: bool = False) -> str:
    """`filename` is the one that the server suggests. Only its ending is used."""
    if media == types.HTML and _PLAIN_PAGE.fullmatch(url):  # a short cut to the answer below
        folders, _, name = url.partition("://")[2].rpartition("/")
        return f"{_folders(folders, native)}/{name}"
    url = re.sub("#!?", "@", url, count=1)  # /#/about, a route, is saved as @/about.html
    path, mark, query = url.partition("://")[2].partition("?")
    folders, _, last = path.rpartition("/")
    name = _safe(last, native) if last else "index"
    if ending := _ending_to_add(name, media, filename, has_query=bool(mark), native=native):
        stem = name
    else:
        stem = name.removesuffix(ending := _own_ending(name))
    if mark:
        stem += _safe(f"@{query}", native)
        if not ending and "." in query:  # the query must not supply an ending
            ending = ".bin"
    longest = MAX_NATIVE_NAME - len(ending.encode()) if native else MAX_NAME
    return f"{_folders(folders, native)}/{_shorten(stem, longest)}{ending}"


def expected_name(url: str, *, native: bool = False) -> str:
    return name_for(url, types.expected_type(url), native=native)


def host_folder(host: str) -> str:
    name = _shorten(_safe(host.replace(":", "_").replace("[", "").replace("]", "")))
    return f"{name}_" if name == "index.html" else name  # that name is the front door's


def is_inside_host_folder(name: str) -> bool:
    """As every name from `name_for` is."""
    parts = name.split("/")
    are_plain = all(part not in ("", ".", "..") and "\0" not in part for part in parts)
    return len(parts) > 1 and are_plain and not name.startswith(".")


def is_portable(path: str) -> bool:
    return not any(_UNSAFE.search(name) or _DEVICE.match(name) for name in path.split("/"))


def marked(path: str, distinction: str, *, is_folder: bool = False) -> str:
    """Another name beside one that is taken."""
    folder, _, name = path.rpartition("/")
    stem, dot, ending = (name, "", "") if is_folder or "." not in name else name.rpartition(".")
    stem = _shorten(stem, MAX_NATIVE_NAME - len(f"-12345678{dot}{ending}".encode()))
    return f"{folder}/{stem}-{_short_hash(distinction)}{dot}{ending}"


def key_of(path: str) -> str:
    """Equal for names that a disk which ignores case and Unicode form takes for one."""
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).upper().casefold())


@lru_cache(2048)  # The pages of one folder repeat most of their links.
def reference(from_folder: str, to_file: str) -> str:
    """A relative URL. `from_folder` ends in a slash, or is empty for the top."""
    for above, up in _ways_up(from_folder):
        if to_file.startswith(above):
            down = to_file[len(above) :]
            return up + (down if _PLAIN_HREF.fullmatch(down) else quote(down, safe="/@=+"))
    raise AssertionError("every file lies under the top")


@lru_cache(1024)
def _ways_up(folder: str) -> list[tuple[str, str]]:
    """The folder and each above it, with the way there."""
    ends = [0, *(at + 1 for at, char in enumerate(folder) if char == "/")]
    return [(folder[:end], "../" * steps) for steps, end in enumerate(reversed(ends))]


def _own_ending(name: str) -> str:
    """With its dot."""
    ending = name.rpartition(".")[2] if "." in name[1:] else ""
    return f".{ending}" if 0 < len(ending) <= 20 else ""


def _ending_to_add(name: str, media: str, filename: str, *, has_query: bool, native: bool) -> str:
    """With its dot. Empty if the file will open under the name that it has."""
    ending = _own_ending(name)[1:].lower()
    if ending in types.ENDINGS.get(media, ()):
        return ""
    usual = "." + types.ENDINGS.get(media, ("bin",))[0]
    if media in _MUST_MATCH and not (native and media == "application/pdf" and not has_query):
        return usual
    # A program's ending says nothing of what it sends, as in thumb.pl?id=7.
    is_program = ending in _ACTIVE or (has_query and ending not in types.BY_ENDING)
    suggested = _SUGGESTED_ENDING.search(filename)
    says_nothing = is_program or not ending or ending.isdigit()  # as in /download/1.2
    if suggested and says_nothing and types.ending_of(filename) not in _ACTIVE:
        return "" if name.endswith(suggested[0]) else suggested[0]
    if native and not has_query:
        return ""
    is_lacking = (is_program or not ending) and media in types.ENDINGS
    return usual if is_lacking or ending in _ACTIVE else ""


@lru_cache(4096)
def _folders(folders: str, native: bool) -> str:
    host, *segments = folders.split("/")
    path = host_folder(host)
    longest, longest_path = (
        (MAX_NATIVE_NAME, MAX_NATIVE_FOLDERS) if native else (MAX_NAME, MAX_FOLDERS)
    )
    for segment in segments:
        name = _shorten(_safe(segment, native), longest) if segment else "%2F"
        if len(f"{path}/{name}".encode()) > longest_path:
            return f"{path}/{_short_hash(folders)}"
        path += f"/{name}"
    return path


def _safe(segment: str, native: bool = False) -> str:
    if not _PLAIN.fullmatch(segment):
        text = unquote(segment, errors="surrogateescape")
        segment = (_UNSAFE_ON_LINUX if native else _UNSAFE).sub(
            lambda char: _escaped(char[0]), text
        )
    is_refused = segment in (".", "..") if native else _DEVICE.match(segment)
    return _escaped(segment[0]) + segment[1:] if is_refused else segment


def _escaped(char: str) -> str:
    return "".join(f"%{byte:02X}" for byte in char.encode(errors="surrogateescape"))


def _shorten(name: str, longest: int = MAX_NAME) -> str:
    if len(encoded := name.encode()) <= longest:
        return name
    return f"{encoded[: max(longest - 9, 0)].decode(errors='ignore')}-{_short_hash(name)}"


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
