"""spider mirrors a web site for offline use."""

__version__ = "0.1.0"
