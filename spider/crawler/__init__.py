"""One run in one folder: open, begin, discover, save, finish. Begin reading at `crawl`."""
