"""Which calls only read, how they are known again, and what stands in for a token."""

import base64
import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spider.policy.calls import Call, without_key
from spider.policy.storage import with_secrets, with_stand_ins

ISO = "%Y-%m-%dT%H:%M:%S.000Z"


def posting(body):
    return Call.of({}, json.dumps(body).encode())


@pytest.mark.parametrize(
    ("query", "reads"),
    [
        ("{ a }", True),
        ("query A($x: In = {a: 1}) { a(x: $x) { ...F } } fragment F on T { mutation }", True),
        ('# mutation\nquery { a(text: "} mutation {") }', True),
        ('query { a(text: """ \\""" } mutation { """) }', True),
        ("mutation { a }", False),
        ("fragment F on T { a } mutation M { ...F }", False),
        ("query A { a },mutation B { b }", False),
        ('{ a(x: "\\\\") } mutation { b }', False),
        ("{ a } # \r mutation { b }", False),
        ("subscription { a }", False),
        ("query plan", False),
        ("DELETE FROM users", False),
        ("", False),
    ],
)
def test_only_a_graphql_query_reads(query, reads):
    assert posting({"query": query}).only_reads(may_post=False) is reads


def test_not_even_allow_post_lets_a_mutation_through():
    assert posting({"from": 20}).only_reads(may_post=True)
    assert not posting({"query": "mutation { a }"}).only_reads(may_post=True)


def test_what_was_checked_is_what_is_sent():
    call = Call.of({}, b'{"query": "mutation { a }", "query": "{ a }"}')
    assert call.body == '{"query":"{ a }"}'


@given(st.dictionaries(st.text(), st.integers()), st.sampled_from(["http://h/a", "http://h/?b=1"]))
def test_a_key_does_not_depend_on_the_order_of_fields(fields, url):
    key = posting(fields).key_for(url, (), 0)
    assert key == posting(dict(reversed(fields.items()))).key_for(url, (), 0)
    assert (key != url, without_key(key)) == (True, url)


def test_a_jwt_keeps_its_claims_and_loses_its_signature():
    def jwt(expiry):
        claims = base64.urlsafe_b64encode(json.dumps({"user": "ada", "exp": expiry}).encode())
        return f"eyJhbGciOiJIUzI1NiJ9.{claims.decode().rstrip('=')}.sig{expiry}"

    public, _ = with_stand_ins("http://h", {"t": jwt(1), "theme": "dark"})
    claims = json.loads(base64.urlsafe_b64decode(public["t"].split(".")[1] + "=="))
    assert (claims["user"], claims["exp"] > 2e9, public["theme"]) == ("ada", True, "dark")
    assert "sig1" not in public["t"]
    _, renewed = with_stand_ins("http://h", {"t": jwt(2)})
    assert with_secrets(f"Bearer {public['t']}", renewed) == f"Bearer {jwt(2)}"


@pytest.mark.parametrize(
    "spell", [lambda t: t * 1000, lambda t: time.strftime(ISO, time.gmtime(t))]
)
def test_a_key_does_not_depend_on_the_present_time(spell):
    def key(asked_for, at):
        return posting({"from": spell(asked_for)}).key_for("http://h/", (), at)

    monday, friday = 1_800_000_000, 1_800_400_000
    assert key(monday, at=monday) == key(friday, at=friday) != key(monday, at=friday)


@pytest.mark.parametrize(
    ("value", "is_secret"),
    [
        ("Bearer Zr81xT4vLp09wKd7", True),
        ("Basic YWRhOnplYnJh", True),
        ("aB3/x9Kq7Lm2Zt8Rw4Yp1Vn6==", True),
        ("3f2b8c1e-7a4d-4e9b-b1c5-9d0e6f2a8c47", False),
        ("https://h/a/Zr81xT4vLp09wKd7.png", False),
        ("Ada Lovelace", False),
    ],
)
def test_what_is_a_secret_under_any_name(value, is_secret):
    public, secrets = with_stand_ins("http://h", {"current": value})
    assert (public["current"] != value, [*secrets.values()] == [value]) == (is_secret, is_secret)
