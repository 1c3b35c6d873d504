"""Which spellings of a URL this crawl treats as one."""

import fnmatch
import re
from typing import NamedTuple
from urllib.parse import unquote

from spider.config.plugins import Plugins
from spider.content.urls import host_of, normalize, target_of, with_tidy_escapes

# These names are certain. `crawler.controls` finds other ids by asking without them.
_VISITOR_ID = re.compile(
    r"(?:jsessionid|phpsessid|aspsessionid\w*|cfid|cftoken|zenid|oscsid)=.*",
    re.I,
)
_VISITOR_ID_IN_PATH = re.compile(r";jsessionid=[^/;]*+|/\((?:[A-Z]\([\w-]{20,}+\))++\)(?=/)", re.I)


class SpellingOptions(NamedTuple):
    strip_param: list[str]
    keep_visitor_ids: bool


class Canonical:
    def __init__(self, options: SpellingOptions, plugins: Plugins) -> None:
        self.schemes: dict[str, str] = {}  # of the seeds' hosts on default ports: the one to use
        self.twins: dict[str, str] = {}  # by the www twin of a seed's host: that host
        self._plugins = plugins
        self._strips_visitor_ids = not options.keep_visitor_ids
        names = [
            name for listed in options.strip_param for name in listed.replace(",", " ").split()
        ]
        self._stripped = re.compile("|".join(map(fnmatch.translate, names)) or "(?!)")

    def __call__(self, url: str) -> str:
        """`url` is resolved already. May raise PluginError."""
        url = with_tidy_escapes(url)
        if host := self.twins.get(host_of(url)):
            url = f"{url.partition(':')[0]}://{host}{target_of(url)}"
        if self.schemes and (scheme := self.schemes.get(host_of(url))):
            url = scheme + url[url.index(":") :]
        if "?" in url or ";" in url or "(" in url:
            url = self._without_noise(url)
        if "normalize_url" in self._plugins.hooks:
            url = self._plugins.normalize_url(url, _checked)
        return url

    def _without_noise(self, url: str) -> str:
        path, mark, query = url.partition("?")
        if self._strips_visitor_ids:
            path = _VISITOR_ID_IN_PATH.sub("", path)
        kept = [
            parameter
            for parameter in query.split("&")
            if not self._stripped.match(unquote(parameter.partition("=")[0]))
            and not (self._strips_visitor_ids and _VISITOR_ID.fullmatch(parameter))
        ]
        return path + mark + "&".join(kept) if kept else path


def _checked(url: str) -> str:
    if not (normal := normalize(url)):
        raise ValueError(f"not an http or https URL: {url}")
    return normal
