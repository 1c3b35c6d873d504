"""What spider thinks of a link, as opposed to where the link stood, which is its `Kind`."""


class Opinion:
    """These are bits, stored in the crawl db: never renumber them.

    A URL collects the opinions of all the links to it, but only the kinds of those that have no
    objection. So one plain link is enough for it to be fetched, whatever the others say.
    """

    NOFOLLOW = 1
    TRAP = 2  # It is the last of too many redirects or assets in a row.
    ACTS = 8  # Its label or its icon says so, or the request that a browser made for it.
    PRESSED = 16  # A button may have asked for it, and nothing shows that it only reads.
    OBJECTIONS = NOFOLLOW | TRAP | ACTS | PRESSED

    # These hold for the URL, so that no link gets it fetched.
    LEFT = 4  # Its family has been given up: see `crawler.doubt`.
    HELD = 32  # Its family may act, and is on trial: see `crawler.trials`.

    TITLED = 64  # Its label is a title, or says that it only shows something.

    # A script's asking for the URL does not outweigh these.
    BARS = NOFOLLOW | TRAP | ACTS | HELD
