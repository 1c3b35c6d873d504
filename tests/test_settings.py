"""Settings, seed lists, cookie files and URL rules, as people type and save them."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spider import UsageError
from spider.config.load import load_settings, read_config
from spider.config.options import OPTIONS
from spider.config.rules import read_rules
from spider.config.seeds import Seed, read_seeds
from spider.frontier.cookies import Cookies, read_cookie_file
from tests.support.mirrors import run

SAVED_AS = {
    "plain": str.encode,
    "Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "Notepad's Unicode": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "padded": lambda text: ("\n\n" + text.replace("\n", "  \n\n")).encode(),
}


@pytest.fixture(params=SAVED_AS)
def write(request):
    return lambda text: Path("file").write_bytes(SAVED_AS[request.param](text)) and "file"


def test_a_config_file(write):
    text = """[Spider]
        # a comment
        ; another
        URL = example.org/a#top, http://b.example/
        Max-Size: 10MB  # why
        max pages = 1,000
        --delay = “500ms”
        quiet = off
        no_robots
        exclude = "a #b" # c
        exclude = \\.zip$
        header = Cookie: a=1 ; b=2
        timeout =
        """
    assert read_config(write(text)) == {
        "url": ["https://example.org/a#top", "http://b.example/"],
        "max_size": 10_000_000,
        "max_pages": 1000,
        "delay": 0.5,
        "quiet": False,
        "no_robots": True,
        "exclude": ["a #b", r"\.zip$"],
        "header": ["Cookie: a=1 ; b=2"],
    }


def test_a_seed_list(write):
    text = (
        'URL\n# c\n"example.org"\nhttp://u:p%40@b.example/x y # c\n'
        "c.example\tnutch.score=2.5\tnutch.fetchInterval=60\tx=y\n"
    )
    assert read_seeds([], write(text)) == [
        Seed("https://example.org/"),
        Seed("http://b.example/x%20y", "Basic dTpwQA=="),
        Seed("https://c.example/", score=2.5, interval=60),
    ]


def test_a_cookie_file(write):
    text = (
        "#HttpOnly_.example.org\tTRUE\t/\tFALSE\t0\twide\t1\n"
        "example.org FALSE /in TRUE 99999999999 narrow 2\n"
        "example.org\tFALSE\t/\tFALSE\t1\texpired\t3\n"
        "localhost\tFALSE\t/\tFALSE\t\tempty\t\n"
    )
    cookies = Cookies()
    cookies.add(read_cookie_file(write(text)))
    assert cookies.header_for("https://example.org/in/") == "narrow=2; wide=1"
    assert cookies.header_for("https://www.example.org/in/") == "wide=1"
    assert cookies.header_for("http://example.org/in/") == "wide=1"
    assert cookies.header_for("http://localhost:81/") == "empty="
    assert cookies.header_for("http://example.com/") is None


def test_a_rules_file(write):
    rules = read_rules(write("# c\n- \\.zip$\n+. # the rest\n"))
    assert [(accepts, rule.pattern) for accepts, rule in rules] == [(False, r"\.zip$"), (True, ".")]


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


@given(
    st.lists(
        st.tuples(
            st.sampled_from([*OPTIONS, "", "x"]),
            st.sampled_from([" = ", "\t", ""]),
            st.text(max_size=8),
        ),
        max_size=3,
    )
)
def test_any_file_is_read_or_refused_by_line(lines):
    Path("file").write_text("\n".join(map("".join, lines)))
    for reader in (read_config, read_rules, read_cookie_file, lambda path: read_seeds([], path)):
        try:
            reader("file")
        except UsageError as error:
            assert str(error).startswith("file")


def test_a_flag_beats_the_file_which_beats_the_default():
    Path("spider.conf").write_text("delay = 2\nretries = 9\nurl = a.example\nquiet = yes")
    settings = load_settings({"delay": 1, "seeds": "list", "verbose": True}, None, print)
    assert (settings.delay, settings.retries, settings.timeout) == (1, 9, 30)
    assert (settings.url, settings.quiet) == ([], False)


def test_a_file_that_was_not_named_is_not_trusted(serve):
    own, other = serve({"/": "own"}), serve({"/": "other"}, "127.0.0.2")
    Path("hooks.py").write_text("open('loaded', 'w')\ndef filter_url(url): return True")
    Path("spider.conf").write_text(
        f"url = {own.url()}\nheader = X-Key: secret\nplugin = hooks.py\ncookies = jar"
    )
    Path("jar").write_text("127.0.0.1 FALSE / FALSE 0 a 1\n127.0.0.2 FALSE / FALSE 0 b 2")
    assert "--config" in run(own.url(), other.url()).stderr
    assert [site.log[-1].headers.get("x-key") for site in (own, other)] == ["secret", None]
    assert [site.log[-1].headers.get("cookie") for site in (own, other)] == ["a=1", None]
    assert not Path("loaded").exists()
    run("crawl", "--config", "spider.conf")
    assert Path("loaded").exists()


@pytest.mark.parametrize("path", [r".\my site", r"C:\Users\me\site"])
def test_a_windows_path_is_refused(path):
    Path("spider.conf").write_text(f"out = {path}\n")
    with pytest.raises(UsageError, match=r"spider\.conf:1: out: expected a Linux path"):
        read_config("spider.conf")
