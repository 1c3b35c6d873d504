"""Links that do something on the site, such as deleting a post or logging out.

No sign is proof, so each verb is weighed with what stands beside it:

    /cache.php?_wpnonce=9f2c41d7ab    a token against forgery           for anyone
    /tasks/3/delete, ?do=vote&id=3    a verb, and what it acts on       for anyone
    "Löschen", or a bin               on a link with an id, or in rows  for anyone
    /logout, /booking/cancel          a verb alone                      where there may be a login
    /wp-admin/post-new.php            an admin area                     where there may be a login

and /manual/commands/delete/, /remove-stains/ and /team.png?token=c81e728d only read. The words are
in `policy.words`. For links that nothing marks, there is `crawler.trials`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache

from spider.content import types
from spider.content.labels import Label
from spider.policy import words
from spider.policy.parts import Parts, is_id, parts_of
from spider.policy.verbs import Verb, is_object, verb_in, words_of
from spider.policy.words import Sense

TOKEN = Verb("a token", Sense.CHANGES)
MANY_TITLES, SHORTEST_TITLE = 5, 10
_DOWNLOAD_ENDINGS = types.DOWNLOAD_ENDINGS | types.ASSET_ENDINGS - {"json", "xml"}
# Without a login, a page's file acts only if a number names its victim, as in /item/delete/1.html.
is_plain_page = re.compile(r"\w+://[^/]++(?:/[^/?]*+|/[^?]*/(?![\d%])[^/?]*+)(?<=\.html)").fullmatch
_IS_CODE = re.compile(r"[a-z][a-z_]*(?:_[a-z]|[A-Z])").match  # Titles are joined by hyphens.


def signs_in(url: str, *, logged_in: bool, is_embedded: bool = False) -> list[Verb]:
    """Empty unless its address makes it an action. A page loads an embedded one by itself."""
    parts = parts_of(url)
    is_file = parts.ending in _DOWNLOAD_ENDINGS
    signs = [sign for pair in parts.parameters for sign in _in_parameter(*pair, parts, logged_in)]
    if not is_file:
        signs += _in_path(parts, logged_in)
    elif not is_embedded:  # delete.png is an icon, but /delete/report.pdf is no report.
        folders = parts._replace(segments=parts.segments[:-1], ending="")
        signs += (sign for sign in _in_path(folders, logged_in) if sign.sense >= Sense.DESTROYS)
    name = url.partition("?")[0].rstrip("/0123456789").rpartition("/")[2] + url.partition("?")[2]
    is_signed_file = is_embedded or is_file or re.search("download|attachment", name, re.I)
    if not is_signed_file and any(_is_token(*pair, logged_in) for pair in parts.parameters):
        signs.append(TOKEN)
    return signs


def labelled_as_actions(labels: Mapping[str, list[Label]], *, logged_in: bool) -> dict[str, Verb]:
    """Those of one page's links whose labels or icons give them away."""
    telling = ((url, own) for url, own in labels.items() if any(map(_may_tell, own)))
    verbs = {url: verb for url, own in telling if (verb := _verb_of(url, own)).sense}
    if not verbs:
        return {}
    titles = defaultdict[str, set[Label]](set)
    for url, own in labels.items():
        titles[parts_of(url).neighbourhood].update(own[:1])
    rows = Counter((verb.word, parts_of(url).outline) for url, verb in verbs.items())
    neighbours = Counter((verb.word, parts_of(url).neighbourhood) for url, verb in verbs.items())

    def acts(url: str, verb: Verb) -> bool:
        parts = parts_of(url)
        others = len(titles[parts.neighbourhood]) - neighbours[verb.word, parts.neighbourhood]
        is_one_of_many = neighbours[verb.word, parts.neighbourhood] == 1 and others >= MANY_TITLES
        is_in_rows = rows[verb.word, parts.outline] > 1
        if verb.sense is Sense.LOGS_OUT:
            return logged_in and verb.is_bare and not parts.is_in_manual
        is_button = is_in_rows and (parts.names_one or _is_wordless(labels[url]))
        if is_one_of_many or (parts.is_in_manual and not is_button):
            return False  # It is a title, as DELETE is among SELECT, INSERT and UPDATE.
        if not verb.is_bare:
            is_column = is_in_rows and others <= 0 and (logged_in or parts.names_one)
            return verb.sense is Sense.DESTROYS and is_column
        if verb.sense is Sense.DESTROYS:
            return logged_in or parts.names_one or is_in_rows
        return logged_in and (is_in_rows or (verb.sense is Sense.CHANGES and parts.names_one))

    return {url: verb for url, verb in verbs.items() if acts(url, verb)}


