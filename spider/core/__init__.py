"""The picture in the README as running code, and a small crawler made of it.

Read `dispatcher`, `queue` and `pending`, and then `crawler`. The full crawl runs on the same
dispatcher, pending count and `robots`, and brings a queue, a request and a worker of its own.
"""
