"""`spider serve --record`: the server, as a companion of a crawl that fetches what it lacks."""

from collections.abc import Callable

from spider.crawler.errands import Errand, Errands
from spider.views.serve import MirrorServer


class Recording:
    command = "record"

    def __init__(
        self, server: MirrorServer, on_ready: Callable[[], None], on_saved: Callable[[str], None]
    ) -> None:
        self._server = server
        self._on_ready = on_ready
        self._on_saved = on_saved

    def run(self, errands: Errands) -> None:
        def fetch(errand: Errand) -> None:
            if errands.fetch(errand):
                self._on_saved(errand.url)

        self._server.fetch = fetch
        self._on_ready()
        self._server.serve_forever()

    def stop(self) -> None:
        self._server.shutdown()
