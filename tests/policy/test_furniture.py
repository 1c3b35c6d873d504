"""Which lines are a page's own, on sites of several makes."""

import random

import pytest

from spider.content.layout import layout_of
from spider.policy.furniture import Furniture
from tests.support.web import prose

MENU = "".join(f"<li><a href=/{n}>Topic {n}</a>" for n in range(8))
LEGAL = "Copyright by the Society of Zoo Keepers"
FRAMES = {
    "landmarks": "<nav><ul>{menu}</ul></nav><main>{own}</main><footer>{legal}. {count}</footer>",
    "names": "<div id=sidebar><ul>{menu}</ul></div><div class=with-sidebar>{own}</div>"
    "<div class=site-footer><p>{legal}<p>{count}</div>",
    "table": "<table><tr><td><ul>{menu}</ul><td>{own}</table><hr><p>{legal}<p>{count}",
    "flat": "<ul>{menu}</ul>{own}<p>{legal}",
    "plain boxes": "<div><ul>{menu}</ul></div><div>{own}</div><div><p>{legal}<p>{count}</div>",
    "contents": "<div class=navbar><a href=#a>Contents of {n}</a><p>You are at {word}</div>"
    "<div role=main>{own}</div><div><p>{legal}</div>",
}


def own_lines(pages):
    layouts = list(map(layout_of, pages))
    furniture = Furniture(layouts)
    return [
        [
            line.text
            for line, is_out in zip(each.lines, furniture.sort(each).is_furniture, strict=True)
            if not is_out
        ]
        for each in layouts
    ]


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("seed", range(5))
def test_each_page_keeps_its_own_text_and_no_more(frame, seed):
    dice, pages, expected = random.Random(seed), [], []
    for n in range(dice.randint(4, 20)):
        price, words = f"Price: {100 + 7 * n} EUR", prose((seed, n), dice.randint(1, 80))
        own = f"<h1>Topic {n}</h1>{words}<h2>Details</h2><p>{price}</p>"
        count = f"Made in 0.0{n}{dice.randint(1, 99)} seconds"
        facts = {"menu": MENU, "legal": LEGAL, "count": count, "word": prose(n, 1)[3:-4]}
        pages.append(FRAMES[frame].format(own=own, n=n, **facts))
        expected.append([f"Topic {n}", words[3:-4], "Details", price])
    assert own_lines(pages) == expected


def test_two_pages_share_nothing():
    assert own_lines([f"<nav>Menu</nav><p>{n}" for n in "ab"]) == [["Menu", "a"], ["Menu", "b"]]


def test_pages_that_are_all_alike_keep_their_text():
    assert own_lines(["<p>The same</p><p>on each</p>"] * 4) == [["The same", "on each"]] * 4


def test_comments_outside_main_are_the_pages_own():
    pages = [
        f"<main>{prose(n)}</main><div><h2>Comments</h2>{prose(-n - 1)}</div>" for n in range(5)
    ]
    assert all(prose(-n - 1)[3:-4] in lines for n, lines in enumerate(own_lines(pages)))


@pytest.mark.parametrize(
    "frame", ["<main>{}<p>Salt</p></main>", "<ul><li>Flour</li><li>{}</li><li>Salt</li></ul>"]
)
def test_a_shared_line_that_ends_the_content_is_part_of_it(frame):
    pages = [frame.replace("<li>{}", f"<li>{n} eggs").format(prose(n)) for n in range(5)]
    assert [lines[-1] for lines in own_lines(pages)] == ["Salt"] * 5


@pytest.mark.parametrize(
    "after",
    [
        "<nav>Next: <a href=/a>{title}</a></nav>",
        "<div><h3>Related</h3><ul><li><a href=/a>{title}</a></ul></div>",
        "<footer>{n} views</footer>",
    ],
)
def test_what_follows_each_article_is_furniture(after):
    afters = (after.format(n=100 + n, title=prose(-n - 1, 4)[3:-4]) for n in range(5))
    pages = [f"<main><article>{prose(n)}</article>{each}</main>" for n, each in enumerate(afters)]
    assert own_lines(pages) == [[prose(n)[3:-4]] for n in range(5)]
