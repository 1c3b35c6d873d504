"""Values as formats 1 to 3 stored them, in the crawl db and in segments, and what they are now.

Those formats are fixed, so their sentences and numbers stand here as they were.
"""

import json
import re
from functools import lru_cache
from typing import Any

from spider.content.links import Kind, Link
from spider.db.documents import Stored
from spider.db.meta import key_of_imports
from spider.policy import reasons
from spider.policy.opinions import Opinion
from spider.policy.passes import PassState
from spider.policy.reasons import Reason

# Reasons were sentences. The first pattern that matches counts. A group is a detail, and one that
# is called `inner` is itself a sentence.
_SENTENCES = {
    r"host given up on: (?P<inner>.*)": reasons.GIVEN_UP,
    r"a guess: (?P<inner>.*)": reasons.WRONG_GUESS,
    r"(?P<inner>HTTP \d+) for robots\.txt": reasons.FOR_ROBOTS,
    r"(?P<inner>.*), with a Retry-After beyond --max-wait": reasons.LONG_WAIT,
    r"(?P<inner>.*) \(with the proxy (.*)\)": reasons.WITH_PROXY,
    r"(?P<inner>HTTP \d+): no content": reasons.NO_CONTENT,
    r"(?P<inner>HTTP \d+): it asks for (.*) authentication, .*": reasons.OTHER_AUTHENTICATION,
    r"HTTP (?P<number>\d+)": reasons.HTTP,
    r"on another host": reasons.OTHER_HOST,
    r"an asset on another host .*": reasons.OTHER_HOST_ASSET,
    r"outside the seed's folder": reasons.OUTSIDE_FOLDER,
    r"excluded .*": reasons.EXCLUDED,
    r"not included .*": reasons.NOT_INCLUDED,
    r"rejected by --url-rules": reasons.BY_RULES,
    r"rejected by a plug-in": reasons.BY_PLUGIN,
    r"not of a wanted type .*": reasons.UNWANTED,
    r"read for links, but .*": reasons.NOT_KEPT,
    r"too many links away .*": reasons.TOO_DEEP,
    r"the host has had its share .*": reasons.HOST_HAS_HAD_SHARE,
    r"a guess \(--no-guess\)": reasons.NO_GUESS,
    r"disallowed by robots\.txt.*": reasons.ROBOTS,
    r"its page says nofollow.*": reasons.NOFOLLOW,
    r"an action, .*": reasons.ACTION,
    r"a form's action .*": reasons.FORM,
    r"a private address, .*": reasons.PRIVATE_ADDRESS,
    r"part of a trap.*": reasons.TRAP,
    r"a login form, .*": reasons.CLUTTER,
    r"one of many copies .*": reasons.COPY,
    r"a route, .*": reasons.ROUTE,
    r"only named in .*": reasons.MENTION,
    r"a URL longer than (?P<number>\d+) characters": reasons.URL_TOO_LONG,
    r"no longer linked": reasons.UNLINKED,
    r"left for the next update": reasons.NEXT_UPDATE,
    r"taken out again, .*": reasons.TAKEN_OUT,
    r"unchanged": reasons.UNCHANGED,
    r"shown by the page's scripts": reasons.RENDERED,
    r"the same page as another URL": reasons.SAME_PAGE,
    r"too large to read for links .*": reasons.UNREAD,
    r"a live stream, .*": reasons.LIVE_STREAM,
    r"answered by a page": reasons.ANSWERED_BY_PAGE,
    r"answered by a page, so .*": reasons.TURNED_INTO_PAGE,
    r"asked for only to learn .*": reasons.PROBE,
    r"a redirect loop": reasons.REDIRECT_LOOP,
    r"a redirect to something .*": reasons.BAD_REDIRECT,
    r"a bot check": reasons.BOT_CHECK,
    r"larger than --max-size": reasons.TOO_LARGE,
    r"too large: expands more than (?P<number>\d+) times .*": reasons.EXPANDS,
    r"a page too large to read .*": reasons.PAGE_TOO_LARGE,
    r"too large or unreadable: (.*)": reasons.UNREADABLE,
    r"((?:DNS:|cannot connect:|timed out while|the proxy answered) .*)": reasons.UNREACHABLE,
    r"((?:connection lost:|the server closed|the answer was cut) .*)": reasons.LOST,
    r"(.*) \(--timeout\)": reasons.TIMEOUT,
    r"took longer than --max-time": reasons.OVERTIME,
    r"(.*) \(--max-time replaces this limit\)": reasons.TOO_SLOW,
    r"(.*) \(to trust it, .*\)": reasons.UNTRUSTED,
    r"(.*) \(to accept it anyway, .*\)": reasons.BAD_CERTIFICATE,
    r"(plug-in .*)": reasons.PLUGIN_FAILED,
    r"it failed in an earlier round": reasons.EARLIER_ROUND,
}

