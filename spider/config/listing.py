"""A file that says which URLs a site has: a list, a table, a sitemap or an access log."""

import csv
import gzip
import io
import re
import shutil
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import IO

from w3lib.encoding import html_to_unicode

from spider.config import access_log
from spider.config.seeds import is_heading_or_comment, seed_in
from spider.config.text import MAX_SIZE, lines_in, unquoted
from spider.content import sitemap
from spider.content.links import Kind, UnreadableError
from spider.content.urls import host_of, normalize, split_host
from spider.errors import UsageError

STANDARD_INPUT = "-"
LINES_OF_A_HEAD = 10  # A table may have a title above the names of its columns.
_BEGINS_WITH_A_HOST = re.compile(
    r"[a-z][\w+.-]*+:|//|<|\[|(?:[\w-]++\.)++(?:[a-z]{2,}+|\d++)/|www\.", re.I
).match
_IS_ADDRESS = re.compile(r"https?://|/", re.I).match
_IS_FIGURE = re.compile(r"[\d.,%]++").fullmatch
_IS_HEADING = re.compile(r'"?[A-Z][^/.]*+').fullmatch


class Form(Enum):
    LIST = auto()
    SITEMAP = auto()
    LOG = auto()


@dataclass
class Listing:
    name: str
    form: Form
    hits: Counter[str] = field(default_factory=Counter)  # by URL; 0 unless it is a log
    sitemaps: list[str] = field(default_factory=list)  # those that an index names
    other_requests: int = 0  # that were no GET, or had no success
    unread_lines: int = 0
    hits_elsewhere: int = 0  # on the server's other hosts

    def take_sitemap(self, data: bytes, url: str) -> None:
        document = sitemap.read_sitemap(data, url)
        for written, link in zip(document.urls, document.links, strict=True):
            listed = normalize(written) or written
            if link.kind != Kind.SITEMAP:
                self.hits[listed] = 0
            elif listed not in self.sitemaps:
                self.sitemaps.append(listed)


def read_listing(path: str, origins: list[str]) -> Listing:
    """`origins` are the mirror's. A path is taken to lie on the first."""
    name = "standard input" if path == STANDARD_INPUT else path
    try:
        with ExitStack() as cleanup:
            listing = _read(_opened(path, cleanup), name, origins)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UsageError(f"{name} is gzipped, but damaged or cut short") from None
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
    except UnreadableError as error:
        raise UsageError(f"cannot read {name}: {error}") from None
    if not (listing.hits or listing.sitemaps):
        what = "GET that the site answered with success" if listing.form is Form.LOG else "URL"
        raise UsageError(f"{name} holds no {what}")
    return listing


def _opened(path: str, cleanup: ExitStack) -> IO[bytes]:
    """Its start is read twice, so what comes from a pipe is put into a file first."""
    file: IO[bytes] = sys.stdin.buffer
    if path != STANDARD_INPUT:
        file = cleanup.enter_context(open(path, "rb"))  # noqa: SIM115
    if not file.seekable():
        pipe, file = file, cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(pipe, file)
        file.seek(0)
    is_gzipped = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    return gzip.open(file) if is_gzipped else file  # type: ignore[return-value]


def _read(file: IO[bytes], name: str, origins: list[str]) -> Listing:
    start = file.read(sitemap.SNIFFED)
    file.seek(0)
    codec, text = html_to_unicode(None, start)
    if access_log.is_log(text.splitlines()):
        return _read_log(io.TextIOWrapper(file, codec, "replace"), name, origins)
    data = file.read(MAX_SIZE + 1)
    if sitemap.is_sitemap(text.encode()):
        listing = Listing(name, Form.SITEMAP)
        listing.take_sitemap(data, f"{origins[0]}/")
        return listing
    urls = _urls_in(list(lines_in(data, name)), origins)
    return Listing(name, Form.LIST, Counter(dict.fromkeys(urls, 0)))


def _read_log(lines: IO[str], name: str, origins: list[str]) -> Listing:
    hits, others, unread = access_log.successes_in(line.lstrip("\ufeff") for line in lines)
    listing = Listing(name, Form.LOG, other_requests=others, unread_lines=unread)
    ours = {_site_of(host_of(f"{origin}/")): origin for origin in reversed(origins)}
    hosts = {host for host, _ in hits}
    # A server may call its only site by another name than the mirror does.
    default = origins[0] if len(hosts) == 1 else None
    origin_of = {host: ours.get(_site_of(host), default) if host else origins[0] for host in hosts}
    for (host, target), count in hits.items():
        origin = origin_of[host]
        if not target.startswith("/"):  # A client may name the whole URL.
            whole = normalize(target)
            origin = whole and ours.get(_site_of(host_of(whole)))
            target = f"/{target.split('/', 3)[3]}" if target.count("/") > 2 else "/"
        if url := origin and normalize(origin + target):
            listing.hits[url] += count
        else:
            listing.hits_elsewhere += count
    return listing


def _site_of(host: str) -> str:
    return split_host(host.lower())[0].removeprefix("www.")


def _urls_in(lines: list[tuple[str, str]], origins: list[str]) -> Iterator[str]:
    hosts = {host_of(f"{origin}/") for origin in origins}
    for place, line in _column_of_addresses(lines) or lines:
        if is_heading_or_comment(line):
            continue
        try:
            written = unquoted(line.partition("\t")[0].rstrip(",;"))
            if not (_BEGINS_WITH_A_HOST(written) or written.partition("/")[0] in hosts):
                if not written.startswith(("/", "./")) and " " in written:
                    raise ValueError(f"expected a URL or a path, not {written[:60]!r}")
                line = f'"{origins[0]}/{written.removeprefix("./").removeprefix("/")}"'
            yield seed_in(line).url
        except ValueError as error:
            raise UsageError(f"{place}: {error}") from None


def _column_of_addresses(lines: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Empty unless it is a table, such as a search engine or a counter exports."""
    lines = [(place, line) for place, line in lines if not line.startswith("#")]
    for delimiter in "\t,;":
        head = [_cells(line, delimiter) for _, line in lines[:LINES_OF_A_HEAD]]
        for at, row in enumerate(head):
            if not (columns := [n for n, cell in enumerate(row) if _IS_ADDRESS(cell)]):
                continue
            has_names = any(len(above) > 1 and any(above) for above in head[:at])
            has_figures = all(each[1:] and all(map(_IS_FIGURE, each[1:])) for each in head[at:])
            if has_names or has_figures or columns[0]:
                rows = ((place, _cells(line, delimiter)) for place, line in lines[at:])
                cells = ((place, "".join(row[columns[0] :][:1])) for place, row in rows)
                return [(place, cell) for place, cell in cells if _IS_ADDRESS(cell)]
            break
    is_headed = lines[1:] and _IS_HEADING(lines[0][1]) and _IS_ADDRESS(lines[1][1].strip('"'))
    return lines[1:] if is_headed else []


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter))
    return [cell.strip() for cell in cells]
