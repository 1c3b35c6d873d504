"""How many requests a server of HTTP/2 may have at once, if the user has not said.

A CDN answers 32 as quickly as 4. A small site behind a proxy queues them, and then each answer
takes longer. So, as in TCP Vegas, the ceiling rises for as long as answers are as quick as they
ever were, and falls to where they would be again. It goes by *rounds* of answers, and by the
quicker ones of each round: a queue delays them all, whereas a heavy page delays only itself.
"""

import math

USUAL, MOST = 4, 32
SLOWER_BY_SHARE, SLOWER_BY_SECONDS = 0.3, 0.015  # beyond both, answers have slowed
REGROWTH = 1.25


class Ceiling:
    """Guarded by the frontier's queue lock. Pages and files are kept apart, since one program may
    make the pages while a cache has the files.
    """

    def __init__(self) -> None:
        self.value = USUAL
        self._growth = 2.0
        self._quickest: dict[bool, float] = {}  # by whether they are pages
        self._round: dict[bool, list[float]] = {}
        self._round_began = -math.inf
        self._most_in_flight = 0

    def note(
        self, latency: float, is_page: bool, started: float, in_flight: int, now: float
    ) -> None:
        self._most_in_flight = max(self._most_in_flight, in_flight)
        if started >= self._round_began:  # else it tells of the ceiling before
            self._round.setdefault(is_page, []).append(latency)
        if sum(map(len, self._round.values())) >= max(USUAL, self.value // 2):
            self._end_round()
            self._round, self._round_began, self._most_in_flight = {}, now, 0

    def _end_round(self) -> None:
        room = math.inf  # under 1 if answers have slowed
        for is_page, latencies in self._round.items():
            quartile = sorted(latencies)[len(latencies) // 4]
            quickest = self._quickest[is_page] = min(
                self._quickest.get(is_page, math.inf), quartile
            )
            allowed = quickest + max(quickest * SLOWER_BY_SHARE, SLOWER_BY_SECONDS)
            if quartile > allowed and len(latencies) > 1:
                room = min(room, allowed / quartile)
                if self.value == USUAL:  # we are not the cause, so this is how quick they now are
                    self._quickest[is_page] = quartile
        if room < 1:
            self.value, self._growth = max(int(self.value * room), USUAL), REGROWTH
        elif self._most_in_flight > self.value / 2:  # else this ceiling has not been tried
            self.value = min(math.ceil(self.value * self._growth), MOST)
