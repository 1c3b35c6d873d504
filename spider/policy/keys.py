"""Keys: strings that open the live site to whoever has them.

A commit's name and a cache hash look just like one, so a key is known by where it stands:

    ?access_token=a94a8fe5…    "apiKey": "Zr81kQ0a…"    Your key: <code>9c1185a5…    by its name
    /feeds/9c1185a5….ics       /s/Zr81kQ0a…             in the address of a feed, or of a seed

Each function gives the names of the keys that it has found, by their values.
"""

import html
import re
from itertools import pairwise
from urllib.parse import unquote

from spider.content.urls import parameters_of, target_of
from spider.policy.words import ODD_TOKEN_NAMES

SHORTEST_CHOSEN, SHORTEST, SHORTEST_UNNAMED = 8, 10, 16
_NAME = (
    r"(?:token|key|secret|passw(?:or)?d|pwd|auth(?:orization)?|bearer|jwt|nonce|csrf|xsrf"
    r"|sig(?:nature)?|sess(?:ion)?(?:[-_]?id)?|(?<![a-z])sid|credentials?"
    rf"|{ODD_TOKEN_NAMES}|schlüssel|(?<![a-z])clé|clave|chiave|chave|ключ|密钥)"
)
_IS_NAME = re.compile(rf".*{_NAME}(?:[-_]?(?:id|hash|value))?\]?", re.I).fullmatch
# These are given to every visitor, or name a thing that is no secret.
_IS_HARMLESS = re.compile(
    r".*(?:cache|public|publishable|site|sort|page|next|continuation)[-_ ]?(?:key|token)", re.I
).fullmatch
_VALUE = rf"[\w+/%.~|-]{{{SHORTEST},4096}}+"
_BETWEEN = (
    r"""(?:[\s"'`\\:=\],(>]|&(?:quot|nbsp|\#0?3[49]);|%22|%3[AD]|\\u0022|<[^<>]{0,300}+>"""
    r"""|<input\s[^<>]{0,300}?\bvalue=|(?:class|id|type|style)="[^"<>]{0,200}+["]"""
    r"""|(?:value|content|is|bearer)\b){1,30}?"""
)
# It is slow to compile, and only a crawl with a login needs it.
_NAMED_VALUE = rf"(?u:{_NAME})(?:[-_]?(?:id|hash|value))?(?={_BETWEEN}({_VALUE}))"
_ENDS_A_NAME = re.compile(r"(?:public )?[\w-]{0,40}\Z", re.I)
_ADDRESS = re.compile(
    r"""(?:(?:https?|webcal)://[^/\s"'<>]{1,300}+|["'])(/(?!/)[^\s"'<>]{0,2000}+)"""
)
_IS_FINGERPRINT = re.compile(r"[0-9A-F]{40}\.?").fullmatch  # of a PGP key, which is public
# An attribute's value may come before the name.
_FIELD = re.compile(r"<(?:input|meta)\s[^<>]{0,5000}+>", re.I)
_FIELD_NAME = re.compile(r"""\s(?:name|id)\s*=\s*["']?([^\s"'>]++)""", re.I)
_FIELD_VALUE = re.compile(rf"""\s(?:value|content)\s*=\s*["']?({_VALUE})""", re.I | re.A)
_SIGNED_CLAIM = re.compile(r"eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{16,}+", re.A)  # RFC 7519
# As isPointInPath, setInnerHTML or base64ToUtf8. Chance seldom makes words that long in a row.
_IS_IDENTIFIER = re.compile(
    r"(?=.*[a-z]{3})[_$]*[A-Za-z][a-z]++\d{0,3}+"
    r"(?:[_.-]?(?:[A-Z][a-z]++|[A-Z]{2,5}(?![a-z])|(?<=[_.-])[a-z]{2,}+)\d{0,3}+)++"
).fullmatch
_IS_FEED = re.compile(r"(?<![a-z])(?:feeds?|rss|atom|ics|ical|webcal)(?![a-z])", re.I).search
_BEFORE_A_HASH = re.compile(r"commits?|tree|blob|raw|src|rev(?:ision)?|sha\d*|v|ver(?:sion)?|h|hb")


def is_opaque(value: str, shortest: int = SHORTEST) -> bool:
    """Whether chance chose it. Words, dates and counters seldom change from letter to figure."""
    signs = re.sub("[^A-Za-z0-9]", "", value)
    if len(signs) < shortest or signs.isdigit():
        return False
    if re.fullmatch("[0-9a-f]+|[0-9A-F]+", signs):
        return True
    if sum(map(str.isalpha, signs)) < 3 or _IS_IDENTIFIER(value):
        return False
    words = sum(map(len, re.findall("(?:[A-Z]?[a-z]{3,})", value)))
    changes = sum(
        a.isdigit() != b.isdigit() or (a.islower() and b.isupper()) for a, b in pairwise(signs)
    )
    return changes >= len(signs) / 6 and words < 0.7 * len(signs)


def is_name_of_key(name: str) -> bool:
    return bool(_IS_NAME(name)) and not _IS_HARMLESS(name)


def named_keys_in(url: str) -> dict[str, str]:
    pairs = ((unquote(name), unquote(value)) for name, value in parameters_of(url))
    return {value: name for name, value in pairs if is_name_of_key(name) and _is_key(name, value)}


def _is_key(name: str, value: str) -> bool:
    """A person may have chosen a password, but `?key=general` and `?sid=20240` name things."""
    is_chosen = re.search("token|secret|pass|pwd", name, re.I) and len(value) >= SHORTEST_CHOSEN
    return bool(is_chosen) or is_opaque(value, SHORTEST_CHOSEN)


def keys_in_private_link(url: str) -> dict[str, str]:
    """For an address that may be all that it takes to get in."""
    segments = [unquote(each) for each in target_of(url).partition("?")[0].split("/")]
    places = [*pairwise(segments), *((name, unquote(value)) for name, value in parameters_of(url))]
    unnamed = {
        stem: name or "path"
        for name, value in places
        if is_opaque(stem := re.sub(r"\.\w{2,4}\Z", "", value), SHORTEST_UNNAMED)
        and not _BEFORE_A_HASH.fullmatch(name)
    }
    return unnamed | named_keys_in(url)


def keys_in_link(url: str) -> dict[str, str]:
    """A feed reader cannot log in, so a member's feed has its key in its address."""
    found = keys_in_private_link(url) if _IS_FEED(target_of(url)) else named_keys_in(url)
    return {value: name for value, name in found.items() if is_opaque(value)}


def keys_in_text(text: str) -> dict[str, str]:
    found = dict.fromkeys(_SIGNED_CLAIM.findall(text), "token")
    for match in re.finditer(_NAMED_VALUE, text, re.I | re.A):
        name = _ENDS_A_NAME.search(text, max(match.end() - 40, 0), match.end())
        if name and not (_IS_HARMLESS(name[0]) or _IS_FINGERPRINT(match[1])):
            found[unquote(match[1])] = name[0]
    for target in filter(_IS_FEED, _ADDRESS.findall(text)):
        found |= keys_in_private_link(f"http://feed{html.unescape(target)}")
    for field in _FIELD.findall(text):
        names, value = _FIELD_NAME.findall(field), _FIELD_VALUE.search(field)
        if value and (name := next(filter(is_name_of_key, names), None)):
            found[value[1]] = name
    return {value: name for value, name in found.items() if is_opaque(value)}