def titled(labels: Mapping[str, list[Label]]) -> Iterator[str]:
    """Those that lead to what their labels name, though an address may end as /12/watch does."""
    repeats = Counter(own[0].text for own in labels.values() if own)
    for url, own in labels.items():
        said = [word for label in own for word in words_of(label.text)]
        is_title = own and repeats[own[0].text] == 1 and len(own[0].text) >= SHORTEST_TITLE
        if not words.READING.isdisjoint(said[:1]) or (
            is_title and words.VERBS.keys().isdisjoint(said)
        ):
            yield url


@lru_cache(4096)
def _may_tell(label: Label) -> bool:
    return bool(_verb_of_label(label).sense) or _is_wordless([label])


def _verb_of(url: str, labels: list[Label]) -> Verb:
    verb = max(map(_verb_of_label, labels), key=lambda each: each.sense, default=Verb())
    if verb.sense or not _is_wordless(labels):
        return verb
    # A mere cross says nothing, so its address must.
    verbs = (verb_in(segment.partition(".")[0]) for segment in parts_of(url).segments[-2:])
    return next((each for each in verbs if each.sense is Sense.DESTROYS and each.is_bare), verb)


def _is_wordless(labels: list[Label]) -> bool:
    return bool(labels) and all(len(label.text) <= 1 for label in labels)


def _verb_of_label(label: Label) -> Verb:
    verb = verb_in(label.text)
    if verb.word == "del" and len(label.text.split()) > 1:  # Swedish for "part"
        return Verb()
    has_bin = any(words.BIN.fullmatch(icon.lower()) for icon in label.icons)
    # A bin beside words of its own may be the way to a folder, such as "Deleted items".
    if has_bin and (verb.sense or not label.text):
        return Verb(verb.word or "delete", Sense.DESTROYS, is_bare=True)
    return verb


def _is_token(name: str, value: str, logged_in: bool) -> bool:
    is_likely = logged_in and words.LIKELY_TOKEN.fullmatch(f"{name}={value}")
    return bool(is_likely or words.FORGERY_TOKEN.fullmatch(f"{name}={value}"))


def _in_parameter(name: str, value: str, parts: Parts, logged_in: bool) -> Iterator[Verb]:
    others = parts._replace(parameters=tuple(pair for pair in parts.parameters if pair[0] != name))
    if name == "_method" and value.lower() not in ("get", "head"):
        yield Verb(value.lower(), Sense.CHANGES)
    elif words.CARRIES_VERB.fullmatch(name):
        verb = verb_in(value) if " " not in value else Verb()
        first = "".join(words_of(value)[:1])
        is_subject = parts.is_in_manual and not others.names_one
        only_turns_page = verb.sense is Sense.MAY_CHANGE and words_of(value)[1:] == ["page"]
        if not verb.sense or is_subject or first in words.READING or only_turns_page:
            return
        if logged_in:
            acts = verb.sense >= Sense.CHANGES or verb.is_bare or others.names_one
        elif verb.sense >= Sense.CHANGES:
            acts = verb.sense >= Sense.DESTROYS or others.has_object
        else:
            acts = verb.sense is Sense.MAY_CHANGE and verb.is_bare and others.names_one
        yield from [verb] if acts else ()
    elif _may_be_route(name, value) and not parts.is_in_manual:
        route = others._replace(segments=tuple(value.split("/")), ending="")
        yield from (sign for sign in _in_path(route, logged_in) if sign.sense >= Sense.DESTROYS)
    # The name may be the verb itself, as in ?delete=3 or ?logout, but not as in ?lock=deadbolt.
    verb = verb_in(name)
    if verb.sense >= Sense.CHANGES and value.lower() not in ("0", "no", "false"):
        is_switch = value.lower() in ("", "true", "yes", "on", "all")
        destroys = verb.sense >= Sense.DESTROYS and verb.is_bare and bool(value) and name != "del"
        is_command = verb.is_bare or verb.sense >= Sense.DESTROYS
        if destroys or (is_command and (is_id(value) or (logged_in and is_switch))):
            yield verb


