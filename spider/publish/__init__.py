"""Handing a mirror on: as a static site at its old addresses, or as one file."""
