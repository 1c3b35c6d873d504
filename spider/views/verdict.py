"""What `spider verify` has found. The last of each mode lies in `.spider/`.

The report shows it, and the next crawl's browser begins where it found something lacking.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from spider.db.database import state_path
from spider.wording import counted

BROWSER, LIST = "browser", "list"
# By its kind: what a fault means for one URL, and for several.
_TITLES = {
    "missing": ("file is missing", "files are missing"),
    "altered": ("file is not as it was saved", "files are not as they were saved"),
    "live": ("request goes to the live site", "requests go to the live site"),
    "throws": ("page has a script that throws", "pages have a script that throws"),
    "empty": ("page stays empty", "pages stay empty"),
    "error": ("page shows an error", "pages show an error"),
    "differs": ("page differs from the site", "pages differ from the site"),
    "gap": ("URL is not in the mirror", "URLs are not in the mirror"),
    "untried": ("check could not be made", "checks could not be made"),
}


@dataclass
class Fault:
    kind: str
    url: str
    why: str
    page: str | None = None  # one that needs it
    hits: int = 0  # in an access log


@dataclass
class Note:
    """What is not the mirror's fault, or could not be judged."""

    kind: str
    text: str
    count: int = 0
    examples: list[str] = field(default_factory=list)


@dataclass
class Verification:
    mode: str
    run: int  # the mirror's last
    time: str
    total: int = 0  # the mirror's pages, or the URLs that were listed
    tried: int = 0
    compared: int | None = None  # with the live site, if that was asked for
    files: int = 0  # those that were checked on the disk
    against: str | None = None
    faults: list[Fault] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    remedy: str | None = None
    advice: list[str] = field(default_factory=list)  # for what that command does not mend
    report: str | None = None

    @property
    def ok(self) -> bool:
        return not self.faults

    def scope(self) -> str:
        if self.mode == LIST:
            return f"Looked for {counted(self.total, 'URL')} from {self.against}."
        files, pages = counted(self.files, "file"), counted(self.total, "page")
        live = "" if self.compared is None else f" Compared {self.compared:,} with the site."
        return (
            f"Checked {files} on the disk, and tried {self.tried:,} of {pages} in Chromium.{live}"
        )

    def headline(self) -> str:
        if self.faults:
            found = "; ".join(title for title, _ in self.groups())
            is_broken = any(fault.kind != "untried" for fault in self.faults)
            return f"The mirror {'does not pass' if is_broken else 'is not proven'}: {found}."
        if self.mode == LIST:
            return "The mirror passes: no gap was found."
        return "The mirror passes: nothing was found broken."

    def groups(self) -> list[tuple[str, list[Fault]]]:
        by_kind = {kind: [each for each in self.faults if each.kind == kind] for kind in _TITLES}
        return [(counted(len(own), *_TITLES[kind]), own) for kind, own in by_kind.items() if own]


@dataclass
class Screenshots:
    """Of one page, as JPEG in base64."""

    url: str
    copy: str
    site: str = ""


@dataclass
class Record:
    verification: Verification
    screenshots: list[Screenshots] = field(default_factory=list)
    faulty_pages: list[str] = field(default_factory=list)
    misses: list[list[Any]] = field(default_factory=list)  # see `Errand.as_json`


def keep(folder: str, record: Record) -> None:
    """A mirror that cannot be written keeps none."""
    path = _path(folder, record.verification.mode)
    with suppress(OSError):
        with open(f"{path}.new", "w") as file:
            file.write(json.dumps(record, default=vars))
        os.replace(file.name, path)


def recall(folder: str, mode: str) -> Record | None:
    """One that is damaged counts as none, since `spider verify` makes it again."""
    with suppress(OSError, ValueError, TypeError, KeyError), open(_path(folder, mode)) as file:
        stored = json.load(file)
        found = Verification(**stored["verification"])
        found.faults = [Fault(**each) for each in stored["verification"]["faults"]]
        found.notes = [Note(**each) for each in stored["verification"]["notes"]]
        screenshots = [Screenshots(**each) for each in stored["screenshots"]]
        return Record(found, screenshots, list(stored["faulty_pages"]), list(stored["misses"]))
    return None


def _path(folder: str, mode: str) -> str:
    return state_path(folder, f"verified-{mode}.json")
