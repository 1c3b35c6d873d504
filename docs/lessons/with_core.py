"""Lesson 7: runs the small crawler of `spider/core/` on the lessons' site, and keeps nothing."""

import tempfile
from pathlib import Path

from common import demonstrate

from spider.core.crawler import Crawler


def crawl(address):
    host, port = address
    with tempfile.TemporaryDirectory() as folder:
        Crawler(Path(folder)).run(f"http://{host}:{port}/")
        return list(Path(folder).rglob("*.*"))


if __name__ == "__main__":
    demonstrate(crawl)
