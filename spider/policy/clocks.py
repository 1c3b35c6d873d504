"""The words of a text that change by themselves: the present time and date, ages, and tokens.

Made on 3 May 2031 at 14:07     a clock, if that is when the page was fetched
Open from 9:00 on 3 May 2031    at any other time, what the page has to say
2 minutes ago, vor 3 Tagen      an age
Delivery in 3 days              no age
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from spider.policy.keys import is_opaque

BLANK = "\N{CLOCK FACE ONE OCLOCK}"
LEEWAY = 2  # minutes
_HAS_FIGURE = re.compile(r"\d").search
_TIME = re.compile(
    r"(?<![\d:])([01]?\d|2[0-4]):([0-5]\d)(:[0-6]\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\b)?", re.I
)
_UNIT = (
    r"(?:s[eé][ckg]\w*|min\w*|h(?:ours?|rs?|eures?|oras?)?|stunden?|std\.?|or[ae]|uu?r(?:en)?|godz\w*"
    r"|days?|tag(?:en)?|jours?|d[ií]as?|giorn[oi]|dag(?:en)?|dni|dzień|w(?:ee|oche|eke)\w*|sema\w+"
    r"|settiman[ae]|tygod\w+|mon(?:th|at)\w*|mois|m[eê]s\w*|maand\w*|miesi\w+|years?|jahr\w*|ans?"
    r"|a[ñn]os?|ann[oi]|jaar|lata?|[smdwy]|сек\w*|мин\w*|час\w*|д(?:ень|ня|ней)|недел\w+|месяц\w*"
    r"|года?|лет)"
)
_AMOUNT = r"(?:\d++(?:[.,]\d++)?+ ?|(?:an?|one|a few|eine[mr]|une?|una|uma?|een) )"
_SPAN = rf"(?:(?:about|over|almost|less than|etwa|environ) )?(?:{_AMOUNT}{_UNIT}\b,? ?){{1,3}}"
_AGE = re.compile(
    rf"\b(?:{_SPAN}(?:ago|fa|geleden|temu|atrás|назад)\b|(?:vor|il y a|hace|há) {_SPAN}|just now\b)"
    r"|\d++ ?(?:秒|分钟?|小?[时時]間?|天|日|周|週間?|[个個かヶ]月|年"
    r"|초|분|시간|일|주|개월|년) ?[前전]",
    re.I,
)
_MAY_HAVE_AGE = re.compile(r"\d|ago|just now|vor |il y a|hace |há | fa\b|geleden", re.I).search
_TOKEN = re.compile(r"(?<![\w+/=-])[\w+/=-]{12,}+", re.A)


def without_clocks(line: str, moments: Iterable[float]) -> str:
    """`moments` are when the text may have been made, in seconds since 1970."""
    if not _MAY_HAVE_AGE(line):
        return line
    minutes = tuple(int(moment // 60) for moment in moments)
    line = _TOKEN.sub(lambda word: BLANK if _is_token(word[0]) else word[0], line)
    for day in {minute // (24 * 60) for minute in minutes}:
        year, pattern = _dates_around(day)
        line = pattern.sub(BLANK, line) if any(each in line for each in year) else line
    has_date = BLANK in line
    line = _TIME.sub(lambda time: BLANK if has_date or _is_now(time, minutes) else time[0], line)
    return _AGE.sub(BLANK, line)


def _is_token(word: str) -> bool:
    return bool(_HAS_FIGURE(word)) and not word.isdigit() and is_opaque(word)


def _is_now(time: re.Match[str], minutes: tuple[int, ...]) -> bool:
    """The site's zone is not known, but nearly all are whole half hours from one another."""
    leeway = 5 * LEEWAY if time[3] else LEEWAY  # Only a clock is likely to have seconds.
    return any((int(time[2]) - minute + leeway) % 30 <= 2 * leeway for minute in minutes)


@lru_cache(64)
def _dates_around(day: int) -> tuple[set[str], re.Pattern[str]]:
    """In any order and language, since only its figures are read. A weekday may come first."""
    noon = datetime.fromtimestamp(day * 86_400 + 43_200, UTC)
    dates = [noon + timedelta(days=step) for step in (-1, 0, 1)]  # as in other zones
    name, gap = r"[^\W\d_]{2,12}+\.?", r"(?:[^\w\n]|[年月년월]){1,2}"
    time, forms = r"(?:[\d:]{8} (?:\w+ )?)?", []  # `date` puts the time before the year.
    for date in dates:
        year, month, number = date.year, f"0?{date.month}", f"0?{date.day}"
        forms += [
            rf"{year}{gap}(?:{month}|{name}){gap}{number}(?!\d)[T日일]?",
            rf"{number}(?:st|nd|rd|th|er)?{gap}(?:de |of )?(?:{month}|{name}){gap}(?:de )?{year}\b",
            rf"(?:{month}|{name}){gap}{number}(?:st|nd|rd|th)?{gap}{time}{year}\b",
        ]
    pattern = re.compile(rf"(?<![^\W年])(?:{name}, |[A-Z][a-z]{{2}} )?(?:{'|'.join(forms)})")
    return {str(date.year) for date in dates}, pattern
