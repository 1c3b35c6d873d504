"""A page's own text as Markdown. A library converts it, and is given plain HTML for that.

That has no furniture, scripts or styling. Its code is unmarked, and its links lead where they must.
"""

import re
from collections.abc import Callable, Iterator
from html import escape
from typing import NamedTuple

from spider.content.layout import Event
from spider.content.text import INLINE
from spider.mirror.texts import Text
from spider.publish.simplifying import simplified

_KEPT = {
    *("h1", "h2", "h3", "h4", "h5", "h6", "p", "div", "br", "hr", "blockquote", "ul", "ol", "li"),
    *("table", "thead", "tbody", "tfoot", "tr", "td", "th", "caption"),
    *("a", "b", "strong", "i", "em", "del", "s", "code", "kbd", "sub", "sup"),
}
_MOST_DIGITS = {"colspan": 2, "rowspan": 2, "start": 8}
_AS = {"dd": "div", "dt": "p", "tt": "code", "samp": "code", "strike": "del", "summary": "p"}
_CLOSES_CODE = ("</code>", "</kbd>")
_HAVE_ATTRIBUTES = ("a", "td", "th", "ol")
_VOID = ("br", "hr")
# As Pygments, Prism, highlight.js, Rouge, Pandoc, GitHub and SyntaxHighlighter name it
_LANGUAGE = re.compile(
    r"(?<![\w-])(?:language-|lang-|highlight-source-|mw-highlight-lang-|highlight-"
    r"|sourceCode |brush: ?)([a-z][\w+#.-]{0,30})",
    re.I,
)
_NO_LANGUAGE = ("default", "none", "text", "plaintext", "plain", "rouge", "ltr", "rtl")
# The converter escapes all punctuation or none. So this goes before what Markdown could misread,
# and becomes a backslash afterwards.
ESCAPE = "\ue000"
_IS_SYNTAX = re.compile(r"[`*\[\]~]|<(?=[\w/!?]|\Z)|&(?=#?\w+;|\Z)|(?<![^\W_])_|_(?![^\W_])|!\Z")
_BEGINS_A_BLOCK = re.compile(r"\A( ?(?:\d{1,9}(?=[.)](?: |\Z))|(?=[#>=|+-])))")
_SPACE = re.compile(r"[ \t\n\r\f]++")
_EMPTY = re.compile(r"<(a|h\d|li|p|b|strong|i|em)(?: [^<>]*+)?>(\s*+)</\1>")
DEEPEST = 60  # What lies deeper is written flat, since a converter may recurse.


class Relinker(NamedTuple):
    link: Callable[[str], str | None]
    picture: Callable[[dict[str, str]], str | None]  # given the attributes of an <img>


def markdown_of(text: Text, relinker: Relinker) -> str:
    from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

    html = "".join(_Writer(relinker).pieces(simplified(list(_own_events(text)))))
    html = _EMPTY.sub(r"\2", _EMPTY.sub(r"\2", html))  # Their words were furniture.
    options = ConversionOptions(
        bullets="-",
        sub_symbol="<sub>",
        sup_symbol="<sup>",
        compact_tables=True,
        extract_metadata=False,
        preprocessing=PreprocessingOptions(enabled=False),
    )
    return (convert(html, options).content or "").replace(ESCAPE, "\\").strip() + "\n"


def _own_events(text: Text) -> Iterator[Event]:
    layout, is_furniture = text.layout, text.sorting.is_furniture
    skips = {region.first_event: region.last_event for region in text.sorting.regions}
    own = [at for at, is_out in enumerate(is_furniture) if not is_out and at >= layout.root.start]
    main, at = layout.main, 0
    while at < len(layout.events):
        if at in skips:
            at = skips[at]
            continue
        event, line = layout.events[at], layout.event_lines[at]
        is_in_main = main and main.first_event <= at < main.last_event
        is_line_out = line < len(is_furniture) and is_furniture[line]
        if event[0] == "text":
            is_kept = not is_line_out
        elif event[1] in ("img", "hr"):
            # A picture has no line of its own, so it goes with what it stands between.
            is_beside_own = line - 1 in own[-1:] or (line < len(is_furniture) and not is_line_out)
            is_kept = bool(is_in_main or (not main and (is_beside_own or not own)))
        else:
            is_kept = True
        if is_kept:
            yield event
        at += 1


