"""`spider publish`: a document root that answers a site's old URLs, and its server's rules."""

import os
import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from spider.account.result import CrawlWarning
from spider.config.options import OPTIONS
from spider.content.urls import host_of, normalize, target_of
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.database import held_still
from spider.errors import UsageError
from spider.mirror.history import file_of
from spider.mirror.store import digest_of
from spider.publish.cautions import cautions
from spider.publish.destination import Destination
from spider.publish.layout import SHELF, Entry, Layout
from spider.publish.relocate import Leftover, Relocator
from spider.publish.rules import ERROR_PAGE, Rules
from spider.publish.withholding import Withholding
from spider.views.site import Site
from spider.wording import command, counted

ROOT, NGINX, LEFTOVERS = "site", "nginx.conf", "needs-old-site.txt"
# Of Cloudflare Pages, on its free plan
MOST_FILES, MOST_REDIRECTS, MOST_HEADER_RULES, LARGEST_FILE = 20_000, 2000, 100, 25 * 1024 * 1024


@dataclass(frozen=True)
class PublishResult:
    root: Path
    urls: int  # the old ones that it answers, with its rules
    need_rules: int  # of those, how many a host without rules cannot answer
    written: int  # files, as are the next two
    unchanged: int
    removed: int
    leftovers: list[Leftover]
    warnings: list[CrawlWarning]
    ok: bool  # every file is in place


def publish(db: CrawlDb, dest: str, base_url: str | None, host: str | None) -> PublishResult:
    root = os.path.abspath(os.path.join(dest, ROOT))
    _check_places(db.folder, dest, root)
    base_url = _checked(base_url) if base_url is not None else None
    with held_still(db.folder):
        return _publish(db, dest, root, base_url, host)


def _publish(
    db: CrawlDb, dest: str, root: str, base_url: str | None, host: str | None
) -> PublishResult:
    warnings, site = cautions(db), Site(db, host)
    withholding = Withholding(db)
    secrets = withholding.secrets
    layout = Layout(db, site.origin, secrets.masked)
    withholding.check(entry.row for entry in layout.entries.values() if not entry.is_redirect)
    relocator = Relocator(db, layout, base_url)
    rules = Rules(layout, relocator, is_application=db.meta.needs_server)

    files: dict[str, Entry | Callable[[], bytes]] = {
        f"{ROOT}/{file}": entry
        for entry in layout.entries.values()
        for file in (entry.file, entry.stand_in)
        if file
    }
    if robots := _robots_text(db, site.origin, layout.host):
        text = relocator.in_text(robots.encode().decode("latin-1"))
        files.setdefault(f"{ROOT}/robots.txt", partial(text.encode, "latin-1"))
    if f"{ROOT}/index.html" not in files and site.entry != "/":
        files[f"{ROOT}/index.html"] = partial(relocator.stub_to, site.origin + site.entry)
    # Without one, Cloudflare Pages answers every unknown URL with the front page.
    own = layout.error_page()
    shown_anywhere = own and replace(own, file=f"{SHELF}/{ERROR_PAGE}")  # so its links begin with /
    files[f"{ROOT}/{ERROR_PAGE}"] = shown_anywhere or partial(_error_page, relocator.prefix)
    files[f"{ROOT}/.nojekyll"] = bytes  # or GitHub Pages leaves out the folders that begin with _
    files |= {f"{ROOT}/_redirects": rules.redirects, f"{ROOT}/_headers": rules.headers}
    files[NGINX] = partial(rules.for_nginx, root)
    files[LEFTOVERS] = lambda: _listed(relocator.leftovers())  # last, when all pages have been read

    damaged = []
    with closing(Destination(dest)) as destination:
        destination.remove_all_but(files.keys())
        for name, source in files.items():
            if not isinstance(source, Entry):
                destination.write(name, secrets.without(source()))
            elif not _put(db, destination, relocator, withholding, name, source):
                damaged.append(source.url)
        destination.finish()

    warnings += withholding.warnings()
    warnings += _past_limits(rules, sum(name.startswith(f"{ROOT}/") for name in files), layout)
    warnings += _warnings(db, destination, damaged, rules.unservable)
    hosts = {host_of(url) for url in site.seeds} | {
        name for name, url in queries.first_page_of_each_host(db) if not layout.entry_of(url)
    }
    if not host and (others := sorted(name for name in hosts if not layout.is_own(name))):
        text = (
            f"Only {layout.host} was published. The mirror has pages of"
            f" {counted(len(others), 'other host')}, such as {others[0]}. If a host has a seed,"
            " --site HOST publishes it to another folder."
        )
        warnings.append(CrawlWarning("other_sites", text))
    if relocator.prefix and db.meta.needs_server:
        text = "This site's scripts may look for their files at /, and not under that folder."
        warnings.append(CrawlWarning("base_folder", f"{text} Try it before you rely on it."))
    entries = layout.entries.values()
    return PublishResult(
        root=Path(dest, ROOT),
        urls=len(entries) - len(rules.unservable),
        need_rules=sum(not (entry.file and layout.is_found_by_path(entry)) for entry in entries),
        written=destination.written,
        unchanged=destination.unchanged,
        removed=destination.removed,
        leftovers=[
            replace(each, url=secrets.masked(each.url), example=secrets.masked(each.example))
            for each in relocator.leftovers()
        ],
        warnings=warnings,
        ok=not (damaged or destination.in_the_way),
    )


