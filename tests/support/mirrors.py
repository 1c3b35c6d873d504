"""Running the command, and looking at what it left."""

import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import lxml.html

import spider
from tests.support.forks import run_forked
from tests.support.web import UNPROMPTED

COMMAND = [sys.executable, "-m", "spider"]


def run(*arguments, variables=(), **options):
    """With `subprocess.run`'s options in place of `variables`, it gets a fresh interpreter."""
    words = list(map(str, arguments))
    if options:
        done = subprocess.run([*COMMAND, *words], capture_output=True, text=True, **options)
    else:
        done = run_forked(words, variables)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def start(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], text=True, **pipes | options)


def files(out):
    """What the mirror holds, `.spider/` aside."""
    paths = (path for path in Path(out).rglob("*") if path.is_file())
    found = {str(path.relative_to(out)): path for path in paths}
    return {
        name: path.read_bytes() for name, path in found.items() if not name.startswith(".spider/")
    }


def records(out):
    """By path and query, without what every crawl asks for unprompted and in vain."""
    with spider.Mirror(out) as mirror:
        found = {"/" + record.url.split("/", 3)[3]: record for record in mirror.urls()}
    return {path: each for path, each in found.items() if each.path or path not in UNPROMPTED}


def record(out, url):
    with spider.Mirror(out) as mirror:
        return mirror.get(url)


def saved(out, url):
    return Path(out, record(out, url).path).read_bytes()


def followed(out, url):
    """Where each anchor of a saved page leads: the content of a file, or a URL."""
    file = Path(out, record(out, url).path)
    targets = [urljoin(file.as_uri(), href) for href in lxml.html.parse(file).xpath("//a/@href")]
    return [
        Path(unquote(urlsplit(t).path)).read_bytes() if t.startswith("file:") else t
        for t in targets
    ]


def die(moment, *arguments):
    """Run the command until its file operation of that number. True if it got so far."""
    done = run_forked(list(map(str, arguments)), dies_at=moment)
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode == -signal.SIGKILL


def causes(result):
    return [warning.cause for warning in result.warnings]


def holders_of(folder, *secrets):
    """The files under it that hold one of them, hidden ones too."""
    paths = (path for path in sorted(Path(folder).rglob("*")) if path.is_file())
    return [p.name for p in paths if any(each.encode() in p.read_bytes() for each in secrets)]
