"""HTTP/2, against a scripted server and against nginx."""

import json
import random
from pathlib import Path

import pytest
import trustme
from warcio.archiveiterator import ArchiveIterator

from spider.engine import http2
from tests.support.http2 import (
    DROP,
    END,
    END_WITH_TRAILERS,
    GO_AWAY,
    LATE,
    RESET,
    STALL,
    Mishap,
    with_http2,
)
from tests.support.mirrors import files, records, run, saved
from tests.support.network import tunnel_to
from tests.support.web import Reply, in_turn, page, redirect, web_of

REFUSED_STREAM, HTTP_1_1_REQUIRED = 7, 13
BIG = random.Random(0).randbytes(300_000)


@pytest.fixture
def secure(serve, certify):
    return lambda routes: serve(routes, tls=with_http2(certify("127.0.0.1")))


@pytest.fixture
def crawl(crawl, certify):
    return lambda *sites, **options: crawl(*sites, ca_file="ca.pem", **options)


def versions(site):
    return {request.version for request in site.log}


def fan(count, route):
    paths = [f"/{n}" for n in range(count)]
    return {"/": page(*paths)} | dict.fromkeys(paths, route)


def test_one_connection_gives_the_mirror_that_http1_gives(secure, crawl, out):
    site = secure(web_of(60))
    crawl(site)
    assert (versions(site), site.connections, site.log[0].may_push) == ({"2"}, 1, 0)
    site.log.clear()
    assert crawl(site).changes == {}
    assert {request.status for request in site.requests("/s.css")} == {304}
    site.log.clear()
    crawl(site, out="old", no_http2=True)
    assert (versions(site), files("old")) == ({"1.1"}, files(out))


def test_nginx_which_ends_its_connections_gives_it_too(nginx, crawl, out):
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        pem := Path("site.pem").absolute()
    )
    (root := Path("root").absolute()).mkdir()
    (root / "index.html").write_text(page(*(f"{n}.bin" for n in range(120))))
    for n in range(120):
        (root / f"{n}.bin").write_bytes(BIG[: n * 2000])
    lines = f"root {root}; ssl_certificate {pem}; ssl_certificate_key {pem}; keepalive_requests 25;"
    url = f"https://127.0.0.1:{nginx(lines, 'ssl http2').port}/"
    assert crawl(url, retries=0, warc="a.warc").ok
    crawl(url, out="old", no_http2=True)
    assert (files(out), len(files(out))) == (files("old"), 122)
    with open("a.warc", "rb") as file:
        heads = [
            (each.rec_headers["WARC-Protocol"], each.http_headers)
            for each in ArchiveIterator(file, verify_http=True)
            if each.rec_type == "response"
        ]
    assert {(protocol, head.protocol) for protocol, head in heads} == {("h2", "HTTP/1.1")}


def test_a_file_larger_than_the_windows_comes_whole(secure, crawl, out, monkeypatch):
    monkeypatch.setattr(http2, "STREAM_WINDOW", 20_000)
    monkeypatch.setattr(http2, "CONNECTION_WINDOW", 1)
    site = secure(fan(3, Reply(BIG, type="image/png")))
    assert crawl(site, retries=0).ok
    assert (saved(out, site.url("/2")), versions(site)) == (BIG, {"2"})


@pytest.mark.parametrize(("limit", "per_host", "most"), [(2, None, 2), (100, 3, 3)])
def test_limits_on_requests_in_flight_hold(secure, crawl, limit, per_host, most):
    site = secure(fan(30, Mishap(LATE, "x", seconds=0.02)))
    site.most_streams = limit
    assert crawl(site, retries=0, per_host=per_host).ok
    assert (max(request.in_flight for request in site.log) <= most, site.connections) == (True, 1)


