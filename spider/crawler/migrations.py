"""What formats 1 to 3 kept of a login in the mirror's own folder. The first writer moves it."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from spider.db.database import state_path
from spider.db.migrations import OLD_LOGIN


def old_login_file(folder: str) -> str | None:
    return path if os.path.exists(path := state_path(folder, OLD_LOGIN)) else None


def lend_old_login(folder: str, scratch: str) -> None:
    if path := old_login_file(folder):
        shutil.copy(path, state_path(scratch, OLD_LOGIN))


def merged_segments_with_login(folder: str, was_merged: Callable[[str], bool]) -> list[str]:
    segments = Path(state_path(folder, "segments")).glob("*/") if old_login_file(folder) else ()
    return [str(segment) for segment in segments if was_merged(segment.name)]


def delete_old_login(folder: str) -> None:
    for name in (f"{OLD_LOGIN}.new", OLD_LOGIN):
        with suppress(FileNotFoundError):
            os.unlink(state_path(folder, name))
