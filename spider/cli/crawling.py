"""The commands that change a mirror: `crawl`, `update`, `add`, `undo` and `demo`."""

import gc
import os
import resource
import signal
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from spider import cores
from spider.cli.closing import closing_lines
from spider.cli.display import open_display
from spider.cli.parser import flags_of
from spider.config.load import load_settings, read_config, settings_from, without_rivals
from spider.config.options import OPTIONS, Settings
from spider.config.seeds import read_seeds
from spider.crawler.crawl import Crawl
from spider.crawler.remembered import DEMO_URL, settings_for_update
from spider.db import documents
from spider.errors import INTERRUPTED, UsageError
from spider.fetch import helper
from spider.launch import draw_timeline, new_crawl
from spider.wording import command, counted, show, tell


def crawl(arguments: Namespace) -> int:
    settings = load_settings(flags_of(arguments), arguments.config, tell)
    if arguments.or_demo and not (settings.url or settings.seeds):
        return _demo(settings, 0.0)
    return _mirror(settings)


def update(arguments: Namespace) -> int:
    """A spider.conf that is not named may be for some other site."""
    from_file = read_config(arguments.config) if arguments.config else {}
    flags = flags_of(arguments)
    return _mirror(settings_for_update(arguments.folder, without_rivals(from_file, flags) | flags))


def add(arguments: Namespace) -> int:
    from spider.crawler.adding import Adding, settings_for_errands
    from spider.verify.adding import Wanted

    flags = flags_of(arguments)
    named = [seed.url for seed in read_seeds(flags.pop("url", []), None)]
    if not (named or arguments.file):
        raise UsageError("name some URLs to add, or a list of them with --from FILE")
    settings = settings_for_errands(arguments.folder, flags)
    wanted = Wanted(arguments.folder, named, arguments.file)
    saved, lacking = list[str](), dict[str, str]()
    while urls := wanted.next_urls():
        adding = Adding(urls)
        with open_display(quiet=False) as display:
            job = Crawl(settings, display, adding)
            with stopping_on_signals(job.stop):
                is_interrupted = job.run().interrupted
        saved, lacking = saved + adding.result.saved, lacking | adding.result.lacking
        if is_interrupted:
            break
    tell(*(f"Could not add {url}: {why}" for url, why in lacking.items()))
    if wanted.left_alone:
        count, example = counted(len(wanted.left_alone), "URL"), wanted.left_alone[0]
        tell(f"Left {count} alone, as actions, forms or services, such as {example[:200]}")
    if saved or lacking:
        tell(f"The mirror holds {len(saved):,} of the {counted(len(saved) + len(lacking), 'URL')}.")
    else:
        tell("There was nothing to add.")
    return INTERRUPTED if urls else int(bool(lacking))


def undo(arguments: Namespace) -> int:
    from spider.crawler.undo import undo as put_back
    from spider.views.history import describe_changes

    result = put_back(arguments.folder, arguments.to)
    how = "as near as can be to how" if result.inexact else "as"
    tell(f"The mirror is {how} it was after run {result.to}: {describe_changes(result.changes)}.")
    if result.changes:
        back = command("undo", arguments.folder, "--to", str(result.run - 1))
        tell(f"This was run {result.run}, and {back} takes it back.")
    if result.displaced:
        files = counted(len(result.displaced), "changed file")
        tell(
            f"Warning: spider moved {files} out of its way. The first is now {result.displaced[0]}."
        )
    if result.inexact:
        urls = counted(result.inexact, "URL")
        tell(f"Warning: for {urls}, that version is no longer kept, so a later one stands in.")
    return 0


def demo(arguments: Namespace) -> int:
    """A spider.conf that is not named is for some other site."""
    flags, config = flags_of(arguments), arguments.config
    settings = load_settings(flags, config, tell) if config else settings_from({}, flags)
    return _demo(settings, arguments.latency)


def _demo(settings: Settings, latency: float) -> int:
    from spider.demo import serving

    # The server's port changes. Reached as a proxy, the site keeps one name, and so one folder.
    with serving(latency) as address:
        return _mirror(replace(settings, url=[DEMO_URL], seeds=None, proxy=address))


def _mirror(settings: Settings) -> int:
    _tune_process(settings)
    with _sharing_out_cores(settings), open_display(settings.quiet, settings.verbose) as display:
        job = new_crawl(settings, display)
        with stopping_on_signals(job.stop):
            result = job.run()
    show(*result.would_save or ())
    limits = [OPTIONS[name].flag for name in ("max_pages", "quota") if getattr(settings, name)]
    how_to_go_on = f"stopped at {' or '.join(limits) or '--max-pages'}; run it again for more"
    tell(*closing_lines(result, quiet=settings.quiet, how_to_go_on=how_to_go_on))
    timeline = draw_timeline(settings)
    if timeline and not settings.quiet:
        tell(f"Timeline: {timeline}")
    return result.exit_status


@contextmanager
def stopping_on_signals(stop: Callable[[], None]) -> Iterator[None]:
    """The first signal ends the run in good order, and the second at once. Both can be resumed."""

    def first(*_: object) -> None:
        for number in before:
            signal.signal(number, lambda *_: os._exit(INTERRUPTED))
        stop()

    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    for number in before:
        signal.signal(number, first)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _tune_process(settings: Settings) -> None:
    """These reach the whole process, so only the command does them, and not the API."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * (settings.connections + settings.workers) + 128
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(wanted, hard)), hard))
    gc.freeze()


@contextmanager
def _sharing_out_cores(settings: Settings) -> Iterator[None]:
    spare = set() if settings.plugin or settings.cluster else cores.keep_to_one()
    try:
        with helper.running_on(spare, settings.workers, documents.data_for):
            yield
    finally:
        cores.take_all_back()
