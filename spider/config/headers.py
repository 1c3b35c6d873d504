"""Which of the user's --header lines may let someone in."""

HARMLESS_HEADERS = ("accept", "accept-encoding", "accept-language", "from", "referer", "user-agent")


def is_credential(header: str) -> bool:
    return header.partition(":")[0].lower() not in HARMLESS_HEADERS
