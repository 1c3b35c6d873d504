"""Runs a command, and turns whatever goes wrong into one line and an exit status."""

import gc
import importlib
import os
import sys
from argparse import Namespace
from typing import NoReturn

from spider.cli.parser import parse
from spider.errors import INTERRUPTED, SpiderError
from spider.wording import tell


def run() -> NoReturn:
    gc.set_threshold(50_000)  # Imports and crawls make many objects, and few cycles.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = main(sys.argv[1:])
    gc.freeze()  # or the interpreter looks through every object once more before it exits
    sys.exit(status)


def main(argv: list[str]) -> int:
    status = 0
    try:
        status = _dispatch(parse(argv))
        sys.stdout.flush()
    except SpiderError as error:
        tell(f"spider: {error}")
        return error.status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as in `spider export DIR | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        tell(
            f"spider: {error.strerror or error}" + (f": {error.filename}" if error.filename else "")
        )
        return 1
    return status


def _dispatch(arguments: Namespace) -> int:
    """Each command is imported only when it is used."""
    if arguments.command in ("crawl", "update", "add", "undo", "demo"):
        module = "crawling"
    elif arguments.command in ("publish", "pack", "markdown"):
        module = "publishing"
    elif arguments.command == "verify":
        module = "verifying"
    elif arguments.command == "login":
        module = "logging_in"
    elif arguments.command == "serve":
        module = "serving"
    elif arguments.command in ("inject", "generate", "fetch", "merge"):
        module = "rounds"
    elif arguments.command in ("completion", "man"):
        module = "manual"
    else:
        module = "viewing"
    command = getattr(importlib.import_module(f"spider.cli.{module}"), arguments.command)
    return int(command(arguments))