def _may_be_route(name: str, value: str) -> bool:
    """As in ?r=site/logout or ?title=Special:UserLogout."""
    is_text = " " in value or (words.CARRIES_TEXT.fullmatch(name) and ":" not in value)
    return not (is_text or words.CARRIES_ADDRESS.fullmatch(name))


def _in_path(parts: Parts, logged_in: bool) -> Iterator[Verb]:
    for at, segment in enumerate(parts.segments):
        stem = segment.partition(";")[0].rpartition(":")[2].partition(".")[0]
        if logged_in and (area := stem.lower()) in words.ADMIN_AREAS:
            is_in_title = ":" in segment or any(map(_is_title, parts.segments[:at]))
            if area == "wp-admin" or not (is_in_title or _is_subject(parts, at)):
                yield Verb("admin" if "admin" in area else area, Sense.CHANGES)
        elif (verb := verb_in(stem)).sense and _segment_acts(verb, stem, parts, at, logged_in):
            yield verb


def _is_title(segment: str) -> bool:
    """A wiki's, as Special:Contributions is, and host:8080 and tenant:acme are not."""
    namespace, colon, _ = segment.partition(":")
    return bool(colon) and namespace[:1].isalpha() and not namespace[:1].islower()


def _segment_acts(verb: Verb, stem: str, parts: Parts, at: int, logged_in: bool) -> bool:
    before = [each.lower() for each in parts.segments[:at]]
    is_last = at == len(parts.segments) - 1
    follows_id = parts.has_id_at(at - 1)
    has_id = follows_id or parts.has_id_at(at + 1) or (is_last and parts.has_id_in_query)
    is_code = bool(_IS_CODE(stem)) or (is_last and parts.ending in types.PROGRAM_ENDINGS)
    if verb.sense is Sense.DESTROYS and verb.is_bare and _names_a_victim(parts, at):
        return True
    if verb.sense >= Sense.DESTROYS and has_id and not parts.is_static:
        # A number comes before a title too, as in /12/remove-stains.
        may_be_title = follows_id and not (logged_in and words.NAMESPACES.isdisjoint(before))
        is_pair = logged_in and len(words_of(stem)) == 2 and verb.word not in words.ALSO_NOUNS
        return verb.is_bare or (not may_be_title and (is_code or is_pair))
    if not logged_in or not (verb.is_bare or is_code):
        return False
    if _is_subject(parts, at):
        return verb.sense is Sense.LOGS_OUT and before[0] == "api"
    if verb.sense >= Sense.DESTROYS:
        return is_last or verb.word != "del"  # It is also a Spanish word, as in /del/mar.
    if verb.sense is Sense.CHANGES:
        return is_last or has_id
    if verb.sense is Sense.MAY_CHANGE:
        is_in_collection = at >= len(parts.segments) - 2 and any(map(is_object, before))
        return has_id or is_in_collection or (is_code and verb.is_bare)
    return follows_id or before[-1:] == ["action"]


def _names_a_victim(parts: Parts, at: int) -> bool:
    """As /delete.php?file=a.txt and /item/delete/1.html do, which have no id of the usual form."""
    after = parts.segments[at + 1 :]
    if not after:
        return parts.ending in types.PROGRAM_ENDINGS and parts.has_object
    is_numbered = len(after) == 1 and after[0].partition(".")[0].isdigit()
    return is_numbered and not _is_subject(parts, at)


def _is_subject(parts: Parts, at: int) -> bool:
    """Whether the segment says what the page is about, as in /docs/admin/ or /wiki/Delete."""
    before = [each.lower() for each in parts.segments[:at]]
    is_name = not words.NAMESPACES.isdisjoint(before[-1:]) and ":" not in parts.segments[at]
    return is_name or not words.MANUALS.isdisjoint(before)
