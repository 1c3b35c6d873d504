"""Plug-ins: modules of plain functions, which are called in the order in which they were named."""

import hashlib
import importlib
import os
import runpy
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from spider.errors import UsageError

HOOKS = ("normalize_url", "filter_url", "score_url", "find_links", "page_saved")


@dataclass(frozen=True)
class Page:
    """What `find_links` and `page_saved` are given."""

    url: str
    type: str
    body: bytes  # as served, after decompression; empty past --max-parse-size
    path: str | None = None  # the saved file, for `page_saved`


class PluginError(Exception):
    pass


class Plugins:
    def __init__(self, names: list[str], objects: Mapping[str, object] | None = None) -> None:
        """`objects` has those that need no loading, by their names."""
        self._chains: dict[str, list[tuple[str, Callable[..., Any]]]] = {}
        self.digests: list[str] = []  # of their files, to notice when one has been edited
        for name in names:
            members = _members_of(objects[name]) if objects and name in objects else _load(name)
            with suppress(OSError), open(members.get("__file__") or "", "rb") as file:
                self.digests.append(hashlib.file_digest(file, "sha256").hexdigest())
            hooks = [hook for hook in HOOKS if callable(members.get(hook))]
            if not hooks:
                raise UsageError(f"plug-in {name} defines none of {', '.join(HOOKS)}")
            for hook in hooks:
                self._chains.setdefault(hook, []).append((name, members[hook]))
        self.hooks = frozenset(self._chains)

    def normalize_url(self, url: str, check: Callable[[str], str]) -> str:
        for call in self._chain("normalize_url", lambda new: new and check(new)):
            url = call(url) or url
        return url

    def filter_url(self, url: str) -> bool:
        return all(call(url) for call in self._chain("filter_url", bool))

    def score_url(self, url: str, score: float) -> float:
        for call in self._chain("score_url", _score):
            score = call(url, score)
        return score

    def find_links(self, page: Page) -> list[str]:
        chain = self._chain("find_links", lambda links: [str(link) for link in links or ()])
        return [link for call in chain for link in call(page)]

    def page_saved(self, page: Page) -> None:
        for call in self._chain("page_saved", bool):
            call(page)

    def _chain(self, hook: str, convert: Callable[[Any], Any]) -> Iterator[Callable[..., Any]]:
        for name, function in self._chains.get(hook, ()):

            def call(*arguments: object, name: str = name, function: Any = function) -> Any:
                try:
                    return convert(function(*arguments))
                except (Exception, SystemExit) as error:
                    raise PluginError(f"plug-in {name}: {hook} raised {error!r:.200}") from None

            yield call


def _score(value: Any) -> float:
    if not 0 <= float(value) < 1e18:
        raise ValueError(f"a score must be a number from 0 up, not {value}")
    return float(value)


def _members_of(plugin: object) -> dict[str, Any]:
    return {name: getattr(plugin, name, None) for name in (*HOOKS, "__file__")}


def _load(name: str) -> dict[str, Any]:
    beside_us = f"{name}.py"
    try:
        if name.endswith(".py") or os.path.isfile(beside_us):
            return runpy.run_path(name if name.endswith(".py") else beside_us, run_name="plugin")
        return vars(importlib.import_module(name))
    except Exception as error:
        raise UsageError(f"cannot load plug-in {name}: {type(error).__name__}: {error}") from None
