"""Ways to look at a mirror. They only read the crawl db, so they work while a crawl runs."""
