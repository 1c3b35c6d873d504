"""Real sockets: TLS, DNS, proxies, credentials, failures and limits."""

import gzip
import json
import os
import random
import threading
from pathlib import Path

import brotli
import pytest

from spider.engine import resolver
from spider.fetch import payload, requests
from tests.support.mirrors import files, followed, holders_of, record, records, run, saved
from tests.support.network import closed_port, tunnel_to
from tests.support.web import CLOSE, HANG, RESET, Reply, in_turn, page, raw, redirect

BIG = random.Random(1).randbytes(700_000)


def test_connections_are_kept_and_used_in_parallel(serve, crawl):
    together = threading.Barrier(4)
    pages = {f"/{n}": lambda _: together.wait(30) is None or "ok" for n in range(12)}
    site = serve({"/": page("/a"), "/a": page(*pages)} | pages)
    assert crawl(site).ok
    assert (site.peak, site.connections) == (4, 4)


def test_a_kept_connection_that_the_server_dropped_costs_no_try(serve, crawl):
    site = serve({"/": in_turn(raw(CLOSE), "ok")})
    assert crawl(site, retries=0).ok


def test_compressed_bodies_are_saved_plain_but_an_archive_stays_gzip(serve, crawl, out):
    archive, gzipped = gzip.compress(BIG), {"Content-Encoding": "gzip"}
    routes = {
        "/br.bin": Reply(brotli.compress(BIG, quality=1), headers={"Content-Encoding": "br"}),
        "/gz.bin": Reply(archive, headers=gzipped),
        "/a.tar.gz": Reply(archive, headers=gzipped, type="application/x-tar"),
        "/twice.tgz": Reply(gzip.compress(archive), headers=gzipped, type="application/gzip"),
    }
    site = serve({"/": page(*routes)} | routes)
    assert crawl(site).ok
    assert followed(out, site.url()) == [BIG, BIG, archive, archive]
    assert list(out.glob(".spider/spool/*")) == []


def test_tls_is_verified_by_name(serve, crawl, certify, name_server, out):
    context, names = certify("9a.test"), []
    context.sni_callback = lambda _socket, name, _context: names.append(name)
    site = serve({"/": page("/big.bin"), "/big.bin": BIG}, tls=context)
    dns = name_server({"9a.test": ["127.0.0.1"], "wrong.test": ["127.0.0.1"]})
    assert crawl(site.url(host="9a.test"), ca_file="ca.pem", nameserver=dns.address).ok
    assert (saved(out, site.url("/big.bin", "9a.test")), set(names)) == (BIG, {"9a.test"})
    site.log.clear()
    for host, ca_file in (("wrong.test", "ca.pem"), ("9a.test", None)):
        result = crawl(site.url(host=host), ca_file=ca_file, nameserver=dns.address, out=host)
        assert "certificate" in "".join(result.lost_seeds.values())
    assert site.log == []


def test_a_name_is_asked_for_once_and_a_dead_address_is_passed_over(serve, crawl, name_server):
    pages = {f"/{n}": raw(b"HTTP/1.0 200 OK\r\n\r\nok", CLOSE) for n in range(9)}
    site = serve({"/": page(*pages)} | pages)
    dns = name_server({"a.test": ["127.0.0.9", "127.0.0.1"]})
    assert crawl(site.url(host="a.test"), nameserver=dns.address, retries=0).saved == 10
    assert dns.asked == ["a.test"]


def test_a_name_is_asked_for_again_after_its_ttl(serve, crawl, name_server):
    site = serve({"*": raw(b"HTTP/1.0 404 No\r\n\r\n", CLOSE)})
    dns = name_server({"a.test": ["127.0.0.1"]}, ttl=0)
    crawl(site.url(host="a.test"), nameserver=dns.address)
    assert dns.asked == ["a.test", "a.test"]


def test_names_that_need_no_name_server(serve, crawl, name_server, monkeypatch):
    Path("hosts").write_text("127.0.0.1 other Listed.test # note\n")
    monkeypatch.setattr(resolver, "HOSTS_FILE", "hosts")
    site, dns = serve({"/": "ok"}), name_server({})
    seeds = [site.url(host=host) for host in ("listed.test", "localhost", "unknown.test")]
    result = crawl(*seeds, nameserver=dns.address, retries=0)
    assert (result.saved, list(result.lost_seeds)) == (2, [seeds[2]])
    assert "no such host name" in result.lost_seeds[seeds[2]]


def test_an_ipv6_literal(serve, crawl):
    try:
        site = serve({"/": "ok"}, "::1")
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    assert crawl(site).saved == 1


