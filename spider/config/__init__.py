"""Settings: one table of options, and the files that people write them in."""
