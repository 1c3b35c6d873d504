"""Parsing URLs, which Ada does as browsers do.

`resolve` leaves percent escapes as they were written, since a signature may depend on them.
`normalize` also gives them one spelling, by which the crawl db knows a URL.
"""

import codecs
import re
import string
from functools import lru_cache
from urllib.parse import quote

import can_ada

_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_BROKEN_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2})")
_SURROGATE = re.compile("[\ud800-\udfff]")
_IS_PLAIN_FROM_ROOT = re.compile(r"(?:/[\w-][\w.-]*+)++/?", re.A).fullmatch
# One that begins with a path means the same from every page of a folder. A long one is not kept.
_IS_SAME_IN_FOLDER = re.compile(r"[\w./][^:]{0,300}+", re.A).fullmatch
_parse_base = lru_cache(256)(can_ada.parse)
# Browsers and search engines ask for these unprompted, so no page need link to them.
USUAL_ICON, USUAL_SITEMAP = USUAL_PATHS = ("/favicon.ico", "/sitemap.xml")


def _escaped_reference(error: UnicodeError) -> tuple[str, int]:
    """In a query, a letter that the page's encoding lacks becomes &#321;, escaped."""
    assert isinstance(error, UnicodeEncodeError)
    return f"%26%23{ord(error.object[error.start])}%3B", error.start + 1


codecs.register_error("escaped reference", _escaped_reference)


def resolve(base: str, reference: str, codec: str = "utf-8") -> str | None:
    """The http or https URL that a reference means, without fragment or password; else None."""
    if not reference.isascii():
        path, mark, query = reference.partition("#")[0].partition("?")
        if not codec.startswith("utf"):  # browsers send a query in the page's own encoding
            query = quote(query, string.punctuation, codec, "escaped reference")
        reference = _SURROGATE.sub("\ufffd", path + mark + query)
    try:
        parsed = _parse_base(base) + reference
    except ValueError:
        return None
    url = parsed.href
    if not url.startswith(("http://", "https://")):
        return None
    if "@" in url:
        parsed.username = parsed.password = ""
        url = parsed.href
    return url.partition("#")[0]


_remembered = lru_cache(16_384)(resolve)  # the pages of one folder repeat most of their links


def resolve_all(base: str, references: list[str], codec: str) -> list[str | None]:
    """As `resolve`, but with two short cuts. `base` is resolved."""
    origin, folder = origin_of(base), folder_of(base)
    return [
        origin + reference
        if _IS_PLAIN_FROM_ROOT(reference)
        else _remembered(folder, reference, codec)
        if _IS_SAME_IN_FOLDER(reference)
        else resolve(base, reference, codec)
        for reference in references
    ]


def normalize(url: str) -> str | None:
    resolved = resolve("about:blank", url)
    return resolved and with_tidy_escapes(resolved)


def with_tidy_escapes(url: str) -> str:
    # Beside a lone %, decoding could make a new escape: %%34%31 would become %41.
    return _ESCAPE.sub(_tidy_escape, url) if "%" in url and not _BROKEN_ESCAPE.search(url) else url


def _tidy_escape(escape: re.Match[str]) -> str:
    char = chr(int(escape[0][1:], 16))
    return char if char in _UNRESERVED else escape[0].upper()


# The rest take resolved URLs, in which the third slash always begins the path.


def host_of(url: str) -> str:
    """With its port, unless that is the default."""
    return url.split("/", 3)[2]


def origin_of(url: str) -> str:
    return url[: url.index("/", 8)]


def target_of(url: str) -> str:
    """Path and query."""
    return url[url.index("/", 8) :]


def folder_of(url: str) -> str:
    return url[: url.partition("?")[0].rindex("/") + 1]


def split_host(host: str) -> tuple[str, int | None]:
    """Name, or address without brackets, and port."""
    name, colon, port = host.rpartition(":")
    return (name.strip("[]"), int(port)) if colon and port.isdigit() else (host.strip("[]"), None)


def split_fragment(location: str) -> tuple[str, str]:
    """The URL, and the fragment with its #. Only a redirect's location still has one."""
    url, mark, fragment = location.partition("#")
    return url, mark + fragment


def www_twin(host: str) -> str:
    """example.org for www.example.org, and the other way round."""
    return host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"


def index_twin(url: str) -> str | None:
    """/docs/ for /docs/index.html, and the other way round."""
    if "?" in url or not url.endswith(("/", "/index.html")):
        return None
    return f"{url}index.html" if url.endswith("/") else url.removesuffix("index.html")


def parameters_of(url: str) -> list[tuple[str, str]]:
    """The names and values in its query, still escaped."""
    pairs = (parameter.partition("=") for parameter in re.split("[&;]", url.partition("?")[2]))
    return [(name, value) for name, _, value in pairs if name]


def without_parameter(url: str, name: str) -> str:
    path, _, query = url.partition("?")
    pieces = re.split("([&;])", f"&{query}")[1:]
    pairs = zip(pieces[::2], pieces[1::2], strict=True)
    kept = "".join(mark + pair for mark, pair in pairs if pair.partition("=")[0] != name)
    return f"{path}?{kept[1:]}" if kept[1:] else path


def top_folder_of(url: str) -> str:
    first, slash, _ = target_of(url).partition("?")[0][1:].partition("/")
    return f"{origin_of(url)}/{first}/" if slash else f"{origin_of(url)}/"
