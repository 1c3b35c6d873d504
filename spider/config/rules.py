"""A file of URL rules, as Nutch's regex-urlfilter.txt."""

import re

from spider.config import values
from spider.config.text import numbered_lines
from spider.errors import UsageError

Rules = list[tuple[bool, re.Pattern[str]]]  # in order: whether a pattern accepts, and the pattern


def read_rules(path: str) -> Rules:
    rules = []
    for place, line in numbered_lines(path):
        if line.startswith("#"):
            continue
        # A URL holds no spaces, so spaces around a pattern, or a comment, are no part of it.
        sign, pattern = line[0], re.split(r"\s#", line[1:], maxsplit=1)[0].strip()
        if sign not in "+-\u2013\u2212" or not pattern:  # editors turn a hyphen into a dash
            raise UsageError(f"{place}: expected +REGEX or -REGEX")
        try:
            rules.append((sign == "+", re.compile(values.regex(pattern))))
        except ValueError as error:
            raise UsageError(f"{place}: {error}") from None
    if not any(accepts for accepts, _ in rules):
        raise UsageError(f"{path} would reject every URL: end it with the line +.")
    return rules
