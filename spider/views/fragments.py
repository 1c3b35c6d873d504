"""Text fragments, by which a browser scrolls to a search's match and marks it.

A browser takes the first that it finds, so they go from the most exact to the least. Each of their
parts must be whole words, as the browser parts them, and lie within one line.
"""

from urllib.parse import quote

from spider.views.terms import is_unspaced

WORDS_AROUND = 3


def fragment_for(text: str, start: int, end: int) -> str:
    """For the match at that span. The text has its lines, and … where some are left out."""
    end = start + len(text[start:end].partition("\n")[0])
    while start and _is_within_a_word(text[start - 1]):
        start -= 1
    while end < len(text) and _is_within_a_word(text[end]):
        end += 1
    *lines_before, before = text[max(start - 200, 0) : start].split("\n")
    after, *lines_after = text[end : end + 200].split("\n")
    prefix, suffix = _last_words(before), _first_words(after)
    # A heading has the same words as its line in the table of contents, but other neighbours.
    far_prefix = prefix if before.strip() else _last_words("".join(lines_before[-1:]))
    far_suffix = suffix if after.strip() else _first_words("".join(lines_after[:1]))
    # In code, words may be parted by several spaces, which we have not kept.
    nearest = prefix.rpartition(" ")[2], suffix.partition(" ")[0]
    contexts = [(prefix, far_suffix), (far_prefix, suffix), (prefix, suffix), nearest, ("", "")]
    ordered = sorted(dict.fromkeys(contexts), key=lambda context: -sum(map(bool, context)))
    return f":~:{'&'.join(_directive(one, text[start:end], other) for one, other in ordered)}"


def _is_within_a_word(character: str) -> bool:
    return not (character.isspace() or character == "…" or is_unspaced(character))


def _last_words(text: str) -> str:
    return "" if is_unspaced(text[-1:]) else " ".join(text.lstrip("…").split()[-WORDS_AROUND:])


def _first_words(text: str) -> str:
    return "" if is_unspaced(text[:1]) else " ".join(text.rstrip("…").split()[:WORDS_AROUND])


def _directive(prefix: str, match: str, suffix: str) -> str:
    def escaped(text: str) -> str:
        return quote(text, safe="").replace("-", "%2D")

    before, after = prefix and f"{escaped(prefix)}-,", suffix and f",-{escaped(suffix)}"
    return f"text={before}{escaped(match)}{after}"
