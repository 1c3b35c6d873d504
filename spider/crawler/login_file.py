"""Where a mirror's login lies: in the user's state folder, since people hand mirrors on.

DIR/.spider/login                              a random id, which moves with the mirror
$XDG_STATE_HOME/spider/logins/ID.json          the login, for its owner alone
"""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from spider.crawler import migrations
from spider.db.database import state_path
from spider.errors import SpiderError, UsageError


def write_private(path: str, value: object) -> None:
    with open(os.open(f"{path}.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        json.dump(value, file)
    os.replace(f"{path}.new", path)


def id_of(folder: str) -> str:
    """Empty if it has none. The folder may be someone else's, so the id must be no path."""
    with (
        suppress(FileNotFoundError, NotADirectoryError),
        open(state_path(folder, "login"), "rb") as file,
    ):
        if re.fullmatch(rb"[0-9a-f]{32}", id := file.read(100).strip()):
            return id.decode()
    return ""


def read_login(folder: str) -> dict[str, Any]:
    id = id_of(folder)
    for path in filter(None, [migrations.old_login_file(folder), id and _place_of(id)]):
        try:
            with open(path) as file:
                return dict(json.load(file))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except (ValueError, TypeError):
            raise UsageError(f"{path} is damaged: delete it, and log in again") from None
    return {}


def is_settled(folder: str, stored: dict[str, Any]) -> bool:
    """False if it lies in the old place, or if the mirror has been moved or copied."""
    is_here = stored.get("folder") == os.path.realpath(folder)
    return is_here and not migrations.old_login_file(folder)


def claim(folder: str, stored: dict[str, Any]) -> str:
    """The id to write under. A copy of a mirror gets its own, or the two would share one login."""
    id, last_seen = id_of(folder), stored.get("folder", "")
    is_copy = last_seen and id_of(last_seen) == id and not os.path.samefile(last_seen, folder)
    return id if id and not is_copy else os.urandom(16).hex()


def write_login(folder: str, id: str, login: dict[str, Any]) -> None:
    """In this order, a kill leaves the login whole in one place or in both."""
    try:
        os.makedirs(os.path.dirname(_place_of(id)), 0o700, exist_ok=True)
        write_private(_place_of(id), login | {"folder": os.path.realpath(folder)})
    except OSError as error:
        raise SpiderError(
            f"cannot keep the login in {os.path.dirname(_place_of(id))}: {error.strerror}."
            " Set XDG_STATE_HOME to a folder that you can write to."
        ) from None
    if id_of(folder) != id:
        with open(state_path(folder, "login.new"), "w") as file:
            file.write(f"{id}\n")
        os.replace(file.name, state_path(folder, "login"))
    migrations.delete_old_login(folder)


def lend(folder: str, scratch: str) -> None:
    """Let a dry run in `scratch` read the login. It writes none."""
    os.makedirs(state_path(scratch, ""))
    Path(state_path(scratch, "login")).write_text(id_of(folder))
    migrations.lend_old_login(folder, scratch)


def forget_in_segment(folder: str) -> None:
    """Once a segment has been merged, it has no more use for the credentials that it carried."""
    with suppress(OSError, ValueError, LookupError, TypeError):  # It may be damaged, or read-only.
        order, done = (Path(folder, name) for name in ("segment.json", "done.json"))
        fields = json.loads(order.read_text())
        fields["cookies"], fields["offered_cookies"], fields["access"]["logins"] = [], [], {}
        fields["settings"] |= {"header": [], "proxy": None}
        write_private(str(order), fields)
        blanks = dict.fromkeys(("cookies_set", "cookies_dropped", "cookies_offered"), ())
        write_private(str(done), json.loads(done.read_text()) | blanks)


def _place_of(id: str) -> str:
    """The XDG Base Directory Specification says that a relative path is to be ignored."""
    state = os.environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(state):
        state = os.path.expanduser("~/.local/state")
    return os.path.join(state, "spider", "logins", f"{id}.json")