def test_a_proxy_for_http_and_https(serve, crawl, certify, monkeypatch):
    secure, direct = serve({"/": "secure"}, tls=certify("s.test")), serve({"/": "direct"})
    proxy = serve({"http://p.test/": "plain", "s.test:443": tunnel_to(secure)})
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://u:p@{proxy.host}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert crawl("http://p.test/", "https://s.test/", direct, ca_file="ca.pem").saved == 3
    assert {request.headers["proxy-authorization"] for request in proxy.log} == {"Basic dTpw"}
    assert not any("proxy-authorization" in request.headers for request in secure.log + direct.log)


def test_http_and_https_links_are_one_site_and_a_seed_may_move_to_its_twin(
    serve, crawl, certify, out
):
    routes = {"/": page("http://www.s.test/a"), "/a": "a"}
    secure = serve(routes, tls=certify("www.s.test"))
    proxy = serve(
        {"http://s.test/": redirect("https://www.s.test/"), "www.s.test:443": tunnel_to(secure)}
    )
    assert crawl("http://s.test/", proxy=proxy.url(), ca_file="ca.pem").ok
    assert followed(out, "https://www.s.test/") == [b"a"]


def test_a_private_address_is_refused_once_the_site_is_known_to_be_public(
    serve, crawl, out, monkeypatch
):
    inside = serve({"*": "secret"}, "127.0.0.2")
    site = serve({"/": f"<img src={inside.url('/a.png')}>"})
    monkeypatch.setattr(requests, "is_public", lambda address: True)
    monkeypatch.setattr("spider.engine.client.is_public", lambda address: address == site.address)
    assert crawl(site, external_assets=True).ok
    assert inside.connections == 0
    assert "private address" in record(out, inside.url("/a.png")).reason


def test_credentials_reach_only_their_host_and_no_readable_file(serve, out):
    other = serve({"/a.png": b"a"}, "127.0.0.2")
    home = page(
        "/logout",
        "/item?do=deleteItem",
        text=f"<img src={other.url('/a.png')}><img src=/delete.png>",
    )
    site = serve({"/": Reply(home, headers={"Set-Cookie": "set=secret3"}), "/delete.png": b"icon"})
    Path("jar").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tgiven\tsecret2\n")
    seed = site.url().replace("//", "//me:secret0@")
    options = [
        "--header",
        "X-Key: secret1",
        "--cookies",
        "jar",
        "--warc",
        out / "a.warc",
        "--trace",
        out / "t.json",
    ]
    said = run(seed, "--out", out, "--external-assets", "--verbose", *options).stderr
    assert set(site.paths()) == {"/", "/delete.png"}
    sent = site.requests("/delete.png")[0].headers
    assert (sent["authorization"], sent["x-key"]) == ("Basic bWU6c2VjcmV0MA==", "secret1")
    assert sorted(sent["cookie"].split("; ")) == ["given=secret2", "set=secret3"]
    said += (
        run("export", out).stdout
        + run("report", out).stdout
        + json.dumps([r.headers for r in other.log])
    )
    assert "logging out" in said
    assert "secret" not in said
    assert "bWU6" not in said
    assert holders_of(out, "secret", "bWU6") == []

    run("crawl", "--out", out, "--include", "logout")
    assert site.requests("/logout")[0].headers["cookie"] == sent["cookie"]
    assert site.requests("/item?do=deleteItem") == []


def test_a_gate_that_sets_a_cookie_may_send_us_back(serve, crawl, out):
    def guarded(cookie, gate):
        return lambda request: "inside" if cookie in request.headers.get("cookie", "") else gate

    site = serve({
        "/": page("/self", "/far", "/ping"),
        "/self": guarded("a=1", redirect("/self", **{"Set-Cookie": "a=1"})),
        "/far": guarded("b=1", redirect("/gate")),
        "/gate": redirect("/far", **{"Set-Cookie": "b=1"}),
        "/ping": redirect("/pong"),
        "/pong": redirect("/ping"),
    })  # fmt: skip
    result = crawl(site)
    assert followed(out, site.url()) == [b"inside", b"inside", site.url("/ping")]
    assert [(problem.reason, problem.incomplete) for problem in result.problems] == [
        ("a redirect loop", False)
    ]


