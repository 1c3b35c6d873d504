"""Ways to look at a mirror. All but `recording` only read, so they work while a crawl runs."""
