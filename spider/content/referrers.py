"""Referrer policies (W3C): how much of a page's address its requests may name."""

import re
from bisect import bisect_right

from spider.content.links import Document

WHOLE, ORIGIN, NONE = range(3)
# What is named within an origin, to another, and from https to http. The first is the default.
POLICIES = {
    "": (WHOLE, ORIGIN, NONE),
    "strict-origin-when-cross-origin": (WHOLE, ORIGIN, NONE),
    "no-referrer": (NONE, NONE, NONE),
    "no-referrer-when-downgrade": (WHOLE, WHOLE, NONE),
    "same-origin": (WHOLE, NONE, NONE),
    "origin": (ORIGIN, ORIGIN, ORIGIN),
    "strict-origin": (ORIGIN, ORIGIN, NONE),
    "origin-when-cross-origin": (WHOLE, ORIGIN, ORIGIN),
    "unsafe-url": (WHOLE, WHOLE, WHOLE),
}
_OLD_NAMES = {
    "never": "no-referrer",
    "always": "unsafe-url",
    "origin-when-crossorigin": "origin-when-cross-origin",
    "default": "strict-origin-when-cross-origin",
}
SPELLINGS = ("eferrer", "EFERRER")  # in any case that people write
_ATTRIBUTE = re.compile(
    r"""\s(name|content|rel|referrerpolicy)\s*=\s*("[^"]*|'[^']*|[^\s>]*)""", re.I
)
LONGEST_TAG = 4000


def policy_in(header: str) -> str:
    """Of several, the last that is known counts."""
    names = (name.strip().lower() for name in reversed(header.split(",")))
    return next((name for name in names if name and name in POLICIES), "")


def note_policies(text: str, document: Document) -> None:
    """That of its <meta>, and those of single links. `text` is what the links were read from."""
    tags: list[tuple[int, int, str]] = []
    end = 0
    words = (word for spelling in SPELLINGS for word in re.finditer(spelling, text))
    for word in sorted(words, key=re.Match.start):
        if word.start() < end:
            continue
        start = text.rfind("<", max(word.start() - LONGEST_TAG, end), word.start())
        end = max(text.find(">", word.end(), word.end() + LONGEST_TAG), word.end())
        if start < 0 or ">" in text[start : word.start()]:
            continue
        said = {
            name.lower(): value.strip("\"'").lower()
            for name, value in _ATTRIBUTE.findall(text, start, end)
        }
        if said.get("name") == "referrer":
            content = said.get("content", "")
            document.referrer_policy = (
                policy_in(_OLD_NAMES.get(content, content)) or document.referrer_policy
            )
        elif "noreferrer" in said.get("rel", "").split():
            tags.append((start, end, "no-referrer"))
        elif policy := policy_in(said.get("referrerpolicy", "")):
            tags.append((start, end, policy))
    for url, link in zip(document.urls, document.links, strict=True) if tags else ():
        at = bisect_right(tags, (link.starts[0],)) - 1 if link.starts else -1
        if at >= 0 and link.starts[0] < tags[at][1]:
            document.referrer_policies[url] = tags[at][2]
