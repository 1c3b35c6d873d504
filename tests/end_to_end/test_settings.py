"""A spider.conf as the command meets it."""

from pathlib import Path

import pytest

from tests.support.mirrors import run


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("max_page = 3", "unknown key 'max_page'; the nearest is 'max_pages'"),
        ("delay = soon", "delay: expected a time"),
        ("delay = 1,500", "ambiguous"),
        ("max_pages = 1.000", "whole number"),
        ("per_host = 0", "from 1"),
        ("include = (", "not a regular expression"),
        ("retries = 2", "an earlier line"),
        ("out = 'a", "quote"),
        ("url = ftp://user:secret@h/", "only http and https"),
        ("https://example.org/", "expected 'key = value'"),
    ],
)
def test_a_bad_line_is_named_before_any_request(line, said, serve):
    site = serve({})
    Path("spider.conf").write_text(f"retries = 1\n{line}\n")
    done = run(site.url())
    assert (done.returncode, site.log, Path("Pages").exists()) == (2, [], False)
    assert "spider.conf:2: " in done.stderr
    assert said in done.stderr
    assert "secret" not in done.stderr


def test_a_file_that_was_not_named_is_not_trusted(serve):
    own, other = serve({"/": "own"}), serve({"/": "other"}, "127.0.0.2")
    Path("hooks.py").write_text("open('loaded', 'w')\ndef filter_url(url): return True")
    Path("spider.conf").write_text(
        f"url = {own.url()}\nheader = X-Key: secret\nplugin = hooks.py\ncookies = jar"
    )
    Path("jar").write_text("127.0.0.1 FALSE / FALSE 0 a 1\n127.0.0.2 FALSE / FALSE 0 b 2")
    assert "--config" in run(own.url(), other.url()).stderr
    assert [site.values_of("x-key") for site in (own, other)] == [{"secret"}, set()]
    assert [site.values_of("cookie") for site in (own, other)] == [{"a=1"}, set()]
    assert not Path("loaded").exists()
    run("crawl", "--config", "spider.conf")
    assert Path("loaded").exists()
