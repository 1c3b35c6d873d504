"""Behaving on the wire as a browser does."""

import socket
import ssl
from pathlib import Path

import pytest
import trustme
from warcio.archiveiterator import ArchiveIterator

import spider
from tests.support.mirrors import followed, record, run, saved
from tests.support.web import Reply, page, raw, redirect


def referers(*sites):
    return {request.path: request.headers.get("referer") for site in sites for request in site.log}


def test_referer_follows_the_default_policy_of_browsers(serve, crawl, certify):
    plain, secure = serve({"*": "ok"}), serve({"*": "ok"}, tls=certify("127.0.0.1"))
    pictures = f"<img src={plain.url('/plain.png')}><img src={secure.url('/secure.png')}>"
    front = page("/moved", text=f"<link rel=stylesheet href=/s.css>{pictures}")
    routes = {"/?a=1": front, "/s.css": "p { top: url(i.png) }", "/moved": redirect("/here")}
    site = serve(routes | {"*": "ok"}, tls=certify("127.0.0.1"))
    crawl(seed := site.url("/?a=1"), ca_file="ca.pem", no_guess=True)
    assert referers(site, plain, secure) == {
        **dict.fromkeys(["/robots.txt", "/?a=1", "/plain.png"]),
        **dict.fromkeys(["/s.css", "/moved", "/here"], seed),
        "/i.png": site.url("/s.css"),
        "/secure.png": site.url(),
    }


def test_referer_and_escapes_hold_when_a_crawl_is_resumed_or_updated(serve, crawl, out):
    signed = "/%7eann/a%2db.png?sig=%2f%3d%41"
    site = serve({"/": page(signed, "/~ann/a-b.png?sig=%2F%3DA"), signed: b"picture"})
    for options in ({"max_pages": 1}, {}, {}):
        crawl(site, **options)
    assert site.paths().count(signed) == 2
    assert set(site.paths()) == {"/", signed}
    assert {request.headers["referer"] for request in site.requests(signed)} == {site.url()}
    assert followed(out, site.url()) == [b"picture"] * 2


def test_a_seed_and_a_redirect_keep_their_escapes_too(serve, crawl):
    site = serve({"/%7ea/": redirect("/%7ea/%2e.x?k=%3d"), "*": "ok"})
    crawl(site.url("/%7ea/"))
    assert site.paths() == ["/%7ea/", "/%7ea/%2e.x?k=%3d"]


@pytest.mark.parametrize(
    "attribute",
    [
        "Max-Age=soon",
        "Max-Age=",
        "Expires=Wed, 31 Foo 2099 25:61:00 GMT",
        "Expires",
        "Domain",
        "Domain=localhost",
        "Path",
        "Path=shop",
        "Version=x",
        "Port=1",
    ],
)
def test_a_bad_attribute_spoils_only_itself(serve, crawl, attribute):
    front = Reply(page("/next"), headers={"Set-Cookie": f"a=1; {attribute}; HttpOnly"})
    site = serve({"/": front, "/next": "ok"})
    crawl(site.url("/", "localhost"))
    assert site.requests("/next")[0].headers.get("cookie") == "a=1"


def server_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    return context


@pytest.mark.parametrize("cipher", ["AES128-GCM-SHA256", "AES256-SHA", "ECDHE-RSA-AES128-SHA"])
def test_an_old_tls_server_is_spoken_to(serve, crawl, cipher):
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    context = server_context(authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA))
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(cipher)
    assert crawl(serve({"/": "ok"}, tls=context), ca_file="ca.pem", retries=0).saved == 1


@pytest.mark.parametrize("trusted", ["leaf", "intermediate"])
def test_ca_file_takes_a_certificate_that_is_no_root(serve, crawl, trusted):
    intermediate = trustme.CA().create_child_ca()
    leaf = intermediate.issue_cert("127.0.0.1")
    (leaf.cert_chain_pems[0] if trusted == "leaf" else intermediate.cert_pem).write_to_path("a.pem")
    site = serve({"/": "ok"}, tls=server_context(leaf))
    stranger = serve({"/": "ok"}, tls=server_context(trustme.CA().issue_cert("127.0.0.1")))
    assert list(crawl(site, stranger, ca_file="a.pem", retries=0).lost_seeds) == [stranger.url()]


