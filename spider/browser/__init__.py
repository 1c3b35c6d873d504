"""Chromium browses the mirror, and whatever it misses becomes a job for the frontier.

It never talks to the site. This folder is loaded only when used, and needs the extra `browser`.
"""
