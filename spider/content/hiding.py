"""--hide: what some CSS selectors match is not shown, and is no part of a page's text."""

from lxml import etree

from spider.content.encoding import View, start_of_head
from spider.content.links import Document

OPENING = "<style>/* hidden by spider */"


def add_style(document: Document, page: bytes, selectors: list[str]) -> None:
    # Each has a rule of its own, since a browser drops a whole rule for one that it does not know.
    rules = "".join(f"{_in_ascii(each)}{{display:none!important}}" for each in selectors)
    at = start_of_head(View(page, document.codec))
    document.repairs.append((at, at, f"{OPENING}{rules}</style>"))


def without_hidden(page: str, selectors: list[str]) -> str:
    if not selectors:
        return page
    from cssselect import HTMLTranslator

    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
    tree = etree.fromstring(b"<html>" + page.encode(errors="replace"), parser)
    for selector in selectors:
        for element in tree.xpath(HTMLTranslator().css_to_xpath(selector)):  # type: ignore[union-attr]
            if isinstance(element, etree._Element):
                element.text = None
                del element[:]
    return etree.tostring(tree, encoding="unicode", method="html")


def _in_ascii(selector: str) -> str:
    """The page may be in any encoding, and may be XML."""
    return "".join(
        each if each.isascii() and each != "&" else f"\\{ord(each):06x}" for each in selector
    )
