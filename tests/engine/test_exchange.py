"""HTTP without a socket."""

import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spider.engine.exchange import Exchange
from spider.engine.messages import Fault, FetchError, Origin, Request, Response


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


@pytest.mark.parametrize(
    ("slip", "is_repaired"), [(b"", False), (b"Space : before the colon\r\n", True)]
)
def test_h11_reads_the_head_as_it_was_sent_unless_it_refuses_that(monkeypatch, slip, is_repaired):
    given, receive_data = [], h11.Connection.receive_data
    monkeypatch.setattr(
        h11.Connection,
        "receive_data",
        lambda http, data: given.append(data) or receive_data(http, data),
    )
    head = OK + b"X-Folded: a\r\n b\r\nServer: caf\xe9\r\n" + slip + b"content-length: 2\r\n\r\n"
    assert receive(head + b"hi") == (200, b"hi")
    assert given[0] == head
    assert len(given) == (3 if is_repaired else 2)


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
        (OK + b"X: " + b"y" * 300_000 + b"\r\n\r\n", Fault.PROTOCOL),
        (b"HTTP/1.1 100 Go\r\n\r\n" * 20_000, Fault.PROTOCOL),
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
