"""`python -m tests.support.dying N ARGUMENT...` runs spider, and kills it at file operation N.

That reaches the moments between a file and its row, which a timed kill would hardly ever hit.
"""

import itertools
import os
import signal
import sys

from spider.cli.main import main
from spider.fetch import fetcher


def die_at(moment):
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


if __name__ == "__main__":
    assert fetcher.CHECKPOINT_EVERY > 0.005  # If it had moved, setting it would do nothing.
    fetcher.CHECKPOINT_EVERY = 0.005  # so that commits fall between the files
    die_at(int(sys.argv[1]))
    sys.exit(main(sys.argv[2:]))
