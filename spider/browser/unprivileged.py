"""Started by root, Chromium runs under an account that owns nothing else.

Playwright cannot change the user, so it starts this file, which does and then becomes Chromium.
"""

import os
import shlex
import shutil
import sys

UNUSED_IDS = range(60578, 61184)  # Debian and systemd give these to no account.


def account_for_chromium() -> int:
    """Our own, unless we are root and have others. A container may have only one."""
    if os.geteuid() != 0:
        return os.geteuid()
    id = UNUSED_IDS[os.getpid() % len(UNUSED_IDS)]
    with open("/proc/self/uid_map") as lines:
        ranges = [[int(number) for number in line.split()] for line in lines]
    return id if any(first <= id < first + count for first, _, count in ranges) else 0


def write_starter(folder: str, chromium: str, account: int) -> str:
    command = shlex.join([sys.executable, "-I", "-S", __file__, str(account), chromium])
    with open(path := os.path.join(folder, "chromium"), "w") as file:
        file.write(f'#!/bin/sh\nexec {command} "$@"\n')
    os.chmod(path, 0o700)
    return path


def _become_chromium(account: int, command: list[str]) -> None:
    profile = next(each for each in command if each.startswith("--user-data-dir="))
    home = profile.partition("=")[2]  # Playwright has made it, and will remove it.
    os.chown(home, account, account)
    # Root's environment may hold secrets, and names folders that this account cannot use.
    environment = {"HOME": home, "PATH": os.defpath, "LANG": "C.UTF-8"}
    if not any(each.startswith("--headless") for each in command):
        environment |= _lend_display(home, account)
    os.chdir(home)
    os.setgroups([])
    os.setgid(account)
    os.setuid(account)
    os.execve(command[0], command, environment)


def _lend_display(home: str, account: int) -> dict[str, str]:
    """X11 lets in whoever has the key in the file of authority."""
    key = os.environ.get("XAUTHORITY") or os.path.expanduser("~/.Xauthority")
    if os.path.isfile(key):
        os.chown(shutil.copy(key, os.path.join(home, ".Xauthority")), account, account)
    return {"DISPLAY": os.environ.get("DISPLAY", "")}


if __name__ == "__main__":
    try:
        _become_chromium(int(sys.argv[1]), sys.argv[2:])
    except OSError as error:
        sys.exit(f"an account other than root's cannot run it ({error.strerror})")
