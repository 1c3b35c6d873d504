"""Where the small crawler puts what it has fetched."""

import errno
from pathlib import Path
from urllib.parse import unquote, urlsplit


def file_name(url: str, root: str, content_type: str) -> Path:
    """From the folder that stands for `root`. The URL is a plain one, so it has no `..`."""
    path = urlsplit(url).path
    segments = (unquote(each, errors="surrogateescape") for each in path[len(root) :].split("/"))
    name = Path(*(each.replace("/", "%2F").replace("\0", "%00") for each in segments))
    # The page /about may have /about/team below it, so it gets a folder.
    is_bare_page = content_type.startswith("text/html") and name.suffix not in (".html", ".htm")
    return name / "index.html" if path.endswith("/") or is_bare_page or not name.name else name


def write_new(file: Path, body: bytes) -> None:
    """Two URLs may want one name, as / and /index.html do. That is harmless if they agree."""
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        # "x" makes the file or fails, in one step, so only one of two workers gets the name.
        with open(file, "xb") as new:
            new.write(body)
    except FileExistsError:
        # The other worker may still be writing, so a beginning of the same bytes will do.
        if not (file.is_file() and body.startswith(file.read_bytes())):
            raise OSError(errno.EEXIST, "another URL has its name") from None
