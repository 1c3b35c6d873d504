"""A ZIM file for Kiwix, through libzim: the mirror's files, with a title, an icon and a search."""

import io
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from spider import __version__
from spider.content import encoding, lexer, types
from spider.content.tags import read_tag
from spider.content.text import text_of, title_of
from spider.content.urls import host_of, resolve
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.errors import SpiderError, UsageError
from spider.mirror import front_door
from spider.publish.withholding import Withholding
from spider.views.pages import characters_of

try:
    import langcodes
    import resvg_py
    from libzim import writer
    from PIL import Image, ImageDraw, ImageFont, ImageOps
except ImportError:
    raise UsageError(
        "a .zim needs libzim: in spider's folder, run `.venv/bin/pip install '.[zim]'`"
    ) from None

ICON_SIZE, LONGEST_TITLE, LONGEST_DESCRIPTION = 48, 30, 80  # openZIM's rules for metadata
LARGEST_ICON = 2 * 1024 * 1024


def write_zim(db: CrawlDb, path: str, rows: Iterable[Row], withholding: Withholding) -> int:
    masked = withholding.secrets.masked
    entrances = {
        masked(url): masked(file) for url, file in front_door.entrances(db, db.meta.seeds).items()
    }
    seeds = (queries.landing_row(db, url) for url in db.meta.seeds)
    home = next((row for row in seeds if row and row.path and row.media in types.PAGES), None)
    home = home or next(iter(queries.nearest_pages(db, 1)), None)
    page, url = (characters_of(db, home), home.url) if home else ("", db.meta.seeds[0])
    page, url = masked(page), masked(url)
    title, language = title_of(page) or host_of(url), _language_of(page)
    now = datetime.now(UTC).date()
    metadata = {
        "Name": re.sub(r"[^\w.-]+", "_", host_of(url)),
        "Title": _cut(title, LONGEST_TITLE),
        "Description": _cut(f"A copy of {url}", LONGEST_DESCRIPTION),
        "Language": language,
        "Creator": host_of(url),
        "Publisher": "spider",
        "Date": now.isoformat(),
        "Source": url,
        "Scraper": f"spider {__version__}",
    }
    count = 0
    try:
        with writer.Creator(Path(path)).config_indexing(True, language) as creator:
            for name, value in metadata.items():
                creator.add_metadata(name, value)
            creator.add_illustration(ICON_SIZE, _icon(db, page, url, title))
            for row in rows:
                file = db.file(row.path or "")
                if (cleaned := withholding.content_of(row)) is not None:
                    Path(file := f"{path}.{row.id}").write_bytes(cleaned)
                creator.add_item(_File(row, masked(row.path or ""), file))
                count += 1
            if len(set(entrances.values())) == 1:
                creator.set_mainpath(next(iter(entrances.values())))
            else:
                creator.add_item(_FrontDoor(front_door.page_for(entrances)))
                creator.set_mainpath(front_door.NAME)
    except RuntimeError as error:
        raise SpiderError(f"libzim could not write the file: {error}") from None
    return count


class _File(writer.Item):
    """libzim calls it from threads of its own, so it must not need the crawl db."""

    def __init__(self, row: Row, path: str, file: str) -> None:
        super().__init__()
        self._path, self._file, self._media = path, file, row.media
        self._is_page = row.media in types.PAGES
        self._title = title_of(_text_in(self._file)) if self._is_page else ""
        if self._is_page:
            self.get_indexdata = lambda: _Words(self._title, text_of(_text_in(self._file)))

    def get_path(self) -> str:
        return self._path

    def get_title(self) -> str:
        return self._title

    def get_mimetype(self) -> str:
        return self._media or types.BINARY

    def get_contentprovider(self) -> writer.ContentProvider:
        return writer.FileProvider(self._file)

    def get_hints(self) -> dict[writer.Hint, int]:
        return {writer.Hint.FRONT_ARTICLE: self._is_page}


class _FrontDoor(writer.Item):
    def __init__(self, page: bytes) -> None:
        super().__init__()
        self._page = page

    def get_path(self) -> str:
        return front_door.NAME

    def get_title(self) -> str:
        return "Mirror"

    def get_mimetype(self) -> str:
        return types.HTML

    def get_contentprovider(self) -> writer.ContentProvider:
        return writer.StringProvider(self._page)

    def get_hints(self) -> dict[writer.Hint, int]:
        return {writer.Hint.FRONT_ARTICLE: True}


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


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1].rstrip()}…"


def _language_of(page: str) -> str:
    """In ISO 639-3. A page that names none is taken for English."""
    named = re.search(r"""<html\s[^<>]*?\blang=["']?([a-z]{2,3})\b""", page[:4096], re.I)
    with suppress(LookupError, ValueError):
        return langcodes.Language.get(named[1] if named else "en").to_alpha3()
    return "eng"


def _icon(db: CrawlDb, page: str, url: str, title: str) -> bytes:
    """The site's own, or else its first letter."""
    tags = (read_tag(tag.name, tag.text).values for tag in lexer.scan(page, lexer.Anchors(list)))
    named = [tag.get("href", "") for tag in tags if "icon" in tag.get("rel", "").lower()]
    rows = (queries.landing_row(db, resolve(url, each) or "") for each in [*named, "/favicon.ico"])
    pictures = (_picture_in(db, row) for row in rows if row and row.path)
    if not (picture := next(filter(None, pictures), None)):
        picture = Image.new("RGBA", (ICON_SIZE, ICON_SIZE), "#1f7a6d")
        middle, font = (ICON_SIZE / 2, ICON_SIZE / 2), ImageFont.load_default(32)
        ImageDraw.Draw(picture).text(middle, title[0].upper(), "white", font, anchor="mm")
    png = io.BytesIO()
    ImageOps.pad(picture, (ICON_SIZE, ICON_SIZE)).save(png, "PNG")
    return png.getvalue()


def _picture_in(db: CrawlDb, row: Row) -> Image.Image | None:
    if (row.size or 0) <= LARGEST_ICON:
        with suppress(OSError, ValueError, Image.DecompressionBombError):
            data = Path(db.file(row.path or "")).read_bytes()
            # An <image> in an SVG could name any file on this machine.
            if row.media == types.SVG and not re.search(rb"<(?:\w+:)?(?:fe)?image", data, re.I):
                data = resvg_py.svg_to_bytes(data.decode(), width=ICON_SIZE, height=ICON_SIZE)
            formats = ("PNG", "ICO", "JPEG", "GIF", "WEBP")
            return Image.open(io.BytesIO(data), formats=formats).convert("RGBA")
    return None
