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
MAX_FOLDERS = 600  # bytes, for the folders of one path together; macOS allows 1024 in all

_PLAIN = re.compile(r"[\w~-][\w.~-]{0,99}(?<!\.)", re.A)
# What some system forbids, hides or changes. \udc80 and up stand for bytes that are not UTF-8.
_UNSAFE = re.compile(r'[\0-\x1f\x7f-\x9f<>:"/\\|?*#\udc80-\udcff]|^[. ]|[. ]\Z')
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d) *(?=\.|\Z)", re.I)
_PLAIN_PAGE = re.compile(r"[^?]*/(?!(?i:con|prn|aux|nul|com\d|lpt\d)\.)[\w-]{1,100}\.html", re.A)
_PLAIN_HREF = re.compile(r"[\w./~@=+-]*", re.A)
# A browser or a static host runs, or refuses, a file by these endings.
_ACTIVE = types.PROGRAM_ENDINGS.union(*(types.ENDINGS[t] for t in (*types.PAGES, types.SVG)))
_MUST_MATCH = (*types.PAGES, types.SVG, types.CSS, types.SCRIPT, "application/pdf")


def name_for(url: str, media: str) -> str:
    if media == types.HTML and _PLAIN_PAGE.fullmatch(url):  # a short cut to the answer below
        folders, _, name = url.partition("://")[2].rpartition("/")
        return f"{_folders(folders)}/{name}"
    path, mark, query = url.partition("://")[2].partition("?")
    folders, _, last = path.rpartition("/")
    name = _safe(last) if last else "index"
    ending = types.ending_of(name)
    if _ending_suits(ending, media):
        stem, ending = (
            (name[: -len(ending) - 1], name[-len(ending) - 1 :]) if ending else (name, "")
        )
    else:
        stem, ending = name, "." + types.ENDINGS.get(media, ("bin",))[0]
    if mark:
        stem += _safe(f"@{query}")
        if not ending and "." in query:  # the query must not supply an ending
            ending = ".bin"
    return f"{_folders(folders)}/{_shorten(stem)}{ending}"


def expected_name(url: str) -> str:
    return name_for(url, types.expected_type(url))


def host_folder(host: str) -> str:
    name = _shorten(_safe(host.replace(":", "_").replace("[", "").replace("]", "")))
    return f"{name}_" if name == "index.html" else name  # that name is the front door's


def is_inside_host_folder(name: str) -> bool:
    """As every name from `name_for` is: none of its parts is empty or begins with a dot."""
    parts = name.split("/")
    return len(parts) > 1 and all(part[:1] not in ("", ".") and "\0" not in part for part in parts)


def marked(path: str, distinction: str, *, is_folder: bool = False) -> str:
    """Another name beside one that is taken."""
    folder, _, name = path.rpartition("/")
    stem, dot, ending = (name, "", "") if is_folder or "." not in name else name.rpartition(".")
    return f"{folder}/{stem}-{_short_hash(distinction)}{dot}{ending}"


def key_of(path: str) -> str:
    """Equal for names that a disk which ignores case and Unicode form takes for one."""
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).upper().casefold())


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


def _ending_suits(ending: str, media: str) -> bool:
    if ending in types.ENDINGS.get(media, ()):
        return True
    if media in _MUST_MATCH or ending in _ACTIVE or len(ending) > 20:
        return False
    return bool(ending) or media not in types.ENDINGS


@lru_cache(4096)
def _folders(folders: str) -> str:
    host, *segments = folders.split("/")
    path = host_folder(host)
    for segment in segments:
        name = _shorten(_safe(segment)) if segment else "%2F"
        if len(f"{path}/{name}".encode()) > MAX_FOLDERS:
            return f"{path}/{_short_hash(folders)}"
        path += f"/{name}"
    return path


def _safe(segment: str) -> str:
    if not _PLAIN.fullmatch(segment):
        text = unquote(segment, errors="surrogateescape")
        segment = _UNSAFE.sub(lambda char: _escaped(char[0]), text)
    return _escaped(segment[0]) + segment[1:] if _DEVICE.match(segment) else segment


def _escaped(char: str) -> str:
    return "".join(f"%{byte:02X}" for byte in char.encode(errors="surrogateescape"))


def _shorten(name: str) -> str:
    if len(encoded := name.encode()) <= MAX_NAME:
        return name
    return f"{encoded[: MAX_NAME - 9].decode(errors='ignore')}-{_short_hash(name)}"


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
