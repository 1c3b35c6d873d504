"""What a page's scripts may ask for.

A link is refused if it shows a sign of acting. A button acts far more often, and may ask for
anything, so what it asks for is refused unless it shows that it only reads:

    /search/index-4.js                      a file
    <button data-url="/tabs/specs">         a fragment that its markup names
    <button>Show more</button>              what a button asks for that says it reads
    /api/posts?page=2, /find?q=tea          the next page of a list, or a search
"""

import re
from collections.abc import Iterable
from enum import Enum, auto

from spider.content import types
from spider.policy import words
from spider.policy.actions import TOKEN, signs_in
from spider.policy.busters import names_only_a_version
from spider.policy.parts import Parts, is_id, parts_of
from spider.policy.verbs import is_object, verb_in, words_of
from spider.policy.words import Sense

_FILE_ENDINGS = (
    types.ASSET_ENDINGS | types.DATA_ENDINGS | types.DOWNLOAD_ENDINGS | types.PAGE_ENDINGS
)
_EMBEDDED = ("script", "style", "font", "worker", "image", "audio", "video", "track", "iframe")
_MANUAL = re.compile(rf"(?<=[^/])/(?:{'|'.join(words.MANUALS)})(?=/)")


class Why(Enum):
    LOADED = auto()  # a page loads it by itself
    CLICKED = auto()  # a page loads it after our browser has pressed one of its buttons
    ANNOUNCED = auto()  # likewise, and the button names it, or says that it reads
    WANTED = auto()  # a page loads it, and we do not know why
    OPENED = auto()  # a person goes there, perhaps by a button or a form
    NAMED = auto()  # the user has listed it


def shows_action(url: str, destination: str = "", *, logged_in: bool) -> bool:
    """By the rule for links with a login, since a script needs none to act."""
    if types.ending_of(url) not in _FILE_ENDINGS:
        url = _MANUAL.sub("", url)  # Under /api/ or /help/, a script calls programs.
    is_embedded = destination in _EMBEDDED
    signs = signs_in(url, logged_in=True, is_embedded=is_embedded)
    if not logged_in:  # Public pages read through admin-ajax.php, and with keys called `token`.
        signs = [sign for sign in signs if sign != TOKEN and sign.word != "admin"]
        signs = [sign for sign in signs if sign.sense > Sense.MAY_BE_A_NOUN]
        signs += signs_in(url, logged_in=False, is_embedded=is_embedded)
    return bool(signs)


def only_reads(url: str, why: Why, destination: str = "", *, logged_in: bool) -> bool:
    """For one that shows no action. `destination` is a value of Sec-Fetch-Dest."""
    if why in (Why.LOADED, Why.NAMED):
        return True
    parts = parts_of(url)
    if flips_a_switch(url):
        return False
    if _is_file(url, parts, logged_in):
        return True
    if any(words.SURELY_TURNS_THE_PAGE.fullmatch(name) for name, _ in parts.parameters):
        return True  # Its other parameters are filters, whatever they are called.
    if not all(_only_chooses(name) for name, _ in parts.parameters):
        return False
    is_public = not logged_in and (why is Why.WANTED or destination in _EMBEDDED)
    return is_public or why in (Why.ANNOUNCED, Why.OPENED) or _is_of_a_list(parts)


def says_it_reads(label: str) -> bool:
    return not words.READING.isdisjoint(words_of(label)[:1])


def continues(url: str, loaded: Iterable[str]) -> bool:
    """Whether it is one that the page has loaded by itself, but for its numbers and its page."""
    return _list_of(url) in map(_list_of, loaded)


def flips_a_switch(url: str) -> bool:
    parts = parts_of(url)
    last = "".join(parts.segments[-1:]).partition(".")[0]
    is_picture = parts.ending in types.ATTACHMENT_ENDINGS  # such as lamp-on.png
    said = [*(words_of(last)[-1:] if not is_picture else ()), *(v for _, v in parts.parameters)]
    return any(word.lower() in words.SWITCHED for word in said)


def says_it_acts(label: str) -> bool:
    """Whether a button with these words, or these classes, is better left unpressed."""
    verb, said = verb_in(label), words_of(label)
    if any(words.BIN.fullmatch(name) for name in label.lower().split()[:20]) and len(said) < 9:
        return True
    if verb.word in words.ON_THE_SCREEN or not words.READING.isdisjoint(said[:1]):
        return False
    begins_so = "".join(said).startswith(verb.word)
    return verb.sense >= Sense.DESTROYS or (verb.sense >= Sense.MAY_CHANGE and begins_so)


def _is_file(url: str, parts: Parts, logged_in: bool) -> bool:
    # Rails answers /posts/3/touch.json as it does /posts/3/touch.
    may_be_program = logged_in and parts.ending in ("json", "xml")
    is_plain = not parts.parameters or names_only_a_version(url)
    return parts.ending in _FILE_ENDINGS and is_plain and not may_be_program


def _only_chooses(name: str) -> bool:
    patterns = (words.TURNS_THE_PAGE, words.SIZES_THE_PAGE, words.SEARCHES, words.CHOOSES)
    return is_object(name) or any(pattern.fullmatch(name) for pattern in patterns)


def _is_of_a_list(parts: Parts) -> bool:
    names = [name for name, _ in parts.parameters]
    if parts.has_id_at(len(parts.segments) - 1):  # as in /page/2
        names += parts.segments[-2:-1]
    turns = (words.TURNS_THE_PAGE.fullmatch(name) for name in names if name != "p")  # or a post
    return any(turns) or any(map(words.SEARCHES.fullmatch, names))


def _list_of(url: str) -> tuple[object, ...]:
    parts = parts_of(url)
    path = [None if is_id(segment) else segment for segment in parts.segments]
    return parts.origin, path, {pair for pair in parts.parameters if not _only_chooses(pair[0])}
