"""`spider serve`, with and without --record."""

import signal
from argparse import Namespace
from contextlib import suppress

from spider.cli.crawling import stopping_on_signals
from spider.cli.viewing import opened, tell_of_dropped
from spider.crawler.adding import settings_for_errands
from spider.crawler.crawl import Crawl
from spider.errors import INTERRUPTED, UsageError
from spider.fetch.monitor import Monitor
from spider.views.recording import Recording
from spider.views.serve import MirrorServer
from spider.wording import command, counted, printable, tell


def serve(arguments: Namespace) -> int:
    if arguments.at and arguments.record:
        raise UsageError("--at and --record cannot be used together")
    with opened(arguments, arguments.at) as db:
        if arguments.at:
            tell_of_dropped(db, arguments.at)
        server = MirrorServer(db, arguments.site, arguments.port, _list)
    with server:
        if arguments.record:
            _record(server)
        else:
            _serve(server)
    return INTERRUPTED


def _serve(server: MirrorServer) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        _greet(server, "URLs that the mirror lacks are listed here.")
        server.serve_forever()
    if server.missing.urls:
        tell(f"To add the {counted(len(server.missing.urls), 'missing URL')}, and nothing else:")
        tell(f"  {command('add', server.folder, '--from', server.missing.file)}")


def _record(server: MirrorServer) -> None:
    def on_saved(url: str) -> None:
        tell(f"Saved {url}")

    def on_ready() -> None:
        _greet(server, "What the mirror lacks is fetched and kept. What cannot be is listed here.")

    # A person who gets an error tries again when they like.
    settings = settings_for_errands(server.folder, {"retries": 0})
    crawl = Crawl(settings, Monitor(), Recording(server, on_ready, on_saved))
    with stopping_on_signals(crawl.stop):
        result = crawl.run()
    holds = counted(result.saved, "file")
    tell(f"Fetched {counted(result.fetched, 'URL')}. The mirror holds {holds}.")


def _greet(server: MirrorServer, about_missing: str) -> None:
    tell(
        f"Serving {server.site.origin} at {server.address}{server.site.entry}",
        f"Its sites, search and report: {server.address}/_spider/",
    )
    tell(f"{about_missing} Ctrl-C stops.")


def _list(url: str) -> None:
    with suppress(OSError):
        print(printable(url), flush=True)
