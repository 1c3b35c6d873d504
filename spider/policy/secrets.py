"""Takes secrets out of whatever is handed on, and puts look-alikes in their places.

One secret always gets the same stand-in, of the same length and alphabet. So a link and the file
that it names still agree, offsets hold, and a script that compares the two is content.

A secret is known by its long runs of letters and figures, which no escaping changes.
"""

import base64
import hashlib
import html
import json
import re
import string
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from spider.policy import keys

SHORTEST_RUN = 8
# The figures of an escape, as in %3D or \u003d, are no part of the run that follows it.
_WIDE_TEXT = re.compile(rb"[ -~](?:\0[ -~]){7,}+")  # ASCII as UTF-16 has it, in either byte order
_RUN = re.compile(
    rb"(?:%(?:25)?[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\\x[0-9A-Fa-f]{2}|\\[nrt]|(?<![A-Za-z0-9]))"
    rb"([A-Za-z0-9]{8,})"
)
_URL = re.compile(r"""https?://[^/\s"'<>]++/[^\s"'<>]*+""")
_ALPHABETS = (string.digits, "abcdef", "ABCDEF", string.ascii_lowercase, string.ascii_uppercase)


class Secrets:
    def __init__(self, salt: str = "") -> None:
        """`salt` must not be handed on, or a short secret could be found from its stand-in."""
        self._salt = salt.encode()
        self._runs: dict[bytes, dict[bytes, str]] = {}  # by how they begin: each with its name
        self._whole: dict[bytes, str] = {}  # those that are looked for even within a word
        self.names_met: dict[str, None] = {}  # of those that have been taken out

    def __bool__(self) -> bool:
        return bool(self._runs or self._whole)

    def add_known(self, secrets: Mapping[str, str]) -> None:
        """The names of those that spider was given, by their values."""
        for value, name in secrets.items():
            for run in self._add_runs(value, name) or _spellings_of(value):
                self._whole[run] = name

    def add_found(self, found: Mapping[str, str]) -> None:
        for value, name in found.items():
            if not self._add_runs(value, name):
                self._whole |= dict.fromkeys(_spellings_of(value), name)

    def without(self, data: bytes) -> bytes:
        if self and b"\0" in data:
            data = _WIDE_TEXT.sub(self._replace_in_wide_text, data)
        if self._runs:
            data = _RUN.sub(self._replace_run, data)
        for secret, name in self._whole.items():
            if secret in data:
                self.names_met[name] = None
                data = data.replace(secret, self._stand_in(secret))
        return data

    def masked(self, text: str) -> str:
        if not self:
            return text
        return self.without(text.encode(errors="surrogateescape")).decode(errors="surrogateescape")

    def masked_with_keys(self, text: str) -> str:
        """Also without the keys that the text itself names. Any thread may call it."""
        own = Secrets(self._salt.decode())
        own.add_found(keys.keys_in_text(text))
        for url in _URL.findall(text):
            own.add_found(keys.keys_in_link(url))
        return own.masked(self.masked(text))

    def name_in(self, data: bytes) -> str | None:
        """Of a secret that it holds."""
        met, self.names_met = self.names_met, {}
        self.without(data)
        found, self.names_met = self.names_met, met
        return next(iter(found), None)

    def _add_runs(self, value: str, name: str) -> list[bytes]:
        runs = re.findall("[A-Za-z0-9]+", unquote(value))
        opaque = [run.encode() for run in runs if keys.is_opaque(run, SHORTEST_RUN)]
        for run in opaque:
            self._runs.setdefault(run[:SHORTEST_RUN], {})[run] = name
        return opaque

    def _replace_in_wide_text(self, match: re.Match[bytes]) -> bytes:
        wide = bytearray(match[0])
        wide[::2] = self.without(match[0][::2])
        return bytes(wide)

    def _replace_run(self, match: re.Match[bytes]) -> bytes:
        run = match[1]
        for secret, name in self._runs.get(run[:SHORTEST_RUN], {}).items():
            if secret.startswith(run) or run.startswith(secret):  # A long file name is cut short.
                self.names_met[name] = None
                stand_in = self._stand_in(secret)[: len(run)] + run[len(secret) :]
                return match[0].removesuffix(run) + stand_in
        return match[0]

    def _stand_in(self, secret: bytes) -> bytes:
        def other(sign: str, chance: int) -> str:
            alphabet = next((each for each in _ALPHABETS if sign in each), sign)
            return alphabet[chance % len(alphabet)]

        chances = hashlib.shake_256(self._salt + secret).digest(len(secret))
        return "".join(map(other, secret.decode("latin-1"), chances)).encode("latin-1")


def secrets_of(login: Mapping[str, Any]) -> dict[str, str]:
    """The names of the secrets in a stored login, by their values."""
    options, found = login.get("options", {}), dict[str, str]()
    headers = [line.partition(": ")[::2] for line in options.get("header", ())]
    headers += (("Authorization", value) for value in login.get("logins", {}).values())
    jars = [*login.get("cookies", ()), *login.get("offered", ())]
    cookies = [(cookie[4], cookie[5] or "") for cookie in jars]
    for name, value in headers:
        if name.lower() == "cookie":
            cookies += (pair.strip().partition("=")[::2] for pair in value.split(";"))
        elif keys.is_name_of_key(name) or (keys.is_opaque(value) and " " not in value):
            found |= _in_header(name, value)
    for name, value in cookies:
        if keys.is_opaque(value) or (keys.is_name_of_key(name) and _is_distinct(value)):
            found[value] = f"the cookie {name}"
        elif keys.is_name_of_key(name) and value:
            found[f"{name}={value}"] = f"the cookie {name}"
    found |= dict.fromkeys(login.get("tokens", {}).values(), "a token in local storage")
    proxy = urlsplit(options.get("proxy") or "")
    if proxy.password:
        found |= _in_password(unquote(proxy.username or ""), unquote(proxy.password))
    return found


def _in_header(name: str, value: str) -> dict[str, str]:
    scheme, _, token = value.rpartition(" ")
    found = {
        token if _is_distinct(token) else f"{scheme or name + ':'} {token}": f"the header {name}"
    }
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(token).decode(errors="replace").partition(":")
            found |= _in_password(user, password)
    return found


def _in_password(user: str, password: str) -> dict[str, str]:
    found = {password if _is_distinct(password) else f"{user}:{password}@": "the password"}
    # Some services take a key in place of the user's name.
    return found | ({user: "the password"} if keys.is_opaque(user, keys.SHORTEST_UNNAMED) else {})


def _is_distinct(value: str) -> bool:
    """A short password, or a mere word, would match ordinary text."""
    return len(value) >= keys.SHORTEST_CHOSEN and (not value.isalpha() or keys.is_opaque(value))


def _spellings_of(value: str) -> list[bytes]:
    spellings = (value, quote(value, safe=""), html.escape(value), json.dumps(value)[1:-1])
    return [each.encode(errors="replace") for each in dict.fromkeys(spellings)]
