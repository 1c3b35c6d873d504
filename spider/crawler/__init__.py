"""Wires the engine, the frontier, the readers and the mirror together. Begin with `crawl`."""
