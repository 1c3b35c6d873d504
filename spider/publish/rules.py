"""The rules by which a server answers the old URLs: for nginx, and as `_redirects` and `_headers`.

Paths, queries and types come from the site. Each is quoted or escaped for the place where it
stands, so that it can never be taken for a directive, a variable or a pattern.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote_to_bytes

from spider.content import types
from spider.publish.layout import Entry, Layout, is_servable, key_of, shelf_for
from spider.publish.relocate import Relocator

ERROR_PAGE = "404.html"
LONGEST_EXACT_PATH = 255  # before 1.23.4, nginx kept the length of one in a byte
LONGEST_WORD = 3500  # nginx refuses a word of over 4,096 bytes
# What others add to a link that they pass on
_TRACKING = r"(?:utm_\w+|[a-z]*clid|mc_[ce]id|igshid|_ga|_gl|ref|ref_src)=[^&]*"


class Rules:
    def __init__(self, layout: Layout, relocator: Relocator, *, is_application: bool) -> None:
        """The scripts of an application may read any query."""
        self._is_application = is_application
        self._relocator = relocator
        self._prefix = relocator.prefix
        strip = f'rewrite "^{_literal(self._prefix.encode())}(/.*)" $1 break;'
        self._without_prefix = [strip] if self._prefix else []
        entries = sorted(layout.entries.values(), key=lambda entry: entry.target)
        self.unservable = [entry for entry in entries if not self._can_serve(entry)]
        self._entries = [entry for entry in entries if self._can_serve(entry)]
        seen = defaultdict[str, Counter[str]](Counter)
        for entry in self._entries:
            if not entry.is_redirect and (file := entry.stand_in or entry.file):
                seen[_ending(file)][entry.content_type] += 1
        usual = {
            ending: max(sorted(counts), key=counts.__getitem__) for ending, counts in seen.items()
        }
        self._types = {"html": types.HTML, "txt": types.TEXT} | usual
        self._types.pop("", None)

    def _can_serve(self, entry: Entry) -> bool:
        is_too_long = entry.is_redirect and len(self._location(entry)) > LONGEST_WORD
        return is_servable(entry.path) and not is_too_long

    def _location(self, entry: Entry) -> str:
        """With no character that any of these files gives a meaning to."""
        return quote(
            self._relocator.location_of(entry.row.location or ""), safe="%/:?#[]@!&()+,;=~"
        )

    # nginx

    def for_nginx(self, root: str) -> bytes:
        folder = f"{self._prefix}/"
        lines = [
            "# Written by spider publish. Include it in a server block that sets no root.",
            f"root {_quoted(root)};",
            *("absolute_redirect off;", "charset off;", "ssi off;"),
            *_block("types", (f'"{self._types[each]}" {each};' for each in sorted(self._types))),
            f"default_type {types.BINARY};",
            f'error_page 404 "{folder}{ERROR_PAGE}";',
            "# With ^~, no location of the server's own can hand one of these files to a program.",
        ]
        in_folder = [*self._without_prefix, "try_files ${uri}index.html =404;"]
        short, long = self._locations()
        general = [*self._without_prefix, *long, *_block("location ~ /$", in_folder)]
        lines += _block(f"location ^~ {folder}", general)
        for content_type in sorted({e.content_type for e in self._entries if e.is_shelved}):
            typed = [*self._without_prefix, f'types {{ }} default_type "{content_type}";']
            lines += _block(f"location ^~ {folder}{shelf_for(content_type)}/", typed)
        return os.fsencode("\n".join(lines + short) + "\n")

    def _locations(self) -> tuple[list[str], list[str]]:
        """One for each path that needs rules. A long path is given as a pattern."""
        by_path = defaultdict[str, list[Entry]](list)
        for entry in self._entries:
            by_path[self._prefix + entry.path].append(entry)
        short, long = [], []
        # In this order, because nginx sorts them by insertion, which is otherwise quadratic.
        for path in sorted(by_path, key=lambda path: os.fsencode(path).replace(b"/", b"\0")):
            if not (body := list(self._body_for(by_path[path]))):
                continue
            if len(os.fsencode(path)) <= LONGEST_EXACT_PATH:
                short += _block(f"location = {_quoted(path)}", body)
            else:
                long += _block(f'location ~ "^{_literal(os.fsencode(path))}$"', body)
        return short, long

    def _body_for(self, entries: list[Entry]) -> Iterator[str]:
        """For the URLs of one path. It is empty if the general rule answers them."""
        by_key: dict[tuple[str, str], Entry] = {}
        for entry in sorted(entries, key=lambda entry: (entry.is_redirect, entry.is_shelved)):
            is_rival = by_key.setdefault(key_of(entry.target), entry) is not entry
            exact = _literal((self._prefix + entry.target).encode())
            # Only their escapes tell /a%2Fb from /a/b, and nginx keeps those in $request_uri.
            if is_rival and (entry.is_redirect or entry.is_shelved) and len(exact) <= LONGEST_WORD:
                yield f'if ($request_uri ~ "^{exact}$") {{ {self._answer(entry)} }}'
        entries = list(by_key.values())
        with_query = [entry for entry in entries if "?" in entry.target]
        for entry in with_query:
            query = entry.target.partition("?")[2]
            for spelling in dict.fromkeys([query, self._relocator.in_text(query)]):
                pattern = f"(?:{_TRACKING}&)*{_pattern_for(spelling)}(?:&{_TRACKING})*"
                yield f'if ($args ~ "^{pattern}$") {{ {self._answer(entry)} }}'
        plain = [entry for entry in entries if "?" not in entry.target]
        if by_default := plain or [entry for entry in entries if entry.stand_in]:
            if is_strict := self._chooses_by_query(by_default[0], bool(with_query)):
                yield f'if ($args !~ "^(?:{_TRACKING}&?)*$") {{ return 404; }}'
            yield from self._for_any_query(by_default[0], is_needed=bool(with_query) or is_strict)
        else:
            yield "return 404;"

    def _chooses_by_query(self, entry: Entry, has_variants: bool) -> bool:
        """Then a query that was never saved means another page. A file's is only its version."""
        if not (entry.is_page or entry.is_redirect):
            return False
        ending = types.ending_of(entry.target)
        if ending in types.PAGE_ENDINGS and ending not in types.PROGRAM_ENDINGS:
            return False  # Only its scripts can read the query, as those of search.html do.
        is_program = entry.path == "/" or ending in types.PROGRAM_ENDINGS
        return has_variants or (is_program and not self._is_application)

    def _for_any_query(self, entry: Entry, *, is_needed: bool) -> Iterator[str]:
        if entry.is_redirect or entry.is_shelved:
            yield self._answer(entry)
        elif is_needed or not self._follows_general_rule(entry):
            yield from self._without_prefix
            yield f'types {{ }} default_type "{entry.content_type}";'
            yield f"try_files ${{uri}}{entry.file.removeprefix(entry.path[1:])} =404;"

    def _follows_general_rule(self, entry: Entry) -> bool:
        is_in_place = entry.file in (entry.path[1:], f"{entry.path[1:]}index.html")
        return is_in_place and self._types.get(_ending(entry.file)) == entry.content_type

    def _answer(self, entry: Entry) -> str:
        if entry.is_redirect:
            return f'return {entry.status} "{self._location(entry)}";'
        return f'rewrite ^ "{self._prefix}/{entry.file}?" last;'

    # Netlify, Cloudflare Pages and their like

    def redirects(self) -> bytes:
        """Netlify needs the ! to prefer a rule to a file. Cloudflare passes over such lines."""
        lines = []
        for entry in sorted(self._entries, key=lambda entry: -len(_conditions(entry) or ())):
            conditions = _conditions(entry)
            if conditions is None or not (entry.is_redirect or entry.is_shelved):
                continue
            source = " ".join([self._source(entry), *conditions])
            if entry.is_redirect:
                # A colon in the path would begin a placeholder.
                to = re.sub(r"(?<=[/?=&]):", "%3A", self._location(entry))
                answer = f"{to} {entry.status}"
                if _matches_again(self._prefix + entry.target, to):
                    continue
            else:
                answer = f"{self._prefix}/{entry.file} 200"
            lines.append(f"{source} {answer}!\n")
            if not conditions:
                # Cloudflare would answer a.html by a redirect to a, and so show the shelf.
                answer = answer.replace(".html 200", " 200")
                lines.append(f"{source} {answer}\n")
        return "".join(lines).encode()

    def headers(self) -> bytes:
        """For the files whose endings would give them another type."""
        return "".join(
            f"{self._source(entry)}\n  Content-Type: {entry.content_type}\n"
            for entry in self._entries
            if not entry.is_redirect and "?" not in entry.target and _is_mistaken(entry)
        ).encode()

    def _source(self, entry: Entry) -> str:
        return quote(self._prefix + entry.target.partition("?")[0], safe="%/@!&()+,;=~")


