"""--accept and --reject: which files are wanted, by their endings and types."""

from fnmatch import fnmatchcase
from urllib.parse import unquote

from spider.content import types

# These lead to other files, so they are read even if they are not wanted.
LEAD_ONWARD = (*types.PAGES, types.XML, types.PLAYLIST)


class Selection:
    def __init__(self, accept: list[str], reject: list[str]) -> None:
        self._accept = [item for items in accept for item in items.split(",")]
        self._reject = [item for items in reject for item in items.split(",")]
        self.is_choosy = bool(accept or reject)

    def wants(self, url: str, media: str, filename: str = "") -> bool:
        """`filename` is the one that the server suggests, if any."""
        name = (filename or unquote(url.partition("?")[0].rpartition("/")[2])).lower()
        if any(_matches(item, name, media) for item in self._reject):
            return False
        return not self._accept or any(_matches(item, name, media) for item in self._accept)

    def rules_out(self, url: str) -> bool:
        """Whether its ending alone shows that it is not worth a request."""
        ending = types.ending_of(url)
        media = types.BY_ENDING.get(ending)
        if media is None:
            is_program = ending in types.PROGRAM_ENDINGS
            return not is_program and any(_matches(i, f".{ending}", "") for i in self._reject)
        return media not in LEAD_ONWARD and not self.wants(url, media)


def _matches(item: str, name: str, media: str) -> bool:
    if "/" in item:
        by_ending = types.BY_ENDING.get(types.ending_of(name), media)
        known_as = by_ending if media in (types.BINARY, types.TEXT) else media
        return fnmatchcase(known_as, types.named_type(item) or item)
    if media in types.PAGES:  # /wiki/File:Map.png is no picture
        return item in types.PAGE_ENDINGS | types.PROGRAM_ENDINGS and (
            item in types.PAGE_ENDINGS or name.endswith(f".{item}")
        )
    if name.endswith(f".{item}"):
        return True
    return types.BY_ENDING.get(item) == media and _goes_by_type(types.ending_of(name), media)


def _goes_by_type(ending: str, media: str) -> bool:
    """Whether a file with this ending answers to every ending of its type."""
    if ending in types.BY_ENDING:  # a .jpeg is a .jpg, but a .json is no .map
        return types.BY_ENDING[ending] == media and media not in (types.JSON, types.XML)
    # Servers give text/plain for whatever they do not know, such as setup.py.
    return media != types.TEXT or not ending or ending in types.PROGRAM_ENDINGS
