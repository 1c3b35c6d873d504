"""The words of a text that change by themselves: the present time and date, ages, and tokens.

Made on 3 May 2031 at 14:07     a clock, if that is when the page was fetched
Open from 9:00 on 3 May 2031    at any other time, what the page has to say
2 minutes ago, vor 3 Tagen      an age
Delivery in 3 days              no age

Within a long sentence, "30 days ago" is what the sentence says.
"""

import re
from datetime import UTC, datetime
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
    rf"\b(?:{_SPAN}(?:ago|fa|geleden|temu|atrás|назад)\b|(?:vor|il y a|hace|há) {_SPAN}"
    r"|(?:just now|yesterday|last (?:week|month|year))\b)"
    r"|(?<!\d)\d++ ?(?:秒|分钟?|小?[时時]間?|天|日|周|週間?|[个個かヶ]月|年"
    r"|초|분|시간|일|주|개월|년) ?[前전]",
    re.I,
)
_MAY_HAVE_AGE = re.compile(
    r"\d|ago|just now|yesterday|last |vor |il y a|hace |há | fa\b|geleden", re.I
).search
_END_OF_SENTENCE = re.compile(r"(?<=[^\W\d]{3}[.!?]) ")
WORDS_OF_A_BYLINE = 7  # beside its age, as in "Added by Ada King to Open Tasks 3 days ago."
# How each month's name begins, in the languages of `_UNIT`
_MONTHS = (
    *("jan|jän|ene|gen|sty|янв", "feb|fév|fev|lut|фев", "mar|mär|mrt|maa|мар"),
    *("apr|avr|abr|kwi|апр", "may|mai|mag|mei|maj|ма[йя]", "jun|juin|giu|cze|июн"),
    *("jul|juil|lug|lip|июл", "aug|aoû|ago|sie|авг", "sep|set|wrz|сен"),
    *("oct|okt|ott|out|paź|окт", "nov|lis|ноя", "dec|dez|déc|dic|gru|дек"),
)
_TOKEN = re.compile(r"(?<![\w+/=-])[\w+/=-]{12,}+", re.A)


def without_clocks(line: str, moment: float, *, is_code: bool = False) -> str:
    """`moment` is when the text was made, in seconds since 1970.

    The site's zone is not known, so a time or a date leaves behind the zone that it would be the
    present in. An hour that was moved from 9:00 to 9:30 is thus no clock, whenever it was read.
    """
    if not _MAY_HAVE_AGE(line):
        return line
    minute = int(moment // 60)
    for step in (0, -1, 1):
        year, date = _date_of(minute // (24 * 60) + step)
        line = date.sub(f"{BLANK}{'=+-'[step]}", line) if year in line else line
    line = _TIME.sub(lambda time: _without_time(time, minute), line)
    return line if is_code else " ".join(map(_without_ages, _END_OF_SENTENCE.split(line)))


def without_tokens(line: str) -> str:
    return _TOKEN.sub(lambda word: BLANK if _is_token(word[0]) else word[0], line)


def _without_ages(sentence: str) -> str:
    blanked = _AGE.sub(BLANK, sentence)
    is_prose = sentence.endswith(".") and len(blanked.split()) > WORDS_OF_A_BYLINE + 1
    return sentence if is_prose else blanked


def _is_token(word: str) -> bool:
    return bool(_HAS_FIGURE(word)) and not word.isdigit() and is_opaque(word)


def _without_time(time: re.Match[str], minute: int) -> str:
    """Nearly all zones are whole half hours from one another."""
    leeway = 5 * LEEWAY if time[3] else LEEWAY  # Only a clock is likely to have seconds.
    zone, rest = divmod(int(time[1]) * 60 + int(time[2]) - minute + leeway, 30)
    return f"{BLANK}{zone % 24}" if rest <= 2 * leeway else time[0]


@lru_cache(64)
def _date_of(day: int) -> tuple[str, re.Pattern[str]]:
    """In any order. A weekday may come first."""
    date = datetime.fromtimestamp(day * 86_400, UTC)
    year, number = date.year, f"0?{date.day}"
    month = rf"(?:0?{date.month}|(?i:{_MONTHS[date.month - 1]})[^\W\d_]{{0,9}}+\.?)"
    gap = r"(?:[^\w\n]|[年月년월]){1,2}"
    time = r"(?:[\d:]{8} (?:\w+ )?)?"  # `date` puts it before the year.
    forms = (
        rf"{year}{gap}{month}{gap}{number}(?!\d)[T日일]?",
        rf"{number}(?:st|nd|rd|th|er)?{gap}(?:de |of )?{month}{gap}(?:de )?{year}\b",
        rf"{month}{gap}{number}(?:st|nd|rd|th)?{gap}{time}{year}\b",
    )
    weekday = r"(?:[^\W\d_]{2,12}+\.?, |[A-Z][a-z]{2} )?"
    return str(year), re.compile(rf"(?<![^\W年]){weekday}(?:{'|'.join(forms)})")
