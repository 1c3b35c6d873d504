"""Runs the command in a fork of a process that has imported spider, and done nothing else.

The tests run it some 600 times, and most of a short command's time goes to its imports. A fork is
a real process all the same, with the caller's folder and environment, and an exit status.
"""

import itertools
import multiprocessing
import os
import pkgutil
import signal
import sys
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

import spider.cli
from spider.cli import main
from spider.fetch import fetcher

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        *(module.name for module in pkgutil.iter_modules(spider.cli.__path__, "spider.cli.")),
        *("spider.api", "spider.browser.explorer", "playwright.async_api"),
    ]
)


def run_forked(arguments, variables=(), dies_at=None):
    """`dies_at` is the number of the file operation after which it is to be killed."""
    with TemporaryDirectory() as folder:
        outputs = [Path(folder, "stdout"), Path(folder, "stderr")]
        process = _forks.Process(
            target=_be_the_command, args=(arguments, os.environ | dict(variables), outputs, dies_at)
        )
        process.start()
        try:
            process.join()
        finally:
            process.kill()  # The test may have timed out.
        return CompletedProcess(arguments, process.exitcode, *map(Path.read_text, outputs))


def _be_the_command(arguments, environment, outputs, dies_at):
    os.environ.clear()
    os.environ.update(environment)
    for stream, path in zip((sys.stdout, sys.stderr), outputs, strict=True):
        with path.open("w") as file:
            os.dup2(file.fileno(), stream.fileno())
    if dies_at:
        _die_at(dies_at)
    sys.argv = ["spider", *arguments]
    main.run()


def _die_at(moment):
    """That reaches the moments between a file and its row, which a timed kill would hardly hit."""
    count = itertools.count(1)

    def watched(operation):
        def call(*arguments, **options):
            result = operation(*arguments, **options)
            if next(count) >= moment:
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return call

    for name in ("replace", "rename", "unlink", "link"):
        setattr(os, name, watched(getattr(os, name)))
    assert fetcher.CHECKPOINT_EVERY > 0.005  # If it had moved, setting it would do nothing.
    fetcher.CHECKPOINT_EVERY = 0.005  # so that commits fall between the files