class _Open(NamedTuple):
    tag: str
    closing: str
    language: str


class _Writer:
    def __init__(self, relinker: Relinker) -> None:
        self._relinker = relinker
        self._open = [_Open("", "", "")]
        self._depth = self._code_spans = 0
        self._begins_line = True
        self._code: list[str] | None = None  # of the <pre> that is open
        self._code_depth, self._language = 0, ""

    def pieces(self, events: Iterator[Event]) -> Iterator[str]:
        for what, content, attributes in events:
            if self._code is not None:
                yield self._in_code(self._code, what, content, attributes)
            elif what == "text":
                yield self._text(content)
            elif what == "start":
                yield self._start(content, attributes)
            elif self._open[-1].tag == content:
                self._depth -= bool(closing := self._open.pop().closing)
                self._code_spans -= closing in _CLOSES_CODE
                self._begins_line |= content not in INLINE
                yield closing

    def _text(self, text: str) -> str:
        text = _SPACE.sub(" ", text.replace(ESCAPE, ""))
        if not self._code_spans:
            text = _IS_SYNTAX.sub(ESCAPE + r"\g<0>", text).replace("\\", 2 * ESCAPE)
            text = _BEGINS_A_BLOCK.sub(r"\1" + ESCAPE, text) if self._begins_line else text
        self._begins_line &= not text.strip()
        return escape(text, quote=False)

    def _start(self, tag: str, attributes: dict[str, str]) -> str:
        language = _language_in(attributes) if attributes and tag not in INLINE else ""
        if tag == "pre":
            near = (each.language for each in reversed(self._open[-4:]))
            self._code, self._language = [], language or next(filter(None, near), "")
            return ""
        name = _AS.get(tag, tag if tag in _KEPT else "" if tag in INLINE else "div")
        opening = (
            f"<{name}{self._attributes(name, attributes) if name in _HAVE_ATTRIBUTES else ''}>"
        )
        if tag == "img":
            source, alt = self._relinker.picture(attributes), attributes.get("alt", "")
            alt = escape(re.sub(r"[\\\[\]<>`*\s]+", " ", alt).strip())
            opening, name = f'<img src="{escape(source)}" alt="{alt}">' if source else alt, ""
        elif not name or opening == "<a>" or self._depth >= DEEPEST:
            opening, name = "" if tag in INLINE else " ", ""
        closing = f"</{name}>" if name and name not in _VOID else ""
        self._depth += bool(closing)
        self._code_spans += closing in _CLOSES_CODE
        if tag not in INLINE:
            self._begins_line = not re.fullmatch("h[1-6]", name)
        self._open.append(_Open(tag, closing, language))
        return opening

    def _attributes(self, tag: str, given: dict[str, str]) -> str:
        kept = {
            name: value
            for name, most in _MOST_DIGITS.items()
            if (value := given.get(name, "")).isdigit() and len(value) <= most
        }
        if tag == "a" and "href" in given and (href := self._relinker.link(given["href"])):
            kept["href"] = href
        return "".join(f' {name}="{escape(value)}"' for name, value in kept.items())

    def _in_code(self, code: list[str], what: str, content: str, attributes: dict[str, str]) -> str:
        """Some highlighters give each line an element, and no line break."""
        if what == "text":
            code.append(content)
        elif what == "start":
            self._code_depth += 1
            self._language = self._language or (
                _language_in(attributes) if content == "code" else ""
            )
            if content == "br":
                code.append("\n")
        elif self._code_depth:
            self._code_depth -= 1
            if content in ("div", "p") and not "".join(code[-1:]).endswith("\n"):
                code.append("\n")
        else:
            self._code = None
            text = escape("".join(code).replace(ESCAPE, "").strip("\n"), quote=False)
            named = f' class="language-{self._language}"' if self._language else ""
            return f"<pre><code{named}>{text}</code></pre>" if text.strip() else ""
        return ""


def _language_in(attributes: dict[str, str]) -> str:
    named = attributes.get("data-language") or attributes.get("data-lang")
    classes = f"language-{named}" if named else attributes.get("class", "")
    found = (name.lower() for name in _LANGUAGE.findall(classes))
    return next((name for name in found if name not in _NO_LANGUAGE), "")
