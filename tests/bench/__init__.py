"""Benchmarks: `make bench`. They are timed, so they are no part of `make test`."""
