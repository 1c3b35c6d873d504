"""What a crawl must remember of its credentials, in a file that only its owner can read."""

import hashlib
import json
import os
from collections.abc import Collection
from typing import Any

from spider.config.cookies import Cookie, cookies_for
from spider.config.seeds import Seed
from spider.content.urls import origin_of
from spider.db.database import state_path
from spider.errors import UsageError
from spider.fetch.cookies import Cookies


def write_private(path: str, value: object) -> None:
    with open(os.open(f"{path}.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        json.dump(value, file)
    os.replace(f"{path}.new", path)


def stored_credentials(folder: str) -> dict[str, Any]:
    path = state_path(folder, "credentials.json")
    try:
        with open(path) as file:
            return dict(json.load(file))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError):
        raise UsageError(f"{path} is damaged: delete it, and log in again") from None


class Credentials:
    """The crawl db's lock guards all but `cookies`, which has a lock of its own."""

    def __init__(self, folder: str, seeds: list[Seed], from_file: list[Cookie]) -> None:
        self._path = state_path(folder, "credentials.json")
        stored = stored_credentials(folder)
        self.options: dict[str, Any] = stored.get("options", {})  # see `crawler.remembered`
        self.logins: dict[str, str] = stored.get("logins", {})  # Authorization, by origin
        self.logins |= {origin_of(s.url): s.authorization for s in seeds if s.authorization}
        self.cookies = Cookies()
        self.cookies.add([Cookie(*cookie) for cookie in stored.get("cookies", ())])
        # The same file again must not undo what the server has set since. A new one must.
        self.cookie_file: str = stored.get("cookie_file", "")
        digest = hashlib.sha256(json.dumps(from_file).encode()).hexdigest()
        if from_file and digest != self.cookie_file:
            self.cookie_file = digest
            self.cookies.add(from_file)
        self._first_cookies = self.cookies.all()
        self._saved = (-1 if self.logins else 0, self.options)

    def revert_cookies(self, hosts: Collection[str]) -> None:
        """A site that was not itself may have ended the login, or set a cookie of its own."""
        self.cookies.remove(cookies_for(hosts, self.cookies.all()))
        self.cookies.add(cookies_for(hosts, self._first_cookies))

    def save(self) -> None:
        if (now := (self.cookies.changes, self.options)) != self._saved:
            state = {
                "logins": self.logins,
                "cookies": self.cookies.all(),
                "cookie_file": self.cookie_file,
                "options": self.options,
            }
            write_private(self._path, state)
            self._saved = now
