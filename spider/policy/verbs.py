"""Finds the verb in a piece of an address or in a label, however its words are joined."""

import re
from functools import lru_cache
from typing import NamedTuple

from spider.policy.words import OBJECTS, VERBS, Sense, plain

MOST_WORDS = 8  # A longer text is a sentence.
_WORD = re.compile(r"[^\W\d_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD_WITHOUT_SPACES = r"[\u3040-\u9fff\uac00-\ud7af]{1,4}"  # It is slow to compile.


class Verb(NamedTuple):
    word: str = ""
    sense: Sense = Sense.NONE
    is_bare: bool = False  # It is a command such as "delete this post", and not "remove stains".


def words_of(text: str) -> list[str]:
    return _WORD.findall(plain(_CAMEL_HUMP.sub(" ", text)))


@lru_cache(8192)
def verb_in(text: str) -> Verb:
    """The surest of those that begin or end it, since many languages put the verb last."""
    words = words_of(text[:200])
    if not 0 < len(words) <= MOST_WORDS:
        return Verb()
    if len(words) == 1:
        cuts = [([words[0][:at]], [words[0][at:]]) for at in range(2, len(words[0]) - 1)]
    else:
        cuts = [(words[:at], words[at:]) for at in range(1, len(words))]
    found = [Verb()]
    for verb, rest in [(words, []), *cuts, *((last, first) for first, last in cuts)]:
        if sense := VERBS.get(word := "".join(verb)):
            is_one_word = bool(re.fullmatch(_WORD_WITHOUT_SPACES, "".join(rest)))
            is_bare = is_one_word or all(map(is_object, rest))
            if is_bare or len(words) > 1:  # `editorial` holds no verb, but `deletepost` does.
                found.append(Verb(word, sense, is_bare))
    return max(found, key=lambda verb: (verb.sense, verb.is_bare))


def is_object(word: str) -> bool:
    return word in OBJECTS or word.removesuffix("s") in OBJECTS