def _put(
    db: CrawlDb,
    destination: Destination,
    relocator: Relocator,
    withholding: Withholding,
    name: str,
    entry: Entry,
) -> bool:
    """False if the mirror's file is damaged."""
    row, file = entry.row, file_of(db, entry.row)
    data = relocator.stub_to(row.location) if row.location else relocator.content_of(entry)
    if data is not None:
        destination.write(name, withholding.secrets.without(data))
    elif withholding.secrets and digest_of(file) != row.file_digest:
        return False
    elif (data := withholding.content_of(row)) is not None:
        destination.write(name, data)
    else:
        return destination.copy(name, file, row.file_digest or "")
    return True


def _warnings(
    db: CrawlDb, destination: Destination, damaged: list[str], unservable: list[Entry]
) -> list[CrawlWarning]:
    found = []
    if others := destination.in_the_way:
        text = (
            f"spider left {counted(len(others), 'file')} alone that it did not write, or that was"
            f" changed since, such as {others[0]}. To publish there, move it away."
        )
        found.append(CrawlWarning("in_the_way", text))
    if damaged:
        text = (
            f"The mirror's file is missing or altered for {counted(len(damaged), 'URL')}, such as"
            f" {damaged[0]}. Run {command('update', db.folder, '--refresh')}, and publish again."
        )
        found.append(CrawlWarning("damaged", text))
    if unservable:
        text = (
            f"No server can answer {counted(len(unservable), 'URL')}, such as"
            f" {unservable[0].url[:200]}, for its length or its control characters."
        )
        found.append(CrawlWarning("unservable", text))
    return found


def _past_limits(rules: Rules, files: int, layout: Layout) -> list[CrawlWarning]:
    redirects = sum(not line.endswith(b"!") for line in rules.redirects().splitlines())
    largest = max((entry.row.size or 0 for entry in layout.entries.values()), default=0)
    counts = {
        "files": (files, MOST_FILES),
        "redirects": (redirects, MOST_REDIRECTS),
        "rules for headers": (rules.headers().count(b"\n  "), MOST_HEADER_RULES),
        "bytes in one file": (largest, LARGEST_FILE),
    }
    past = [f"{n:,} {what}, of {most:,}" for what, (n, most) in counts.items() if n > most]
    text = f"The site has more than Cloudflare Pages takes: {'; '.join(past)}. nginx has no limit."
    return [CrawlWarning("host_limits", text)] * bool(past)


def _error_page(prefix: str) -> bytes:
    return (
        '<!doctype html>\n<meta charset="utf-8">\n<title>Not found</title>\n'
        '<meta name="viewport" content="width=device-width">\n<h1>Not found</h1>\n'
        f'<p>There is no such page. <a href="{prefix}/">To the front page</a>\n'
    ).encode()


def _robots_text(db: CrawlDb, origin: str, host: str) -> str:
    text = db.meta.robots_text(host, origin)
    return "" if text.lstrip().startswith("<") else text  # a page that stands for all paths


def _listed(leftovers: list[Leftover]) -> bytes:
    lines = [
        f"{each.kind}\t{each.url}\t{each.pages}\t{each.example}\t{each.urls}\n"
        for each in leftovers
    ]
    return "".join(["kind\turl\tpages\texample\turls\n", *lines]).encode()


def _checked(base_url: str) -> str:
    try:
        url = normalize(OPTIONS["url"].parse(base_url)) or ""
    except ValueError as error:
        raise UsageError(f"--base-url: {error}") from None
    if not re.fullmatch(r"(?:/[\w.~-]+)*/?", target_of(url), re.A):
        raise UsageError("--base-url takes a host, and perhaps folders of letters, digits and ._~-")
    return url


def _check_places(mirror: str, dest: str, root: str) -> None:
    if re.search(r"[$\0-\x1f]", root):
        raise UsageError(f"nginx cannot take a folder with $ or a control character: {dest}")
    if os.path.exists(dest) and not os.path.isdir(dest):
        raise UsageError(f"{dest} is a file: publish takes a folder")
    source, target = Path(mirror).resolve(), Path(dest).resolve()
    if target.is_relative_to(source) or source.is_relative_to(target / ROOT):
        raise UsageError(f"{dest} and the mirror lie in one another: choose a folder outside it")
