"""Cache busters: query parameters that change from one request to the next, and choose nothing.

/data.json?_=1700000000000    /data.json?ts=1700000000    /data.json?0.8134    are /data.json
/topic?t=5                    /log?since=1700000000                            are not
"""

import re

from spider.content import types

_MOMENT_OR_CHANCE = r"(?:1\d{9}(?:\d{3}|\.\d+)?|0\.\d{6,})"
_IS_BUSTER = re.compile(
    r"(?:_|_?(?:no|anti)[-_]?cache|_?cache[-_]?bust(?:er)?|bust)(?:=.*)?"
    rf"|(?:_*(?:[trv]|ts|cb|dc|time(?:stamp)?|now|ra?nd(?:om)?|ver(?:sion)?|cache)=)?{_MOMENT_OR_CHANCE}"
    # SvelteKit names the parts of its data that it lacks, and the whole will do for any of them.
    r"|x-sveltekit-(?:invalidated|trailing-slash)=[01]*",
    re.I | re.A,
).fullmatch
_IS_VERSION = re.compile(
    r"(?:[tv]|ts|cb|ver(?:sion)?|rev|hash|build|dpl|_rsc)=.*|[0-9a-f.-]*", re.I | re.A
).fullmatch


def without_busters(url: str) -> str:
    path, _, query = url.partition("?")
    kept = [parameter for parameter in query.split("&") if parameter and not _IS_BUSTER(parameter)]
    return f"{path}?{'&'.join(kept)}" if kept else path


def names_only_a_version(url: str) -> bool:
    """As in app.js?v=3. For a program, the same words may choose a video or a revision."""
    is_static = types.ending_of(url) in types.BY_ENDING.keys() | types.DATA_ENDINGS
    query = without_busters(url).partition("?")[2]
    return is_static and all(map(_IS_VERSION, query.split("&")))
