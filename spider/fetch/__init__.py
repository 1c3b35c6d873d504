"""Fetching with no crawl db: the loop, pool and frontier joined, and what each response means."""
