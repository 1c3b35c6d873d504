"""Bytes in, links out; new links in, bytes out. There is no I/O here."""
