"""Draws a trace file as one self-contained page."""

import json
import os
from itertools import islice
from typing import Any

from spider.views.render import render

MOST_EVENTS = 150_000  # beyond this a browser labours; Perfetto opens the whole file
LANES = ("loop", "worker", "dns", "socket")  # from top to bottom


def write_timeline(trace: str) -> str:
    """Returns the page's path, which is the trace's with `.html` for its ending."""
    names: dict[int, str] = {}
    spans: dict[int, list[list[Any]]] = {}
    pending: list[tuple[float, int]] = []
    notes: dict[str, int] = {}
    with open(trace) as lines:
        for line in islice(lines, 2, MOST_EVENTS):
            if not line.startswith("{"):
                continue
            event = json.loads(line.rstrip(",\n"))
            if event["ph"] == "M":
                names[event["tid"]] = event["args"]["name"]
            elif event["ph"] == "C":
                pending.append((event["ts"] / 1000, event["args"]["pending"]))
            else:
                details = event["args"]
                note = details.get("url") or ", ".join(details.get("ready", ()))
                if event["cat"] == "poll":
                    note = f"returned {note or 'nothing: a timer was due'}"
                name = "lock" if event["cat"] == "lock" else event["name"]
                index = notes.setdefault(event["name"] if name == "lock" else note, len(notes))
                spans.setdefault(event["tid"], []).append(
                    [event["ts"] / 1000, event.get("dur", 0) / 1000, name, index]
                )
        is_cut = bool(lines.readline())

    def place(lane: int) -> tuple[int, ...]:
        kind, _, number = names[lane].partition(" ")
        rank = LANES.index(kind) if kind in LANES else len(LANES)
        return rank, *(int(part) for part in number.split(".") if part.isdigit())

    lanes = [{"name": names[lane], "spans": spans[lane]} for lane in sorted(spans, key=place)]
    data = {"lanes": lanes, "pending": sorted(pending), "notes": list(notes)}
    stem, ending = os.path.splitext(trace)
    path = f"{trace}.html" if ending == ".html" else f"{stem}.html"
    with open(path, "wb") as file:
        file.write(render("timeline.html", data=data, is_cut=is_cut, trace=os.path.basename(trace)))
    return path
