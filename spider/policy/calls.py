"""Calls: requests of a script that are more than a URL, since they have headers or a body.

One whose answer cannot share its URL's row gets a row of its own, under a *key*:

    POST /graphql  {"query": ...}       /graphql?spider-call=4107...
    GET /news      HX-Request: true     /news?spider-call=9256...

So history, updates and `serve` need no second path. The site never sees the key.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from spider.policy.busters import without_the_present

LARGEST_BODY, LARGEST_HEADERS = 64 * 1024, 8 * 1024
_KEY = re.compile(r"[?&]spider-call=\d+\Z")
_IS_THE_BROWSERS = re.compile(
    r"(?:accept|sec|access-control|if|x-forwarded|proxy)-.*|cookie|user-agent|origin|referer|host"
    r"|range|dnt|cache-control|pragma|connection|upgrade.*|priority|te|trailer|expect|keep-alive"
    r"|content-length|transfer-encoding|purpose"
).fullmatch
_OVERRIDES_THE_METHOD = re.compile(r"(?:x-)?(?:http-)?method(?:-override)?").fullmatch
_GRAPHQL_FIELDS = {"query", "variables", "operationName", "extensions"}
# Strings and comments are passed over (GraphQL, October 2021, 2.1.4 and 2.9.4).
_GRAPHQL_TOKEN = re.compile(
    r'''"""(?:\\"""|(?!""").)*+"""|"(?:\\.|[^"\\\n\r])*+"|#[^\n\r]*+|(\w++|[{}"])''', re.S
)


class Call(NamedTuple):
    headers: dict[str, str]  # those of the script's own, by their names in lower case
    body: str | None = None  # of a POST, with a character for each byte

    @classmethod
    def of(cls, headers: Mapping[str, str], body: bytes | None) -> "Call | None":
        """None for a request that any browser might have made by itself."""
        own = {name.lower(): value for name, value in headers.items()}
        own = {name: value for name, value in own.items() if not _IS_THE_BROWSERS(name)}
        if _wanted_type(own) in ("", "*/*", "text/html"):
            own.pop("accept", None)
        if body is None:
            return cls(own) if own.keys() - {"content-type"} else None
        return cls(own, _canonical(body).decode("latin-1"))

    def key_for(self, url: str, varying: Iterable[str], now: float) -> str:
        """`varying` has the names in the site's Vary. Other headers may differ each time."""
        chosen = sorted((name, self.headers[name]) for name in self.headers.keys() & varying)
        what: list[object] = [_wanted_type(self.headers), chosen]
        if self.body is not None:
            what = [without_the_present(self.body, now)]
        # In figures alone, so that it is not taken for a token.
        number = int.from_bytes(hashlib.sha256(json.dumps(what).encode()).digest()[:8])
        return f"{url}{'&' if '?' in url else '?'}spider-call={number}"

    def only_reads(self, *, may_post: bool) -> bool:
        if any(map(_OVERRIDES_THE_METHOD, self.headers)):
            return False
        if len(json.dumps(self.headers)) > LARGEST_HEADERS:
            return False
        if self.body is None:
            return True
        operations = _graphql_operations(self.body)
        return operations == {"query"} or (may_post and not operations & {"mutation"})


def without_key(url: str) -> str:
    return _KEY.sub("", url) if "spider-call=" in url else url


def _wanted_type(headers: Mapping[str, str]) -> str:
    return re.split("[,;]", headers.get("accept", ""))[0].strip().lower()


def _canonical(body: bytes) -> bytes:
    """This is also what is sent, so the site cannot read it otherwise than we have."""
    try:
        return json.dumps(json.loads(body), sort_keys=True, separators=(",", ":")).encode()
    except (ValueError, RecursionError):
        return body


def _graphql_operations(body: str) -> set[str]:
    """The kinds of those that it holds. Whatever is not plainly GraphQL counts as "other"."""
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        return {"other"}
    return set().union(*map(_operations_in, parsed if isinstance(parsed, list) else [parsed]))


def _operations_in(request: Any) -> set[str]:
    if not (isinstance(request, dict) and isinstance(request.get("query"), str)):
        return {"other"}
    found = set() if request.keys() <= _GRAPHQL_FIELDS else {"other"}
    depth, is_between_definitions = 0, True
    for token in filter(None, _GRAPHQL_TOKEN.findall(request["query"])):
        if token == '"' or (token == "}" and not depth):
            return found | {"other"}
        if token == "mutation" and not depth:
            found.add(token)
        elif is_between_definitions and token != "fragment":
            found.add("query" if token in ("query", "{") else "other")
        depth += {"{": 1, "}": -1}.get(token, 0)
        is_between_definitions = token == "}" and not depth
    return found if found and is_between_definitions else found | {"other"}
