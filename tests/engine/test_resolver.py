"""Resolving names as glibc does."""

import socket

import pytest

from spider.engine import resolver


@pytest.fixture
def look_up(tmp_path, monkeypatch, name_server):
    def look_up(host, resolv_conf, records):
        server = name_server(records)
        (tmp_path / "resolv.conf").write_bytes(resolv_conf)
        monkeypatch.setattr(resolver, "RESOLV_CONF", str(tmp_path / "resolv.conf"))
        names = resolver.Names()
        assert names._dns.nameservers == ["127.0.0.1"]
        names._dns.port = int(server.address.partition(":")[2])  # the file cannot name a port
        return names.look_up(host)[0]

    return look_up


@pytest.mark.parametrize(
    ("host", "options", "address"),
    [
        ("wiki", b"", "127.0.0.3"),
        ("wiki.test", b"", "127.0.0.4"),
        ("wiki.test", b"options ndots:2", "127.0.0.5"),
        ("wiki.test.", b"options ndots:2", "127.0.0.4"),
    ],
)
def test_the_search_list_goes_on_after_an_empty_answer(look_up, host, options, address):
    records = {
        "wiki.empty.test": [],
        "wiki.corp.test": ["127.0.0.3"],
        "wiki.test": ["127.0.0.4"],
        "wiki.test.corp.test": ["127.0.0.5"],
    }
    resolv_conf = b"nameserver 127.0.0.1\nsearch none.test empty.test corp.test\n" + options
    assert look_up(host, resolv_conf, records) == [address]


@pytest.mark.parametrize(
    "line",
    [
        b"# caf\xe9\nnameserver 127.0.0.1",
        b"nameserver not-an-address\nnameserver 127.0.0.1;ours",
        b"nameserver\nsearch a..b\noptions ndots:x timeout:",
        b"domain " + b"x" * 70,
        b"search " + b".".join([b"x" * 60] * 5),
        b"search " + b".".join([b"x" * 61] * 4),
    ],
    ids=["latin-1", "no address", "no values", "long label", "long name", "long with the host"],
)
def test_a_bad_line_in_resolv_conf_is_passed_over(look_up, line):
    assert look_up("wiki.test", line, {"wiki.test": ["127.0.0.4"]}) == ["127.0.0.4"]


def test_the_second_server_is_asked_after_the_first_has_had_its_time(
    tmp_path, monkeypatch, name_server
):
    port = int(name_server({"a.test": ["127.0.0.3"]}).address.partition(":")[2])
    conf = tmp_path / "resolv.conf"
    monkeypatch.setattr(resolver, "RESOLV_CONF", str(conf))
    conf.write_text("nameserver 127.0.0.2\nnameserver 127.0.0.1")
    assert (resolver.Names()._dns.timeout, resolver.Names()._dns.lifetime) == (5, 20)
    conf.write_text(conf.read_text() + "\noptions timeout:1 attempts:1")
    names = resolver.Names()
    names._dns.port = port
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.2", port))
        assert (names.look_up("a.test.")[0], names._dns.lifetime) == (["127.0.0.3"], 2)
