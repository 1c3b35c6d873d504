"""A crawl leaves some room on the disk: to finish in good order, and for other programs."""

import errno
import shutil

RESERVE = 100 * 1024 * 1024  # or a twentieth of a smaller disk


def room_in(folder: str) -> int:
    """How many more bytes a crawl may write there."""
    usage = shutil.disk_usage(folder)
    return usage.free - min(RESERVE, usage.total // 20)


def check_room(folder: str) -> None:
    if room_in(folder) <= 0:
        raise OSError(errno.ENOSPC, "the disk is nearly full", folder)
