"""Cuts out of a page the start tags that can hold a link, and says where they stand.

lxml gives no offsets and changes a page that it writes back, so it cannot do this alone. The
patterns follow the tokenizer of the HTML standard (13.2.5). Every repeat is possessive, and an
unclosed tag, quote or comment swallows the rest as it does in a browser, so time is linear.

Most links are plain `<a href="...">`, in which there is nothing to decode. The pattern takes their
value itself, which on a large manual spares lxml nine tags in ten.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import cache
from typing import NamedTuple

from spider.content.links import MAX_PLACES, too_many_links
from spider.content.places import ACTION_ATTRIBUTES, LINK_ATTRIBUTES

RAW_TEXT = ("script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes")

_SPACE = r"[\t\n\f\r ]"
_VALUE = r""""[^"]*+"?|'[^']*+'?|[^\t\n\f\r >]*+"""
_NAME = r"[^\t\n\f\r />][^\t\n\f\r />=]*+"
_TAG_NAME = r"[a-zA-Z][^\t\n\f\r />]*+"
_REST_OF_TAG = rf"(?:[\t\n\f\r /]++|{_NAME}(?:{_SPACE}*+={_SPACE}*+(?:{_VALUE}))?+)*+"

# The quick patterns. One search passes over all the text and tags that hold no link, and stops at
# the next tag that may. Python then runs once for each link, and not once for each tag.
#
# They may only ever say "nothing here". Whatever they do not match, such as an upper-case name or
# an unquoted value, falls through to the general pattern above and is read by lxml. So a quick
# pattern that matches too little costs time, and one that matches too much loses links.

# An attribute that neither holds a link nor changes what one means, as in class="x".
# An event handler or a data- attribute is one only if it has no dot or slash.
_PICTURE_ENDINGS = (".jpg", "jpeg", ".png", ".gif", "webp", ".JPG")  # of four characters each
_NO_PICTURE = f"(?<!{'|'.join(map(re.escape, _PICTURE_ENDINGS))})"
_TELLING_NAMES = "|".join(sorted(LINK_ATTRIBUTES | ACTION_ATTRIBUTES | {"download"}))
_INERT_ATTRIBUTE = (
    rf"""{_SPACE}++(?:class="[^"]*+"|(?:style|fill|stroke)="[^"(&@]*+"|"""
    rf"""(?!(?:{_TELLING_NAMES})=)"""
    rf"""(?:(?!data-|on)[a-z-]++=(?:"[^"]*+{_NO_PICTURE}"|'[^']*+{_NO_PICTURE}')"""
    r"""|[a-z-]++="[^"./]*+"))"""
)
# A start tag with only such attributes, as in <td colspan="2">. It must not change how the text
# after it is read, as <script> does, nor need repair, as <form> may.
_INERT_TAG = (
    rf"(?!{'|'.join(RAW_TEXT)}|plaintext|form)"
    rf"[a-z][a-z0-9]*+(?:>|(?:{_INERT_ATTRIBUTE})*+ ?/?>)"
)
# The <title>, and a <meta> that says nothing of robots, pictures or refreshing.
_INERT_HEAD = (
    r"""meta (?:name="(?!robots|spider|msapp)[a-z.]++"|http-equiv="Content-Type")"""
    r""" content="[^"]*+" ?/?>|title>[^<]*+</title>"""
)
# What begins with < and is no start tag: a comment, an end tag, a doctype, or a < in the text.
_NO_TAG = (
    r"!--(?:-?>|.*?--!?>|.*+)"
    rf"|/{_TAG_NAME}{_REST_OF_TAG}>?|(?!\?xml-stylesheet|!\[CDATA\[)[!?/][^>]*+>?|(?![a-zA-Z!?])"
)
# <a href="next.html#top">, or a <link> to another page. The value has no entity, space or byte
# beyond ASCII, so it needs no decoding. The pattern captures it up to the #.
_PLAIN_ANCHOR = (
    r"""<(?:a|link rel="(?:prev|next|up|index|search|author|copyright)")"""
    rf"""(?:{_INERT_ATTRIBUTE})*+(?:{_SPACE}++href=(["'])([!$%(-~]*+)(?:#[^"']*+)?\1"""
    rf"(?:{_INERT_ATTRIBUTE})*+)? ?/?>"
)
# Tried first, because most tags are one of these: <span class="k">if</span> in highlighted code, an
# end tag, or a bare tag such as <li>. The set of first letters leaves out those of the tags that
# matter even when bare, such as <script>, <title> and <form>.
_COMMONEST = (
    r"""span class="[^"]*+">[^<]*+</span>|/[a-z0-9]++>|p>|span class="[^"]*+">"""
    r"""|[b-eghj-moqru-w][a-z]*+(?:>| class="[^"]*+">)"""
)
# <a href="#section">, which leads to no other file.
_WITHIN_PAGE = r"""a(?: class="[^"]*+")? href="#[^"]*+"(?: title="[^"]*+")?>"""
_ANCHOR, _TAG, _NAME_OF_TAG, _CLOSED = 2, 3, 4, 5  # the groups of `_next_tag`

