"""Settings from `spider.conf`, flags and keyword arguments. A flag beats the file."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from spider.config import values
from spider.config.options import OPTIONS, Option, Settings
from spider.config.suggestions import answer_to_key
from spider.config.text import numbered_lines, unquoted
from spider.errors import UsageError

DEFAULT_FILE = "spider.conf"
_LINE = re.compile(r"([\w -]++)\s*+(?:[=:]\s*+(.*)|#.*)?")
_FREE_TEXT = ("header", "user_agent", "include", "exclude", "allow_post", "hide")
_DROPPABLE = ("include", "exclude", "accept", "reject", "allow_post", "hide")
# These decide who sees a crawl's requests, or which files it writes.
_FOR_ITS_OWN_SEEDS = {"proxy", "nameserver", "cluster", "ca_file", "insecure", "trace", "warc"}


def load_settings(
    flags: dict[str, Any], config: str | None, say: Callable[[str], None]
) -> Settings:
    """`flags` holds parsed values for the options that were given."""
    path = config or DEFAULT_FILE
    from_file = read_config(path) if config or os.path.exists(path) else {}
    if not config:
        from_file = _as_far_as_trusted(from_file, flags, say)
    return settings_from(without_rivals(from_file, flags), flags)


def settings_from(options: dict[str, Any], flags: dict[str, Any]) -> Settings:
    """An empty pattern would match every URL, so it is the way to drop a remembered one."""
    dropped = [name for name in _DROPPABLE if flags.get(name) == [""]]
    flags = flags | {name: [] for name in dropped}
    if flags.get("insecure") is False:
        dropped.append("insecure")
    return checked(Settings(**options | flags, dropped=dropped))


def _as_far_as_trusted(
    from_file: dict[str, Any], flags: dict[str, Any], say: Callable[[str], None]
) -> dict[str, Any]:
    """The file merely lies in the working folder, and may be someone else's or for another site."""
    if from_file.pop("plugin", None) and "plugin" not in flags:
        say(
            f"The plug-ins in {DEFAULT_FILE} are not loaded: add --config {DEFAULT_FILE} to allow"
            " them."
        )
    own_keys = {name for name in from_file.keys() - flags if from_file[name]}
    secrets, routes = own_keys & {"header", "cookies"}, own_keys & _FOR_ITS_OWN_SEEDS
    if not (secrets or routes):
        return from_file
    own = _hosts_of(from_file)
    if secrets:
        from_file["only_for"] = {name: sorted(own) for name in secrets}
        if not own:
            say(f"The credentials in {DEFAULT_FILE} are not sent: give it a url, or use --config.")
    if routes and not (own and _hosts_of(flags) <= own):
        say(
            f"{DEFAULT_FILE} does not name this site, so this run goes without its"
            f" {', '.join(sorted(routes))}: add --config {DEFAULT_FILE} to use them."
        )
        return {name: value for name, value in from_file.items() if name not in routes}
    return from_file


def _hosts_of(options: dict[str, Any]) -> set[str]:
    from spider.config.seeds import read_seeds
    from spider.content.urls import host_of

    return {host_of(seed.url) for seed in read_seeds(options.get("url", []), options.get("seeds"))}


def without_rivals(options: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    """A flag also beats the option that it cannot be used with."""
    for rivals in (("url", "seeds"), ("quiet", "verbose"), ("refresh", "due")):
        if any(flags.get(name) for name in rivals):
            options = {name: value for name, value in options.items() if name not in rivals}
    return options


def checked(settings: Settings) -> Settings:
    rivals = ("refresh", "due"), ("quiet", "verbose"), ("cluster", "trace"), ("cluster", "browser")
    for one, other in rivals:
        if getattr(settings, one) and getattr(settings, other):
            raise UsageError(f"--{one} and --{other} cannot be used together")
    if settings.cluster and settings.plugin_objects:
        raise UsageError("a cluster takes a plug-in only by its name, and not as an object")
    return settings


def parse_keywords(keywords: Mapping[str, object]) -> dict[str, Any]:
    """Python values pass the same checks as typed ones."""
    parsed = {}
    for name, value in keywords.items():
        if not (option := OPTIONS.get(name)):
            raise UsageError(f"unknown option {name!r}{answer_to_key(name)}")
        if value is None:
            continue
        if name == "header" and isinstance(value, Mapping):
            value = [f"{key}: {text}" for key, text in value.items()]
        several = value if option.repeats and isinstance(value, list | tuple | set) else [value]
        try:
            read = [
                option.parse(f"{v:f}" if isinstance(v, float) and v % 1 else str(v))
                for v in several
            ]
        except ValueError as error:
            raise UsageError(f"{name}: {error}") from None
        parsed[name] = read if option.repeats else read[0]
    return parsed


def read_config(path: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for place, line in numbered_lines(path):
        is_section = re.fullmatch(r"\[\s*spider\s*\]\s*([#;].*)?", line, re.I)
        if is_section or line.startswith(("#", ";", "//")):
            continue
        parts = _LINE.fullmatch(line)
        is_bare_url = parts and (parts[2] or "").startswith("//") and ":/" in line[:7]
        if not parts or is_bare_url:
            raise UsageError(f"{place}: expected 'key = value', as in 'url = https://example.org/'")
        key = re.sub(r"[ -]+", "_", parts[1].strip(" -").lower())
        if not (option := OPTIONS.get(key)):
            raise UsageError(f"{place}: unknown key {key[:60]!r}{answer_to_key(key)}")
        try:
            _assign(found, option, parts[2], os.path.dirname(path))
        except ValueError as error:
            raise UsageError(f"{place}: {key}: {error}") from None
    return found


def _assign(found: dict[str, Any], option: Option, written: str | None, folder: str) -> None:
    if written is None and option.placeholder:
        raise ValueError("expected '=' and a value")
    text = (
        "yes" if written is None else unquoted(written, "#" if option.name in _FREE_TEXT else "#;")
    )
    if not text:
        return  # as if the line were not there
    pieces = re.split(r",?\s+(?=https?://)|,\s+", text) if option.name == "url" else [text]
    for value in map(option.parse, pieces):
        if option.read is values.path or (option.name == "plugin" and value.endswith(".py")):
            value = os.path.join(folder, value)
        if option.repeats:
            found.setdefault(option.name, []).append(value)
        elif found.setdefault(option.name, value) != value:
            raise ValueError("an earlier line gives it another value")