def _conditions(entry: Entry) -> list[str] | None:
    """Its query as those hosts write it. None if they cannot."""
    if "?" not in entry.target:
        return []
    pairs = [each.partition("=") for each in entry.target.partition("?")[2].split("&")]
    if not all(name and value for name, _, value in pairs):
        return None
    return [f"{quote(name, safe='%')}={quote(value, safe='%+,')}" for name, _, value in pairs]


def _matches_again(source: str, to: str) -> bool:
    """To those hosts /a, /a/, /a.html and /a/index.html are one, whatever other parameters say."""
    keys = key_of(source), key_of(to.partition("#")[0])
    paths = {path.removesuffix("/index.html").removesuffix(".html").rstrip("/") for path, _ in keys}
    asked, given = (set(query.split("&")) - {""} for _, query in keys)
    return len(paths) == 1 and asked <= given


def _is_mistaken(entry: Entry) -> bool:
    named, _, charset = entry.content_type.partition("; charset=")
    implied = types.BY_ENDING.get(_ending(entry.file))
    is_feed = named.endswith(("rss+xml", "atom+xml"))
    return types.named_type(named) != implied or is_feed or charset not in ("", "utf-8")


def _ending(file: str) -> str:
    ending = re.search(r"\.([a-zA-Z0-9]{1,20})\Z", file)
    return ending[1].lower() if ending and ending[1].lower() != "include" else ""


