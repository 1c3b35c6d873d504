"""What can become of a URL. The crawl db stores these words, and `spider export` prints them."""

QUEUED = "queued"
SAVED = "saved"
REDIRECT = "redirect"
GONE = "gone"  # the site answers 404 or 410
FAILED = "failed"
SKIPPED = "skipped"  # a rule left it out
STATES = (QUEUED, SAVED, REDIRECT, GONE, FAILED, SKIPPED)

# Reasons that more than one part of spider gives, or looks for.
GIVEN_UP = "host given up on"
REDIRECT_LOOP = "a redirect loop"
UNLINKED = "no longer linked"
WRONG_GUESS = "a guess"
SAME_PAGE = "the same page as another URL"
