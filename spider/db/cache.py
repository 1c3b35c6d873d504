"""The seen-check: finds a URL's row, through a bounded cache before the unique index."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from weakref import WeakValueDictionary

from spider.content.urls import split_fragment
from spider.db.database import Database
from spider.db.rows import Known
from spider.engine.trace import Trace
from spider.policy.families import MAX_REDIRECTS

CACHE_BYTES = 100_000_000  # about 210,000 short URLs; then it starts over
ENTRY_BYTES = 400  # about, besides an entry's URL and its path of much the same length
_KNOWN_COLUMNS = (
    "id, url, kinds, opinions, depth, state, waiting, fetched_at IS NOT NULL, path, location,"
    " is_rendered"
)


class CachedDatabase(Database):
    """A row has one `Known`, which stays current for as long as anyone holds it.

    `lock` guards the cache and its entries.
    """

    def __init__(self, folder: str, *, write: bool, repair: bool, trace: Trace | None) -> None:
        super().__init__(folder, write=write, repair=repair, trace=trace)
        self._by_url: dict[str, Known] = {}
        self._by_spelling: dict[str, Known] = {}  # the same entries, by what links call them
        self._cached_bytes = 0
        self._last_id = 0
        self._all_cached = False

    def _open_cache(self) -> None:
        self._last_id = self.value("SELECT max(id) FROM urls") or 0
        self._all_cached = self._is_writer and not self._last_id

    def reload(self) -> None:
        """After SQL has changed rows behind the cache."""
        self._evict()
        self._load("id", [known.id for known in self._by_url.values()], overwrites=True)

    def make_room_to_sort(self) -> None:
        """SQLite needs memory of its own for that."""
        if self._cached_bytes > CACHE_BYTES // 10:
            self._evict()

    def forget_spellings(self) -> None:
        """After a change in which spellings count as one URL."""
        self.assert_locked()
        self._by_spelling.clear()

    def find(self, url: str) -> Known | None:
        self.assert_locked()
        if url not in self._by_url:
            self._make_room()
            self._load_missing([url])
        return self._by_url.get(url)

    def entry(self, url: str) -> Known:
        """For a URL that has a row."""
        known = self.find(url)
        assert known
        return known

    def redirect_chain(self, known: Known) -> list[Known]:
        """The URL and those that it redirects through. If they loop, the last has a `location`."""
        chain = [known]
        while known.location and len(chain) <= MAX_REDIRECTS + 1:
            target = self.find(split_fragment(known.location)[0])
            if not target or target in chain:
                break
            chain.append(known := target)
        return chain

    def in_order(self, ids: Sequence[int]) -> list[Known]:
        entries = self.by_ids(ids)
        return [entries[id] for id in ids]

    def by_ids(self, ids: Iterable[int]) -> dict[int, Known]:
        wanted = list(ids)
        self._make_room()
        batches = (self._load("id", wanted[at : at + 5000]) for at in range(0, len(wanted), 5000))
        return {known.id: known for batch in batches for known in batch}

    def blank(self, url: str) -> Known:
        """An entry for a new URL, which the caller must `insert`."""
        self._last_id += 1
        return self._keep(Known(self._last_id, url))

    def entries(self, spellings: list[str], canonical: Callable[[str], str]) -> list[Known]:
        """One for each way in which links spell a URL. New ones are `blank`."""
        self.assert_locked()
        self._make_room()
        if unseen := [spelling for spelling in spellings if spelling not in self._by_spelling]:
            self._learn_spellings({spelling: canonical(spelling) for spelling in unseen})
        return [self._by_spelling[spelling] for spelling in spellings]

    def _make_room(self) -> None:
        if self._cached_bytes > CACHE_BYTES:
            self._evict()

    def _evict(self) -> None:
        """All but the entries that a caller still holds, since only those outlive a weak hold."""
        self.forget_spellings()
        held = WeakValueDictionary[str, Known]()
        while self._by_url:
            url, held[url] = self._by_url.popitem()
        self._by_url = dict(held)
        self._cached_bytes, self._all_cached = 0, False

    def _learn_spellings(self, spellings: dict[str, str]) -> None:
        self._load_missing(list(spellings.values()))
        for spelling, url in spellings.items():
            known = self._by_url.get(url) or self.blank(url)
            if spelling == url:
                spelling = known.url  # one string, not two
            else:
                self._cached_bytes += ENTRY_BYTES + len(spelling)
            self._by_spelling[spelling] = known

    def _load_missing(self, urls: list[str]) -> None:
        if not self._all_cached and (missing := [url for url in urls if url not in self._by_url]):
            self._load("url", missing)

    def _keep(self, known: Known) -> Known:
        self._cached_bytes += ENTRY_BYTES + 2 * len(known.url)
        self._by_url[known.url] = known
        return known

    def _load(
        self, column: str, keys: list[str] | list[int], *, overwrites: bool = False
    ) -> list[Known]:
        # One row of JSON, because sqlite3 gives up the GIL for every row that it fetches.
        rows = self.value(
            f"SELECT json_group_array(json_array({_KNOWN_COLUMNS})) FROM urls"
            f" WHERE {column} IN (SELECT value FROM json_each(?))",
            json.dumps(keys),
        )
        entries = []
        for row in json.loads(rows):
            if not (known := self._by_url.get(row[1])):
                known = self._keep(Known(*row))
            elif overwrites:
                for field, value in zip(fields(Known), row, strict=False):
                    setattr(known, field.name, value)
            entries.append(known)
        return entries
