"""Judges a repair against the files on disk, since its new crawl db has no copies to compare with.

It asks for a sample of the pages before anything is saved. A parked domain's front page would link
to none of them, so the crawl itself could not tell.

The caller holds the crawl db's lock, and no other fetcher runs meanwhile.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from spider.content import encoding, types
from spider.content.links import Kind
from spider.content.urls import host_of, normalize, origin_of, www_twin
from spider.crawler.damage import now_says
from spider.db.database import state_path
from spider.fetch.asking import Asker
from spider.mirror import names
from spider.mirror.store import Store
from spider.policy.changes import TextChange
from spider.policy.disaster import Damage, Finding
from spider.policy.scope import Scope, Sighting

SAMPLE, MOST_CONSIDERED = 30, 5000
MOVED_FOR_GOOD = (301, 308)
_SAVED_IN_LOG = re.compile(r" (https?://\S+) saved$")


class RepairCheck:
    def __init__(self, store: Store, scope: Scope) -> None:
        self._store, self._scope = store, scope

    def disasters(self, seeds: list[str], asker: Asker) -> Iterator[tuple[str, Finding]]:
        logged = list(self._logged())
        for origin in sorted(set(map(origin_of, seeds))):
            host = host_of(f"{origin}/")
            known = self._sample(host, [*seeds, *logged])
            is_sure = len(known) > 1
            files = known if is_sure else self._sample(host, [*known, *self._guessed(origin)])
            answers = asker.ask(list(files), as_visitor=False)
            texts = {url: self._change(url, files[url], answers[url].text) for url in answers}
            # A site whose front page is well may have dropped any number of pages.
            front = next(iter(files), "")
            counts_gone = is_sure and front in texts and texts[front].loses_text
            damage = Damage("pages", len(answers))
            for id, (url, answer) in enumerate(answers.items()):
                if answer.traits and texts[url].may_be_ruin:
                    damage.note_text(id, texts[url], now_says(url, texts[url].news))
                elif not answer.traits and counts_gone and answer.status not in MOVED_FOR_GOOD:
                    damage.note_gone(id, f"{url} answers with HTTP {answer.status}")
            if finding := damage.disaster(range(len(answers))):
                yield host, Finding(finding.what, finding.example)

    def _change(self, url: str, name: str, page: str) -> TextChange:
        data = Path(self._store.path(name)).read_bytes()
        return TextChange(
            url, data.decode(encoding.codec_of(data, "", types.HTML), "replace"), page
        )

    def _sample(self, host: str, urls: list[str]) -> dict[str, str]:
        """The first page and some from all over the site: the names of their files, by URL."""
        by_name: dict[str, str] = {}
        for url in (url for url in urls if host_of(url) in (host, www_twin(host))):
            name = names.name_for(url, types.HTML, native=self._store.native)
            # The seeds' folders are not known yet, and a frame may lie in any.
            is_wanted = self._scope.wants(Sighting(url, Kind.FRAME))
            if is_wanted and os.path.isfile(self._store.path(name)):
                by_name.setdefault(name, url)
        step = max(len(by_name) // SAMPLE, 1)
        return {url: name for name, url in list(by_name.items())[::step][:SAMPLE]}

    def _logged(self) -> Iterator[str]:
        for log in ("crawl.log", "crawl.log.1"):
            with (
                suppress(OSError),
                open(state_path(self._store.folder, log), errors="replace") as lines,
            ):
                found = filter(None, map(_SAVED_IN_LOG.search, islice(lines, MOST_CONSIDERED)))
                yield from filter(None, (normalize(match[1]) for match in found))

    def _guessed(self, origin: str) -> Iterator[str]:
        """`about.html` may have been `/about`. A site that answers every path alike takes both."""
        top = Path(self._store.path(names.host_folder(host_of(f"{origin}/"))))
        for file in sorted(islice(top.rglob("*.html"), MOST_CONSIDERED)):
            path = quote(os.fsencode(file.relative_to(top)), safe="/%")
            if url := normalize(f"{origin}/{path.removesuffix('index.html')}"):
                yield url
