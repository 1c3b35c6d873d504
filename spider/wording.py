"""Numbers and outside text, as people should see them."""

import os
import shlex
import sys


def printable(text: str) -> str:
    """What a server sent must not steer the terminal, so control characters are spelt out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def tell(*lines: str) -> None:
    """Write messages to stderr in one piece, so that threads do not mix theirs."""
    try:
        sys.stderr.write("".join(f"{printable(line)}\n" for line in lines))
        sys.stderr.flush()
    except OSError:  # a closed terminal or pipe must cost neither the crawl nor its exit status
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def show(*lines: str) -> None:
    """Write data to stdout."""
    for line in lines:
        print(printable(line))


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def size(number: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if number < 999.5:
            return f"{number:.{int(unit != 'B' and number < 99.95)}f} {unit}"
        number /= 1000
    return f"{number:.1f} TB"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def command(name: str, folder: object, *flags: str) -> str:
    """A command for a message, which can be pasted into a shell whatever the folder is called."""
    path = f"./{folder}" if str(folder).startswith("-") else str(folder)
    return f"`{shlex.join(['spider', name, path, *flags])}`"


def how_to_install(extra: str) -> str:
    return f"in spider's folder, run `.venv/bin/pip install '.[{extra}]'`"
