"""Reads single values as people type them. Each reader raises ValueError with the cause."""

import os
import re
from collections.abc import Callable

_NUMBER = r"\+?((?:\d{1,3}(?:[,_ ]\d{3})+|\d{0,18})(?:\.\d{0,18})?)"
_QUANTITY = re.compile(rf"{_NUMBER}\s*+([a-z]*+)", re.A)
_SECONDS = {
    unit: seconds
    for units, seconds in (
        ("ms msec millisecond milliseconds", 0.001),
        (" s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86_400),
        ("w week weeks", 604_800),
    )
    for unit in units.split(" ")
}
_BYTES: dict[str, float] = {"": 1, "b": 1, "byte": 1, "bytes": 1}
for _power, _letter in enumerate("kmgt", 1):
    _BYTES |= {f"{_letter}b": 1000**_power, f"{_letter}ib": 1024**_power, _letter: 1024**_power}


def _quantity(text: str, units: dict[str, float], expected: str) -> float:
    match = _QUANTITY.fullmatch(" ".join(text.lower().split()))
    if not match or not match[1].strip(".") or match[2] not in units or match[1][:2] == "0,":
        raise ValueError(f"expected {expected}")
    return float(re.sub("[,_ ]", "", match[1])) * units[match[2]]


def has_control(text: str) -> bool:
    return bool(re.search("[\\0-\\x1f\\x7f-\\x9f\\ud800-\\udfff]", text))


def switch(text: str) -> bool:
    if text.lower() in ("yes", "y", "true", "on", "1"):
        return True
    if text.lower() in ("no", "n", "false", "off", "0"):
        return False
    raise ValueError("expected yes or no")


def whole(least: int, most: int = 10**12) -> Callable[[str], int]:
    expected = f"a whole number from {least} " + ("up" if most == 10**12 else f"to {most}")

    def read(text: str) -> int:
        value = _quantity(text, {"": 1}, expected)
        # 1.000 is a thousand in much of the world, and one in the rest.
        if not least <= value <= most or value % 1 or re.search(r"\.\d{3}", text):
            raise ValueError(f"expected {expected}")
        return int(value)

    return read


def number(text: str) -> float:
    return _quantity(text, {"": 1}, "a number such as 2 or 0.5")


def duration(text: str) -> float:
    if re.match(r"\d+,\d{3}\s*(?:s|$)", text):
        raise ValueError("the comma is ambiguous: write 1.5 or 1500")
    return _quantity(text, _SECONDS, "a time such as 30, 0.5, 500ms or 2min")


def positive_duration(text: str) -> float:
    if not (seconds := duration(text)):
        raise ValueError("expected a time above zero")
    return seconds


def size(text: str) -> int:
    expected = "a size above zero, such as 500000, 10MB or 2GiB"
    if (value := round(_quantity(text.removesuffix("/s"), _BYTES, expected))) < 1:
        raise ValueError(f"expected {expected}")
    return value


def path(text: str) -> str:
    if not text or "\0" in text:
        raise ValueError("expected a file name")
    if re.match(r"(?:[A-Za-z]:|\.\.?|~)\\", text):
        raise ValueError("expected a Linux path, with / between its folders")
    return os.path.expanduser(text)


def word(text: str) -> str:
    if not text or has_control(text):
        raise ValueError("expected one line of text")
    return text


def regex(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        if text.startswith("*") and not has_control(text):
            pattern = ".*".join(map(re.escape, text.strip("*").split("*")))
            pattern += "" if text.endswith("*") else "$"
            raise ValueError(
                f"expected a regular expression such as '{pattern}' (for file endings, there are"
                " --accept and --reject)"
            ) from None
        raise ValueError(f"not a regular expression: {error}") from None
    return text


def header(text: str) -> str:
    name, colon, value = (part.strip() for part in text.partition(":"))
    if not colon or not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.A):
        raise ValueError("expected 'Name: value'")
    if has_control(value.replace("\t", " ")):
        raise ValueError("a header cannot hold a line break or another control character")
    if name.lower() in ("content-length", "transfer-encoding", "range", "if-range", "upgrade"):
        raise ValueError(f"spider sets {name} itself")
    return f"{name}: {value}"


def one_of(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"expected {' or '.join(choices)}")
        return text.lower()

    return read


def file_types(text: str) -> str:
    """`PDF, *.docx; image/*` becomes `pdf,docx,image/*`."""
    items = [re.sub(r"^\*?\.", "", item) for item in _items_of(text)]
    is_ending_or_type = re.compile(r"[\w+-]+(?:\.[\w+-]+)*|[a-z]+/(?:\*|[\w.+-]+)").fullmatch
    if (text and not items) or not all(map(is_ending_or_type, items)):
        raise ValueError(
            "expected endings or types, as in pdf,docx or image/* (--include and --exclude take"
            " patterns)"
        )
    return ",".join(items)


def hosts(text: str) -> str:
    """Each may be written as a URL, and may begin with `*.`. Returns them with commas between."""
    import can_ada

    found = []
    for item in _items_of(text) or [""]:
        name = re.sub(r"^https?://", "", item).removesuffix("/")
        wildcard = "*." if name.startswith(("*.", ".")) else ""
        address = f"http://{name.lstrip('*.')}"
        if re.search(r"[/?#@*]", address[7:]) or not can_ada.can_parse(word(address)):
            raise ValueError("expected a host, such as wiki.example.org or *.example.org")
        found.append(wildcard + can_ada.parse(address).host.removesuffix(":443"))
    return ",".join(found)


def _items_of(text: str) -> list[str]:
    return re.findall(r"""[^\s,;'"]+""", text.lower())


def proxy(text: str) -> str:
    import can_ada

    url = text if "://" in text else f"http://{text}"
    if not url.lower().startswith("http://") or not can_ada.can_parse(word(url)):
        raise ValueError("expected an HTTP proxy, such as http://proxy.example:3128")
    return can_ada.parse(url).href


def nameserver(text: str) -> str:
    import ipaddress

    match = re.fullmatch(r"(?:\[(.+)\]|([\d.]+))(?::(\d{1,5}))?|(.+)", text, re.A)
    try:
        address = ipaddress.ip_address(match[1] or match[2] or match[4] if match else "")
    except ValueError:
        address = None
    if not match or not address or not 0 < int(match[3] or 53) < 65536:
        raise ValueError("expected an IP address, with :PORT if that is not 53")
    return f"[{address}]:{match[3] or 53}"


def url(text: str) -> str:
    """A seed. Its user name and password, if any, stay in it."""
    import can_ada

    text = word(text.strip().removeprefix("<").removesuffix(">"))
    scheme = re.match(r"([a-z][a-z0-9+.-]*):[/\\]", text, re.I)
    if scheme and scheme[1].lower() not in ("http", "https"):
        raise ValueError("only http and https URLs can be mirrored")
    if re.match(r"https?//|mailto:|[./]", text.removeprefix("//"), re.I):
        raise ValueError("expected a URL such as https://example.org/")
    try:
        parsed = can_ada.parse(text if scheme else f"https://{text.removeprefix('//')}")
    except ValueError:
        raise ValueError("expected a URL such as https://example.org/") from None
    if not re.fullmatch(r"[\w.-]+|\[.*\]", parsed.hostname):
        raise ValueError("the host name holds a character that no host name may")
    if not scheme and not re.search(r"[.:]|^localhost$", parsed.host):
        raise ValueError("expected a URL such as https://example.org/")
    return parsed.href


def selector(text: str) -> str:
    """It goes into a style sheet, so it must be nothing but a selector."""
    from cssselect import HTMLTranslator, SelectorError

    try:
        if text:
            HTMLTranslator().css_to_xpath(text)
    except SelectorError as error:
        raise ValueError(f"expected a CSS selector ({error})") from None
    if has_control(text) or re.search(r"[<{}]|/\*", text):
        raise ValueError("expected a CSS selector without <, braces or comments")
    return text