@pytest.mark.parametrize(
    "mishap",
    [
        Mishap(RESET, code=REFUSED_STREAM),
        Mishap(GO_AWAY),
        Mishap(GO_AWAY, "late", seconds=0.1),
        Mishap(DROP),
    ],
    ids=["refused", "unread", "finishing", "closed"],
)
def test_what_the_server_has_not_read_is_tried_again_at_no_cost(secure, crawl, mishap):
    site = secure(fan(20, "x") | {"/9": in_turn(mishap, mishap, "x")})
    assert crawl(site, retries=0).ok
    assert (versions(site), len(site.requests("/9"))) == ({"2"}, 1 if mishap.reply else 3)


def test_one_stream_that_stalls_or_is_too_large_leaves_the_others_alone(secure, crawl, out):
    site = secure(fan(30, Mishap(LATE, "x", seconds=0.2)))
    site.routes["/0"] = Mishap(STALL, Reply(BIG, type="image/png"), after=10)
    site.routes["/1"] = Reply(BIG * 2, type="image/png")
    crawl(site, retries=0, timeout=1, max_size=400_000, per_host=4)
    failed = {path: each.reason for path, each in records(out).items() if not each.path}
    assert failed == {"/0": "no answer for 1 s (--timeout)", "/1": "larger than --max-size"}
    assert site.connections == 1


@pytest.mark.parametrize("what", [END, END_WITH_TRAILERS])
def test_an_answer_that_ends_short_of_its_length_is_not_saved(secure, crawl, out, what):
    whole = Reply(BIG[:1000], type="image/png")
    site = secure({"/": page("/a.png"), "/a.png": in_turn(Mishap(what, whole, after=10), whole)})
    crawl(site)
    assert saved(out, site.url("/a.png")) == BIG[:1000]


def test_a_new_connection_may_allow_fewer_streams_than_the_last(secure, crawl):
    def tighten(request):
        site.most_streams = 1
        return Mishap(DROP)

    site = secure(fan(30, Mishap(LATE, "x", seconds=0.02)) | {"/9": in_turn(tighten, "x")})
    assert crawl(site, retries=0).ok
    assert (versions(site), site.connections) == ({"2"}, 2)


@pytest.mark.parametrize("what", [RESET, DROP])
def test_a_download_that_breaks_off_is_continued(secure, crawl, out, what):
    version = {"ETag": '"1"'}
    rest = Reply(BIG[100_000:], 206, version | {"Content-Range": "bytes 100000-299999/300000"})
    half = Mishap(what, Reply(BIG, headers=version), after=100_000)
    site = secure({"/": page("/a.bin"), "/a.bin": in_turn(half, rest)})
    crawl(site)
    assert (saved(out, site.url("/a.bin")), site.requests("/a.bin")[-1].headers["range"]) == (
        BIG,
        "bytes=100000-",
    )


@pytest.mark.parametrize(
    "greeting", [b"HTTP/1.1 400 Bad Request\r\n\r\n", b"", b"\0\0\1\4\0\0\0\0\0x"]
)
def test_a_server_that_cannot_speak_it_is_asked_in_http1(secure, crawl, greeting):
    site = secure(web_of(20))
    site.greeting = greeting
    assert (crawl(site, retries=0, timeout=1).saved, site.connections <= 5) == (23, True)


@pytest.mark.parametrize("code", [1, REFUSED_STREAM, HTTP_1_1_REQUIRED])
def test_so_is_one_that_resets_every_stream(secure, crawl, code):
    site = secure(
        {"*": lambda request: Mishap(RESET, code=code) if request.version == "2" else "x"}
    )
    assert crawl(site, retries=0).ok


def test_and_a_url_that_fails_only_over_http2(secure, crawl, out):
    def picky(request):
        return Mishap(RESET) if request.version == "2" else "at last"

    site = secure({"/": page("/picky"), "/picky": picky})
    assert (crawl(site).ok, saved(out, site.url("/picky"))) == (True, b"at last")


