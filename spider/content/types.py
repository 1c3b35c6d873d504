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
PLAYLIST = "application/vnd.apple.mpegurl"

PAGES = (HTML, XHTML)
MARKUP = (*PAGES, SVG)
READABLE = (*MARKUP, CSS, SCRIPT, JSON, MANIFEST, PLAYLIST)  # those that are read for links


def _table(text: str) -> dict[str, tuple[str, ...]]:
    """Each line has a type, and some of the words that go with it. The usual ending comes first."""
    table: dict[str, tuple[str, ...]] = {}
    for type, *words in map(str.split, text.strip().splitlines()):
        table[type] = (*table.get(type, ()), *words)
    return table


_PAGE_PARTS = _table(f"""
    {CSS} css
    {SCRIPT} js mjs cjs
    {JSON} json map geojson
    {MANIFEST} webmanifest json
    {XML} xml xsl xslt xsd rss atom rdf
    {PLAYLIST} m3u8 m3u
    text/vtt vtt
    application/wasm wasm
    application/x-shockwave-flash swf
    model/gltf-binary glb
    font/woff woff
    font/woff2 woff2
    font/ttf ttf
    font/otf otf
    application/vnd.ms-fontobject eot
""")
_PICTURES_AND_RECORDINGS = _table(f"""
    {SVG} svg
    image/png png
    image/apng apng
    image/jpeg jpg jpeg jpe jfif
    image/gif gif
    image/webp webp
    image/avif avif
    image/jxl jxl
    image/heic heic
    image/bmp bmp
    image/tiff tif tiff
    image/x-icon ico cur
    audio/mpeg mp3
    audio/mp4 m4a m4b
    audio/aac aac
    audio/ogg ogg oga opus
    audio/wav wav
    audio/flac flac
    audio/aiff aiff aif
    audio/midi midi
    audio/x-ms-wma wma
    video/mp4 mp4 m4v
    video/ogg ogv
    video/webm webm
    video/mpeg mpg mpeg
    video/quicktime mov
    video/x-matroska mkv
    video/x-msvideo avi
    video/x-ms-wmv wmv
    video/x-flv flv
    video/3gpp 3gp
""")
_DOCUMENTS = _table(f"""
    {TEXT} txt
    text/csv csv
    text/tab-separated-values tsv
    application/pdf pdf
    application/postscript ps eps
    application/rtf rtf
    application/epub+zip epub
    application/x-mobipocket-ebook mobi
    image/vnd.djvu djvu
    application/msword doc
    application/vnd.ms-excel xls
    application/vnd.ms-powerpoint ppt pps
    application/vnd.openxmlformats-officedocument.wordprocessingml.document docx
    application/vnd.openxmlformats-officedocument.spreadsheetml.sheet xlsx
    application/vnd.openxmlformats-officedocument.presentationml.presentation pptx
    application/vnd.openxmlformats-officedocument.presentationml.slideshow ppsx
    application/vnd.ms-excel.sheet.macroenabled.12 xlsm
    application/vnd.oasis.opendocument.text odt
    application/vnd.oasis.opendocument.spreadsheet ods
    application/vnd.oasis.opendocument.presentation odp
    application/vnd.oasis.opendocument.graphics odg
    application/gpx+xml gpx
    application/vnd.google-earth.kml+xml kml
    application/vnd.google-earth.kmz kmz
""")
_OTHER_DOWNLOADS = _table("""
    application/zip zip
    application/gzip gz tgz
    application/x-tar tar
    application/x-bzip2 bz2
    application/x-xz xz
    application/zstd zst
    application/x-7z-compressed 7z
    application/vnd.rar rar
    application/java-archive jar
    application/vnd.android.package-archive apk
    application/vnd.debian.binary-package deb
    application/x-rpm rpm
    application/x-msi msi
    application/x-apple-diskimage dmg
    application/x-iso9660-image iso
    application/x-bittorrent torrent
    application/pgp-signature asc sig
    application/x-subrip srt
    message/rfc822 eml
    text/calendar ics
    text/vcard vcf
    video/mp2t ts
""")
ENDINGS = {
    HTML: ("html", "htm"),
    XHTML: ("xhtml", "xht"),
    **_PAGE_PARTS,
    **_PICTURES_AND_RECORDINGS,
    **_DOCUMENTS,
    **_OTHER_DOWNLOADS,
}
BY_ENDING = {ending: type for type in reversed(ENDINGS) for ending in ENDINGS[type]}


