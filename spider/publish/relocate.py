"""Turns what a site served into what its new address is to serve."""

import codecs
import gzip
import html
import io
import re
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from spider.content import encoding, sitemap, types
from spider.content.addresses import Address, addresses_in, addresses_in_page
from spider.content.links import Edit, Kind, Link, Syntax
from spider.content.markup import DISARMED_HINT
from spider.content.rewrite import rewrite, spell
from spider.content.text import tag_around
from spider.content.urls import (
    host_of,
    origin_of,
    parameters_of,
    resolve,
    split_fragment,
    target_of,
)
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.documents import Stored
from spider.db.rows import Known
from spider.frontier.job import Loader
from spider.mirror.pages import served_bytes
from spider.policy.states import GONE
from spider.publish import recoding
from spider.publish.layout import RECODED, Entry, Layout

LARGEST_REWRITTEN = 64 * 1024 * 1024
_TEXTUAL = re.compile(r"html|css|javascript|json|xml|mpegurl").search
_REST_OF_URL = re.compile(r"(?:[\w.~%@+-]|\\?/){0,500}+", re.A)
_NAMES_A_HOST = re.compile(r"\s*+(?:https?:|(?:\\?/){2})", re.I).match
_IS_PLAIN = re.compile(r"[^?;{]*+").fullmatch  # so it needs no respelling


@dataclass(frozen=True)
class Leftover:
    """Forms or links that only the old site can answer, and that differ only in their queries."""

    kind: str  # form or link
    url: str  # one of them
    pages: int
    example: str  # a page that holds it
    urls: int = 1


