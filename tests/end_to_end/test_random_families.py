"""Whatever the shape and language of a site's URLs, doubt loses no small family, and ends."""

import pytest

from spider.policy.families import SMALL
from tests.support.families import ENDLESS, SHAPES, WAYS, RandomSite


def with_small_families(seed):
    made = RandomSite(seed)
    for _ in range(6):
        size = made.dice.choice([SMALL, made.dice.randint(2, SMALL)])
        shape, way = made.dice.choice(SHAPES), made.dice.choice(WAYS)
        made.add_family(shape, way, size, hiding=made.dice.randint(1, 2))
    return made


@pytest.mark.parametrize("seed", range(16))
def test_no_text_is_lost_from_small_families(serve, crawl, out, seed):
    made = with_small_families(seed)
    assert crawl(serve(made.routes)).ok
    assert made.hidden
    assert made.lost_from(out) == []


@pytest.mark.parametrize("seed", range(len(ENDLESS)))
def test_with_endless_families_beside_them_the_crawl_ends(serve, crawl, out, seed):
    made = with_small_families(seed)
    for kind in (ENDLESS[seed], made.dice.choice(ENDLESS)):
        made.add_endless(kind)
    result = crawl(serve(made.routes), max_pages=8000)
    assert (result.remaining, result.exit_status) == (0, 0)
    assert {"trap", "made_up"} & {group.code for group in result.left_out}
    assert made.lost_from(out) == []
