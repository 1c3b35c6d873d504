"""A WACZ 1.1.1 file: the mirror's WARC, with an index and a list of pages, in a zip."""

import hashlib
import json
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote, unquote_to_bytes

from warcio.archiveiterator import ArchiveIterator
from warcio.exceptions import ArchiveLoadFailed
from warcio.warcwriter import WARCWriter

from spider import __version__
from spider.account.result import CrawlWarning
from spider.content import types
from spider.content.links import Kind
from spider.content.text import title_of
from spider.content.urls import host_of, normalize, split_host, target_of
from spider.crawler.remembered import remembered_warc
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.errors import SpiderError, UsageError
from spider.mirror.pages import characters_of
from spider.policy.keys import keys_in_text
from spider.publish.withholding import LARGEST_TEXT, Withholding, is_text
from spider.views.records import find_row
from spider.wording import command, counted

PIECE = 1024 * 1024
EMPTY_ZIP_FIELD = b"\xfe\xca\0\0"  # an id that readers pass over, and a length of 0
_SECRETS = ("Authorization", "Proxy-Authorization", "Cookie", "Set-Cookie")
_SESSION_ID = re.compile(r"(?:jsessionid|phpsessid|sid)=[0-9a-z]{32}(?:&|\Z)")
_OF_THE_OLD_BODY = ("content-length", "content-encoding", "transfer-encoding")


class Capture(NamedTuple):
    fitness: int  # 2 if it is what the mirror shows, and 0 if it is an error
    date: str
    fields: dict[str, object]


def write_wacz(
    db: CrawlDb,
    path: str,
    named: str | None,
    withholding: Withholding,
    warnings: list[CrawlWarning],
) -> int:
    source = _find_warc(db, named)
    name = "data.warc.gz" if source.endswith(".gz") else "data.warc"
    captures = _best_captures(db, source, name)
    rows = [row for row in queries.saved_rows(db) if not row.kinds & Kind.ROUTE]
    lacking = [row for row in rows if row.url not in captures]
    how = command("update", db.folder, "--warc", os.path.join(db.folder, "new.warc.gz"))
    if len(lacking) == len(rows):
        raise UsageError(f"{source} holds nothing of this mirror. {how} makes one that does.")
    if lacking:
        text = (
            f"{source} lacks {counted(len(lacking), 'file')} of the mirror, such as"
            f" {lacking[0].url}. {how} makes a whole one, if the site still has them."
        )
        warnings.append(CrawlWarning("not_archived", text))
    seeds = {row.url for url in db.meta.seeds if (row := queries.landing_row(db, url))}
    pages = [row for row in rows if row.url in captures and row.media in types.PAGES]
    pages.sort(key=lambda row: (row.url not in seeds, row.depth))
    masked = withholding.secrets.masked
    if withholding.secrets:
        source = _without_secrets(db, source, f"{path}.{name}", captures, withholding)
    index = sorted(_index_line(capture) for capture in captures.values())

    with zipfile.ZipFile(path, "w") as archive, open(source, "rb") as warc:
        resources = [
            _add(archive, f"archive/{name}", iter(partial(warc.read, PIECE), b"")),
            _add(archive, "indexes/index.cdx", map(str.encode, index)),
            _add(
                archive,
                "pages/pages.jsonl",
                map(withholding.secrets.without, _page_lines(db, pages, captures, seeds)),
            ),
        ]
        package = {
            "profile": "data-package",
            "wacz_version": "1.1.1",
            "title": (title_of(characters_of(db, pages[0])) if pages else "") or db.meta.seeds[0],
            "created": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "software": f"spider {__version__}",
            "resources": resources,
        }
        if pages:
            package |= {"mainPageUrl": pages[0].url, "mainPageDate": captures[pages[0].url].date}
        written = _add(
            archive, "datapackage.json", [masked(json.dumps(package, indent=1)).encode()]
        )
        digest = {"path": "datapackage.json", "hash": written["hash"]}
        _add(archive, "datapackage-digest.json", [json.dumps(digest).encode()])
    return len(captures)


def _find_warc(db: CrawlDb, named: str | None) -> str:
    if named:
        return named
    candidates = [remembered_warc(db.folder), db.meta.last_archive, *db.meta.open_archives]
    if found := next((path for path in candidates if path and os.path.isfile(path)), None):
        return found
    how = command("update", db.folder, "--warc", os.path.join(db.folder, "site.warc.gz"))
    raise UsageError(
        f"a .wacz is made from a WARC file, and {db.folder} has none. {how} fetches the site into"
        " one; or name one with --warc FILE."
    )


def _best_captures(db: CrawlDb, path: str, name: str) -> dict[str, Capture]:
    """One for each URL. The last may be from an update that was held back or undone."""
    best: dict[str, Capture] = {}
    with open(path, "rb") as file:
        records = ArchiveIterator(file)
        try:
            for record in records:
                if record.http_headers and any(map(record.http_headers.get_header, _SECRETS)):
                    raise UsageError(
                        f"{path} holds cookies or passwords, so nothing was packed. A WARC that"
                        " spider writes, with --warc, has none."
                    )
                url = normalize(record.rec_headers.get_header("WARC-Target-URI") or "")
                if record.rec_type != "response" or not url or not record.http_headers:
                    continue
                row = find_row(db, url)
                capture = _capture(record, row, records, name)
                if record.raw_stream.limit:
                    continue  # the file ends in the middle of it
                # A redirect from http to https must not stand for the URL that it leads to.
                key = row.url if row and capture.fields["status"] == "200" else url
                if key not in best or capture.fitness >= best[key].fitness:
                    best[key] = capture
        except (ArchiveLoadFailed, EOFError) as error:
            raise SpiderError(
                f"{path} is not a whole WARC file: {str(error)[:200].strip()}"
            ) from None
    return best


