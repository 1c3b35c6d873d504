"""What a run hands over for its account. The crawl db has the rest."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from spider.config.cookies import Cookie
from spider.db.crawldb import CrawlDb
from spider.db.rows import Row
from spider.policy.blocking import Refusals
from spider.policy.disaster import Finding
from spider.policy.scope import Scope
from spider.wording import command


class AccountOptions(NamedTuple):
    """The settings that decide what is worth saying, or that a remedy starts from."""

    accept: list[str]
    delay: float
    include: list[str]
    max_depth: int | None
    max_parse_size: int
    not_named_again: dict[str, Any]
    strict: bool
    tidy: bool
    trap_limit: int


@dataclass(frozen=True)
class Login:
    """What the user has given to get in, and what came of it."""

    is_given: bool
    header_names: list[str]
    has_password: bool
    has_tokens: bool  # in local storage, which only scripts send
    cookie_file: str | None  # if this run names one
    given_cookies: list[Cookie]  # all of that file's
    has_cookies_from_file: bool  # in this run or an earlier one
    sends_cookies: bool  # to a seed
    entry: tuple[str, str] | None  # the URL and the user that `spider login` was given
    works: bool  # That was seen in this run.
    pages_without_mark: int


class SameText(NamedTuple):
    """Pages that have turned into one thing, though too few for a disaster."""

    finding: Finding
    last_good_run: int | None  # if earlier updates have had a part in it


@dataclass
class Facts:
    """The caller holds the crawl db's lock, which guards `scope` too."""

    db: CrawlDb
    scope: Scope
    seeds: list[str]
    options: AccountOptions
    login: Login
    began_at: float
    fetched: int
    interrupted: bool
    complete: bool = False
    entry: str | None = None  # the file to open
    browses: bool = False  # The site has scripts, and this run was to run them.
    browser_failure: str = ""
    # What the judge has seen, by host
    held_back: dict[str, Finding] = field(default_factory=dict)
    blocked: dict[str, Finding] = field(default_factory=dict)
    refusals: dict[str, Refusals] = field(default_factory=dict)
    same_text: list[SameText] = field(default_factory=list)
    # What the run has done to the mirror
    is_repair: bool = False
    has_new_guard: bool = False  # Stricter rules on actions apply to pages that were saved before.
    cut_off: int = 0  # see `queries.pages_cut_off`
    pruned: int = 0
    tidied: int = 0
    mended: int = 0
    unmended: list[Row] = field(default_factory=list)
    displaced: list[str] = field(default_factory=list)

    def update(self, *flags: str) -> str:
        """The command that updates this mirror."""
        return command("update", self.db.folder, *flags)
