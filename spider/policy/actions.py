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
    " retire wipe truncate regenerate refund"
    " promote demote suspend dismiss modify assign bookmark favorite favourite"
)
# These change something only in an account. To a visitor, `action=archive` shows the archive.
_MEMBERS_VERBS = _words("archive flag star copy new post reply run start stop pay complete notify")
_VERBS = _PLAIN_VERBS | _OTHER_VERBS
# Whatever these stand beside, it is their object: `delete_product`, `soft-delete`.
_DESTROYING = _LEAVING | _words("delete remove destroy erase purge unsubscribe deactivate")
_BUTTON_VERBS = _PLAIN_VERBS - {"toggle"} | _words(
    "add buy pay order checkout send submit save post like follow rate confirm accept decline reset"
    " clear empty drop kill restart reboot shutdown execute wipe mark report flag join leave"
)
_READING = _words("view show list display get print download preview history search browse")
_OBJECTS = _words(
    "account all article as attachment cache cart category comment confirm cookies do draft entry"
    " event file folder forum from id image item link me member message msg note notification now"
    " order page patrolled photo plugin post product profile read record row selected session task"
    " theme thread todo topic unread user"
)
# After one of these, a path names things that can be acted on, as in /users/bob/block.
_COLLECTIONS = _words("action cart comment account item member message order post task todo user")
# After one of these, it names something to read, as in /docs/admin/ or /author/admin/.
_READING_ROOMS = _words(
    "author blob blog category doc documentation guide help manual reference src tag tree wiki"
)
_ADMIN_AREAS = _words(
    "admin administration administrator adm admincp modcp acp mcp backend cpanel controlpanel"
    " phpmyadmin typo3"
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
_DOWNLOAD_ENDINGS = types.DOWNLOAD_ENDINGS | types.ASSET_ENDINGS - {"json", "xml"}


class Action(NamedTuple):
    words: list[str]  # those that make it one; `--include` must name each
    has_token: bool

    @property
    def destroys(self) -> bool:
        return not _DESTROYING.isdisjoint(self.words)


def action_in(url: str, *, logged_in: bool, is_embedded: bool) -> Action | None:
    """`is_embedded`: a page loads it, as it does a picture, and nobody has to click."""
    if not logged_in and "?" not in url:
        return None
    path, _, query = target_of(url).partition("?")
    pairs = (parameter.partition("=") for parameter in re.split("[&;]", query) if parameter)
    parameters = [(unquote_plus(name), unquote_plus(value)) for name, _, value in pairs]
    is_file = types.ending_of(path) in _DOWNLOAD_ENDINGS

    words = [word for pair in parameters for word in _verbs_in_parameter(*pair, logged_in)]
    if logged_in:
        names_one = any(
            value.isdigit() or name.lower().endswith("id") for name, value in parameters
        )
        if not is_file:
            words += _verbs_in_path(unquote(path), names_one=names_one)
            words += _admin_areas_in(unquote(path))
        elif not is_embedded:  # delete.png is an icon, but /delete/report.pdf is no report
            words += _DESTROYING.intersection(path.lower().split("/")[:-1])
    has_token = any(_is_token(name.lower(), value, logged_in) for name, value in parameters)
    is_signed_file = is_embedded or is_file or _is_download(path, parameters)
    return Action(words, has_token) if words or (has_token and not is_signed_file) else None


def is_label_of_action(label: str) -> bool:
    """Whether a button with these words on it would change something, as "Delete post" would."""
    words = _split(label)
    if not 0 < len(words) <= 8:
        return False
    return words[0] in _BUTTON_VERBS or not _DESTROYING.isdisjoint(words)


def _is_token(name: str, value: str, logged_in: bool) -> bool:
    if _FORGERY_TOKEN.fullmatch(name):
        return bool(value)
    if re.fullmatch("[0-9a-f]{32}", name):  # Joomla's token is the name, and its value is 1
        return value == "1"
    is_phpbb_hash = name == "hash" and re.fullmatch("[0-9a-f]{8}", value)
    is_smf_token = re.fullmatch("[0-9a-f]{7,12}", name) and re.fullmatch("[0-9a-f]{32}", value)
    return logged_in and bool(
        is_phpbb_hash or is_smf_token or (_ANY_TOKEN.fullmatch(name) and value)
    )


def _is_download(path: str, parameters: list[tuple[str, str]]) -> bool:
    asked = [value for name, value in parameters if _CARRIES_VERB.fullmatch(name.lower())]
    words = _split(" ".join([*path.split("/")[-3:], *asked, *(name for name, _ in parameters)]))
    return bool({"download", "forcedownload", "dl", "attachment"}.intersection(words))


def _verbs_in_parameter(name: str, value: str, logged_in: bool) -> Iterator[str]:
    if name.lower() == "_method" and value.lower() not in ("get", "head"):
        yield value.lower()
    elif _CARRIES_VERB.fullmatch(name.lower()):
        words = _split(value)
        only_turns_page = words in (["change", "page"], ["switch", "page"], ["set", "page"])
        if words and words[0] not in _READING and not only_turns_page:
            verbs = _VERBS | _MEMBERS_VERBS if logged_in else _VERBS
            yield from filter(None, (_verb_in_word(word, verbs) for word in words))
    elif logged_in and not _CARRIES_TEXT.fullmatch(name.lower()):
        # A route, as in ?r=site/logout, or the title of a wiki's page.
        yield from _verbs_in_path(f"wiki/{value}" if name == "title" else value)
    # The name may be the verb itself, as in ?delete=3 or ?logout, but not as in ?lock=deadbolt.
    verb = _verb_of_phrase(name, _PLAIN_VERBS, names_one=value.isdigit())
    is_filter = value.isalpha() and value.lower() not in ("true", "yes", "on", "all", "up", "down")
    if (
        verb
        and value.lower() not in ("0", "no", "false")
        and (verb in _DESTROYING or not is_filter)
    ):
        yield verb


def _verbs_in_path(path: str, *, names_one: bool = False) -> Iterator[str]:
    """`names_one`: the link is known to be about one thing, such as post 12, and not a subject."""
    segments = [segment for segment in path.split("/") if segment]
    has_identifier = not _DATED.search(path) and any(map(_IDENTIFIER.fullmatch, segments))
    for at, segment in enumerate(segments):
        before = {each.lower().removesuffix("s") for each in segments[:at]}
        if "wiki" in before and ":" not in segment and segment[0].isupper():
            continue  # a page's title, unlike Special:UserLogout
        stem, _, ending = segment.partition(";")[0].rpartition(":")[2].partition(".")
        is_program, is_last = ending.lower() in types.PROGRAM_ENDINGS, at == len(segments) - 1
        is_particular = not before & _READING_ROOMS and bool(
            names_one or has_identifier or is_program or before & _COLLECTIONS
        )
        if stem == "del" and not (is_particular or is_last):
            continue  # it is also a Spanish word, as in /del/mar
        verbs = _VERBS if is_particular and at >= len(segments) - 2 else _PLAIN_VERBS
        if is_particular and before and (is_last or before & _COLLECTIONS):
            verbs |= _MEMBERS_VERBS - _OBJECTS  # /posts/12/archive, but not /archive/12
        # Titles are joined by hyphens. Other joints, as in delete_product, are a programmer's.
        is_code = is_program or bool(re.match(r"[a-z][a-z_]*(?:_[a-z]|[A-Z])", stem))
        is_named = (names_one or has_identifier) and is_particular
        if verb := _verb_of_phrase(stem, verbs, names_one=is_named or is_code):
            yield verb
        elif is_program or (is_code and _split(stem)[-1] in _LEAVING):
            yield from _PLAIN_VERBS.intersection(_split(stem))


def _admin_areas_in(path: str) -> Iterator[str]:
    is_reading = False
    for segment in path.lower().split("/"):
        stem = re.sub(r"\.(?:php|aspx?|jsp|cgi)$", "", segment)
        is_reading |= stem.removesuffix("s") in _READING_ROOMS
        if stem == "wp-admin" or (stem in _ADMIN_AREAS and not is_reading):
            yield "admin" if "admin" in stem else stem


def _verb_of_phrase(phrase: str, verbs: frozenset[str], *, names_one: bool) -> str | None:
    """For a verb alone or with its object, as in `delete-account`. A title has other words too."""
    words = _split(phrase)
    if len(words) == 2 and (found := (_DESTROYING if names_one else _LEAVING).intersection(words)):
        return min(found)
    rest = [word for word in words if not _is_object(word)] or words
    if len(rest) != 1 or len(words) > 3:
        return None
    if len(words) > 1:  # mark-all-read shows what it is, and new-post or post-archive does not
        verbs = (verbs | {"mark", "add"} if len(words) == 3 else verbs) - _MEMBERS_VERBS
    return _verb_in_word(rest[0], verbs)


def _is_object(word: str) -> bool:
    return word in _OBJECTS or word.removesuffix("s") in _OBJECTS


def _verb_in_word(word: str, verbs: frozenset[str]) -> str | None:
    """For `delete`, and also for `deletepost` and `userlogout`."""
    if word in verbs:
        return word
    for cut in range(2, min(len(word), 12)):
        first, second = word[:cut], word[cut:]
        if first in verbs and (_is_object(second) or second in ("asread", "allread")):
            return first
        if first in _OBJECTS - {"as", "do", "me"} and second in verbs:
            return second
    return None


def _split(text: str) -> list[str]:
    """Into lower-case words, however they were joined. `log-out` becomes the one word `logout`."""
    spaced = " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))).lower()
    return _TWO_WORD_VERB.sub(lambda verb: verb[0].replace(" ", ""), spaced).split()
