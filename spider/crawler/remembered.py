"""The options that a folder remembers from its last crawl, for `spider update`.

They are in `.spider/options.json`, and not in the crawl db, so that they outlive damage to that.
Those that may hold a secret are kept with the login.
"""

import json
import os
from dataclasses import replace
from typing import Any

from spider.config.load import parse_keywords, settings_from, without_rivals
from spider.config.options import OPTIONS, Settings
from spider.content.urls import host_of
from spider.crawler.login_file import read_login
from spider.db.crawldb import CrawlDb
from spider.db.database import explaining_read_errors, has_mirror, no_mirror, state_path
from spider.errors import UsageError
from spider.mirror import front_door

# Only `spider demo` serves this, so a folder never falls back on it.
DEMO_URL = "http://demo.localhost/"

_FOR_ONE_RUN = {
    "max_pages",
    "refresh",
    "due",
    "prune",
    "tidy",
    "force",
    "repair",
    "trace",
    "dry_run",
    "quiet",
    "verbose",
}
_NOT_OPTIONS_OF_A_FOLDER = {"url", "seeds", "out"}
_SECRET = ("header", "proxy")
_PATHS = ("url_rules", "cookies", "ca_file", "warc")


def remember(settings: Settings, seeds: list[str], all_seeds: list[str]) -> dict[str, Any]:
    """Write this run's options down. Returns the secret ones, for the credentials file."""
    defaults = Settings()
    options = settings.not_named_again | {
        name: value
        # The certificate is remembered in place of --insecure.
        for name in OPTIONS.keys() - _FOR_ONE_RUN - _NOT_OPTIONS_OF_A_FOLDER - {"insecure"}
        if (value := getattr(settings, name)) != getattr(defaults, name)
    }
    for name in options.keys() & _PATHS:
        options[name] = _inside(settings.out, options[name]) or os.path.abspath(options[name])
    secret = {name: options.pop(name) for name in _SECRET if name in options}
    # A later update takes in all the folder's seeds, but a header stays with its own.
    header_hosts = settings.only_for.get("header", sorted({host_of(url) for url in seeds}))
    if "header" in secret:
        secret["header_hosts"] = header_hosts
    stored = {"seeds": all_seeds, "options": options, "header_hosts": header_hosts}
    path = state_path(settings.out, "options.json")
    with open(f"{path}.new", "w") as file:
        json.dump(stored, file, indent=1, sort_keys=True)
    os.replace(f"{path}.new", path)
    return secret


def settings_for_update(folder: str, given: dict[str, Any]) -> Settings:
    """`given` holds parsed values for the options that this run names, which beat the others."""
    if not has_mirror(folder) and not seeds_without_db(folder):
        raise no_mirror(folder)
    stored = _read(folder)
    if stored:
        kept = stored["options"] | read_login(folder).get("options", {})
    else:
        kept = {} if given.get("repair") else _known_to_the_db(folder, given)
    names = kept.keys() & OPTIONS.keys() - _FOR_ONE_RUN - _NOT_OPTIONS_OF_A_FOLDER - given.keys()
    try:
        options = without_rivals(parse_keywords({name: kept[name] for name in names}), given)
    except UsageError as error:
        raise _damaged(folder, error) from None
    not_named_again = _take_out_untrusted(folder, options)
    settings = replace(settings_from(options, given), out=folder, not_named_again=not_named_again)
    settings.remembered = sorted(options)
    if "header" in options:
        settings.only_for = {"header": kept.get("header_hosts", stored["header_hosts"])}
    return settings


def remembered_bounds(folder: str) -> dict[str, Any]:
    options = _read(folder).get("options", {})
    return parse_keywords({name: options.get(name) for name in ("exclude", "include")})


def seeds_without_db(folder: str) -> list[str]:
    seeds = _read(folder).get("seeds") or front_door.seeds_named(folder)
    return [url for url in seeds if url != DEMO_URL]


def remembered_warc(folder: str) -> str | None:
    """One inside the folder is found even after the folder has moved."""
    path = _read(folder).get("options", {}).get("warc")
    return os.path.join(folder, path) if isinstance(path, str) else None


def _take_out_untrusted(folder: str, options: dict[str, Any]) -> dict[str, Any]:
    """Plug-ins and a scheduler can run code here, and a path can read or overwrite a file."""
    untrusted = ["plugin"] if "plugin" in options else []
    if not options.get("cluster", "local:").startswith("local:"):
        untrusted.append("cluster")
    for name in options.keys() & _PATHS:
        path = os.path.join(folder, options[name])
        if _inside(folder, path):
            options[name] = path
        elif name == "cookies":
            del options[name]  # its cookies are kept with the login, so nothing is missed
        else:
            untrusted.append(name)
    return {name: options.pop(name) for name in sorted(untrusted)}


def _inside(folder: str, path: str) -> str | None:
    """The path from the folder, if it lies in there, even after following links."""
    relative = os.path.relpath(os.path.realpath(path), os.path.realpath(folder))
    return None if relative.split("/")[0] == ".." else relative


def _read(folder: str) -> dict[str, Any]:
    try:
        with open(state_path(folder, "options.json"), "rb") as file:
            stored = json.load(file)
        return {
            "seeds": [OPTIONS["url"].parse(url) for url in stored["seeds"]],
            "options": dict(stored["options"]),
            "header_hosts": list(stored["header_hosts"]),
        }
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise _damaged(folder, error) from None


def _known_to_the_db(folder: str, given: dict[str, Any]) -> dict[str, Any]:
    """For a mirror that has no options.json."""
    if not has_mirror(folder):
        return {}
    with explaining_read_errors(folder), CrawlDb(folder) as db:
        values, binding = db.meta.reading_options or {}, db.meta.binding_options
    if lacking := [OPTIONS[name].flag for name in binding if name in OPTIONS.keys() - given.keys()]:
        raise UsageError(
            f"the last crawl of {folder} had {', '.join(lacking)}, but their values were not kept:"
            " give them once more, and they will be"
        )
    return values


def _damaged(folder: str, cause: Exception) -> UsageError:
    return UsageError(
        f"{state_path(folder, 'options.json')} is damaged ({cause}): delete it, and give the"
        " options again"
    )
