"""The commands that hand a mirror on: `publish`, `pack` and `markdown`."""

import os
from argparse import Namespace
from functools import partial

from spider.cli.viewing import opened
from spider.wording import counted, size, tell

MOST_LEFTOVERS = 5


def publish(arguments: Namespace) -> int:
    from spider.publish.static import LEFTOVERS, NGINX
    from spider.publish.static import publish as write_site

    with opened(arguments) as db:
        result = write_site(db, arguments.dest, arguments.base_url, arguments.site)
    if not result.ok:
        tell("Not all of the site was published: see the last lines.")
    tell(
        f"{result.root} answers {counted(result.urls, 'URL')}. Files: {result.written:,} written,"
        f" {result.unchanged:,} unchanged, {result.removed:,} removed."
    )
    if result.need_rules:
        tell(
            f"{result.need_rules:,} of those, such as the ones with a query, need the rules in"
            f" {os.path.join(arguments.dest, NGINX)} or, on hosts that read it, _redirects."
        )
    for kind in ("form", "link"):
        if listed := [each for each in result.leftovers if each.kind == kind]:
            tell(f"Only the old site can answer {counted(len(listed), kind)}:")
            for each in listed[:MOST_LEFTOVERS]:
                others = f" and {each.urls - 1:,} like it" if each.urls > 1 else ""
                tell(f"  {each.url[:200]}{others}, on {counted(each.pages, 'page')}")
    if result.leftovers:
        tell(f"All are listed in {os.path.join(arguments.dest, LEFTOVERS)}.")
    tell(*(f"Warning: {warning}" for warning in result.warnings))
    return int(not result.ok)


def pack(arguments: Namespace) -> int:
    from spider.publish.pack import pack as write_file

    with opened(arguments) as db:
        result = write_file(db, arguments.file, arguments.warc)
    entries = counted(result.entries, "URL" if result.file.suffix.lower() == ".wacz" else "file")
    tell(f"Packed {entries} into {result.file}, {size(result.bytes)}.")
    tell(*(f"Warning: {warning}" for warning in result.warnings))
    return 0


def markdown(arguments: Namespace) -> int:
    from spider.cli.display import open_display
    from spider.publish.markdown import write_markdown

    with opened(arguments) as db, open_display(quiet=False) as display:
        display.working("reading", "", 0, 0)
        result = write_markdown(db, arguments.dest, partial(display.working, "writing", "pages"))
    copies = f", without {counted(result.copies, 'copy', 'copies')}" if result.copies else ""
    tell(
        f"{result.index} has {counted(result.pages, 'page')}{copies}. Files: {result.written:,}"
        f" written, {result.unchanged:,} unchanged, {result.removed:,} removed."
    )
    tell(*(f"Warning: {warning}" for warning in result.warnings))
    return int(any(warning.cause == "in_the_way" for warning in result.warnings))