def _endings_in(*tables: dict[str, tuple[str, ...]]) -> frozenset[str]:
    return frozenset(ending for table in tables for endings in table.values() for ending in endings)


PAGE_ENDINGS = frozenset([*ENDINGS[HTML], *ENDINGS[XHTML], "shtml"])
PROGRAM_ENDINGS = frozenset(
    ["php", "php3", "phtml", "asp", "aspx", "ashx", "jsp", "cgi", "cfm", "do", "action", "shtml"]
)
# What a page or a script may load, as opposed to what a reader goes to.
ASSET_ENDINGS = _endings_in(_PAGE_PARTS, _PICTURES_AND_RECORDINGS).union(["csv"]) - {
    *("map", "xsd", "rss", "atom", "rdf")
}
# What a script may load too, though it far more often names such a file only as a source.
DATA_ENDINGS = frozenset(["md", "yaml", "yml"])
# What belongs to the page that links to it, wherever on the host it lies.
ATTACHMENT_ENDINGS = _endings_in(_PICTURES_AND_RECORDINGS, _DOCUMENTS) | {"rss", "atom"}
DOWNLOAD_ENDINGS = ATTACHMENT_ENDINGS | _endings_in(_OTHER_DOWNLOADS) | {"exe"}
_STATIC_ENDINGS = PAGE_ENDINGS | DOWNLOAD_ENDINGS
KNOWN_ENDINGS = _STATIC_ENDINGS | ASSET_ENDINGS | DATA_ENDINGS | PROGRAM_ENDINGS

_ALIASES = {
    alias: type
    for type, aliases in _table(f"""
    {SCRIPT} application/javascript application/x-javascript application/ecmascript text/ecmascript
    {JSON} text/json
    {XML} text/xml application/rss+xml application/atom+xml application/rdf+xml
    {XML} text/xsl application/xslt+xml
    {PLAYLIST} application/x-mpegurl audio/mpegurl audio/x-mpegurl
    {BINARY} binary/octet-stream application/binary application/download application/x-download
    {BINARY} application/force-download
    application/gzip application/x-gzip
    application/zip application/x-zip-compressed
    application/vnd.rar application/x-rar-compressed
    application/pdf application/x-pdf
    application/rtf text/rtf
    image/jpeg image/jpg image/pjpeg
    image/x-icon image/vnd.microsoft.icon
    audio/mpeg audio/mp3
    audio/mp4 audio/x-m4a
    audio/wav audio/x-wav
    text/vcard text/x-vcard
""").items()
    for alias in aliases
}
_TYPE = re.compile(r"[a-z0-9.+_-]+/[a-z0-9.+_-]+")


def ending_of(url: str) -> str:
    """The extension of a URL's path or of a file name, in lower case, without the dot."""
    _, dot, ending = url.partition("?")[0].rpartition("/")[2].rpartition(".")
    return ending.lower() if dot else ""


def expected_type(url: str) -> str:
    """What a URL will most likely turn out to be."""
    ending = ending_of(url)
    return HTML if not ending or ending in PROGRAM_ENDINGS else BY_ENDING.get(ending, BINARY)


def named_type(content_type: str) -> str:
    """The type that a Content-Type header names, as the table spells it. Empty for none."""
    named = _TYPE.match(content_type.lower().strip())
    if not named or named[0] in ("unknown/unknown", "application/unknown"):
        return ""
    return _ALIASES.get(named[0], named[0])


def is_static(url: str) -> bool:
    """Whether it names a page's file or a download, with no query that a program would read."""
    return "?" not in url and url.rpartition(".")[2] in _STATIC_ENDINGS
