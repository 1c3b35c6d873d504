"""The four steps of a round."""

from argparse import Namespace

from spider.cli.closing import closing_lines
from spider.cli.crawling import stopping_on_signals
from spider.cli.display import open_display
from spider.cli.parser import flags_of
from spider.config.load import load_settings
from spider.db.database import Database, explaining_disk_errors
from spider.rounds import generate as generating
from spider.rounds import merge as merging
from spider.rounds.fetch import SegmentFetch
from spider.wording import counted, tell


def inject(arguments: Namespace) -> int:
    flags = flags_of(arguments) | {"out": arguments.folder, "seeds": arguments.file}
    settings = load_settings(flags, arguments.config, tell)
    new, others = generating.inject(settings)
    if not settings.quiet:
        tell(f"Added {counted(new, 'seed')}; {others:,} known already or filtered out.")
    return 0


def generate(arguments: Namespace) -> int:
    settings = load_settings(
        flags_of(arguments) | {"out": arguments.folder}, arguments.config, tell
    )
    _require_mirror(arguments.folder)
    with open_display(settings.quiet) as display:
        sizes = arguments.top, arguments.parts, arguments.host_top
        folders = generating.generate(settings, display, *sizes, arguments.lease)
    for folder in folders:
        print(folder)
    return 0


def fetch(arguments: Namespace) -> int:
    with open_display(getattr(arguments, "quiet", False)) as display:
        job = SegmentFetch(arguments.segment, display)
        with stopping_on_signals(job.stop):
            if job.run():
                return 0
    tell("Interrupted. The same command fetches the segment again.")
    return 130


def merge(arguments: Namespace) -> int:
    quiet = getattr(arguments, "quiet", False)
    _require_mirror(arguments.folder)
    with open_display(quiet) as display:
        result = merging.merge(arguments.folder, arguments.segments, display)
    tell(
        *closing_lines(
            result,
            quiet=quiet,
            how_to_go_on="delete the merged segments, and `spider generate` the next",
        )
    )
    return result.exit_status


def _require_mirror(folder: str) -> None:
    with explaining_disk_errors(folder):
        Database(folder).close()