def test_insecure_holds_for_the_seeds_hosts_alone_and_says_so(serve, certify, out):
    other = serve({"*": "ok"}, "127.0.0.2", tls=certify("127.0.0.2"))
    site = serve({"/": page(text=f"<img src={other.url('/a.png')}>")}, tls=certify("wrong.test"))
    command = [site.url(), "--out", out, "--external-assets", "--retries", 0]
    assert "--insecure" in run(*command).stderr
    assert site.log == []
    assert "are not checked" in run(*command, "--insecure").stderr
    assert (site.paths(), other.log) == (["/"], [])


def test_small_files_wait_for_the_rate_too(serve, crawl, monkeypatch):
    """The test looks at the crawler's own account, so that a slow machine cannot fail it."""
    from spider.engine.limits import Limits

    debts, pause_after = [], Limits.pause_after

    def noting(limits, size, now):
        debts.append(pause_after(limits, size, now))
        return debts[-1]

    monkeypatch.setattr(Limits, "pause_after", noting)
    parts = {f"/{n}.bin": bytes([n]) * 2000 for n in range(30)}
    site = serve({"/": page(*parts), **parts})
    assert crawl(site, limit_rate="100kB", per_host=1).saved == 31
    assert max(debts) < 0.03  # one file is worth 0.02 s


@pytest.mark.parametrize(
    ("exempt", "is_direct"),
    [("", False), ("10.0.0.0/8", False), ("a.test, 127.0.0.0/8", True), ("::1 127.0.0.1", True)],
)
def test_all_proxy_and_ranges_in_no_proxy(serve, crawl, out, monkeypatch, exempt, is_direct):
    site, proxy = serve({"/": "direct"}), serve({"*": "by proxy"})
    monkeypatch.setenv("ALL_PROXY", proxy.url())
    monkeypatch.setenv("no_proxy", exempt)
    crawl(site)
    assert saved(out, site.url()) == (b"direct" if is_direct else b"by proxy")


def test_a_socks_proxy_is_refused_only_where_it_would_be_used(serve, crawl, monkeypatch):
    site = serve({"/": "ok"})
    monkeypatch.setenv("all_proxy", f"socks5://{serve({}).host}")
    with pytest.raises(spider.UsageError, match="all_proxy: expected an HTTP proxy"):
        crawl(site)
    assert site.log == []
    monkeypatch.setenv("no_proxy", "127.0.0.0/24")
    assert crawl(site).saved == 1


def test_an_authentication_scheme_that_we_lack_is_named(serve, crawl, out):
    challenges = {
        "/digest": 'Digest realm="Basic, or so", qop=auth',
        "/windows": "Negotiate, NTLM",
        "/basic": 'NTLM, Basic realm="x"',
    }
    site = serve({at: Reply("", 401, {"WWW-Authenticate": c}) for at, c in challenges.items()})
    crawl(*map(site.url, challenges))
    digest, windows, basic = (record(out, site.url(at)).reason for at in challenges)
    assert "asks for Digest authentication" in digest
    assert "asks for Negotiate or NTLM authentication" in windows
    assert "NTLM" not in basic


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz"])
def test_a_revisit_names_the_record_that_a_replay_must_show(serve, crawl, name):
    site = serve({})
    for text in ("first", "second", "second"):
        site.routes["/"] = text
        crawl(site, warc=name)
    with Path(name).open("rb") as file:
        _, second, revisit = (
            each
            for each in ArchiveIterator(file)
            if each.rec_type != "request" and each.rec_headers["WARC-Target-URI"] == site.url()
        )
    assert (revisit.rec_type, revisit.http_headers) == ("revisit", None)
    assert revisit.rec_headers["WARC-Refers-To-Date"] == second.rec_headers["WARC-Date"]
    assert revisit.rec_headers["WARC-Payload-Digest"] == second.rec_headers["WARC-Payload-Digest"]


def test_two_content_types_are_read_as_browsers_read_them(serve, crawl, out):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=koi8-r\r\nContent-Type: text/html"
    site = serve({"/": raw(head + b"\r\nContent-Length: 4\r\n\r\n<p>\xc1")})
    crawl(site)
    assert b"koi8-r" in saved(out, site.url()).lower()


@pytest.mark.parametrize("lack", ["missing", "short"])
def test_a_crawl_does_without_tcp_info(serve, crawl, monkeypatch, lack):
    real = socket.socket.getsockopt

    def getsockopt(self, level, option, *size):
        if (level, option) != (socket.IPPROTO_TCP, socket.TCP_INFO):
            return real(self, level, option, *size)
        if lack == "missing":
            raise OSError(92, "Protocol not available")
        return bytes(4)

    monkeypatch.setattr(socket.socket, "getsockopt", getsockopt)
    assert crawl(serve({"/": page("/a"), "/a": "a"}), retries=0).saved == 2
