"""Undoing a Content-Encoding."""

import gzip
import zlib

import brotli
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spider.engine.decoding import decode
from spider.engine.messages import FetchError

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


def test_what_unpacks_to_ever_more_of_nothing_is_refused():
    nested = gzip.compress(gzip.compress(b"") * 5000)
    with pytest.raises(FetchError, match="damaged"):
        list(decode([nested], "gzip,gzip"))
