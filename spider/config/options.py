"""The one table of options. Flags, `spider.conf`, help, the API and the docs come from it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, TypeVar

from spider import __version__
from spider.config import values
from spider.config.values import duration, path, positive_duration, size, switch, whole

Shape = TypeVar("Shape", bound=NamedTuple)

SITE, SCOPE, LOAD, LIMITS = "What and where", "Scope", "Load on the server", "Limits"
ACCESS, UPDATE, OUTPUT = "Access", "Updating", "Output and extensions"
# `--help` and the man page list these first, in this order, and the rest by group.
COMMON = (
    "out",
    "max_depth",
    "max_pages",
    "accept",
    "reject",
    "host",
    "browser",
    "cookies",
    "delay",
    "dry_run",
    "quiet",
)

# A password is no option, since other accounts can read a command line.
PASSWORD_VARIABLE = "SPIDER_PASSWORD"


class Option(NamedTuple):
    name: str
    group: str
    placeholder: str  # empty for a switch
    read: Callable[[str], Any]
    default: str  # as it would be typed; empty for none
    help: str
    repeats: bool

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def parse(self, text: str) -> Any:
        """Raises ValueError with the cause, and with the text unless that may be a secret."""
        no_limit = not self.default and self.placeholder in ("N", "S", "BYTES")
        if no_limit and text.lower() in ("none", "unlimited", "no limit", "off"):
            return None
        try:
            return self.read(text)
        except ValueError as error:
            shown = re.sub(r"[^/]*@", "", text[:200])
            raise ValueError(
                error if self.name == "header" else f"{error}, not {shown!r}"
            ) from None


def _one(group: str, placeholder: str, read: Callable[[str], Any], default: str, help: str) -> Any:
    metadata = {"option": (group, placeholder, read, default, help, False)}
    return field(default=read(default) if default else None, metadata=metadata)


def _many(group: str, placeholder: str, read: Callable[[str], Any], help: str) -> Any:
    metadata = {"option": (group, placeholder, read, "", f"{help}; may be repeated", True)}
    return field(default_factory=list, metadata=metadata)


def _switch(group: str, help: str) -> Any:
    return _one(group, "", switch, "no", help)


# fmt: off
@dataclass
class Settings:
    """Every value is plain JSON, so that settings can travel in a segment."""

    url: list[str] = _many(SITE, "URL", values.url, "a seed: where to start")
    seeds: str | None = _one(SITE, "FILE", path, "", "a list of seeds, one a line")
    out: str = _one(SITE, "DIR", path, "Pages", "the folder for the mirror")
    names: str = _one(SITE, "portable|native", values.one_of("portable", "native"), "portable",
        "file names that any system can hold, or the site's own as far as Linux can")
    dry_run: bool = _switch(SITE, "print each URL that would be saved, and keep nothing")

    max_pages: int | None = _one(SCOPE, "N", whole(0), "",
        "stop after fetching this many URLs, robots.txt, sitemaps and /favicon.ico aside")
    max_depth: int | None = _one(SCOPE, "N", whole(0), "",
        "most link hops from a seed; assets and redirects cost none")
    max_host_pages: int | None = _one(SCOPE, "N", whole(1), "", "most pages from one host")
    quota: int | None = _one(SCOPE, "BYTES", size, "", "start no fetch once this much has come")
    host: list[str] = _many(SCOPE, "HOST", values.hosts,
        "another host that is part of the site, as in wiki.example.org or '*.example.org'")
    whole_host: bool = _switch(SCOPE,
        "take pages anywhere on the seeds' hosts, and not only in their folders")
    accept: list[str] = _many(SCOPE, "LIST", values.file_types,
        "keep only files with these endings or types, as in pdf,docx or 'image/*'")
    reject: list[str] = _many(SCOPE, "LIST", values.file_types,
        "keep no file with these endings or types")
    include: list[str] = _many(SCOPE, "REGEX", values.regex,
        "follow only links to pages whose URL matches")
    exclude: list[str] = _many(SCOPE, "REGEX", values.regex, "fetch no URL that matches")
    url_rules: str | None = _one(SCOPE, "FILE", path, "",
        "+REGEX and -REGEX lines; the first match decides, and no match rejects")
    strip_param: list[str] = _many(SCOPE, "NAME", values.word,
        "drop this query parameter, as in fbclid or 'utm_*'")
    keep_visitor_ids: bool = _switch(SCOPE, "leave visitors' ids, such as PHPSESSID, in URLs")
    external_assets: bool = _one(SCOPE, "", switch, "yes",
        "fetch what pages embed from other hosts; --no-external-assets leaves it there")
    browser: bool | None = _one(SCOPE, "", switch, "",
        "insist on running the pages' scripts; without it they run if Chromium is at hand,"
        " and with --no-browser never")
    allow_post: list[str] = _many(SCOPE, "REGEX", values.regex,
        "let scripts read by POST from the URLs that match")
    hide: list[str] = _many(SCOPE, "SELECTOR", values.selector,
        "hide what matches in the saved pages, as in '#cookie-banner'")
    no_guess: bool = _switch(SCOPE, "do not try the strings in scripts that look like files")
    no_robots: bool = _switch(SCOPE, "ignore robots.txt and nofollow")
    follow_nofollow: bool = _switch(SCOPE, "ignore nofollow, but obey robots.txt")
    keep_clutter: bool = _switch(SCOPE,
        "also take login forms, API answers, and every linked copy of a page")
    trap_limit: int = _one(SCOPE, "N", whole(0), "500",
        "how many empty pages in a row a calendar or the like may add; 0 for any number")

    per_host: int | None = _one(LOAD, "N", whole(1, 1000), "",
        "most requests in flight to one host; without it 4, or over HTTP/2 up to 32")
    connections: int = _one(LOAD, "N", whole(1, 10_000), "64", "most requests in flight in all")
    no_http2: bool = _switch(LOAD, "speak only HTTP/1.1")
    workers: int = _one(LOAD, "N", whole(1, 256), "3", "threads that parse and save")
    queue_key: str = _one(LOAD, "host|ip", values.one_of("host", "ip"), "host",
        "what shares one allowance of connections and delay")
    delay: float = _one(LOAD, "S", duration, "0", "least gap between request starts to one host")
    delay_factor: float = _one(LOAD, "X", values.number, "0",
        "after each fetch, wait this many times as long as it took")
    max_wait: float = _one(LOAD, "S", duration, "5min",
        "the ceiling on Retry-After, Crawl-delay and --delay-factor")
    limit_rate: int | None = _one(LOAD, "BYTES", size, "", "most bytes a second, over all hosts")

    timeout: float = _one(LIMITS, "S", positive_duration, "30", "longest silence from a server")
    max_time: float | None = _one(LIMITS, "S", positive_duration, "",
        "longest time for one response; without it, 256 bytes a second is the least speed")
    retries: int = _one(LIMITS, "N", whole(0, 1000), "3", "tries after the first")
    max_size: int | None = _one(LIMITS, "BYTES", size, "", "largest body, once decompressed")
    max_parse_size: int = _one(LIMITS, "BYTES", size, "32MiB", "largest file to read for links")

    header: list[str] = _many(ACCESS, "'K: V'", values.header, "a header for the seeds' hosts")
    cookies: str | None = _one(ACCESS, "FILE", path, "",
        "a browser's or curl's cookies, as cookies.txt or JSON")
    user_agent: str = _one(ACCESS, "TEXT", values.word, f"spider/{__version__} (site mirror)",
        "how spider names itself")
    proxy: str | None = _one(ACCESS, "URL", values.proxy, "",
        "an HTTP proxy; without it, http_proxy, https_proxy, all_proxy and no_proxy apply")
    ca_file: str | None = _one(ACCESS, "FILE", path, "",
        "trust these certificates too; SSL_CERT_FILE replaces the system's")
    insecure: bool = _switch(ACCESS,
        "accept the certificate that each seed's host has now, and remember that one")
    nameserver: str | None = _one(ACCESS, "IP[:PORT]", values.nameserver, "",
        "ask this DNS server, not the system's")

    refresh: bool = _switch(UPDATE, "update everything now, even if the crawl is unfinished")
    due: bool = _switch(UPDATE, "update only what its schedule says is due")
    prune: bool = _switch(UPDATE,
        "take out of the mirror, into its history, the copies of URLs that answer 404 or 410")
    tidy: bool = _switch(UPDATE,
        "likewise the copies that nothing links to, or that the options exclude")
    keep: int | None = _one(UPDATE, "N", whole(0), "",
        "keep only so many earlier versions of each URL; without it, all are kept")
    force: bool = _switch(UPDATE, "accept an update that looks like a disaster, or a run of 403s")
    repair: bool = _switch(UPDATE,
        "if the crawl db is damaged or lost, make a new one for the files that are there")
    interval: float = _one(UPDATE, "S", positive_duration, "1day",
        "a new URL's first interval between fetches, for --due")

    quiet: bool = _switch(OUTPUT, "print only what went wrong")
    strict: bool = _switch(OUTPUT, "exit with 1 on a dead link or a warning too")
    verbose: bool = _switch(OUTPUT, "print a line for every fetch")
    warc: str | None = _one(OUTPUT, "FILE", path, "",
        "also archive every exchange; compressed if FILE ends in .gz")
    trace: str | None = _one(OUTPUT, "FILE", path, "",
        "record the loop, sockets and workers, and draw them in a page beside FILE")
    plugin: list[str] = _many(OUTPUT, "MODULE", values.word, "a module or .py file of hooks")
    cluster: str | None = _one(OUTPUT, "ADDRESS", values.word, "",
        "crawl in rounds on a Dask scheduler, or on N processes here with local:N")

    # Not an option: the only hosts that `header` or `cookies` may reach. See `load.load_settings`.
    only_for: dict[str, list[str]] = field(default_factory=dict)
    # Not an option: what the folder remembers, but is not trusted with. See `crawler.remembered`.
    not_named_again: dict[str, Any] = field(default_factory=dict)
    # Not an option, and the one exception to JSON: the plug-ins that the API was given as objects.
    plugin_objects: dict[str, Any] = field(default_factory=dict)
    # Not options: the names of those that come from the folder, and of those that were turned off.
    remembered: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)

    def may_post_to(self, url: str) -> bool:
        return any(re.search(pattern, url) for pattern in self.allow_post)

    def part(self, shape: type[Shape]) -> Shape:
        """The few that one part of spider needs: those that a named tuple has as its fields."""
        return shape._make(getattr(self, name) for name in shape._fields)
# fmt: on


OPTIONS: dict[str, Option] = {
    f.name: Option(f.name, *f.metadata["option"]) for f in fields(Settings) if f.metadata
}
