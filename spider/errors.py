"""The errors that reach a user. Each message names its cause."""

INTERRUPTED = 130  # the exit status after Ctrl-C, as a shell gives it


class SpiderError(Exception):
    """The work could not be done. The command line exits with `status`."""

    status = 1


class UsageError(SpiderError):
    """A flag, a setting or an input file is wrong, and nothing was fetched."""

    status = 2
