"""Picks the reader for a document's type."""

import re

from spider.content import css, encoding, scripts, types
from spider.content.collect import Collector
from spider.content.links import Document
from spider.content.markup import read_markup

_HAS_ICONS = re.compile(r'"icons"\s*+:\s*+\[')


def read(data: bytes, url: str, content_type: str, media: str) -> Document:
    """`media` is one of `types.READABLE`."""
    document = Document(encoding.codec_of(data, content_type, media))
    text = document.text = encoding.decode(data, document.codec)
    if media in types.MARKUP or media == types.CSS:
        document.repairs += encoding.label_for_offline(data, text, content_type, media)
    if media in types.MARKUP:
        return read_markup(text, url, document, xml=media != types.HTML)
    collector = Collector(document)
    if media == types.CSS:
        collector.add(text, css.find_links(text))
        return collector.finish(url)
    if media == types.SCRIPT:
        document.needs_server = scripts.needs_server(text)
    elif media == types.MANIFEST or _HAS_ICONS.search(text):
        collector.add(text, scripts.find_in_manifest(text))
    collector.add(text, scripts.find_links(text))
    return collector.finish(url)