def test_cookies_headers_and_the_rate_limit(secure, crawl, out):
    site = secure(
        {"/": redirect("/in", **{"Set-Cookie": "a=1"}), "/in": Reply(BIG, type="image/png")}
    )
    result = crawl(site, header=["X-Key: k", "Connection: close"], limit_rate=250_000, timeout=0.9)
    sent = site.requests("/in")[0].headers
    assert (sent["cookie"], sent["x-key"], sent[":authority"]) == ("a=1", "k", site.host)
    assert (result.ok, result.seconds > 0.9, versions(site)) == (True, True, {"2"})


def test_through_a_proxy(serve, certify, crawl):
    site = serve(web_of(9), tls=with_http2(certify("s.test")))
    proxy = serve({"s.test:443": tunnel_to(site)})
    assert crawl("https://s.test/", proxy=proxy.url()).saved == 12
    assert (versions(site), len(proxy.log)) == ({"2"}, 1)


def test_rounds_and_the_timeline(secure, crawl, out):
    site = secure(fan(8, Mishap(LATE, "x", seconds=0.2)))
    crawl(site, trace="trace.json", no_guess=True)
    streams = [
        event for event in json.loads(Path("trace.json").read_text()) if event["name"] == "STREAM"
    ]
    assert (len(streams), len({event["tid"] for event in streams}) > 1) == (10, True)
    crawl(site, out="rounds", max_pages=1)
    [segment] = run("generate", "rounds", "--ca-file", "ca.pem").stdout.split()
    assert run("fetch", segment).returncode == run("merge", "rounds", segment).returncode == 0
    assert (files("rounds"), versions(site)) == (files(out), {"2"})


@pytest.mark.parametrize("seed", range(3))
def test_a_storm_changes_nothing_in_the_mirror(secure, crawl, out, seed):
    calm, dice = web_of(80), random.Random(seed)
    site = secure(calm)
    crawl(site, out="calm")

    def stormy(request):
        reply = calm.get(request.path, Reply("missing", 404))
        if request.version != "2" or dice.random() > 0.25:
            return reply
        cut = [Mishap(what, reply, after=3) for what in (RESET, DROP, STALL)]
        unread = [Mishap(RESET, code=REFUSED_STREAM), Mishap(GO_AWAY), Mishap(DROP)]
        return dice.choice([*cut, *unread, Mishap(RESET), Mishap(GO_AWAY, reply)])

    site.routes, site.log = {"*": stormy}, []
    assert crawl(site, timeout=1, retries=8).ok
    assert files(out) == files("calm")
    assert sum(request.version == "2" for request in site.log) > 80


def test_a_stream_that_awaits_its_turn_on_a_busy_connection_is_not_silent(secure, crawl):
    """The last answer comes after twice the timeout, and the line is never quiet for long."""
    turns = [Mishap(LATE, Reply(BIG[:2000], type="image/png"), seconds=n / 5) for n in range(11)]
    site = secure({"/": page(*(f"/{n}.png" for n in range(11)))})
    site.routes |= {f"/{n}.png": turn for n, turn in enumerate(turns)}
    assert crawl(site, timeout=1, retries=0, per_host=16).saved == 12


@pytest.mark.parametrize("type", [0x0C, 0x10, 0x77], ids=["origin", "priority", "unknown"])
def test_a_frame_of_no_use_to_us_is_ignored(secure, crawl, type):
    site = secure(fan(3, "x"))
    payload = b"\0\x13https://example.org" if type == 0x0C else b"\0\0\0\1u=3"
    site.after_settings = len(payload).to_bytes(3) + bytes([type]) + bytes(5) + payload
    assert (crawl(site, retries=0).ok, versions(site), site.connections) == (True, {"2"}, 1)


@pytest.mark.parametrize("no_http2", [False, True])
def test_a_misdirected_request_is_tried_on_another_connection(secure, crawl, no_http2):
    site = secure({"/": page("/a"), "/a": in_turn(Reply("", 421), "here")})
    assert crawl(site, retries=0, per_host=1, no_http2=no_http2).saved == 2
    assert len({request.connection for request in site.requests("/a")}) == 2
