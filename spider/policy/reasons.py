"""Why a URL ended as it did. Each reason is a row of this one table.

A row has a code, a sentence and the flag that lifts it. The crawl db and segments store the code
and its details, so a sentence may be reworded, and a code may never be. Code and SQL test the code.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple


class Reason(NamedTuple):
    """As JSON, it is ["http", [404]]. A detail may itself be a reason."""

    code: str
    details: tuple[Any, ...] = ()

    def of(self, *details: "str | int | Reason") -> "Reason":
        return Reason(self.code, details)

    def __str__(self) -> str:
        return _SENTENCES.get(self.code, self.code).format(*self.details)

    @property
    def takes_details(self) -> bool:
        return "{}" in _SENTENCES[self.code]

    @property
    def flag(self) -> str:
        return _FLAGS.get(self.code, "")

    def involves(self, *others: "Reason") -> bool:
        """Whether it, or a reason within it, has the code of one of these."""
        return any(own.code == other.code for own in self._with_inner() for other in others)

    @property
    def status(self) -> int:
        """The HTTP status that it names, or 0."""
        return next((int(own.details[0]) for own in self._with_inner() if own.code == HTTP.code), 0)

    def _with_inner(self) -> Iterator["Reason"]:
        yield self
        for detail in self.details:
            if isinstance(detail, Reason):
                yield from detail._with_inner()


def from_json(plain: list[Any]) -> Reason:
    code, details = plain
    return Reason(code, tuple(from_json(d) if isinstance(d, list) else d for d in details))


_SENTENCES: dict[str, str] = {}
_FLAGS: dict[str, str] = {}


def _row(code: str, sentence: str, flag: str = "") -> Reason:
    assert code not in _SENTENCES
    _SENTENCES[code], _FLAGS[code] = sentence, flag
    return Reason(code)


# fmt: off
# It was never asked for, because of where it lies.
OTHER_HOST = _row("other_host", "on another host", "--host")
OTHER_HOST_ASSET = _row("other_host_asset",
    "an asset on another host (--external-assets)", "--external-assets")
TRACKER = _row("tracker", "a tracker, or a service for advertising or consent", "--host")
OUTSIDE_FOLDER = _row("outside_folder", "outside the seed's folder", "--whole-host")
UNTESTED_TWIN = _row("untested_twin", "on the www twin, which has yet to be compared", "--host")
TWIN = _row("twin", "on the www twin, which is the same site")
ELSEWHERE = (OTHER_HOST, OTHER_HOST_ASSET, OUTSIDE_FOLDER)  # These may be another seed's.

# The user or the site's owner has ruled it out.
EXCLUDED = _row("excluded", "excluded (--exclude)", "--exclude")
NOT_INCLUDED = _row("not_included", "not included (--include)", "--include")
BY_RULES = _row("by_rules", "rejected by --url-rules", "--url-rules")
BY_PLUGIN = _row("by_plugin", "rejected by a plug-in", "--plugin")
UNWANTED = _row("unwanted", "not of a wanted type (--accept, --reject)", "--accept")
NOT_KEPT = _row("not_kept",
    "read for links, but not of a wanted type (--accept, --reject)", "--accept")
TOO_DEEP = _row("too_deep", "too many links away (--max-depth)", "--max-depth")
HOST_HAS_HAD_SHARE = _row("host_has_had_share",
    "the host has had its share (--max-host-pages)", "--max-host-pages")
NO_GUESS = _row("no_guess", "a guess (--no-guess)", "--no-guess")
ROBOTS = _row("robots", "disallowed by robots.txt (--no-robots)", "--no-robots")
NOFOLLOW = _row("nofollow", "its page says nofollow (--follow-nofollow)", "--follow-nofollow")

# Asking for it could do harm. No flag is safe to name.
ACTION = _row("action", "an action, such as logging out or deleting, which spider never requests")
HELD = _row("held", "one of a list's links that may act, as one of them showed")
PRESSED = _row("pressed", "a button may ask for it, and it may set something")
FORM = _row("form", "a form's action or a service, which spider never calls")
PRIVATE_ADDRESS = _row("private_address", "a private address, reached from a public site")

# There is most likely nothing there for a mirror.
TRAP = _row("trap",
    "part of a trap, such as a calendar or filters that combine (--trap-limit)", "--trap-limit")
MADE_UP = _row("made_up",
    "part of a site without an end, which makes up a page for any URL (--trap-limit)",
    "--trap-limit")
ENDLESS = _row("endless",
    "part of a site that had not ended when it grew too deep, or the disk too full (--trap-limit)",
    "--trap-limit")
CLUTTER = _row("clutter", "a login form, an API or the like (--keep-clutter)", "--keep-clutter")
COPY = _row("copy",
    "one of many like it, whose samples brought nothing new (--keep-clutter)", "--keep-clutter")
VISITOR_ID = _row("visitor_id",
    "another page's URL with a visitor's id (--keep-visitor-ids)", "--keep-visitor-ids")
MISSED_FAMILY = _row("missed_family", "a guess, after many like it were wrong")
LEFT = _row("left", "its family was given up")  # The row keeps the reason why.
ROUTE = _row("route", "a route, which only the page's scripts can show", "--browser")
MENTION = _row("mention", "only named in a script or an attribute")
URL_TOO_LONG = _row("url_too_long", "a URL longer than {} characters")
UNLINKED = _row("unlinked", "no longer linked")
NEXT_UPDATE = _row("next_update", "left for the next update")
TAKEN_OUT = _row("taken_out", "taken out again, with the run that brought it")

# The site has answered.
HTTP = _row("http", "HTTP {}")
OK = HTTP.of(200)
UNCHANGED = _row("unchanged", "unchanged")
RENDERED = _row("rendered", "shown by the page's scripts")
SAME_PAGE = _row("same_page", "the same page as another URL")
UNREAD = _row("unread", "too large to read for links (--max-parse-size)", "--max-parse-size")
NO_END = _row("no_end", "it gave no length, and had not ended after {} (--max-size)", "--max-size")
NO_ROOM = _row("no_room", "larger than the room that is left on the disk")
NO_CONTENT = _row("no_content", "{}: no content")
LIVE_STREAM = _row("live_stream", "a live stream, which has no end")
SEEMS_LIVE = _row("seems_live",
    "a recording with no length that played on like a live stream (--max-time)", "--max-time")
WRONG_GUESS = _row("wrong_guess", "a guess: {}")
UNANSWERED_GUESS = _row("unanswered_guess", "a guess that the next update asks for again: {}")
CONTROL = _row("control", "asked for only to test the URLs that are like it")
ANSWERED_BY_PAGE = _row("answered_by_page", "answered by a page")
TURNED_INTO_PAGE = _row("turned_into_page", "answered by a page, so its copy was kept", "--force")
PROBE = _row("probe", "asked for only to learn whether the server ignores letter case")
REDIRECT_LOOP = _row("redirect_loop", "a redirect loop")
BAD_REDIRECT = _row("bad_redirect", "a redirect to something that is not a web address")
OTHER_AUTHENTICATION = _row("other_authentication",
    "{}: it asks for {} authentication, and spider has only Basic")
BOT_CHECK = _row("bot_check", "a bot check")
LONG_WAIT = _row("long_wait", "{}, with a Retry-After beyond --max-wait", "--max-wait")

# Its answer is past a limit.
TOO_LARGE = _row("too_large", "larger than --max-size", "--max-size")
EXPANDS = _row("expands",
    "too large: expands more than {} times (--max-size replaces this limit)", "--max-size")
PAGE_TOO_LARGE = _row("page_too_large",
    "a page too large to read for links (--max-parse-size)", "--max-parse-size")
UNREADABLE = _row("unreadable", "too large or unreadable: {}")

# No whole answer came. The detail is the engine's word on what happened.
UNREACHABLE = _row("unreachable", "{}")
LOST = _row("lost", "{}")
TIMEOUT = _row("timeout", "{} (--timeout)", "--timeout")
OVERTIME = _row("overtime", "took longer than --max-time", "--max-time")
TOO_SLOW = _row("too_slow", "{} (--max-time replaces this limit)", "--max-time")
UNTRUSTED = _row("untrusted", "{} (to trust it, add --ca-file FILE; else --insecure)", "--ca-file")
BAD_CERTIFICATE = _row("bad_certificate", "{} (to accept it anyway, add --insecure)", "--insecure")
WITH_PROXY = _row("with_proxy", "{} (with the proxy {})", "--proxy")
PLUGIN_FAILED = _row("plugin_failed", "{}", "--plugin")
OTHER = _row("other", "{}")

# Its host was asked no more.
GIVEN_UP = _row("given_up", "host given up on: {}")
CLOSED_HOST = _row("closed_host", "on another host, which does not answer: {}")
WRONG_SCHEME = _row("wrong_scheme", "its port answers, but not in the scheme of this link")
FOR_ROBOTS = _row("for_robots", "{} for robots.txt")
EARLIER_ROUND = _row("earlier_round", "it failed in an earlier round")
STOPPED = _row("stopped", "stopped")
# fmt: on