def _capture(record: Any, row: Row | None, records: ArchiveIterator, name: str) -> Capture:
    digest, content = hashlib.sha256(), record.content_stream()
    while piece := content.read(PIECE):
        digest.update(piece)
    facts, status = record.rec_headers, record.http_headers.get_statuscode()
    if row and row.location:
        is_shown = status == str(row.status)
    else:
        is_shown = bool(row and row.digest == digest.hexdigest())
    fields = {
        "url": facts.get_header("WARC-Target-URI"),
        "mime": (record.http_headers.get_header("Content-Type") or "").partition(";")[0].strip(),
        "status": status,
        "digest": facts.get_header("WARC-Payload-Digest"),
        "offset": records.get_record_offset(),
        "length": records.get_record_length(),
        "filename": name,
    }
    return Capture(2 if is_shown else int(status < "400"), facts.get_header("WARC-Date"), fields)


def _without_secrets(
    db: CrawlDb, source: str, path: str, captures: dict[str, Capture], withholding: Withholding
) -> str:
    """Write a WARC of the captures alone, since earlier answers may hold keys that we do not know.

    Their fields are made to fit it.
    """
    secrets = withholding.secrets
    with open(source, "rb") as old, open(path, "wb") as new:
        writer = WARCWriter(new, gzip=path.endswith(".gz"), warc_version="1.1")
        for url, capture in captures.items():
            old.seek(int(str(capture.fields["offset"])))
            record, row = next(iter(ArchiveIterator(old))), find_row(db, url)
            head = record.http_headers
            with tempfile.TemporaryFile(dir=os.path.dirname(path)) as body:
                shutil.copyfileobj(record.content_stream(), body)
                size, is_shown = body.tell(), capture.fitness == 2 and row and row.path
                body.seek(0)
                if is_text(row) if row and is_shown else size <= LARGEST_TEXT:
                    data = body.read()
                    if not is_shown:  # An error's page, or an earlier version, was not searched.
                        secrets.add_found(keys_in_text(data.decode("latin-1")))
                    body.seek(0)
                    body.write(secrets.without(data))
                body.seek(0)
                withholding.check_file(body, url)
                body.seek(0)
                head.headers = [
                    (name, secrets.masked(value))
                    for name, value in head.headers
                    if name.lower() not in _OF_THE_OLD_BODY
                ] + [("Content-Length", str(size))]
                target, offset = secrets.masked(str(capture.fields["url"])), new.tell()
                facts = {"WARC-Date": capture.date}
                record = writer.create_warc_record(
                    target, "response", body, size, http_headers=head, warc_headers_dict=facts
                )
                writer.write_record(record)
            capture.fields.update(url=target, offset=offset, length=new.tell() - offset)
            capture.fields["digest"] = record.rec_headers.get_header("WARC-Payload-Digest")
    return path


def _index_line(capture: Capture) -> str:
    """A CDXJ line. pywb reads them only from a file that ends in .cdx."""
    key = _surt_of(normalize(str(capture.fields["url"])) or "")
    return f"{key} {re.sub('[^0-9]', '', capture.date)[:14]} {json.dumps(capture.fields)}\n"


def _surt_of(url: str) -> str:
    """The key by which pywb looks a URL up, such as org,example)/path?a=1&b=2."""
    name, port = split_host(host_of(url))
    labels = re.sub(r"^www\d*\.", "", name.rstrip(".")).split(".")
    path, _, query = target_of(url).partition("?")
    path = re.sub("/+", "/", _escaped_once(path))
    query = _SESSION_ID.sub("", _escaped_once(query))
    pairs = sorted(tuple(each.split("=", 1)) for each in query.split("&"))
    query = "&".join(map("=".join, pairs))
    host = f"{','.join(reversed(labels))}{f':{port}' if port else ''}"
    return f"{host}){path[:1]}{path[1:].removesuffix('/')}{'?' if query else ''}{query}"


def _escaped_once(text: str) -> str:
    """In lower case, and with no escape that it can do without."""
    data = text.encode()
    while (plain := unquote_to_bytes(data)) != data:
        data = plain
    return quote(data, safe="!\"$&'()*+,-./:;<=>?@[\\]^_`{|}~").lower()


def _page_lines(
    db: CrawlDb, pages: list[Row], captures: dict[str, Capture], seeds: set[str]
) -> Iterator[bytes]:
    yield b'{"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}\n'
    for row in pages:
        capture = captures[row.url]
        page = {"id": str(row.id), "url": capture.fields["url"], "ts": capture.date}
        page |= {"title": title_of(characters_of(db, row)) or row.url, "seed": row.url in seeds}
        yield f"{json.dumps(page)}\n".encode()


def _add(archive: zipfile.ZipFile, path: str, pieces: Iterable[bytes]) -> dict[str, object]:
    """Stored and not compressed, since a player reads parts of it by their offsets."""
    digest, size, entry = hashlib.sha256(), 0, zipfile.ZipInfo(path)
    entry.external_attr = 0o100644 << 16
    # ReplayWeb.page overlooks ZIP64's field in a local header unless the directory has a field too.
    entry.extra = EMPTY_ZIP_FIELD
    with archive.open(entry, "w", force_zip64=True) as member:
        for piece in pieces:
            member.write(piece)
            digest.update(piece)
            size += len(piece)
    name = os.path.basename(path)
    return {"name": name, "path": path, "hash": f"sha256:{digest.hexdigest()}", "bytes": size}
