"""The loop: its timers, its inbox and its sockets."""

import linecache
import select
import signal
import socket
import sys
import threading
import time

from spider.engine.loop import Loop
from tests.support.races import interleavings


def test_timers_fire_in_order_unless_cancelled():
    loop, fired, now = Loop(), [], time.monotonic()
    for offset in (-1, -3, -2):
        loop.call_at(now + offset, lambda offset=offset: fired.append(offset))
    loop.call_at(now - 4, lambda: fired.append("cancelled")).cancel()
    loop.call_at(now + 0.01, loop.stop)
    loop.run()
    loop.close()
    assert fired == [-3, -2, -1]


def test_no_post_from_any_thread_is_lost():
    loop, got = Loop(), []

    def take():
        got.append(threading.current_thread())
        if len(got) == 8000:
            loop.stop()

    threads = [
        threading.Thread(target=lambda: [loop.post(take) for _ in range(2000)]) for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    loop.run()
    for thread in threads:
        thread.join()
    loop.close()
    assert set(got) == {threading.current_thread()}


def test_a_socket_unwatched_in_this_turn_gets_no_callback():
    loop, pairs, called = Loop(), [socket.socketpair() for _ in range(2)], []

    def on_ready():
        called.append(1)
        for ours, _ in pairs:
            loop.unwatch(ours.fileno())
        loop.stop()

    for ours, theirs in pairs:
        theirs.send(b"x")
        loop.watch(ours.fileno(), select.EPOLLIN, on_ready)
    loop.run()
    for closable in (loop, *pairs[0], *pairs[1]):
        closable.close()
    assert called == [1]


def test_a_post_at_any_moment_of_another_wakes_the_loop():
    def post(loop):
        loop.post(lambda: called.append(1))

    called = []
    for loop, _ in interleavings(Loop, post, post):
        called.clear()
        # One turn. epoll reports the bell at once, if it has been rung.
        loop.call_at(0, loop.stop)
        loop.run()
        loop.close()
        assert called == [1, 1]


def test_a_signal_that_interrupts_no_sleep_is_not_missed():
    """That is so for one that comes just before `poll`, and for one that goes to another thread."""

    def signal_myself_once_it_sleeps():
        while not is_asleep():
            time.sleep(0.001)
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)

    def is_asleep():
        frame = sys._current_frames()[threading.main_thread().ident]
        return ".poll(" in linecache.getline(frame.f_code.co_filename, frame.f_lineno)

    loop, overslept = Loop(), []
    before = signal.signal(signal.SIGUSR1, lambda *_: loop.stop())
    loop.call_at(time.monotonic() + 20, lambda: overslept.append(True))
    thread = threading.Thread(target=signal_myself_once_it_sleeps)
    loop.call_at(0, thread.start)
    loop.run()
    thread.join()
    loop.close()
    signal.signal(signal.SIGUSR1, before)
    assert (overslept, signal.set_wakeup_fd(-1)) == ([], -1)


def test_a_callers_own_loop_still_hears_of_signals():
    loop, (theirs, their_push) = Loop(), socket.socketpair()
    their_push.setblocking(False)
    theirs.settimeout(20)
    before = signal.signal(signal.SIGUSR1, lambda *_: loop.stop())
    signal.set_wakeup_fd(their_push.fileno())
    loop.call_at(0, lambda: signal.raise_signal(signal.SIGUSR1))
    loop.run()
    signal.signal(signal.SIGUSR1, before)
    assert signal.set_wakeup_fd(-1) == their_push.fileno()
    assert theirs.recv(1) == bytes([signal.SIGUSR1])
    for closable in (loop, theirs, their_push):
        closable.close()


def test_a_timer_that_keeps_setting_itself_does_not_shut_the_sockets_out():
    def again():
        turns.append(1)
        if len(turns) == 1:
            loop.post(loop.stop)
        assert len(turns) < 10
        loop.call_at(0, again)

    loop, turns = Loop(), []
    loop.call_at(0, again)
    loop.run()
    loop.close()
