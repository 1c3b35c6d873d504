"""The four steps of a round."""

from argparse import Namespace

from spider.cli.closing import closing_lines
from spider.cli.crawling import stopping_on_signals
from spider.cli.display import open_display
from spider.cli.parser import flags_of
from spider.config.load import load_settings
from spider.config.options import Settings
from spider.db.database import Database, explaining_disk_errors
from spider.errors import INTERRUPTED, UsageError
from spider.rounds import generate as generating
from spider.rounds import merge as merging
from spider.rounds.fetch import SegmentFetch
from spider.wording import counted, tell


def inject(arguments: Namespace) -> int:
    flags = flags_of(arguments) | {"out": arguments.folder, "seeds": arguments.file}
    settings = _settings(flags, arguments.config)
    new, others = generating.inject(settings)
    if not settings.quiet:
        tell(f"Added {counted(new, 'seed')}; {others:,} known already or filtered out.")
    return 0


def generate(arguments: Namespace) -> int:
    settings = _settings(flags_of(arguments) | {"out": arguments.folder}, arguments.config)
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
    return INTERRUPTED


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


def _settings(flags: dict[str, object], config: str | None) -> Settings:
    settings = load_settings(flags, config, tell)
    if settings.dry_run:
        raise UsageError("only `crawl` and `update` have a dry run")
    return settings
