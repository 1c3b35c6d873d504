"""The frontier: which URL goes next, and when. It reads no clock and no disk."""
