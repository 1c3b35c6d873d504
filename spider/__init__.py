"""spider mirrors a web site for offline use. `spider.crawl` and `spider.Mirror` are its API."""

from spider.errors import SpiderError, UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from spider.api import (
        AddResult,
        CrawlResult,
        CrawlWarning,
        Hit,
        LeftOut,
        Leftover,
        LoginResult,
        MarkdownResult,
        Mirror,
        PackResult,
        Page,
        Problem,
        PublishResult,
        Run,
        SavedPage,
        UndoResult,
        UrlRecord,
        Verification,
        add,
        crawl,
        login,
        undo,
        update,
    )

__version__ = "0.2.0"
__all__ = [
    "AddResult",
    "CrawlResult",
    "CrawlWarning",
    "Hit",
    "LeftOut",
    "Leftover",
    "LoginResult",
    "MarkdownResult",
    "Mirror",
    "PackResult",
    "Page",
    "Problem",
    "PublishResult",
    "Run",
    "SavedPage",
    "SpiderError",
    "UndoResult",
    "UrlRecord",
    "UsageError",
    "Verification",
    "add",
    "crawl",
    "login",
    "undo",
    "update",
]


def __getattr__(name: str) -> object:
    """The API is imported on first use, so that `spider --help` does not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'spider' has no attribute {name!r}")
    from spider import api

    return getattr(api, name)
