"""No reader is quadratic. One that was would run into the suite's timeout on these inputs."""

import pytest

from spider.content import bundles, types
from spider.content.passages import passages_of
from spider.content.read import read
from spider.policy import furniture
from spider.policy.words import BIN

SIZE = 1_000_000


@pytest.mark.parametrize(
    ("media", "start", "repeated", "end"),
    [
        (types.MANIFEST, "", '"icons":[', ',"icons":[{"src":"/last.png"}]'),
        (types.MANIFEST, "{", '"src" ', ',"icons":[{"src":"/last.png"}]'),
        (types.PLAYLIST, "#EXTM3U", " \t", "\n/last.png"),
        (types.PLAYLIST, "#EXT-X-KEY", ",URI=", "\n/last.png"),
        (types.HTML, '<p data-a="', "a/", '"><img data-b="/last.png">'),
        (types.HTML, '<p data-a="{', "&quot;/a&quot;,", '"><img data-b="/last.png">'),
        (types.HTML, '<p onclick="', "open(.", '"><img data-b="/last.png">'),
        (types.HTML, '<p data-a="<', " src=a.", '"><img data-b="/last.png">'),
    ],
)
def test_a_long_run_of_one_thing_is_read_to_its_end(media, start, repeated, end):
    text = start + repeated * (SIZE // len(repeated)) + end
    assert "http://h/last.png" in read(text.encode(), "http://h/", media, media).urls


def test_a_manifest_that_ends_inside_a_string_of_quotes():
    manifest = b'{"icons": [{"src": "/a.png"}], "name": "' + b'\\"' * SIZE
    assert read(manifest, "http://h/", "", types.MANIFEST).urls == ["http://h/a.png"]


def test_passages_are_cut_from_long_runs():
    assert passages_of(f"<p>a{' ' * SIZE}b").text == ["a b"]
    assert passages_of(f"<p>a<p><input{' type=hidden' * (SIZE // 13)}").text[0] == "a"


def test_a_long_word_is_looked_at_once():
    assert furniture.skeleton_of(f"{'語' * SIZE} 3") == f"{'語' * SIZE} #"
    assert not BIN.fullmatch(f"del{'1' * SIZE}x")
    assert bundles.without_held_files(["a" * SIZE], "") == ["a" * SIZE]
