"""Finds a missing lock every time, by trying each moment at which threads could change places."""

import itertools
import sys
import threading

from tests.support.generated import ROOT

SOURCE = str(ROOT / "spider")
# A thread that has not ended by then is taken to be waiting for a lock. If it is only slow, this
# one try shows nothing, so a busy machine cannot make correct code fail.
GRACE = 0.02


def interleavings(make, first, second, *, opcodes=False):
    """Yields `make()` after `first` and `second` have both been called on it, again and again.

    Each time, `first` is stopped one line further on, or one instruction, while `second` runs on
    another thread for as far as it gets. Each comes with both results. Errors are raised.
    """
    for stop_at in itertools.count():
        subject = make()
        results, was_stopped = _interleave(subject, first, second, stop_at, opcodes)
        yield subject, results
        if not was_stopped:
            assert stop_at, "the first call runs none of spider's code"
            return


def _interleave(subject, first, second, stop_at, opcodes):
    results, errors, steps = [None, None], [], itertools.count()

    def call_second():
        try:
            results[1] = second(subject)
        except Exception as error:
            errors.append(error)

    def tracer(frame, event, _):
        if not frame.f_code.co_filename.startswith(SOURCE):
            return None
        frame.f_trace_opcodes = opcodes
        if event == ("opcode" if opcodes else "line") and next(steps) == stop_at:
            other.start()
            other.join(GRACE)
        return tracer

    other, before = threading.Thread(target=call_second), sys.gettrace()
    sys._getframe().f_trace_opcodes = opcodes  # Python 3.12 looks for this before tracing starts
    sys.settrace(tracer)
    try:
        results[0] = first(subject)
    finally:
        sys.settrace(before)
    if not (was_stopped := other.ident is not None):
        other.start()
    other.join()
    if errors:
        raise errors[0]
    return results, was_stopped
