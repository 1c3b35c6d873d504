"""A ZIM file for Kiwix, through libzim: the mirror's files, with a title, an icon and a search."""

import errno
import io
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from spider import __version__
from spider.content import lexer, types
from spider.content.tags import read_tag
from spider.content.text import title_of
from spider.content.urls import host_of, resolve
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.errors import SpiderError, UsageError
from spider.mirror import front_door
from spider.mirror.pages import characters_of
from spider.publish.withholding import Withholding
from spider.wording import how_to_install

try:
    import langcodes
    import libzim  # noqa: F401
    import resvg_py
    from PIL import Image, ImageDraw, ImageFont, ImageOps
except ImportError:
    raise UsageError(f"a .zim needs libzim: {how_to_install('zim')}") from None

ICON_SIZE, LONGEST_TITLE, LONGEST_DESCRIPTION = 48, 30, 80  # openZIM's rules for metadata
PROBE_EVERY, PROBE_SIZE = 0.5, 256 * 1024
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
    items = []
    for row in rows:
        file = db.file(row.path or "")
        if (cleaned := withholding.content_of(row)) is not None:
            Path(file := f"{path}.{row.id}").write_bytes(cleaned)
        items.append((masked(row.path or ""), file, row.media or types.BINARY))
    count, mains = len(items), set(entrances.values())
    if len(mains) != 1:
        door = front_door.page_for(db, entrances, is_served=True)
        Path(file := f"{path}.door").write_bytes(withholding.secrets.without(door))
        items.append((front_door.NAME, file, types.HTML))
        mains = {front_door.NAME}
    order = {
        "path": path,
        "metadata": metadata,
        "items": items,
        "main": mains.pop(),
        "icon": _icon(db, page, url, title).hex(),
        "icon_size": ICON_SIZE,
    }
    Path(f"{path}.json").write_text(json.dumps(order))
    _run_writer(path)
    return count


def _run_writer(path: str) -> None:
    """libzim does not report a write that fails, so we try writes of our own beside it."""
    command = [sys.executable, "-P", "-m", "spider.publish.zim_writer", f"{path}.json"]
    with open(f"{path}.log", "w+b") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            while not _has_ended(process):
                Path(f"{path}.probe").write_bytes(os.urandom(PROBE_SIZE))
        finally:
            process.kill()
            process.wait()
    if process.returncode == -signal.SIGXFSZ:
        raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))
    if process.returncode:
        said = Path(log.name).read_text(errors="replace").strip().rpartition("\n")[2]
        raise SpiderError(f"libzim could not write the file: {said or process.returncode}")


def _has_ended(process: "subprocess.Popen[bytes]") -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(PROBE_EVERY)
    return process.returncode is not None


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