def test_failures_are_retried_counted_and_never_saved(serve, crawl, out):
    cut = raw(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf", CLOSE)
    routes = {
        "/500": Reply("error", 500),
        "/cut": cut,
        "/403": Reply("no", 403),
        "/passing": in_turn(cut, Reply("", 503), "ok"),
    }
    site = serve({"/": page(*routes, "/404")} | routes)
    result = crawl(site, retries=2)
    assert [len(site.requests(path)) for path in (*routes, "/404")] == [3, 3, 1, 3, 1]
    assert followed(out, site.url()) == [
        *map(site.url, ("/500", "/cut", "/403")),
        b"ok",
        site.url("/404"),
    ]
    assert (result.exit_status, result.saved) == (1, 2)
    assert {p.reason for p in result.problems if p.incomplete} == {
        "HTTP 500",
        "the answer was cut short",
    }
    assert {p.examples[0][1] for p in result.problems} == {site.url()}


def test_silence_and_dripping_end(serve, crawl, out):
    def drip(connection):
        while not site.closed.wait(0.02):
            connection.sendall(b"x")

    site = serve({"/mute": raw(HANG), "/drip": raw(b"HTTP/1.1 200 OK\r\n\r\n", drip)})
    options = {"retries": 0, "no_robots": True}
    assert (
        "--timeout"
        in crawl(site.url("/mute"), timeout=0.1, **options).lost_seeds[site.url("/mute")]
    )
    assert (
        "--max-time"
        in crawl(site.url("/drip"), max_time=0.2, **options).lost_seeds[site.url("/drip")]
    )


def test_a_dead_host_keeps_its_urls_for_the_next_run(serve, crawl, out):
    pages = {f"/{n}": raw(RESET) for n in range(200)}
    site = serve({"/": page(*pages)} | pages)
    assert crawl(site, retries=0).exit_status == 1
    assert len(set(site.paths())) < 40
    assert followed(out, site.url()) == list(map(site.url, pages))
    site.routes |= dict.fromkeys(pages, "back")
    assert crawl(site).ok
    assert followed(out, site.url()) == [b"back"] * 200


def test_a_refused_connection_is_explained(out):
    with closed_port() as holder:
        done = run(f"http://127.0.0.1:{holder.getsockname()[1]}/", "--out", out, "--retries", 0)
    assert done.returncode == 1
    assert "connection refused" in done.stderr
    assert files(out) == {}


def test_retry_after_is_obeyed_and_announced_up_to_its_ceiling(serve, out):
    dated = {
        "Date": "Mon, 01 Jan 2001 00:00:00 GMT",
        "Retry-After": "Mon, 01 Jan 2001 00:00:01 GMT",
    }
    site = serve(
        {
            "/": in_turn(Reply("", 503, dated), page("/never")),
            "/never": Reply("", 429, {"Retry-After": "9999"}),
        }
    )
    said = run(site.url(), "--out", out).stderr
    first, second = site.requests("/")
    assert second.began - first.began >= 1
    assert "waiting 1 s (Retry-After)" in said
    assert "beyond --max-wait" in said


@pytest.mark.parametrize("changed", [False, True])
@pytest.mark.parametrize("retries", [0, 1])
def test_half_a_download_is_continued_only_if_the_file_is_the_same(
    serve, crawl, out, changed, retries
):
    def rest(request):
        start = int(request.headers["range"].removeprefix("bytes=").rstrip("-"))
        assert (start, request.headers["if-range"]) == (400_000, '"v1"')
        span = {"Content-Range": f"bytes {start}-{len(BIG) - 1}/{len(BIG)}", "ETag": '"v1"'}
        return BIG[::-1] if changed else Reply(BIG[start:], 206, span)

    head = b'HTTP/1.1 200 OK\r\nETag: "v1"\r\nContent-Length: %d\r\n\r\n' % len(BIG)
    site = serve({"/f.bin": in_turn(raw(head, BIG[:400_000], CLOSE), rest)})
    if not retries:  # then it is the next run that asks for the rest
        assert crawl(site.url("/f.bin"), retries=0).exit_status == 1
    assert crawl(site.url("/f.bin"), retries=retries).ok
    assert [request.headers.get("range") for request in site.requests("/f.bin")] == [
        None,
        "bytes=400000-",
    ]
    assert saved(out, site.url("/f.bin")) == (BIG[::-1] if changed else BIG)


@pytest.mark.parametrize(
    "refusal",
    [Reply("", 416), Reply(BIG[5:], 206, {"Content-Range": "bytes 5-699999/700000"})],
    ids=["416", "206"],
)
def test_a_part_that_cannot_be_continued_is_fetched_whole(serve, crawl, out, refusal):
    head = b'HTTP/1.1 200 OK\r\nETag: "v1"\r\nContent-Length: %d\r\n\r\n' % len(BIG)
    site = serve({"/f.bin": in_turn(raw(head, BIG[:400_000], CLOSE), refusal, BIG)})
    assert crawl(site.url("/f.bin"), retries=1).ok
    assert saved(out, site.url("/f.bin")) == BIG


OLD, NOW = "Mon, 01 Jan 2001 00:00:00 GMT", "Mon, 01 Jan 2001 09:00:00 GMT"


@pytest.mark.parametrize(
    ("first", "then", "is_joined"),
    [
        ({"ETag": '"a"'}, {"ETag": '"a"'}, True),
        ({"Last-Modified": OLD, "Date": NOW}, {"Last-Modified": OLD}, True),
        ({"Last-Modified": NOW, "Date": NOW}, {"Last-Modified": NOW}, False),
        ({"ETag": '"a"'}, {}, False),
        ({"ETag": '"a"'}, {"ETag": '"b"'}, False),
        ({"ETag": '"a"', "Content-Length": 700_001}, {"ETag": '"a"'}, False),
    ],
)
def test_two_versions_are_never_joined_and_the_type_is_kept(
    serve, crawl, out, first, then, is_joined
):
    def head(status, headers):
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode()

    def answer(request):
        if "range" not in request.headers:
            return Reply(BIG[::-1], type="application/pdf")
        span = {"Content-Range": "bytes 400000-699999/700000", "Content-Length": 300_000}
        return raw(head(206, span | then), BIG[400_000:])

    whole = {"Content-Type": "application/pdf", "Content-Length": len(BIG)}
    site = serve({"/f": in_turn(raw(head(200, whole | first), BIG[:400_000], CLOSE), answer)})
    assert [crawl(site.url("/f"), retries=0).ok for _ in range(2)] == [False, True]
    assert files(out)[f"{site.folder}/f.pdf"] == (BIG if is_joined else BIG[::-1])
    assert list(out.glob(".spider/spool/*")) == []


@pytest.mark.parametrize("last_bytes", [b"", b"\x17\x03", b"\x17\x03\x03\x01\x00half a record"])
def test_tls_may_end_without_a_goodbye_but_not_inside_a_record(serve, crawl, certify, last_bytes):
    def send_outside_tls(connection):
        os.write(connection.fileno(), last_bytes)

    without_length = raw(b"HTTP/1.1 200 OK\r\n\r\n", BIG, send_outside_tls, CLOSE)
    site = serve({"/f.bin": without_length}, tls=certify("127.0.0.1"))
    assert crawl(site.url("/f.bin"), ca_file="ca.pem", retries=0).saved == (not last_bytes)


def test_limits_refuse_one_url_and_name_their_option(serve, crawl, out, monkeypatch):
    monkeypatch.setattr(payload, "FREE_EXPANSION", 1000)
    bomb = Reply(brotli.compress(bytes(80_000_000), quality=4), headers={"Content-Encoding": "br"})
    routes = {"/bomb.bin": bomb, "/huge": "x" * 30_000, "/huge.js": "x" * 30_000, "/fine": "fine"}
    site = serve({"/": page(*routes, "/" + "x" * 9000)} | routes)
    crawl(site, max_parse_size=20_000)
    found = records(out)
    assert [found[path].state for path in routes] == ["failed", "failed", "saved", "saved"]
    assert "--max-size" in found["/bomb.bin"].reason
    assert "--max-parse-size" in found["/huge"].reason
    assert "8192" in found["/" + "x" * 9000].reason


def test_a_page_without_end_is_refused_as_it_comes(serve, crawl):
    def endless(connection):
        while True:
            connection.sendall(bytes(10_000))

    site = serve({"/": raw(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", endless)})
    assert "--max-parse-size" in crawl(site, max_parse_size="1MB").lost_seeds[site.url()]


def test_max_size_is_inclusive(serve, crawl, out):
    site = serve({"/": page("/a.bin", "/b.bin"), "/a.bin": bytes(500), "/b.bin": bytes(501)})
    crawl(site, max_size=500)
    assert followed(out, site.url()) == [bytes(500), site.url("/b.bin")]


def test_delay_and_rate_limit_hold_requests_back(serve, crawl):
    site = serve({"/": page("/a.bin", "/b.bin"), "/a.bin": BIG, "/b.bin": BIG})
    assert crawl(site, limit_rate="2MB").seconds >= 0.4
    site.log.clear()
    assert crawl(site, delay=0.1, out="other").seconds >= 0.3
    assert len(site.paths()) == 3
