"""Links that do something on the site, such as deleting a post or logging out.

A link is judged by its form, never by the words of a title. These are actions:

    /cache.php?_wpnonce=9f2c41d7ab     it carries a token against forgery
    /post.php?id=12&action=trash       its query asks for a change
    /posts/12/delete                   a segment of its path does      (only when logged in)
    /wp-admin/post-new.php             it lies in an admin area        (only when logged in)

and /how-to-delete-a-branch/, /page?action=view and /team.png?token=c81e728d are not.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from spider.content import types
from spider.content.urls import target_of


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LEAVING = _words("logout logoff signout signoff")
# Verbs that hardly ever name a page, and so count wherever they stand alone.
_PLAIN_VERBS = _LEAVING | _words(
    "delete del remove destroy erase purge trash untrash undelete revert rollback edit uninstall"
    " activate deactivate enable disable approve unapprove reject publish unpublish unhide lock"
    " unlock unpin ban unban unblock unprotect subscribe unsubscribe unwatch unfollow unlike vote"
    " upvote downvote toggle cancel revoke unarchive unspam addtocart optout markread reopen"
)
# Verbs that may also be a page's subject, as in /docs/install/. They need more to show for it.
_OTHER_VERBS = _words(
    "add create insert save submit update upgrade install restore undo reset clear flush empty drop"
    " rm spam hide pin stick sticky unstick block protect move rename merge duplicate clone watch"
    " follow like rate mark switch set change upload import close resolve accept decline confirm"
    " grant invite join leave send resend kill restart reboot shutdown execute sync rebuild"
    " regenerate refund promote demote suspend dismiss modify assign bookmark favorite favourite"
)
# These change something only in an account. To a visitor, `action=archive` shows the archive.
_MEMBERS_VERBS = _words("archive report flag star copy new post reply run start stop pay complete")
_VERBS = _PLAIN_VERBS | _OTHER_VERBS
_READING = _words("view show list display get print download preview history search browse")
_OBJECTS = _words(
    "account all article attachment cache cart category comment confirm cookies draft entry event"
    " file folder forum image item link me member message msg now order page patrolled photo plugin"
    " post profile read record row selected session task theme thread topic unread user"
)
_ADMIN_AREAS = _words(
    "admin wp-admin administrator administration adm admincp modcp acp mcp phpmyadmin typo3"
    " backend cpanel controlpanel"
)

# The names of query parameters.
_CARRIES_VERB = re.compile(
    r".*action\d?\]?|a|(?:.*[_.\[-])?(?:act|do|op|cmd|command|task|mode|method|func|operation)\]?"
)
_CARRIES_TEXT = re.compile(r"[qs]|.*(?:search|query|keyword|tag|text|term|return|redirect|next).*")
_FORGERY_TOKEN = re.compile(
    r".*(?:csrf|xsrf|forgery).*|(?:.*[_-]|_?wp)?nonce|sesskey|sesc|sectok|_token|form_?(?:key|hash)"
    r"|.*(?:authenticity|security|verification|form|edit)_?token|logouthash|my_post_key"
)
# With a login, a token of any name is most likely one too, unless it only turns the page.
_ANY_TOKEN = re.compile(r"(?!.*(?:page|next|continu|cursor)).*tok(?:en)?")

_TWO_WORD_VERB = re.compile(r"\b(log|sign|opt) (out|off)\b|\b(add) (to) (cart)\b|\b(mark) (read)\b")
_IDENTIFIER = re.compile(r"\d+|[0-9a-f-]{16,}")
_DATED = re.compile(r"/(?:19|20)\d\d/\d\d?/")
_DOWNLOAD_ENDINGS = frozenset(types.BY_ENDING).union(
    _words("doc docx xls xlsx ppt pptx odt ods epub tar bz2 xz 7z rar iso exe dmg mov mkv tif tiff")
) - _words("html htm xhtml xht json xml")


class Action(NamedTuple):
    words: list[str]  # those that make it one; `--include` must name each
    has_token: bool


def action_in(url: str, *, logged_in: bool, is_embedded: bool) -> Action | None:
    """`is_embedded`: a page loads it, as it does a picture, and nobody has to click."""
    if not logged_in and "?" not in url:
        return None
    path, _, query = target_of(url).partition("?")
    pairs = (parameter.partition("=") for parameter in re.split("[&;]", query) if parameter)
    parameters = [(unquote_plus(name), unquote_plus(value)) for name, _, value in pairs]
    is_file = types.ending_of(path) in _DOWNLOAD_ENDINGS

    words = [word for pair in parameters for word in _verbs_in_parameter(*pair, logged_in)]
    if logged_in and not is_file:  # delete.png is an icon
        words += _verbs_in_path(unquote(path), has_query=bool(query))
        words += _admin_areas_in(unquote(path))
    has_token = any(_is_token(name.lower(), value, logged_in) for name, value in parameters)
    is_signed_file = is_embedded or is_file or _is_download(path, parameters)
    return Action(words, has_token) if words or (has_token and not is_signed_file) else None


def _is_token(name: str, value: str, logged_in: bool) -> bool:
    if _FORGERY_TOKEN.fullmatch(name):
        return bool(value)
    if re.fullmatch("[0-9a-f]{32}", name):  # Joomla's token is the name, and its value is 1
        return value == "1"
    is_link_hash = name == "hash" and re.fullmatch("[0-9a-f]{8}", value)  # phpBB's
    return logged_in and bool(is_link_hash or (_ANY_TOKEN.fullmatch(name) and value))


def _is_download(path: str, parameters: list[tuple[str, str]]) -> bool:
    asked = [value for name, value in parameters if _CARRIES_VERB.fullmatch(name.lower())]
    words = _split(" ".join([*path.split("/")[-3:], *asked, *(name for name, _ in parameters)]))
    return bool({"download", "dl", "attachment"}.intersection(words))


def _verbs_in_parameter(name: str, value: str, logged_in: bool) -> Iterator[str]:
    if name.lower() == "_method" and value.lower() not in ("get", "head"):
        yield value.lower()
    elif _CARRIES_VERB.fullmatch(name.lower()):
        words = _split(value)
        if words and words[0] not in _READING:
            verbs = _VERBS | _MEMBERS_VERBS if logged_in else _VERBS
            yield from filter(None, (_verb_in_word(word, verbs) for word in words))
    elif logged_in and not _CARRIES_TEXT.fullmatch(name.lower()):
        yield from _verbs_in_path(value)  # a route, as in ?r=site/logout
    # The name may be the verb itself, as in ?delete=3 or ?logout.
    if value.lower() not in ("0", "no", "false") and (verb := _verb_of_phrase(name, _PLAIN_VERBS)):
        yield verb


def _verbs_in_path(path: str, *, has_query: bool = False) -> Iterator[str]:
    segments = [segment for segment in path.split("/") if segment]
    # An id, a query or a program shows that the link is about one thing, and not about a subject.
    has_identifier = not _DATED.search(path) and any(map(_IDENTIFIER.fullmatch, segments))
    for segment in segments:
        stem, _, ending = segment.partition(";")[0].rpartition(":")[2].partition(".")
        is_particular = has_identifier or has_query or ending.lower() in types.PROGRAM_ENDINGS
        is_last = segment in segments[-2:]
        if stem == "del" and not (is_particular or segment == segments[-1]):
            continue  # it is also a Spanish word, as in /del/mar
        verbs = _VERBS if is_particular and is_last else _PLAIN_VERBS
        if has_identifier and segment == segments[-1]:  # /posts/12/archive, but not /archive/12
            verbs |= _MEMBERS_VERBS
        if verb := _verb_of_phrase(stem, verbs):
            yield verb
        elif ending.lower() in types.PROGRAM_ENDINGS:  # a program's name is no article's title
            yield from _PLAIN_VERBS.intersection(_split(stem))


def _admin_areas_in(path: str) -> list[str]:
    stems = (re.sub(r"\.(?:php|aspx?|jsp|cgi)$", "", each) for each in path.lower().split("/"))
    return ["admin" if "admin" in stem else stem for stem in stems if stem in _ADMIN_AREAS]


def _verb_of_phrase(phrase: str, verbs: frozenset[str]) -> str | None:
    """For a verb alone or with its object, as in `delete-account`. A title has other words too."""
    words = _split(phrase)
    if len(words) == 2 and (leaving := _LEAVING.intersection(words)):
        return min(leaving)
    rest = [word for word in words if word not in _OBJECTS] or words
    if len(rest) != 1 or len(words) > 3:
        return None
    return _verb_in_word(rest[0], verbs if len(words) == 1 else verbs - _MEMBERS_VERBS)


def _verb_in_word(word: str, verbs: frozenset[str]) -> str | None:
    """For `delete`, and also for `deletepost` and `userlogout`."""
    if word in verbs:
        return word
    for cut in range(2, min(len(word), 12)):
        first, second = word[:cut], word[cut:]
        if first in verbs and second in _OBJECTS:
            return first
        if first in _OBJECTS and second in verbs:
            return second
    return None


def _split(text: str) -> list[str]:
    """Into lower-case words, however they were joined. `log-out` becomes the one word `logout`."""
    spaced = " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))).lower()
    return _TWO_WORD_VERB.sub(lambda verb: verb[0].replace(" ", ""), spaced).split()
