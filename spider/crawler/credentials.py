"""What a crawl must remember of its credentials, in a file that only its owner can read."""

import hashlib
import json
import os
from typing import Any

from spider.config.cookies import Cookie
from spider.config.seeds import Seed
from spider.content.urls import origin_of
from spider.db.database import state_path
from spider.errors import UsageError
from spider.fetch.cookies import Cookies


def write_private(path: str, value: object) -> None:
    with open(os.open(f"{path}.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        json.dump(value, file)
    os.replace(f"{path}.new", path)


class Credentials:
    def __init__(self, folder: str, seeds: list[Seed], from_file: list[Cookie]) -> None:
        self._path = state_path(folder, "credentials.json")
        stored: dict[str, Any] = {}
        if os.path.exists(self._path):
            with open(self._path) as file:
                try:
                    stored = json.load(file)
                except ValueError:
                    raise UsageError(
                        f"{self._path} is damaged: delete it, and log in again"
                    ) from None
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
        self._saved_changes = -1 if self.logins else 0

    def save(self) -> None:
        if (changes := self.cookies.changes) != self._saved_changes:
            cookies = self.cookies.all()
            state = {"logins": self.logins, "cookies": cookies, "cookie_file": self.cookie_file}
            write_private(self._path, state)
            self._saved_changes = changes
