"""Every URL gets a file of its own that any disk and any browser will take."""

import re
import tempfile
import unicodedata
from pathlib import Path
from urllib.parse import unquote, urljoin

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spider.content import types
from spider.content.urls import normalize
from spider.db.crawldb import CrawlDb
from spider.db.rows import Known
from spider.mirror.names import name_for, reference
from spider.mirror.store import Store

PARTS = [
    "/",
    "/",
    "a",
    "A",
    ".html",
    ".css",
    "index",
    "?",
    "@",
    "=",
    "%2F",
    "%2e",
    "..",
    ".spider",
    "%00",
    "%FF",
    "%25",
    " ",
    "é",
    "e\u0301",
    "ß",
    "ss",
    "con",
    "nul.",
    ":",
    "*",
    "%5C",
    "%23",
    "n" * 120,
    "文" * 70,
    ".php",
    "'",
    ",",
    "&",
]
HOSTS = ["h", "h:81", "h_81", "[::1]", "index.html", ".spider"]
URLS = st.builds(
    lambda h, p: normalize(f"http://{h}/{''.join(p)}"),
    st.sampled_from(HOSTS),
    st.lists(st.sampled_from(PARTS), max_size=7),
)
MEDIA = st.sampled_from([types.HTML, types.CSS, types.SVG, types.BINARY, "image/png"])


@given(st.dictionaries(URLS, MEDIA, min_size=1, max_size=25))
def test_any_urls_in_any_order(urls):
    with tempfile.TemporaryDirectory() as out, CrawlDb(out, write=True) as db, db.lock:
        store = Store(db)
        names = {
            url: store.claim(Known(id, url), media)
            for id, (url, media) in enumerate(urls.items(), 1)
        }
        for url, name in names.items():
            store.write(name, url.encode())
        assert [Path(out, name).read_text() for name in names.values()] == list(urls)
        assert [
            store.claim(Known(id, url), m) for id, (url, m) in enumerate(urls.items(), 1)
        ] == list(names.values())
        on_disk = [str(path.relative_to(out)) for path in Path(out).rglob("*")]
    assert len({unicodedata.normalize("NFC", path).casefold() for path in on_disk}) == len(on_disk)
    first = next(iter(names.values()))
    for url, name in names.items():
        assert not name.startswith("index.html/")
        for part in name.split("/"):
            assert 0 < len(part.encode()) <= 255
            assert not re.search(r'[\0-\x1f<>:"\\|?*#]|^\.|[. ]$|^(con|nul)(\.|$)', part, re.I)
        assert (types.expected_type(name) == urls[url]) or urls[url] in (types.BINARY, "image/png")
        assert not name.endswith((".html", ".php")) or urls[url] == types.HTML
        href = reference(first[: first.rindex("/") + 1], name)
        assert re.fullmatch(r"[\w./~@=+%-]+", href, re.A)
        assert (
            unquote(urljoin(f"file:///top/{reference('', first)}", href)) == f"file:///top/{name}"
        )


@pytest.mark.parametrize(
    ("url", "media", "name"),
    [
        ("http://h/", types.HTML, "h/index.html"),
        ("http://h:81/a/b.html", types.HTML, "h_81/a/b.html"),
        ("http://h/about", types.HTML, "h/about.html"),
        ("http://h/view.php?id=1", types.HTML, "h/view.php@id=1.html"),
        ("http://h/s.css?v=3", types.CSS, "h/s@v=3.css"),
        ("http://h/caf%C3%A9.tar.gz", "application/gzip", "h/café.tar.gz"),
        ("http://h/setup.py", types.TEXT, "h/setup.py"),
        ("http://h/photo", "image/jpeg", "h/photo.jpg"),
    ],
)
def test_names_stay_close_to_their_urls(url, media, name):
    assert name_for(url, media) == name
