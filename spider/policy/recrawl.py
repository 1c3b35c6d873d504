"""When a URL is due again: Nutch's adaptive schedule, with its factors and bounds."""

SHRINK, GROW, GROW_WHEN_GONE = 0.8, 1.4, 1.5
SHORTEST, LONGEST = 60.0, 365 * 86_400.0
AFTER_FAILURE = 86_400.0  # for rounds; a crawl tries failures again in every run
CLOCK_SKEW = 3600.0  # A time that lies further ahead than this was told by a wrong clock.


def next_interval(interval: float, factor: float) -> float:
    """A fixed interval is stored as a negative one. A seed may start outside the bounds."""
    if interval < 0:
        return interval
    return min(max(interval * factor, min(SHORTEST, interval)), max(LONGEST, interval))
