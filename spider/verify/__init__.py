"""`spider verify`: uses a mirror as a reader would, gives a verdict, and names the remedy.

It changes no copy. This folder is loaded only when used.
"""
