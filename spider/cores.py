"""Which of the processor's cores the command's threads run on.

The GIL lets only one of them run Python at a time, and passing it between cores costs more than a
second core gives. But a process that we start would inherit the limit.
"""

import os
from contextlib import suppress

_given_up: set[int] = set()


def keep_to_one() -> set[int]:
    """For this thread, and those that it starts. Returns the cores that are thereby left free."""
    with suppress(OSError), open("/proc/thread-self/stat") as stat:
        fields_after_name = stat.read().rpartition(")")[2].split()
        _given_up.update(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {int(fields_after_name[36])})  # field 39 in proc(5): processor
    return _given_up - os.sched_getaffinity(0)


def take_all_back() -> None:
    if _given_up:
        os.sched_setaffinity(0, _given_up)
        _given_up.clear()
