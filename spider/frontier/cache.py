"""The seen-check: finds a URL's row, through a bounded cache before the unique index."""

import json
from collections.abc import Iterable

from spider.engine.trace import NO_TRACE, Tracer
from spider.frontier.database import Database
from spider.frontier.entries import Known

CACHE_BYTES = 100_000_000  # about 210,000 short URLs; then it starts over
ENTRY_BYTES = 400  # about, besides an entry's URL and its path of much the same length
_KNOWN_COLUMNS = "id, url, kinds, depth, state, waiting, fetched_at IS NOT NULL, path, location"


class CachedDatabase(Database):
    """A `Known` stays current only while the caller holds `lock`; ask again after letting go."""

    def __init__(self, folder: str, *, write: bool = False, trace: Tracer = NO_TRACE) -> None:
        super().__init__(folder, write=write, trace=trace)
        self.cache: dict[str, Known] = {}
        self.by_spelling: dict[str, Known] = {}  # the same entries, by what links call them
        self._cached_bytes = 0
        self._last_id: int = self.value("SELECT max(id) FROM urls") or 0
        self._all_cached = write and not self._last_id

    def make_room(self, *, everything: bool = False) -> None:
        """Call this only while holding no `Known`, or a row could end up with two."""
        if everything or self._cached_bytes > CACHE_BYTES:
            self.cache.clear()
            self.by_spelling.clear()
            self._cached_bytes, self._all_cached = 0, False

    def load(self, urls: list[str]) -> None:
        """Bring into `cache` those of these URLs that have a row."""
        if not self._all_cached and (missing := [url for url in urls if url not in self.cache]):
            self._load("url", missing)

    def find(self, url: str) -> Known | None:
        self.load([url])
        return self.cache.get(url)

    def entry(self, url: str) -> Known:
        """For a URL that has a row. Like `make_room`, only while holding no other `Known`."""
        self.make_room()
        known = self.cache.get(url) or self.find(url)
        assert known
        return known

    def by_ids(self, ids: Iterable[int]) -> dict[int, Known]:
        wanted = list(ids)
        batches = (self._load("id", wanted[at : at + 5000]) for at in range(0, len(wanted), 5000))
        return {known.id: known for batch in batches for known in batch}

    def blank(self, url: str) -> Known:
        """An entry for a new URL, which the caller must `insert`."""
        self._last_id += 1
        return self._keep(Known(self._last_id, url))

    def learn_spellings(self, spellings: dict[str, str]) -> None:
        """Given each one's canonical URL, enter it in `by_spelling`. New ones are `blank`."""
        self.load(list(spellings.values()))
        for spelling, url in spellings.items():
            known = self.cache.get(url) or self.blank(url)
            if spelling == url:
                spelling = known.url  # one string, not two
            else:
                self._cached_bytes += ENTRY_BYTES + len(spelling)
            self.by_spelling[spelling] = known

    def _keep(self, known: Known) -> Known:
        self._cached_bytes += ENTRY_BYTES + 2 * len(known.url)
        self.cache[known.url] = known
        return known

    def _load(self, column: str, keys: list[str] | list[int]) -> list[Known]:
        # One row of JSON, because sqlite3 gives up the GIL for every row that it fetches.
        rows = self.value(
            f"SELECT json_group_array(json_array({_KNOWN_COLUMNS})) FROM urls"
            f" WHERE {column} IN (SELECT value FROM json_each(?))",
            json.dumps(keys),
        )
        return [self.cache.get(row[1]) or self._keep(Known(*row)) for row in json.loads(rows)]