class Relocator:
    def __init__(self, db: CrawlDb, layout: Layout, base_url: str | None) -> None:
        """Without `base_url`, the site keeps its address."""
        self._db = db
        self._layout = layout
        self._origin = origin_of(base_url) if base_url else ""
        self.prefix = target_of(base_url).rstrip("/") if base_url else ""
        self._foreign = sorted(
            entry.url.partition("://")[2]
            for entry in layout.entries.values()
            if not layout.is_own(host_of(entry.url))
        )
        # Each has the hashes of its URLs beside it.
        self._leftovers: dict[tuple[str, ...], tuple[Leftover, set[int]]] = {}

    def leftovers(self) -> list[Leftover]:
        found = [replace(first, urls=len(urls)) for first, urls in self._leftovers.values()]
        return sorted(found, key=lambda each: (each.kind, -each.pages, each.url))

    def location_of(self, location: str) -> str:
        url, fragment = split_fragment(location)
        is_here = self._layout.is_own(host_of(url)) or self._layout.entry_of(url)
        return (self._rooted(self._layout.target_for(url)) if is_here else url) + fragment

    def in_text(self, text: str) -> str:
        edits = self._edits(text, addresses_in(text))
        return rewrite(text.encode("latin-1"), "latin-1", (), edits).decode("latin-1")

    def stub_to(self, location: str) -> bytes:
        to = html.escape(self.location_of(location))
        return (
            '<!doctype html>\n<meta charset="utf-8">\n<title>Moved</title>\n'
            f'<meta http-equiv="refresh" content="0; url={to}">\n'
            f'<link rel="canonical" href="{to}">\n'
            f'<p>This has moved to <a href="{to}">{to}</a>.\n'
        ).encode()

    def content_of(self, entry: Entry) -> bytes | None:
        """None if the mirror's file is to be copied as it is."""
        row, stored = entry.row, self._db.documents.get(entry.row.id)
        data = stored.original if stored else None
        is_loaded_data = row.kinds & Kind.FREE and types.ending_of(row.url) in types.DATA_ENDINGS
        has_addresses = _TEXTUAL(row.media or "") or is_loaded_data or row.kinds & Kind.SITEMAP
        has_addresses = has_addresses or entry.target == "/robots.txt"
        is_archive = (row.media or "").startswith("application/vnd.openxml")
        if (
            data is None
            and has_addresses
            and not is_archive
            and (row.size or 0) <= LARGEST_REWRITTEN
        ):
            data = served_bytes(self._db, row)
        if data is None:
            return None
        if data.startswith(b"\x1f\x8b"):
            return self._in_gzip(data)
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        codec = encoding.codec_of(data, "", "") if is_wide else "latin-1"
        stored = stored or Stored((), codec, [], [], data)
        text = encoding.View(data, stored.codec).text
        base, repairs = self._repairs(entry, stored, text)
        targets = list(self._targets(entry, stored, text, base))
        found = addresses_in_page(text, in_its_text=True) if entry.is_page else addresses_in(text)
        linked = {start for link, _ in targets for start in link.starts}
        repairs += self._edits(text, (each for each in found if each.start not in linked))
        data = rewrite(data, stored.codec, targets, repairs, self._is_elsewhere)
        if row.media not in RECODED or data.isascii():
            return data
        codec = stored.codec
        if row.media == types.SCRIPT or codec == "latin-1":
            of_its_page = Loader.of(self._db.job_of(self._db.entry(row.url)).context).codec
            codec = recoding.codec_of_script(data, row.content_type or "", of_its_page)
        return recoding.in_utf8(data, row.media, codec)

    def _in_gzip(self, data: bytes) -> bytes:
        with suppress(OSError, EOFError, zlib.error):
            text = gzip.GzipFile(fileobj=io.BytesIO(data)).read(sitemap.MAX_SIZE + 1)
            if len(text) <= sitemap.MAX_SIZE:
                return gzip.compress(
                    self.in_text(text.decode("latin-1")).encode("latin-1"), mtime=0
                )
        return data

    # Addresses

    def _edits(self, text: str, addresses: Iterable[Address]) -> Iterator[Edit]:
        for address in addresses:
            if self._layout.is_own(address.host):
                new = self._origin and self._origin + self.prefix
            elif self._foreign and self._names_a_copy(text, address):
                new = (
                    self._origin + self.prefix + self._layout.target_for(f"http://{address.host}/")
                )
            else:
                continue
            if new:
                yield address.start, address.end, address.respelt(new.rstrip("/"))

    def _names_a_copy(self, text: str, address: Address) -> bool:
        """Another host lives on, so only the files that we hold, and their folders, move."""
        rest = _REST_OF_URL.match(text, address.end)
        start = address.host + (rest[0].replace("\\/", "/") if rest else "")
        at = bisect_left(self._foreign, start)
        has_copy = at < len(self._foreign) and self._foreign[at].startswith(start)
        return has_copy and not address.is_in_a_query

    def _rooted(self, target: str) -> str:
        path = self.prefix + self.in_text(target)
        return f"/.{path}" if path.startswith("//") else path  # else it would name a host

    def _is_elsewhere(self, target: str) -> bool:
        is_ours = self._origin and target.startswith(f"{self._origin}/")
        return target.startswith(("http://", "https://")) and not is_ours

    # Links

    def _repairs(self, entry: Entry, stored: Stored, text: str) -> tuple[str | None, list[Edit]]:
        """Also what its relative links count from. None if that is no longer where it was."""
        # Where a page is given for a path without a slash, most hosts first redirect to one with.
        is_in_place = not entry.is_shelved and entry.file.count("/") == entry.path.count("/") - 1
        base, repairs, has_base = entry.url if is_in_place else None, [], False
        for start, end, new in stored.repairs:
            if new:
                if new.startswith(" action"):  # a form that posts to its own page
                    self._note_leftovers(entry, {("form", entry.url)})
                elif new != DISARMED_HINT:
                    repairs.append((start, end, new))
            elif not has_base:  # only a <base> is taken out, and routers need it
                has_base, written = True, text[start:end].partition("=")[2].strip("\"' \t\r\n")
                base = resolve(entry.url, html.unescape(written))
                if base and self._layout.is_own(host_of(base)):
                    new = f'href="{spell(self._rooted(target_of(base)), Syntax.ATTRIBUTE)}"'
                else:
                    base = None
                repairs.append((start, end, new))
            else:
                repairs.append((start, end, new))
        return base, repairs

    def _targets(
        self, entry: Entry, stored: Stored, text: str, base: str | None
    ) -> Iterator[tuple[Link, str]]:
        rows, left_over = self._db.by_ids(stored.targets), set()
        for id, link in zip(stored.targets, stored.links, strict=True):
            if not link.syntax:
                continue
            known, start = rows[id], link.starts[0]
            written, tag = text[start : start + link.length], tag_around(text, start)
            published = self._layout.entry_of(known.url)
            if link.kind & Kind.MENTION and (_NAMES_A_HOST(written) or not published):
                continue
            if not (published or self._layout.is_own(host_of(known.url))):
                yield link, known.url
                continue
            if entry.is_page and (kind := _left_over_as(link, tag, known, published)):
                left_over.add((kind, known.url))
            target = self._target_of(known, link, published, written, tag)
            is_relative = not (_NAMES_A_HOST(written) or written.startswith("/"))
            counts_alike = base and host_of(base) == host_of(known.url) and _IS_PLAIN(written)
            is_unmoved = target == self._rooted(self._layout.target_for(known.url))
            if is_relative and link.kind & Kind.MENTION:
                continue  # its script may count it from anywhere
            # Even a link that stays as it was written must lose its `integrity`.
            yield link, written if is_relative and counts_alike and is_unmoved else target
        self._note_leftovers(entry, left_over)

    def _note_leftovers(self, entry: Entry, left_over: set[tuple[str, str]]) -> None:
        counted_once = set()
        for kind, url in sorted(left_over):
            key = kind, url.partition("?")[0], *sorted(name for name, _ in parameters_of(url))
            first, urls = self._leftovers.get(key) or (Leftover(kind, url, 0, entry.url), set())
            urls.add(hash(url))
            self._leftovers[key] = (
                replace(first, pages=first.pages + (key not in counted_once)),
                urls,
            )
            counted_once.add(key)

    def _target_of(
        self, known: Known, link: Link, published: Entry | None, written: str, tag: str
    ) -> str:
        target = self._layout.target_for(known.url)
        if published and published.is_redirect and link.kind & Kind.ASSET:
            # A stub is a page, so it cannot forward a picture or a script.
            end = queries.landing_row(self._db, known.url)
            if end and (landing := self._layout.entry_of(end.url)) and not link.kind & Kind.MENTION:
                published, target = landing, landing.target
        if published and not published.is_redirect and not self._layout.is_found_by_path(published):
            # People keep the addresses of pages and feeds. Other files should work on any host.
            is_kept = published.is_page or (
                published.row.media == types.XML and not link.kind & Kind.ASSET
            )
            target = target if is_kept or link.kind & Kind.MENTION else f"/{published.file}"
        if not _NAMES_A_HOST(written):
            return self._rooted(target)
        is_for_others = tag == "meta" or (tag == "link" and not link.kind & Kind.ASSET)
        if self._origin:
            return self._origin + self.prefix + self.in_text(target)
        return known.url if is_for_others else self._rooted(target)


def _left_over_as(link: Link, tag: str, known: Known, published: Entry | None) -> str | None:
    if tag in ("form", "button", "input") and link.kind in (Kind.FORM, Kind.LIVE):
        is_static = link.kind == Kind.FORM and types.ending_of(known.url) in ("html", "htm")
        return None if published and is_static else "form"
    is_dead = known.state == GONE
    return None if published or is_dead or tag not in ("a", "area", "option") else "link"
