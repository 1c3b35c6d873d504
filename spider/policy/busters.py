"""Cache busters: query parameters that change from one request to the next, and choose nothing.

/data.json?_=1700000000000    /data.json?ts=NOW    /data.json?0.8134    are /data.json
/topic?t=5                    /weather?time=1700000000                  are not

Any other parameter is one only if the mirror shows that two of its values got the same answer.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from spider.content import types
from spider.content.urls import parameters_of, without_parameter

_A_WHILE = 120  # seconds; a script that reads the clock sends its request at once
_MOMENT = re.compile(r"(?:\w+=)?(\d{10})(?:\d{3}|\.\d+)?", re.A)
_TIME = re.compile(r"\b(\d{10})(?:\d{3})?\b|\d{4}-\d\d-\d\dT[\d:.]{5,20}(?:Z|[+-]\d\d:\d\d)", re.A)
_IS_BUSTER = re.compile(
    r"(?:_|_?(?:no|anti)[-_]?cache|_?cache[-_]?bust(?:er)?|bust)(?:=.*)?|(?:\w+=)?0\.\d{12,}"
    # SvelteKit names the parts of its data that it lacks, and the whole will do for any of them.
    r"|x-sveltekit-(?:invalidated|trailing-slash)=[01]*",
    re.I | re.A,
).fullmatch
_IS_VERSION = re.compile(
    r"(?:[tv]|ts|cb|ver(?:sion)?|rev|hash|build|dpl|_rsc)=.*|[0-9a-f.-]*", re.I | re.A
).fullmatch


def without_busters(url: str, now: float) -> str:
    parameters = url.partition("?")[2].split("&")
    return _without(url, {each for each in parameters if not each or _is_buster(each, now)})


def without_stamps(url: str, now: float) -> str:
    """For an asset that a page names with the present time, as in /logo.png?v=NOW or /x?id=1&NOW.

    A program may need a parameter that has a name, as /chart?until=NOW does, so that stays.
    """
    stamps = {each for each in url.partition("?")[2].split("&") if _is_now(each, now)}
    if stamps and not names_only_a_version(url):
        stamps = {each for each in stamps if "=" not in each}
    return _without(url, stamps) if stamps else url


def without_the_present(text: str, now: float) -> str:
    """A query for coming events names the time at which it is sent."""

    def blanked(found: re.Match[str]) -> str:
        with suppress(ValueError):
            moment = int(found[1]) if found[1] else datetime.fromisoformat(found[0]).timestamp()
            return "now" if abs(moment - now) < _A_WHILE else found[0]
        return found[0]

    return _TIME.sub(blanked, text)


def idle_parameters(answers: Mapping[str, str | None]) -> set[str]:
    """Given the digests of some URLs of one path: the names that were seen to choose nothing."""
    idle = set()
    for name in {name for url in answers for name, _ in parameters_of(url)}:
        others_equal = defaultdict[str, list[str | None]](list)
        for url, digest in answers.items():
            others_equal[without_parameter(url, name)].append(digest)
        compared = [digests for digests in others_equal.values() if len(digests) > 1]
        if compared and all(len(set(digests)) == 1 for digests in compared):
            idle.add(name)
    return idle


def names_only_a_version(url: str) -> bool:
    """As in app.js?v=3. For a program, the same words may choose a video or a revision."""
    ending, query = types.ending_of(url), url.partition("?")[2].split("&")
    is_data = types.BY_ENDING.get(ending) in (types.JSON, types.XML)
    if is_data and any(map(_MOMENT.fullmatch, query)):
        return False
    is_static = ending in types.BY_ENDING.keys() | types.DATA_ENDINGS
    return is_static and all(map(_IS_VERSION, query))


def _without(url: str, parameters: set[str]) -> str:
    path, _, query = url.partition("?")
    kept = [each for each in query.split("&") if each not in parameters]
    return f"{path}?{'&'.join(kept)}" if kept else path


def _is_buster(parameter: str, now: float) -> bool:
    return bool(_IS_BUSTER(parameter)) or _is_now(parameter, now)


def _is_now(parameter: str, now: float) -> bool:
    moment = _MOMENT.fullmatch(parameter)
    return bool(moment and abs(int(moment[1]) - now) < _A_WHILE)
