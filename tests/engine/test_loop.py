"""The loop: its timers, its inbox and its sockets."""

import select
import socket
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
