"""Draws a trace file as one self-contained page."""

import json
import os
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

from spider.content.urls import normalize
from spider.errors import UsageError
from spider.views.render import render
from spider.views.waits import waits_in

MOST_EVENTS = 150_000  # A browser is slow to draw more than this.
LANES = ("loop", "worker", "dns", "socket")  # from top to bottom

Event = dict[str, Any]


def write_timeline(trace: str) -> str:
    """Returns the page's path, which is the trace's with `.html` for its ending."""
    with open(trace) as file:
        lines = (line.rstrip(",\n") for line in file if line.startswith("{"))
        data = _arrange([json.loads(line) for line in islice(lines, MOST_EVENTS)])
        is_cut = next(lines, None) is not None
    page = render(
        "timeline.html",
        data=data,
        is_cut=is_cut,
        most_events=MOST_EVENTS,
        trace=os.path.basename(trace),
    )
    with open(path := _page_beside(trace), "wb") as output:
        output.write(page)
    return path


def refuse_to_overwrite(trace: str) -> None:
    """Only an earlier trace, and its page, may be replaced."""
    marks = {trace: b'"args": {"name": "spider"}', _page_beside(trace): b"Timeline of a crawl"}
    for path, mark in marks.items():
        if os.path.isfile(path):
            with suppress(OSError), open(path, "rb") as file:
                if (start := file.read(1000)) and mark not in start:
                    raise UsageError(f"--trace would overwrite {path}: choose another name")


def _page_beside(trace: str) -> str:
    stem, ending = os.path.splitext(trace)
    return f"{trace}.html" if ending == ".html" else f"{stem}.html"


def _arrange(events: list[Event]) -> dict[str, Any]:
    """Sorts events into lanes of spans: start and length in ms, kind, and an index into `notes`."""
    names: dict[int, str] = {}
    spans: dict[int, list[tuple[float, float, str, int]]] = {}
    pending: list[tuple[float, int]] = []
    notes: dict[str, int] = {}
    # A socket records a URL as its link spelt it, and a worker records the normal form.
    # The page joins a URL's steps by their note, so both must be spelt alike.
    normal_form = cache(normalize)

    def index_of(note: str) -> int:
        if note.startswith(("http://", "https://")):
            note = normal_form(note) or note
        return notes.setdefault(note, len(notes))

    answers = []
    for event in events:
        if event["name"] == "thread_name":
            names[event["tid"]] = event["args"]["name"]
        elif event["ph"] == "C":
            pending.append((event["ts"] / 1000, event["args"]["pending"]))
        elif event["name"] == "answer":
            url, answer = event["args"]["url"], event["args"]["answer"]
            answers.append((index_of(url), event["ts"] / 1000, answer))
        elif event["ph"] != "M" and event["cat"] != "frontier":
            kind, note = _kind_and_note(event)
            span = (event["ts"] / 1000, event.get("dur", 0) / 1000, kind, index_of(note))
            spans.setdefault(event["tid"], []).append(span)
    lanes = [
        {"name": names[lane], "spans": sorted(spans[lane])}
        for lane in sorted(spans, key=lambda lane: _place(names[lane]))
    ]
    of_frontier = (event for event in events if event.get("cat") == "frontier")
    waits = [(index_of(wait.url), *wait[1:]) for wait in waits_in(of_frontier)]
    return {
        "lanes": lanes,
        "pending": sorted(pending),
        "waits": waits,
        "answers": answers,
        "notes": list(notes),
    }


def _kind_and_note(event: Event) -> tuple[str, str]:
    if event["cat"] == "lock":
        return "lock", event["name"].removeprefix("wait: ")
    if event["cat"] == "poll":
        return event["name"], ", ".join(event["args"]["ready"])
    return event["name"], event["args"]["url"]


def _place(lane: str) -> tuple[int, ...]:
    kind, _, number = lane.partition(" ")
    rank = LANES.index(kind) if kind in LANES else len(LANES)
    return rank, *(int(part) for part in number.split(".") if part.isdigit())
