"""What comes of logging in."""

from dataclasses import dataclass
from typing import NamedTuple

from spider.config.cookies import Cookie
from spider.errors import SpiderError


class Refused(SpiderError):
    """The site has had the password, and has not let us in."""


class BrowserState(NamedTuple):
    cookies: list[Cookie]
    storage: dict[str, dict[str, str]]  # by origin
    pages: list[str]  # where the browser has been on the site, the latest first
    user_agent: str = ""  # if that was not spider's


@dataclass(frozen=True)
class LoginResult:
    page: str  # one that the site shows otherwise with the login than without
    command: str  # the one to crawl with
