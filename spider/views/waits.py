"""From a trace: how long each URL waited in the frontier, and for what."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

ITS_TURN = "its turn"  # Nothing held its host back. Others were ahead, or the loop was busy.
ALL_HOSTS = ""


class Wait(NamedTuple):
    """The times are in ms."""

    url: str
    start: float
    length: float
    shares: list[tuple[str, float]]  # what it waited for, the longest first
    refusal: str  # why it was not fetched after all


class _Holds:
    """What has held one host back, with running totals, so that any span is quick to sum."""

    def __init__(self) -> None:
        self._times = [0.0]
        self._whys = [""]
        self._totals: list[dict[str, float]] = [{}]

    def note(self, time: float, why: str) -> None:
        self._totals.append(self._totals_at(time))
        self._times.append(time)
        self._whys.append(why)

    def between(self, start: float, end: float) -> dict[str, float]:
        before = self._totals_at(start)
        return {why: total - before.get(why, 0) for why, total in self._totals_at(end).items()}

    def _totals_at(self, time: float) -> dict[str, float]:
        at = bisect_right(self._times, time) - 1
        totals, why = self._totals[at], self._whys[at]
        return totals | {why: totals.get(why, 0) + time - self._times[at]} if why else totals


def waits_in(events: Iterable[dict[str, Any]]) -> Iterator[Wait]:
    """A URL that an earlier run left in the crawl db has waited since this one began."""
    holds = defaultdict[str, _Holds](_Holds)
    queued: dict[str, tuple[float, dict[str, Any]]] = {}
    for event in sorted(events, key=lambda event: event["ts"]):
        now, details = event["ts"] / 1000, event["args"]
        if event["name"] == "held":
            holds[details["host"]].note(now, details["why"])
        elif event["name"] == "queued":
            queued[details["url"]] = now, details
        else:
            start, own = queued.pop(details["url"], (0.0, {}))
            rested = min(start + own.get("pause", 0) / 1000, now)
            shares = {own["why"]: rested - start} if rested > start else {}
            for host in (details["host"], ALL_HOSTS):
                for why, length in holds[host].between(rested, now).items():
                    # --limit-rate may have held it while its host did too.
                    left = now - start - sum(shares.values())
                    shares[why] = shares.get(why, 0) + min(length, left)
            shares[ITS_TURN] = now - start - sum(shares.values())
            longest_first = sorted(shares.items(), key=lambda share: -share[1])
            yield Wait(details["url"], start, now - start, longest_first, details["why"])
