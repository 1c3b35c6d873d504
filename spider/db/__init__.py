"""The crawl db: the schema and all SQL, behind typed rows and named operations."""
