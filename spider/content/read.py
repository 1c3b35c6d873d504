"""Picks the reader for a document's type."""

import re

from spider.content import css, encoding, scripts, types
from spider.content.collect import Collector
from spider.content.links import Document
from spider.content.markup import read_markup

_HAS_ICONS = re.compile(r'"icons"\s*+:\s*+\[')


def read(data: bytes, url: str, content_type: str, media: str, page_codec: str = "") -> Document:
    """`media` is one of `types.READABLE`. An unlabelled style sheet is in `page_codec`."""
    document = Document(encoding.codec_of(data, content_type, media, page_codec))
    view = encoding.View(data, document.codec)
    if media in types.MARKUP or media == types.CSS:
        document.repairs += encoding.label_for_offline(view, content_type, media)
    if media in types.MARKUP:
        return read_markup(view, url, document, xml=media != types.HTML)
    collector, text = Collector(document, view), view.decode(view.text)
    if media == types.CSS:
        collector.add(text, 0, css.find_links(text))
        return collector.finish(url)
    if media == types.SCRIPT:
        document.needs_server = scripts.needs_server(text)
    elif media == types.MANIFEST or _HAS_ICONS.search(text):
        collector.add(text, 0, scripts.find_in_manifest(text))
    collector.add(text, 0, scripts.find_links(text))
    return collector.finish(url)
