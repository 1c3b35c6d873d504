"""`spider verify`, and its last lines."""

import json
from argparse import Namespace
from collections.abc import Iterator

from spider.cli.display import open_display
from spider.cli.parser import flags_of
from spider.verify import verifying
from spider.views.verdict import Verification
from spider.wording import counted, show

MOST_SHOWN = 15  # of each kind of fault


def verify(arguments: Namespace) -> int:
    with open_display(quiet=False) as display:
        display.working("reading", "", 0, 0)
        found = verifying.verify(
            arguments.folder,
            display,
            live=arguments.live,
            against=arguments.against,
            options=flags_of(arguments),
        )
    if arguments.json:
        show(json.dumps({"ok": found.ok} | vars(found), default=vars))
    else:
        show(*_lines_of(found))
    return int(not found.ok)


def _lines_of(found: Verification) -> Iterator[str]:
    yield found.scope()
    if found.notes:
        yield "Not counted against the mirror:"
    for note in found.notes:
        yield f"{note.count:7,}  {note.text}"
        yield from (f"           {example[:300]}" for example in note.examples[:2])
    for title, faults in found.groups():
        yield f"{title}:"
        for fault in faults[:MOST_SHOWN]:
            hits = f" ({counted(fault.hits, 'hit')})" if fault.hits else ""
            yield f"  {fault.url[:300]}{hits}"
            yield f"    {fault.why}" + (f"; {fault.page[:300]} needs it" if fault.page else "")
        if faults[MOST_SHOWN:]:
            yield f"  and {len(faults) - MOST_SHOWN:,} more, which --json lists"
    yield f"Report: {found.report}"
    yield found.headline()
    yield from found.advice
    if found.remedy:
        yield f"To mend {'the rest' if found.advice else 'it'}, run: {found.remedy}"
