"""The list of what browsers have asked `spider serve` for in vain, which `spider add` can take."""

import threading
from collections.abc import Callable
from contextlib import suppress

from spider.db.crawldb import CrawlDb
from spider.db.database import state_path
from spider.wording import tell

MOST_MISSING = 10_000


class Missing:
    """The server's threads share it. `_lock` guards its sets and its file."""

    def __init__(self, folder: str, on_missing: Callable[[str], None] | None) -> None:
        """Without `on_missing`, nothing is noted."""
        self.file = state_path(folder, "missing.txt")
        self.urls: set[str] = set()  # those that this server was asked for
        self._on_missing = on_missing
        self._lock = threading.Lock()
        self._listed: set[str] | None = None
        self._doubtful: set[str] = set()

    def note(self, db: CrawlDb, url: str) -> None:
        with self._lock:
            if not self._on_missing or url in self.urls or len(self.urls) >= MOST_MISSING:
                return
            self.urls.add(url)
            with suppress(OSError):
                if self._listed is None:
                    self._listed = self._without_what_was_tried(db)
                if url not in self._listed:
                    with open(self.file, "a") as file:
                        file.write(f"{url}\n")
            self._on_missing(url)

    def note_doubtful(self, url: str) -> None:
        with self._lock:
            is_new = url not in self._doubtful and len(self._doubtful) < MOST_MISSING
            if self._on_missing and is_new:
                self._doubtful.add(url)
                tell(f"Missing, but not listed, since asking for it may set something: {url}")

    def _without_what_was_tried(self, db: CrawlDb) -> set[str]:
        """What an earlier server has listed stays, until the site has been asked for it."""
        with open(self.file, "a+", errors="replace") as file:
            file.seek(0)
            listed = dict.fromkeys(file.read().split())
            kept = [url for url in listed if not ((known := db.find(url)) and known.fetched)]
            file.truncate(0)
            file.writelines(f"{url}\n" for url in kept)
        return set(kept)
