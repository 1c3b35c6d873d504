"""Chromium browses the mirror, and whatever it misses becomes a job for the frontier.

What it may see of the live site comes through our own loop: see `relaying`. All but `finding` is
loaded only when used, and needs the extra `browser`.
"""
