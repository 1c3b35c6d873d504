"""`spider pack`: a mirror as one file, which appears whole or not at all."""

import fcntl
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from spider.account.result import CrawlWarning
from spider.content import types
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.database import held_still
from spider.db.rows import Row
from spider.errors import SpiderError, UsageError
from spider.mirror import front_door, names
from spider.mirror.store import digest_of
from spider.publish.cautions import cautions
from spider.publish.withholding import Withholding
from spider.wording import command, counted

# Windows opens no file whose whole path is longer than 260, and the user's folder takes some.
LONGEST_ON_WINDOWS = 200
_SCRATCH = ".spider-pack-"
_IS_PACKED = ("image/", "audio/", "video/", "font/woff", "application/zip", "application/gzip")


@dataclass(frozen=True)
class PackResult:
    file: Path
    entries: int  # files or, in a WACZ, URLs
    bytes: int
    warnings: list[CrawlWarning]


def pack(db: CrawlDb, file: str, warc: str | None = None) -> PackResult:
    ending = types.ending_of(file)
    if ending not in ("zip", "wacz", "zim"):
        raise UsageError(f"{file} must end in .zip, .wacz or .zim")
    if os.path.isdir(file) or not os.path.isdir(folder := os.path.dirname(file) or "."):
        raise UsageError(f"{file} must be a file in a folder that exists")
    if Path(db.folder).resolve() in Path(folder).resolve().parents:
        raise UsageError(f"{file} lies among the mirror's own files: choose a place outside them")
    if warc and ending != "wacz":
        raise UsageError("--warc is only for a .wacz")
    with held_still(db.folder), _scratch_in(folder) as scratch:
        warnings, withholding = cautions(db), Withholding(db)
        withholding.check(queries.saved_rows(db))
        draft = os.path.join(scratch, f"draft.{ending}")
        if ending == "zip":
            entries = _write_zip(db, draft, Path(file).stem, withholding, warnings)
        elif ending == "wacz":
            from spider.publish.wacz import write_wacz

            entries = write_wacz(db, draft, warc, withholding, warnings)
        else:
            from spider.publish.zim import write_zim

            entries = write_zim(db, draft, _sound_rows(db), withholding)
        os.replace(draft, file)
    warnings += withholding.warnings()
    return PackResult(Path(file), entries, os.path.getsize(file), warnings)


@contextmanager
def _scratch_in(folder: str) -> Iterator[str]:
    """A folder for the draft. It is locked, so one that is not was left by a killed pack."""
    with _locked(folder, fcntl.LOCK_EX), ExitStack() as making:  # Or another could sweep ours.
        for left in Path(folder).glob(f"{_SCRATCH}*/"):
            with suppress(OSError), _locked(left, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(left)
        scratch = tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder)
        making.enter_context(scratch)
        making.enter_context(_locked(scratch.name, fcntl.LOCK_EX))
        cleanup = making.pop_all()
    with cleanup:
        yield scratch.name


@contextmanager
def _locked(folder: str | Path, how: int) -> Iterator[None]:
    fd = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(fd, how)
        yield
    finally:
        os.close(fd)


def _sound_rows(db: CrawlDb) -> Iterator[Row]:
    """Only files that the crawl db knows, and so nothing of `.spider/` or of anyone's own."""
    for row in queries.saved_rows(db):
        is_inside = names.is_inside_host_folder(row.path or "")
        if not is_inside or digest_of(db.file(row.path or "")) != row.file_digest:
            raise SpiderError(
                f"{row.path} is missing or altered, so nothing was packed."
                f" {command('check', db.folder)} lists such files, and says how to mend them."
            )
        yield row


def _write_zip(
    db: CrawlDb, path: str, title: str, withholding: Withholding, warnings: list[CrawlWarning]
) -> int:
    """All in one folder, so that unpacking it scatters nothing."""
    top, unportable, keys = names.host_folder(title or "mirror"), [], set()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        door = zipfile.ZipInfo(f"{top}/{front_door.NAME}")
        door.external_attr = 0o100644 << 16
        page = front_door.page_for(db, front_door.entrances(db, db.meta.seeds))
        archive.writestr(door, withholding.secrets.without(page))
        for row in _sound_rows(db):
            name, file = (
                f"{top}/{withholding.secrets.masked(row.path or '')}",
                db.file(row.path or ""),
            )
            is_packed = (row.media or "").startswith(_IS_PACKED) and row.media != types.SVG
            if (cleaned := withholding.content_of(row)) is None:
                archive.write(file, name, zipfile.ZIP_STORED if is_packed else None)
            else:
                entry = zipfile.ZipInfo.from_file(file, name, strict_timestamps=False)
                archive.writestr(entry, cleaned, zipfile.ZIP_DEFLATED)
            if (
                len(name) > LONGEST_ON_WINDOWS
                or names.key_of(name) in keys
                or not names.is_portable(name)
            ):
                unportable.append(row.path)
            keys.add(names.key_of(name))
    if unportable:
        text = (
            f"Windows or macOS may refuse the names of {counted(len(unportable), 'file')}, such as"
            f" {unportable[0]}: they are very long, or were kept by --names native. A .zim has no"
            " such limit."
        )
        warnings.append(CrawlWarning("unportable", text))
    return len(archive.namelist())
