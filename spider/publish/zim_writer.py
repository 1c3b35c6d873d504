"""`python -m spider.publish.zim_writer ORDER` writes the ZIM file that a JSON file describes.

When a write fails, libzim spins and heeds no Ctrl-C. So it has a process of its own, which can be
killed, and which dies with its parent.
"""

import ctypes
import json
import signal
import sys
from pathlib import Path

from libzim import writer

from spider.content import encoding, types
from spider.content.text import text_of, title_of

PR_SET_PDEATHSIG = 1  # from linux/prctl.h


def main(order_file: str) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # Python ignores it, and the write would fail.
    order = json.loads(Path(order_file).read_text())
    metadata = order["metadata"]
    with writer.Creator(Path(order["path"])).config_indexing(True, metadata["Language"]) as creator:
        for name, value in metadata.items():
            creator.add_metadata(name, value)
        creator.add_illustration(order["icon_size"], bytes.fromhex(order["icon"]))
        for path, file, media in order["items"]:
            creator.add_item(_File(path, file, media))
        creator.set_mainpath(order["main"])


class _File(writer.Item):
    def __init__(self, path: str, file: str, media: str) -> None:
        super().__init__()
        self._path, self._file, self._media = path, file, media
        self._is_page = media in types.PAGES
        self._title = title_of(_text_in(self._file)) if self._is_page else ""
        if self._is_page:
            self.get_indexdata = lambda: _Words(self._title, text_of(_text_in(self._file)))

    def get_path(self) -> str:
        return self._path

    def get_title(self) -> str:
        return self._title

    def get_mimetype(self) -> str:
        return self._media

    def get_contentprovider(self) -> writer.ContentProvider:
        return writer.FileProvider(self._file)

    def get_hints(self) -> dict[writer.Hint, int]:
        return {writer.Hint.FRONT_ARTICLE: self._is_page}


class _Words(writer.IndexData):
    """libzim's own reader takes every page for UTF-8."""

    def __init__(self, title: str, text: str) -> None:
        self._title, self._text = title, text

    def has_indexdata(self) -> bool:
        return bool(self._text)

    def get_title(self) -> str:
        return self._title

    def get_content(self) -> str:
        return self._text

    def get_keywords(self) -> str:
        return ""

    def get_wordcount(self) -> int:
        return self._text.count(" ") + 1


def _text_in(file: str) -> str:
    data = Path(file).read_bytes()
    return data.decode(encoding.codec_of(data, "", types.HTML), "replace")


if __name__ == "__main__":
    main(sys.argv[1])
