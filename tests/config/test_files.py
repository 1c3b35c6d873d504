"""Settings, seed lists, cookie files and URL rules, as people type and save them."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spider import UsageError
from spider.config.cookies import read_cookie_file
from spider.config.load import load_settings, read_config
from spider.config.options import OPTIONS
from spider.config.rules import read_rules
from spider.config.seeds import Seed, read_seeds
from spider.fetch.cookies import Cookies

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


@pytest.mark.parametrize("path", [r".\my site", r"C:\Users\me\site"])
def test_a_windows_path_is_refused(path):
    Path("spider.conf").write_text(f"out = {path}\n")
    with pytest.raises(UsageError, match=r"spider\.conf:1: out: expected a Linux path"):
        read_config("spider.conf")