def _block(head: str, body: Iterable[str]) -> list[str]:
    return [f"{head} {{", *(f"    {line}" for line in body), "}"]


def _quoted(text: str) -> str:
    """For a place where nginx knows no variables."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _literal(data: bytes) -> str:
    return re.sub(rb"[^\w=&%,/-]", lambda byte: rb"\x%02x" % byte[0][0], data).decode()


def _pattern_for(query: str) -> str:
    """A sign matches with its escape or without, since links differ in that."""

    def either_way(piece: re.Match[str]) -> str:
        byte = unquote_to_bytes(piece[0])
        if piece[0] in ("&", "=", "+") or byte in b"&=+%":
            return f"(?i:{piece[0]})" if len(piece[0]) > 1 else _literal(byte)
        return f"(?:{_literal(byte)}|(?i:%{byte[0]:02x}))"

    lenient = re.sub(r"%[0-9A-Fa-f]{2}|[^\w-]", either_way, query, flags=re.A)
    if len(lenient) <= LONGEST_WORD:
        return lenient
    if len(strict := _literal(query.encode())) <= LONGEST_WORD:
        return strict
    end = LONGEST_WORD // 9  # its length and its two ends must do
    head, tail = (_literal(part.encode()) for part in (query[:end], query[-end:]))
    return f"{head}.{{{len(query) - 2 * end}}}{tail}"
