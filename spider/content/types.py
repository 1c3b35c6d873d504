"""Media types, and the file name endings by which a browser knows them offline.

The table is our own, since the system's differs from one machine to the next and a mirror must not.
"""

import re

HTML = "text/html"
XHTML = "application/xhtml+xml"
CSS = "text/css"
SCRIPT = "text/javascript"
SVG = "image/svg+xml"
JSON = "application/json"
MANIFEST = "application/manifest+json"
XML = "application/xml"
TEXT = "text/plain"
BINARY = "application/octet-stream"

PAGES = (HTML, XHTML)
MARKUP = (*PAGES, SVG)
READABLE = (*MARKUP, CSS, SCRIPT, JSON, MANIFEST)  # those that are read for links

ENDINGS = {
    HTML: ("html", "htm"),
    XHTML: ("xhtml", "xht"),
    CSS: ("css",),
    SCRIPT: ("js", "mjs", "cjs"),
    SVG: ("svg",),
    JSON: ("json", "map", "geojson"),
    MANIFEST: ("webmanifest", "json"),
    XML: ("xml", "xsl", "xslt", "xsd", "rss", "atom", "rdf"),
    TEXT: ("txt",),
    "text/csv": ("csv",),
    "text/vtt": ("vtt",),
    "application/pdf": ("pdf",),
    "application/wasm": ("wasm",),
    "application/zip": ("zip",),
    "application/gzip": ("gz", "tgz"),
    "image/png": ("png",),
    "image/jpeg": ("jpg", "jpeg"),
    "image/gif": ("gif",),
    "image/webp": ("webp",),
    "image/avif": ("avif",),
    "image/bmp": ("bmp",),
    "image/x-icon": ("ico", "cur"),
    "font/woff": ("woff",),
    "font/woff2": ("woff2",),
    "font/ttf": ("ttf",),
    "font/otf": ("otf",),
    "application/vnd.ms-fontobject": ("eot",),
    "audio/mpeg": ("mp3",),
    "audio/mp4": ("m4a",),
    "audio/ogg": ("ogg", "oga", "opus"),
    "audio/wav": ("wav",),
    "audio/flac": ("flac",),
    "video/mp4": ("mp4", "m4v"),
    "video/ogg": ("ogv",),
    "video/webm": ("webm",),
}
BY_ENDING = {ending: type for type in reversed(ENDINGS) for ending in ENDINGS[type]}
PROGRAM_ENDINGS = frozenset(["php", "asp", "aspx", "jsp", "cgi", "cfm", "do", "action", "shtml"])
# What a page or a script may load, as opposed to what a reader goes to.
ASSET_ENDINGS = frozenset(BY_ENDING) - {
    *("html", "htm", "xhtml", "xht", "map", "txt", "pdf", "zip", "gz", "tgz"),
    *("xsd", "rss", "atom", "rdf"),
}

_ALIASES = {
    "application/javascript": SCRIPT,
    "application/x-javascript": SCRIPT,
    "application/ecmascript": SCRIPT,
    "text/ecmascript": SCRIPT,
    "text/json": JSON,
    "text/xml": XML,
    "application/rss+xml": XML,
    "application/atom+xml": XML,
    "application/x-gzip": "application/gzip",
    "image/jpg": "image/jpeg",
    "image/vnd.microsoft.icon": "image/x-icon",
    "audio/x-wav": "audio/wav",
}
_TYPE = re.compile(r"[a-z0-9.+_-]+/[a-z0-9.+_-]+")
_STARTS_AS_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*<"
    rb"(?:!doctype html|!--|html|head|body|title|script|meta|div|h1|[abp][ >])",
    re.I,
)


def ending_of(url: str) -> str:
    """The extension of a URL's path or of a file name, in lower case, without the dot."""
    _, dot, ending = url.partition("?")[0].rpartition("/")[2].rpartition(".")
    return ending.lower() if dot else ""


def expected_type(url: str) -> str:
    """What a URL will most likely turn out to be."""
    ending = ending_of(url)
    return HTML if not ending or ending in PROGRAM_ENDINGS else BY_ENDING.get(ending, BINARY)


def media_type(content_type: str, url: str, start: bytes = b"") -> str:
    """How a browser would treat a response whose body begins with `start`."""
    named = _TYPE.match(content_type.lower().strip())
    by_ending = BY_ENDING.get(ending_of(url))
    if not named or named[0] in ("unknown/unknown", "application/unknown"):
        return by_ending or (HTML if _STARTS_AS_HTML.match(start) else BINARY)
    if named[0] in (TEXT, BINARY) and by_ending in (CSS, SCRIPT, JSON, MANIFEST):
        return by_ending  # the server merely does not know the ending
    return _ALIASES.get(named[0], named[0])
