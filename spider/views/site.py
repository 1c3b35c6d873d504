"""What `spider serve` gives for a saved URL: what the site served, with our addresses in it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path

from spider.content import encoding, hiding, types
from spider.content.addresses import addresses_in, addresses_in_page
from spider.content.links import Edit, Kind, Link, Sign
from spider.content.markup import DISARMED_HINT, DISARMED_POLICY
from spider.content.rewrite import rewrite
from spider.content.text import tag_around
from spider.content.urls import host_of, origin_of, target_of
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.documents import Stored
from spider.db.rows import Known, Row
from spider.errors import UsageError
from spider.mirror.history import file_of
from spider.mirror.relink import destination_of
from spider.policy import privacy
from spider.views.addresses import Addresses

LARGEST_REWRITTEN = 32 * 1024 * 1024
_CODE_AND_DATA = (types.SCRIPT, types.JSON, types.MANIFEST, types.XML)
_NAMES_A_HOST = re.compile(r"(?:https?:|[/\\]{2})|.*[?;{]", re.I | re.S)
_BASE_WITH_HOST = re.compile(
    r"""([^=]*=\s*+["']?)\s*+(?:https?:)?//([^/"'\s]*)/?(.*)""", re.I | re.S
)


@cache
def no_worker() -> str:
    return files(__package__).joinpath("templates/no_worker.js").read_text("utf-8")


class Site:
    """The hosts of a mirror at one moment. It never changes, so threads can share it."""

    def __init__(self, db: CrawlDb, host: str | None) -> None:
        """`host` chooses the site that has the server's own address."""
        self.tick = db.meta.tick
        ends = [queries.landing_row(db, url) for url in db.meta.seeds]
        ends.sort(key=lambda row: not (row and row.path))
        rows = [
            row for row in ends if row and host in (None, row.host, row.host.rpartition(":")[0])
        ]
        if not rows:
            hosts = ", ".join(sorted({row.host for row in ends if row})[:10]) or "none"
            raise UsageError(f"{db.folder} holds no site {host or 'yet'}; its sites: {hosts}")
        self.origin, self.entry = origin_of(rows[0].url), target_of(rows[0].url)
        self.seeds = [row.url for row in ends if row and row.path]
        held = {origin_of(url): has_pages for url, has_pages in queries.one_url_of_each_host(db)}
        self.origins = sorted(held)
        self._asset_hosts = {host_of(f"{each}/") for each, pages in held.items() if not pages}
        self._asset_hosts -= {row.host for row in ends if row}

    def addresses(self, name: str, port: int) -> Addresses:
        return Addresses(self.origin, self.origins, name, port)

    def has_only_assets(self, url: str) -> bool:
        """Then the pages of its host are no part of the mirror."""
        return host_of(url) in self._asset_hosts


class Viewpoint:
    """The mirror, as one request sees it."""

    def __init__(self, db: CrawlDb, site: Site, addresses: Addresses, origin: str) -> None:
        """`origin` is the live one that the request's host name stands for."""
        self._db = db
        self._site = site
        self.addresses = addresses
        self.origin = origin

    def link_to(self, url: str) -> str:
        """A path if it lies on this origin, and the live URL if the mirror lacks its host."""
        if not self._is_here(url):
            return self.addresses.local(url) or url
        target = target_of(url)
        return f"/.{target}" if target.startswith("//") else target  # else it would name a host

    def policy_for(self, row: Row) -> str:
        """A script needs one too, since a worker goes by that of its own file."""
        live = []
        if row.media in types.MARKUP and (stored := self._db.documents.get(row.id)):
            entries = self._db.by_ids(stored.targets)
            pairs = zip(map(entries.__getitem__, stored.targets), stored.links, strict=True)
            for known, link in pairs:
                if not known.path and link.kind & (Kind.ASSET | Kind.FRAME):
                    live += [(step.url, link.kind) for step in self._db.redirect_chain(known)]
        own, is_by_choice = self.addresses.as_sources, self._db.meta.leaves_assets_live
        return privacy.policy_for(own, live, leaves_assets_live=is_by_choice)

    def content(self, row: Row, *, is_opened: bool = False, bar: str = "") -> bytes | None:
        """None if its file will do. A page `is_opened` unless a script has fetched it."""
        stored = self._db.documents.get(row.id)
        has_addresses = (
            row.media in _CODE_AND_DATA or types.ending_of(row.url) in types.DATA_ENDINGS
        )
        if not stored or stored.original is None:
            if has_addresses and (row.size or 0) <= LARGEST_REWRITTEN:
                with suppress(OSError):
                    data = Path(file_of(self._db, row)).read_bytes()
                    edits = self.addresses.edits(addresses_in(data.decode("latin-1")))
                    return rewrite(data, "utf-8", (), edits)
            return None
        view = encoding.View(stored.original, stored.codec)
        text = view.text
        targets = list(self._targets(row, stored, text))
        if row.media in types.MARKUP:
            edits = self.addresses.edits(addresses_in_page(text, in_its_text=False))
        else:
            edits = self.addresses.edits(addresses_in(text) if has_addresses else ())
        link_starts = {start for link, _ in targets for start in link.starts}
        repairs = [edit for edit in edits if edit[0] not in link_starts]
        repairs += filter(None, (self._for_server(edit, text, row) for edit in stored.repairs))
        if is_opened and row.media == types.HTML and (script := self._prelude(row) + bar):
            at = encoding.start_of_head(view)
            repairs.append((at, at, f"<script>{script}document.currentScript.remove()</script>"))
        return rewrite(stored.original, stored.codec, targets, repairs, self._is_live)

    def _prelude(self, row: Row) -> str:
        """What must be so before the page's own scripts run. Most sites need nothing."""
        script = no_worker() if Sign.SERVICE_WORKER in self._db.meta.signs else ""
        if items := self._db.meta.storage.get(origin_of(row.url)):
            pairs = json.dumps(list(items.items())).replace("<", "\\u003c")
            script += f"for (const item of {pairs}) localStorage.setItem(...item);"
        return script

    def _is_here(self, url: str) -> bool:
        return host_of(url) == host_of(f"{self.origin}/")

    def _is_live(self, target: str) -> bool:
        return target.startswith(("http://", "https://")) and not self.addresses.is_ours(target)

    def _targets(self, row: Row, stored: Stored, text: str) -> Iterator[tuple[Link, str]]:
        entries = self._db.by_ids(stored.targets)
        for id, link in zip(stored.targets, stored.links, strict=True):
            if not link.syntax or link.kind & Kind.MENTION:
                continue
            known, start = entries[id], link.starts[0]
            written = text[start : start + link.length]
            if self._stays_live(known, link, text):
                yield link, known.url
            elif self._is_here(row.url) and self._is_here(known.url):
                # Even a link that stays as it was written must lose its `integrity`.
                yield link, self.link_to(known.url) if _NAMES_A_HOST.match(written) else written
            else:
                yield link, self.link_to(known.url)

    def _stays_live(self, known: Known, link: Link, text: str) -> bool:
        if link.kind in (Kind.LIVE, Kind.ACTION):
            # A browser acts on <link rel=preconnect> by itself, and on the others only if told to.
            return tag_around(text, link.starts[0]) != "link"
        is_foreign_page = not link.kind & Kind.ASSET and self._site.has_only_assets(known.url)
        may_stay = link.kind == Kind.FORM or is_foreign_page
        return may_stay and not destination_of(self._db, known).file

    def _for_server(self, edit: Edit, text: str, row: Row) -> Edit | None:
        """Routers need their <base>, so it loses only the host. Charset labels are not needed."""
        start, end, new = edit
        if new:
            is_needed = new.startswith((" action", DISARMED_POLICY, DISARMED_HINT, hiding.OPENING))
            return edit if is_needed else None
        base = _BASE_WITH_HOST.fullmatch(text[start:end])
        if not self._is_here(row.url) or (base and not self._is_here(f"http://{base[2].lower()}/")):
            return edit
        return (start + base.end(1), start + base.start(3), "/") if base else None
