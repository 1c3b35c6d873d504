"""Picks the reader for a document's type."""

import re

from spider.content import bundles, conventions, css, encoding, playlist, scripts, types
from spider.content.collect import Collector
from spider.content.links import Document
from spider.content.markup import read_markup
from spider.content.strings import Setting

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
    elif media == types.PLAYLIST:
        collector.add(text, 0, playlist.find_links(text))
    elif media == types.SCRIPT:
        scripts.note_effects(text, url, document)
        collector.add(text, 0, scripts.find_links(text))
        collector.finish(url)
        document.guesses = bundles.without_held_files(document.guesses, text)
        return document
    else:
        if media == types.MANIFEST or _HAS_ICONS.search(text):
            collector.add(text, 0, scripts.find_in_manifest(text))
        document.guesses += conventions.files_loaded_by(text, url)
        collector.add(text, 0, scripts.find_links(text, Setting.DATA_FILE))
    return collector.finish(url)