_ATTRIBUTE = re.compile(rf"({_NAME})(?:{_SPACE}*+={_SPACE}*+({_VALUE}))?")
_SCRIPT_MARK = re.compile(r"<!(?=--)|-->|</?script(?=[\t\n\f\r />])", re.I | re.A)

Anchors = defaultdict[str, list[int]]


class Tag(NamedTuple):
    name: str
    start: int
    text: str  # from < to >
    content: str  # of a raw text element, else empty


class Attribute(NamedTuple):
    name: str
    start: int  # of the whole attribute within its tag, as is `end`
    end: int
    value_start: int
    value: str  # as written, without quotes


@cache
def _next_tag(has_base: bool) -> re.Pattern[str]:
    """Passes over all that holds no link. `href="#top"` holds one only if there is a <base>."""
    quick = _COMMONEST if has_base else f"{_COMMONEST}|{_WITHIN_PAGE}"
    return re.compile(
        rf"[^<]*+(?:<(?:{quick}|(?!a )(?:{_INERT_TAG}|{_INERT_HEAD}|{_NO_TAG}))[^<]*+)*+"
        rf"(?:{_PLAIN_ANCHOR}|(<([?!]?{_TAG_NAME}|!){_REST_OF_TAG})(>)?|\Z)",
        re.DOTALL,
    )


def scan(
    page: str, anchors: Anchors, *, xml: bool = False, has_base: bool = False
) -> Iterator[Tag]:
    """Yields tags, and adds to `anchors` the offsets of each plain anchor's value up to its #."""
    at = places = 0
    while at < len(page):
        for match in _next_tag(has_base).finditer(page, at):
            if (reference := match[_ANCHOR]) is not None:
                if (places := places + 1) > MAX_PLACES:
                    raise too_many_links()
                anchors[reference].append(match.start(_ANCHOR))
                continue
            if not (name := match[_NAME_OF_TAG]):
                continue
            name, start, at = name.lower(), match.start(_TAG), match.end()
            if name == "!":  # <![CDATA[, which in HTML is only a comment
                end = page.find("]]>" if xml else ">", start)
                at = len(page) if end < 0 else end + 1
                break
            if not match[_CLOSED] or name == "plaintext":
                return
            text = page[start:at]
            if (
                name not in RAW_TEXT
                or page.startswith(f"</{name}>", at)
                or _is_empty(name, text, xml)
            ):
                yield Tag(name, start, text, "")
                continue
            end = _end_of_raw_text(page, at, name)
            yield Tag(name, start, text, page[at:end])
            at = end
            break
        else:
            return


def attributes(tag: str, name: str, wanted: Container[str]) -> Iterator[Attribute]:
    """Those that are `wanted` or end as a picture's name does, and others that may hold a URL."""
    for match in _ATTRIBUTE.finditer(tag, len(name) + 1, len(tag) - 1):
        attribute, value = match[1].lower(), match[2] or ""
        may_hold_url = attribute.startswith(("data-", "on")) and ("." in value or "/" in value)
        if may_hold_url or attribute in wanted or value.rstrip("\"'").endswith(_PICTURE_ENDINGS):
            value_start = match.start(2)
            if value[:1] in ('"', "'"):
                value, value_start = value[1:-1], value_start + 1
            yield Attribute(attribute, *match.span(), value_start, value)


def _is_empty(name: str, tag: str, xml: bool) -> bool:
    """HTML ignores the slash of <script/>, but not in SVG, which may stand inside it."""
    if not tag.endswith(('"/>', "'/>", " />", f"{name}/>")):
        return False
    return xml or name in ("title", "style") or (name == "script" and "href=" in tag)


def _end_of_raw_text(page: str, start: int, name: str) -> int:
    if name != "script":
        end = re.compile(rf"</{name}[\t\n\f\r />]", re.I | re.A).search(page, start)
        return end.start() if end else len(page)
    # Old pages write <!-- <script></script> --> inside a script, and that end tag does not count.
    commented = nested = False
    for mark in _SCRIPT_MARK.finditer(page, start):
        if mark[0] == "<!":
            commented = True
        elif mark[0] == "-->":
            commented = nested = False
        elif mark[0][1] != "/":
            nested = commented
        elif nested:
            nested = False
        else:
            return mark.start()
    return len(page)
