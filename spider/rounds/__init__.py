"""Crawling in rounds, as Nutch does: inject, then generate, fetch and merge until nothing is due.

A round uses the same fetcher, discovery and saver as a plain crawl, with a segment between the two.
A plain crawl does not load this folder.
"""
