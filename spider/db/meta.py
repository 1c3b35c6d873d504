"""What a crawl db knows besides its URLs. Each fact is a row of the table `meta`, as JSON."""

import hashlib
import json
from typing import Any, Generic, TypeVar

from spider.content.links import Sign
from spider.db.database import Database
from spider.policy.passes import PassEvent, PassState, state_after

T = TypeVar("T")


class Fact(Generic[T]):
    """An attribute that is read from the table, and written to it, each time that it is used."""

    def __init__(self, default: T, key: str = "") -> None:
        self._default = json.dumps(default)
        self._key = key

    def __set_name__(self, _owner: type, name: str) -> None:
        self._key = self._key or name

    def __get__(self, meta: "Meta", _owner: type) -> T:
        value: T = meta._read(self._key, self._default)
        return value

    def __set__(self, meta: "Meta", value: T) -> None:
        meta._write(self._key, value)


def key_of_imports(prefixes: dict[str, str]) -> str:
    return hashlib.sha256(json.dumps(prefixes).encode()).hexdigest()[:16]


class Meta:
    mirror_id = Fact("", key="id")  # it ties a segment to the crawl db whose row ids it uses
    seeds = Fact[list[str]]([])
    seed_fields = Fact[dict[str, dict[str, float]]]({})  # as a seed list last gave them
    last_pass = Fact(0, key="pass")
    pass_state = Fact(PassState.AT_REST)
    before_pass = Fact(0)  # the number of the last run before this pass, or that was forced
    last_linked_run = Fact(0)  # the last after which the site linked to most of its pages
    last_forced = Fact(0)  # the last run whose changes count as accepted
    waits_for_links = Fact(False)  # in this pass: see `graph.dormant`
    takes_over_folders = Fact(False)  # it was made by --repair, for folders that were there
    warnings = Fact[list[dict[str, str]]]([])  # of the last run
    tick = Fact(0)
    relinked_at = Fact(0)  # a tick
    has_front_door = Fact(False)
    needs_server = Fact(False)
    signs = Fact[dict[str, str]]({})  # for each `links.Sign` that was seen: the first URL with it
    leaves_assets_live = Fact(False)  # by --no-external-assets
    file_places = Fact[list[str]]([])  # see `Scope.file_places`
    storage = Fact[dict[str, dict[str, str]]]({})  # by origin: local storage, without its secrets
    varies_on = Fact[dict[str, list[str]]]({})  # by host: the request headers that change its pages
    was_logged_in = Fact(False)  # a login was given, or seen to work, in any run
    # By host: a page that shows the login's mark. None until `crawler.login_check` has looked.
    login_marks = Fact[dict[str, dict[str, Any]] | None](None)
    public_keys = Fact[list[str]]([])  # those that a visitor without the login was given too
    added_hosts = Fact[list[str]]([])  # by --host, in any run
    may_be_logged_in = Fact(False)  # see `Access`
    trails = Fact[list[str]]([])  # see `Access`
    guard = Fact("")  # which rules on actions the stored pages have been held to
    is_browsing = Fact(False)  # the browser has begun on this pass, and has not finished
    browsed_state = Fact("")  # `queries.state_of_copies`, when it last finished
    is_public = Fact[dict[str, bool]]({})  # by seed host: whether its address was, when last seen
    # By name, those that were not at their defaults. None before the first run.
    reading_options = Fact[dict[str, Any] | None](None, key="reading")
    readers = Fact(1)  # see `workspace.READERS`
    binding_options = Fact[list[str]]([], key="binding")
    open_archives = Fact[dict[str, int | None]]({})  # by path: how much of a WARC file is whole
    last_archive = Fact[str | None](None)  # the last run's WARC file; empty if it had none
    native_names = Fact(False)  # names that differ only in case may stand side by side
    twins = Fact[dict[str, bool]]({})  # see `Scope.twins`
    caseless_hosts = Fact[list[str]]([])  # their servers ignore letter case in paths
    listed_folders = Fact[dict[str, str]]({})  # by a feed or list that is a seed: its pages' folder

    def __init__(self, db: Database) -> None:
        self._db = db

    @property
    def has_scripts(self) -> bool:
        return Sign.SCRIPTS in self.signs

    def move_pass(self, event: PassEvent) -> None:
        self.pass_state = state_after(self.pass_state, event)

    def warnings_of(self, run: int) -> list[dict[str, str]] | None:
        """None for a run that has kept none, such as an `add`, or one of an earlier release."""
        warnings: list[dict[str, str]] | None = self._read(f"warnings {run}", "null")
        return warnings

    def keep_warnings(self, run: int, warnings: list[dict[str, str]]) -> None:
        self.warnings = warnings
        self._write(f"warnings {run}", warnings)

    def host_state(self, host: str) -> dict[str, Any]:
        state: dict[str, Any] = self._read(f"host {host}", "{}")
        return state

    def robots_text(self, host: str, origin: str) -> str:
        text, _expiry = self.host_state(host).get("robots", {}).get(origin, ("", 0))
        return str(text)

    def keep_host_state(self, host: str, state: dict[str, Any]) -> None:
        self._write(f"host {host}", state)

    def note_vary(self, host: str, headers: list[str]) -> None:
        known = self.varies_on.get(host, [])
        if (all := sorted({*known, *headers})[:100]) != known:
            self.varies_on |= {host: all}

    def import_prefixes(self, key: str) -> dict[str, str]:
        prefixes: dict[str, str] = self._read(f"imports {key}", "{}")
        return prefixes

    def keep_import_prefixes(self, prefixes: dict[str, str]) -> str:
        """Returns their key. Many pages share one import map, and all their assets need it."""
        key = key_of_imports(prefixes)
        self._write(f"imports {key}", prefixes)
        return key

    def was_merged(self, segment_id: str) -> bool:
        return bool(self._read(f"merged {segment_id}", "false"))

    def note_merged(self, segment_id: str) -> None:
        self._write(f"merged {segment_id}", True)

    def _read(self, key: str, default: str) -> Any:
        return json.loads(self._db.value("SELECT value FROM meta WHERE key = ?", key) or default)

    def _write(self, key: str, value: object) -> None:
        self._db.run("REPLACE INTO meta VALUES (?, ?)", key, json.dumps(value))
