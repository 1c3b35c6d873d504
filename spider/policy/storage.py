"""Local storage that holds a login. The mirror, and any browser, get it with *stand-ins*.

A script that sends a stand-in in a header has it replaced on the way to the site. So the token
itself lies only with the login, and a copy that opens signed in gives nothing away.
"""

import base64
import json
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from spider.policy.keys import is_name_of_key, is_opaque

FAR_FUTURE = 4_102_444_800
_JWT = re.compile(r"(eyJ[\w-]*)\.([\w-]+)\.[\w-]*", re.A)
_SCHEME = re.compile(r"\A(?:Bearer|Basic|Token) (?=\S{8,}\Z)", re.I)
_NAMES_A_THING = re.compile(r"https?://|.* |\w{8}(?:-\w{4}){3}-\w{12}\Z").match  # or is a text
_STAND_IN = re.compile(r"(?:eyJ[\w-]*\.[\w-]+\.)?(spiderstandin\d{10})", re.A)


def with_stand_ins(origin: str, items: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Also returns the secrets, by their stand-ins. Those stay the same when a token is renewed."""
    secrets: dict[str, str] = {}

    def replaced(value: Any, place: str, name: str) -> Any:
        if isinstance(value, dict):
            return {key: replaced(each, f"{place} {key}", key) for key, each in value.items()}
        if isinstance(value, list):
            return [replaced(each, f"{place} {at}", name) for at, each in enumerate(value)]
        if not isinstance(value, str):
            return value
        if value.startswith(("{", "[", '"')):
            with suppress(ValueError, RecursionError):
                return json.dumps(replaced(json.loads(value), place, name))
        if not _is_secret(name, value):
            return value
        stand_in = f"spiderstandin{zlib.crc32(place.encode(errors='replace')):010}"
        secrets[stand_in] = value
        return _claims_of(value) + stand_in

    return replaced(dict(items), origin, ""), secrets


def with_secrets(text: str, secrets: Mapping[str, str]) -> str:
    return _STAND_IN.sub(lambda found: secrets.get(found[1], found[0]), text)


def has_stand_in(text: str) -> bool:
    return bool(_STAND_IN.search(text))


def _is_secret(name: str, value: str) -> bool:
    if is_name_of_key(name):
        return len(value) >= 8
    token = _SCHEME.sub("", value)
    is_of_a_thing = name.lower().endswith("id") or _NAMES_A_THING(token)
    return token != value or bool(_JWT.fullmatch(token)) or (is_opaque(token) and not is_of_a_thing)


def _claims_of(token: str) -> str:
    """Scripts read a JWT for its user and its expiry. Without its signature, it opens nothing."""
    if parts := _JWT.fullmatch(token):
        with suppress(ValueError, TypeError):
            claims = json.loads(base64.urlsafe_b64decode(f"{parts[2]}==")) | {"exp": FAR_FUTURE}
            payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
            return f"{parts[1]}.{payload}."
    return ""