# `kinds` also held what is now `opinions` and `is_rendered`. A link that a trap rule had cut, or
# that was taken for a copy, is now an ordinary one, and `crawler.doubt` looks at it anew.
NOFOLLOW, CUT, RENDERED = 256, 512 | 1 << 15, 1 << 22
NO_LONGER_KINDS = NOFOLLOW | CUT | RENDERED

# The options that decide which links are read were a list of values, in this order. Those that a
# release did not have yet are missing from its end. Each stands here with its default.
_READING_OPTIONS: dict[str, Any] = {
    "strip_param": [],
    "keep_visitor_ids": False,
    "no_guess": False,
    "no_robots": False,
    "trap_limit": None,  # It no longer decides that.
    "plugin": [],
    "follow_nofollow": False,
    "max_parse_size": 32 * 1024 * 1024,
    "keep_clutter": False,
    "plugin_digests": [],
    "harmless_headers": [],
}


@lru_cache(1024)
def parsed_reason(sentence: str) -> Reason:
    for pattern, reason in _SENTENCES.items():
        if match := re.fullmatch(pattern, sentence, re.S):
            details: list[Any] = list(match.groups())
            if "inner" in match.re.groupindex:
                details[0] = parsed_reason(details[0])
            elif "number" in match.re.groupindex:
                details[0] = int(details[0])
            return reason.of(*details)
    return reasons.OTHER.of(sentence)


def kinds_in(old: int) -> int:
    return old & ~NO_LONGER_KINDS | (Kind.PAGE if old & CUT and not old & Kind.FETCHED else 0)


def opinions_in(kinds: int) -> int:
    return Opinion.NOFOLLOW if kinds & NOFOLLOW else 0


def link_of(old: Link) -> Link:
    """An opinion took the place of the link's kind, which was nearly always that of a page."""
    if not old.kind & NO_LONGER_KINDS:
        return old
    kind = old.kind & ~NO_LONGER_KINDS
    kind = kind | Kind.SCRIPTED if kind else Kind.PAGE
    return old._replace(kind=kind, opinion=opinions_in(old.kind))


def document_of(old: Stored) -> Stored:
    rendering = old.rendering and document_of(old.rendering)
    return old._replace(links=list(map(link_of, old.links)), rendering=rendering)


def import_map_in(context: str | None) -> dict[str, str] | None:
    """Formats 1 and 2 held a page's whole import map in each of its assets' rows."""
    fields = json.loads(context) if context else []
    return fields[1] if fields[1:] and isinstance(fields[1], dict) else None


def context_of(old: str | None) -> str | None:
    if (import_map := import_map_in(old)) is None:
        return old
    base, _, *rest = json.loads(old or "")
    return json.dumps([base, key_of_imports(import_map) if import_map else "", *rest])


def new_facts(old: dict[str, Any], login: dict[str, Any]) -> dict[str, Any]:
    """What `meta` must hold besides, or instead. `login` is the mirror's credentials.json."""
    facts: dict[str, Any] = {}
    if old.get("reading") is not None:
        given = zip(_READING_OPTIONS.items(), old["reading"], strict=False)
        facts["reading"] = {
            name: value for (name, default), value in given if default not in (None, value)
        }
    if old.get("must_start_over"):
        facts["pass_state"] = PassState.TAKEN_BACK
    elif old.get("running"):
        facts["pass_state"] = PassState.RUNNING
    for key, state in old.items():
        if key.startswith("host "):
            facts[key] = {name: value for name, value in state.items() if name != "wrong_guesses"}
    if login.get("logins") or login.get("cookie_file"):  # Formats 1 and 2 did not note that.
        facts["was_logged_in"] = True
    return facts
