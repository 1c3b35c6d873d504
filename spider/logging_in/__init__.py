"""`spider login`: gets a site's cookies and storage, by a person in a window or by its form.

This folder is loaded only when used, and needs the extra `browser`.
"""
