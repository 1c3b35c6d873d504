"""The loop, the pool, and HTTP without a socket."""

import gzip
import select
import socket
import threading
import time
import zlib

import brotli
import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spider.engine.decoding import decode
from spider.engine.exchange import Exchange
from spider.engine.limits import Limits
from spider.engine.loop import Loop
from spider.engine.messages import Fault, FetchError, Origin, Request, Response
from spider.engine.network import is_public
from spider.engine.pool import WorkerPool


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


def test_workers_run_side_by_side_and_outlive_an_error():
    errors, together = [], threading.Barrier(4)
    pool = WorkerPool("worker", 3, errors.append)
    pool.submit("bad", lambda: 1 / 0)
    for _ in range(3):
        pool.submit("good", together.wait)
    together.wait(timeout=30)
    pool.close()
    assert [type(error) for error in errors] == [ZeroDivisionError]


def receive(wire, step=10**9):
    request = Request("http://a/", Origin("http", "a", 80), "/", [("Host", "a")])
    exchange = Exchange(h11.Connection(h11.CLIENT), Response(request, 0))
    exchange.request_bytes()
    for piece in [*(wire[at : at + step] for at in range(0, len(wire), step)), b""]:
        if exchange.receive(piece):
            return exchange.response.status, exchange.response.body.open().read()
    raise AssertionError("the server has closed, so there must be an answer or an error")


OK, CHUNKED = b"HTTP/1.1 200 OK\r\n", b"2\r\nhi\r\n0\r\n\r\n"


@pytest.mark.parametrize("step", [1, 7, 10**9])
@pytest.mark.parametrize(
    "wire",
    [
        OK + b"Content-Length : 2\r\nBad Name: x\r\nno colon\r\n: empty\r\nNul: a\0b\r\n\r\nhi",
        b"\r\n\r\nhttp/1.1  200\nContent-Length: 2, 2\n\nhi",
        b"HTTP/2 200\r\nContent-Length:\r\n 2\r\n\r\nhi",
        OK + b"\rContent-Length: 2\r\n\r\nhi there",
        OK + b"Content-Length: -1\r\n\r\nhi",
        OK + b"Content-Length:\r\n\r\nhi",
        OK + b"Transfer-Encoding: chunked\r\nTransfer-Encoding: Chunked\r\n\r\n" + CHUNKED,
        OK + b"Transfer-Encoding: identity\r\n\r\nhi",
        OK + b"Content-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n" + CHUNKED,
        OK + b"Transfer-Encoding: chunked\r\n\r\n1 ;x=y\nh\n1\ni\n0\nBad trailer\n\n",
        b"HTTP/1.1 103 Hints\r\nLink: x\r\n\r\nHTTP/1.1 100 Go\r\n\r\n" + OK + b"\r\nhi",
    ],
)
def test_what_browsers_accept_is_accepted(wire, step):
    assert receive(wire, step) == (200, b"hi")


def test_a_page_without_a_head_is_accepted():
    assert receive(b"<p>old") == (200, b"<p>old")


@pytest.mark.parametrize(
    ("wire", "fault"),
    [
        (OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nhi", Fault.PROTOCOL),
        (b"SSH-2.0-OpenSSH\r\n\r\n", Fault.PROTOCOL),
        (OK + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", Fault.PROTOCOL),
        (OK + b"Content-Length: 3\r\n\r\nhi", Fault.LOST),
        (OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n", Fault.LOST),
        (
            b"HTTP/1.1 206 Part\r\nContent-Range: bytes 0-1/9\r\nContent-Length: 2\r\n\r\nhi",
            Fault.LOST,
        ),
        (OK + b"X: " + b"y" * 300_000 + b"\r\n\r\n", Fault.TOO_LARGE),
        (b"HTTP/1.1 100 Go\r\n\r\n" * 20_000, Fault.TOO_LARGE),
    ],
    ids=range(8),
)
def test_what_cannot_be_trusted_is_refused(wire, fault):
    with pytest.raises(FetchError) as caught:
        receive(wire, 4096)
    assert caught.value.fault is fault


FRAGMENTS = [
    OK,
    b"\r\n",
    b"\n",
    b":",
    b" ",
    b"Content-Length",
    b"Transfer-Encoding: chunked",
    b"2",
    b"0",
    b"hi",
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=3), max_size=25), st.integers(1, 9))
def test_any_bytes_give_one_outcome_however_they_are_cut(fragments, step):
    def outcome(step):
        try:
            return receive(OK + b"".join(fragments), step)
        except FetchError:
            return "refused"

    whole, cut = outcome(10**9), outcome(step)
    assert (
        whole == cut or whole == "refused"
    )  # rubbish after the end is seen only if it comes along


CODINGS = [
    ("gzip", gzip.compress),
    ("gzip", lambda data: gzip.compress(data[:5]) + gzip.compress(data[5:]) + b"\0\0"),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", brotli.compress),
    ("gzip,br", lambda data: brotli.compress(gzip.compress(data))),
    ("utf-8", bytes),
]


@given(
    st.sampled_from(CODINGS),
    st.binary(max_size=200),
    st.sampled_from([1, 5000]),
    st.integers(1, 300),
)
def test_decoding_undoes_encoding(coding, data, repeat, step):
    packed = coding[1](data * repeat)
    step *= 1 + len(packed) // 5000
    pieces = [packed[at : at + step] for at in range(0, len(packed), step)]
    assert b"".join(decode(pieces, coding[0])) == data * repeat


@pytest.mark.parametrize(("name", "pack"), [CODINGS[0], CODINGS[2], CODINGS[4]])
def test_decoding_is_bounded_and_notices_a_cut(name, pack):
    packed = pack(bytes(5_000_000))
    assert max(map(len, decode([packed], name))) < 1_000_000
    with pytest.raises(FetchError):
        list(decode([packed[:-3]], name))


def test_the_rate_limit_charges_each_byte():
    limits = Limits(tls=None, rate=1000)
    assert limits.pause_after(100, now=50) == pytest.approx(0)
    assert limits.pause_after(2000, now=50) == pytest.approx(2)
    assert limits.pause_after(500, now=52) == pytest.approx(0.5)


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "169.254.169.254",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "::1",
        "::",
        "fe80::1",
        "fd00::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:7f00:1::",
    ],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


def test_addresses_that_are_public():
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34"]))
