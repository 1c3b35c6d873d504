"""What particular generators load by a convention of their own, which no rule could work out.

Each has one small function. It is given a script and the URL of the page or file that holds it, and
names files. They are only guesses, so a convention that has changed costs a few requests.
"""

import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import quote

from spider.content.links import MAX_LINKS, Document, Kind
from spider.content.urls import resolve, target_of

LARGEST_INDEX = 32 * 1024 * 1024


def _sveltekit(code: str, url: str) -> Iterator[str]:
    """A click fetches the page's data, if its server has any."""
    if "kit.start(" in code and not re.search(r"\bdata: \[[nul,]*+\]", code):
        path = _path_of(url)
        yield f"{path}__data.json" if path.endswith(".html") else f"{path.rstrip('/')}/__data.json"


def _next_pages(code: str, url: str) -> Iterator[str]:
    """Next.js with its pages router. The app router falls back on loading the whole page."""
    build = re.search(r'"buildId":"([\w.-]++)"', code)
    if build and re.search(r'"(?:gsp|gssp)":true', code):
        prefix = re.search(r'"assetPrefix":"(/[\w/.-]*+)"', code)
        base = prefix[1] if prefix else ""
        route = _path_of(url).removeprefix(base).removesuffix(".html").rstrip("/")
        yield f"{base}/_next/data/{build[1]}{route or '/index'}.json"


def _react_router(code: str, url: str) -> Iterator[str]:
    """A click asks which route the path belongs to, and then for its data."""
    path = _path_of(url)
    yield f"{path.rstrip('/') or '/_root'}.data"
    if version := re.search(r'"version":\s?"([0-9a-f]++)"', code):
        yield f"/__manifest?paths={quote(path, safe='')}&version={version[1]}"


def _gatsby(code: str, url: str) -> Iterator[str]:
    if page := re.search(r'window\.pagePath="(/[^"]*+)"', code):
        prefix = _path_of(url).rstrip("/").removesuffix(page[1].rstrip("/"))
        yield f"{prefix}/page-data{page[1].rstrip('/') or '/index'}/page-data.json"
        yield f"{prefix}/page-data/app-data.json"


def _gatsby_queries(code: str, url: str) -> Iterator[str]:
    prefix, is_page_data, _ = url.partition("/page-data/")
    if is_page_data and (hashes := re.search(r'"staticQueryHashes":\[([\d",]*+)', code)):
        yield from (
            f"{prefix}/page-data/sq/d/{each}.json" for each in re.findall(r"\d+", hashes[1])
        )


def _vitepress(_code: str, url: str) -> Iterator[str]:
    """A page loads a module without its text, which it has already. A click loads the whole one."""
    if url.endswith(".lean.js"):
        yield f"{url.removesuffix('.lean.js')}.js"


def _docsify(code: str, _url: str) -> Iterator[str]:
    yield "README.md"
    for setting, name in (("loadSidebar", "_sidebar"), ("loadNavbar", "_navbar")):
        if setting in code:
            yield f"{name}.md"
    if "coverpage" in code:
        yield "_coverpage.md"


def _pagefind(_code: str, url: str) -> Iterator[str]:
    if "pagefind/" not in url:
        yield "pagefind/pagefind.js"


_BY_MARK: dict[str, Callable[[str, str], Iterator[str]]] = {
    "__sveltekit": _sveltekit,
    '"isFallback":': _next_pages,
    "__reactRouterManifest =": _react_router,
    "window.pagePath=": _gatsby,
    '"staticQueryHashes":': _gatsby_queries,
    "__pageData": _vitepress,
    "window.$docsify = {": _docsify,
    "window.$docsify={": _docsify,
    "}pagefind.js": _pagefind,
}


def files_loaded_by(code: str, url: str) -> list[str]:
    return [name for mark, names in _BY_MARK.items() if mark in code for name in names(code, url)]


def counts_its_own_length(page: str) -> bool:
    """React sends a long text after its length in bytes, so no address in it may be changed."""
    return "__next_f" in page and bool(re.search(r":T[0-9a-f]{3,8},", page))


def _path_of(url: str) -> str:
    return target_of(url).partition("?")[0]


# Pagefind's index names its parts by their hashes alone. These are certain, and so no guesses.


def reader_for(url: str) -> Callable[[bytes, str], Document] | None:
    path = _path_of(url)
    if path.endswith("/pagefind-entry.json"):
        return _read_pagefind_entry
    return _read_pagefind_meta if path.endswith(".pf_meta") else None


def _read_pagefind_entry(data: bytes, url: str) -> Document:
    names = []
    with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
        for language in json.loads(data)["languages"].values():
            names.append(f"pagefind.{language['hash']}.pf_meta")
            names.append(f"wasm.{language.get('wasm') or 'unknown'}.pagefind")
    return _loading(url, names)


def _read_pagefind_meta(data: bytes, url: str) -> Document:
    """Gzipped CBOR after a signature: a version, and lists of pages, words and filters."""
    import cbor2

    names = []
    with suppress(zlib.error):  # the server may have sent it as a gzip encoding
        data = zlib.decompressobj(31).decompress(data, LARGEST_INDEX)
    with suppress(cbor2.CBORError, ValueError, TypeError, LookupError, RecursionError):
        _version, pages, words, filters, *_ = cbor2.loads(data.removeprefix(b"pagefind_dcd"))
        names += [f"fragment/{page[0]}.pf_fragment" for page in pages]
        names += [f"index/{span[2]}.pf_index" for span in words]
        names += [f"filter/{filter[1]}.pf_filter" for filter in filters]
    return _loading(url, names)


def _loading(url: str, names: list[str]) -> Document:
    document = Document(base=url)
    for name in names[:MAX_LINKS]:
        if target := resolve(url, name):
            document.add_unwritten(target, Kind.ASSET)
    return document
