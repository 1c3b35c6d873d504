"""What can become of a URL. The crawl db stores these words, and `spider export` prints them."""

QUEUED = "queued"
SAVED = "saved"
REDIRECT = "redirect"
GONE = "gone"  # the site answers 404 or 410
FAILED = "failed"
SKIPPED = "skipped"  # a rule left it out
STATES = (QUEUED, SAVED, REDIRECT, GONE, FAILED, SKIPPED)
