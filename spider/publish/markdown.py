"""`spider markdown`: a file for each page, with pictures and an index; or one file for all."""

import filecmp
import json
import os
import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from spider.account.result import CrawlWarning
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.database import held_still
from spider.errors import UsageError
from spider.mirror.history import file_of
from spider.mirror.names import reference
from spider.publish.cautions import cautions
from spider.publish.destination import Destination
from spider.publish.reading import Reading, SavedPage, check_converter
from spider.publish.withholding import Withholding
from spider.wording import counted, printable

INDEX = "llms.txt"
SIGNATURE = "<!-- Written by spider markdown -->\n"  # By this we know a single file for our own.

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class MarkdownResult:
    index: Path  # llms.txt, or the one file
    pages: int
    copies: int  # pages that were left out, since another has the same text
    written: int
    unchanged: int
    removed: int
    warnings: list[CrawlWarning]


def write_markdown(db: CrawlDb, dest: str, progress: Progress = lambda *_: None) -> MarkdownResult:
    check_converter()
    source, target = Path(db.folder).resolve(), Path(dest).resolve()
    if target.is_relative_to(source) or source.is_relative_to(target):
        raise UsageError(f"{dest} and the mirror lie in one another: choose a place outside it")
    with held_still(db.folder):
        writer = _Writer(db, progress)
        return writer.one_file(dest) if dest.lower().endswith(".md") else writer.folder(dest)


class _Writer:
    def __init__(self, db: CrawlDb, progress: Progress) -> None:
        self._db, self._progress = db, progress
        self._withholding = Withholding(db)
        self._secrets = self._withholding.secrets
        self._reading = Reading(db)
        # All copies must be known before the first link is written.
        self._paths = {row.id: row.path or "" for row in self._reading.rows()}
        self._names: dict[str, str] = {}  # by a file of the mirror: its name here
        self._pictures: dict[str, int] = {}  # ids, by their files
        self._used: set[str] = set()

    def one_file(self, dest: str) -> MarkdownResult:
        if os.path.lexists(dest) and not _is_ours(dest):
            raise UsageError(f"{dest} was not written by spider: remove it, or choose another name")
        os.makedirs(os.path.dirname(dest) or ".", exist_ok=True)
        with open(draft := f"{dest}.spider-new", "wb") as file:
            file.write(SIGNATURE.encode())
            for page in self._pages(lambda *_: None):
                facts = f"<{page.url}>, {page.date}{', deleted from the site' if page.gone else ''}"
                text = f"\n---\n\n# {_escaped(page.title)}\n\n{facts}\n\n{page.markdown}"
                file.write(self._secrets.without(text.encode(errors="replace")))
        is_same = os.path.exists(dest) and filecmp.cmp(draft, dest, shallow=False)
        if is_same:
            os.unlink(draft)
        else:
            os.replace(draft, dest)
        return self._result(Path(dest), int(not is_same), int(is_same), 0, [])

    def folder(self, dest: str) -> MarkdownResult:
        if os.path.exists(dest) and not os.path.isdir(dest):
            raise UsageError(f"{dest} is a file: name a folder, or a file that ends in .md")
        self._choose_names()
        index = []
        with closing(Destination(dest)) as destination:
            for page in self._pages(self._link_to):
                name = self._names[page.path]
                text = _front_matter(page) + page.markdown
                destination.write(name, self._secrets.without(text.encode(errors="replace")))
                index.append((page.title, name, _summary_of(page)))
            for path in sorted(self._used):
                self._copy_picture(destination, path)
            destination.write(
                INDEX, self._secrets.without(_index_of(index).encode(errors="replace"))
            )
            kept = (self._names[path] for path in (*self._paths.values(), *self._used))
            destination.remove_all_but({INDEX, *kept})
            destination.finish()
        counts = destination.written, destination.unchanged, destination.removed
        return self._result(Path(dest, INDEX), *counts, destination.in_the_way)

    def _pages(self, link_to: Callable[[str, str], str | None]) -> Iterator[SavedPage]:
        for done, (id, path) in enumerate(self._paths.items()):
            self._progress(done, len(self._paths))
            if row := queries.row_of(self._db, id):
                yield self._reading.page(row, partial(link_to, path))

    def _choose_names(self) -> None:
        """a.html and a.htm cannot both be a.md."""
        taken = set()
        for path in sorted(self._paths.values()):
            name = f"{os.path.splitext(path)[0]}.md"
            name = f"{path}.md" if name.lower() in taken else name
            taken.add(name.lower())
            self._names[path] = self._secrets.masked(name)
        for row in queries.saved_rows(self._db):
            if row.path and (row.media or "").startswith("image/"):
                self._pictures[row.path] = row.id
                self._names[row.path] = self._secrets.masked(row.path)

    def _link_to(self, source: str, target: str) -> str | None:
        if target in self._pictures:
            self._used.add(target)
        folder = self._names[source].rpartition("/")[0]
        return reference(f"{folder}/", self._names[target]) if target in self._names else None

    def _copy_picture(self, destination: Destination, path: str) -> None:
        """One that is missing or altered is left out, and `spider check` names it."""
        if not (row := queries.row_of(self._db, self._pictures[path])):
            return
        self._withholding.check(iter([row]))
        if os.path.isfile(file := file_of(self._db, row)):
            if (cleaned := self._withholding.content_of(row)) is None:
                destination.copy(self._names[path], file, row.file_digest or "")
            else:
                destination.write(self._names[path], cleaned)

    def _result(
        self, index: Path, written: int, unchanged: int, removed: int, in_the_way: list[str]
    ) -> MarkdownResult:
        warnings = cautions(self._db) + self._withholding.warnings()
        if in_the_way:
            text = (
                f"{counted(len(in_the_way), 'file')} that someone has changed or put there stayed"
                f" as they are, such as {in_the_way[0]}. Remove them, and run this again."
            )
            warnings.append(CrawlWarning("in_the_way", text))
        copies = len(self._reading.originals) - len(self._paths)
        return MarkdownResult(
            index, len(self._paths), copies, written, unchanged, removed, warnings
        )


def _is_ours(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE.encode()


def _front_matter(page: SavedPage) -> str:
    """A string of JSON is one of YAML too."""
    title, url = (
        json.dumps(printable(text), ensure_ascii=False) for text in (page.title, page.url)
    )
    deleted = "deleted: true\n" if page.gone else ""
    return f"---\ntitle: {title}\nurl: {url}\ndate: {page.date}\n{deleted}---\n\n"


def _summary_of(page: SavedPage) -> str:
    """The start of its first line that is long enough to be a sentence."""
    line = re.search(r"^.{60,}", page.text, re.M)
    return textwrap.shorten(line[0][:400], 160, placeholder="…") if line else ""


def _index_of(pages: list[tuple[str, str, str]]) -> str:
    """As llmstxt.org has it: the site's name, and then lists of links under headings."""
    lines = [f"# {_escaped(pages[0][0])}" if pages else "# No pages", "", "## Pages", ""]
    for title, name, summary in pages:
        link = f"- [{_escaped(title)}]({reference('', name)})"
        lines.append(f"{link}: {_escaped(summary)}" if summary else link)
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#|~]", r"\\\g<0>", printable(text))
