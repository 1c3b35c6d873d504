"""Editions come back as they were stored."""

from hypothesis import given
from hypothesis import strategies as st

from spider.content.links import Link
from spider.db.documents import Stored, pack
from spider.db.editions import flattened, unflattened

offsets = st.lists(st.integers(0, 10**6), max_size=4)
links = st.lists(st.builds(Link, st.integers(0, 99), st.just("a"), st.integers(0, 9), offsets))


def stored(links, original, rendering=None):
    return Stored(tuple(range(len(links))), "utf-8", links, [(1, 2, "é\n")], original, rendering)


@given(links, st.none() | st.binary(), st.none() | st.builds(stored, links, st.just(b"a\nb")))
def test_the_flat_form_loses_nothing_and_is_the_same_after_packing(links, original, rendering):
    document = stored(links, original, rendering)
    as_read = pack(document).unpacked()
    assert flattened(document) == flattened(as_read)
    assert unflattened(flattened(document)) == as_read
