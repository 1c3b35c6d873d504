"""How `spider serve` maps its own paths to the mirror's URLs, and what it answers for each."""

import re

from spider.content import encoding, types
from spider.content.links import Edit, Kind
from spider.content.markup import DISARMED_POLICY
from spider.content.rewrite import rewrite
from spider.content.urls import host_of, normalize, origin_of, split_fragment, target_of
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.rows import Known, Row
from spider.errors import UsageError
from spider.mirror.relink import destination_of
from spider.views.records import find_row

OWN = "/_spider/"
OTHER_HOSTS = f"{OWN}from/"  # then the scheme, the host and the path
_IS_WHOLE_URL = re.compile(r"https?:|(?:\\?/){2}", re.I).match
_NAMES_A_HOST = re.compile(r"(?:https?:|[/\\]{2})|.*[?;{]", re.I | re.S)


class Site:
    """One site has the server's root, so that its scripts find the paths that they expect."""

    def __init__(self, db: CrawlDb, host: str | None) -> None:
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

    def url_for(self, target: str) -> str | None:
        if target.startswith(OTHER_HOSTS):
            return normalize(target.removeprefix(OTHER_HOSTS).replace("/", "://", 1))
        return normalize(self.origin + target) if target.startswith("/") else None

    def is_own(self, url: str) -> bool:
        return host_of(url) == host_of(f"{self.origin}/")

    def path_for(self, url: str) -> str:
        if not self.is_own(url):
            return OTHER_HOSTS + url.replace("://", "/", 1)
        target = target_of(url)
        return f"/.{target}" if target.startswith("//") else target  # else it would name a host

    def find(self, db: CrawlDb, url: str) -> tuple[Row | None, bool]:
        """The row that answers for a URL, and whether it is that very URL's."""
        if (row := _answering(db, url)) and not (row.location and self._loops(row, url)):
            return row, True
        path, _, query = url.partition("?")
        twin = (
            path.removesuffix("index.html") if path.endswith("/index.html") else f"{path}index.html"
        )
        stand_ins = [path] if query else []  # a static file ignores its query, as search.html does
        stand_ins += [twin] if path.endswith(("/", "/index.html")) else []
        for stand_in in stand_ins:
            if (row := _answering(db, stand_in)) and not row.location:
                is_static = path.endswith("/") or types.ending_of(path) in types.BY_ENDING
                if is_static or row.kinds & Kind.FORM:
                    return row, False
        return None, False

    def link_to(self, db: CrawlDb, known: Known) -> str:
        """Local for the site itself, saved or not, and for whatever else was saved."""
        is_local = self.is_own(known.url) or destination_of(db, known)[0]
        return self.path_for(known.url) if is_local else known.url

    def document(self, db: CrawlDb, row: Row, address: str) -> bytes | None:
        """The page as it was served, but for links that name a host. None if its file will do.

        `address` is our own. A script may need a whole URL to stay a whole one.
        """
        stored = db.documents.get(row.id)
        if not stored or (original := stored.original) is None:
            return None
        text, entries = encoding.View(original, stored.codec).text, db.by_ids(stored.targets)
        targets = []
        for id, link in zip(stored.targets, stored.links, strict=True):
            known = entries[id]
            written = text[link.starts[0] : link.starts[0] + link.length] if link.starts else ""
            if link.kind & Kind.MENTION:
                if _IS_WHOLE_URL(written) and destination_of(db, known)[0]:
                    targets.append((link, address + self.path_for(known.url)))
            elif link.kind in (Kind.LIVE, Kind.ACTION) or (
                link.kind == Kind.FORM and not destination_of(db, known)[0]
            ):
                targets.append((link, known.url))
            elif (
                self.is_own(row.url) and self.is_own(known.url) and not _NAMES_A_HOST.match(written)
            ):
                targets.append((link, written))  # unchanged, but it loses its `integrity`
            else:
                targets.append((link, self.link_to(db, known)))
        repairs = [self._for_server(edit, text, row) for edit in stored.repairs]
        return rewrite(original, stored.codec, targets, filter(None, repairs))

    def _for_server(self, edit: Edit, text: str, row: Row) -> Edit | None:
        """Routers need their <base>, so it loses only the host. Charset labels are not needed."""
        start, end, new = edit
        if new:
            return edit if new.startswith((" action", DISARMED_POLICY)) else None
        base = re.fullmatch(
            r"""([^=]*=\s*["']?)\s*(?:https?:)?//([^/"'\s]*)/?(.*)""", text[start:end], re.I | re.S
        )
        if not self.is_own(row.url) or (base and not self.is_own(f"http://{base[2].lower()}/")):
            return edit
        return (start + base.end(1), start + base.start(3), "/") if base else None

    def _loops(self, row: Row, url: str) -> bool:
        return self.path_for(split_fragment(row.location or "")[0]) == self.path_for(url)


def _answering(db: CrawlDb, url: str) -> Row | None:
    try:
        row = queries.row_of(db, url) or find_row(db, url)
    except UsageError:
        return None
    return queries.as_shown(db, row) if row and (row.path or row.location) else None
