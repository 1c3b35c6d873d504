"""`python -m spider.core URL DIR` runs the small crawler."""

import argparse
import sys
from pathlib import Path

from spider.core.crawler import Crawler
from spider.core.links import plain_url


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m spider.core", description="Save what lies under URL into DIR, as it is served."
    )
    parser.add_argument("url", metavar="URL")
    parser.add_argument("folder", metavar="DIR", type=Path, help="a new or empty folder")
    arguments = parser.parse_args()
    folder = arguments.folder
    if not (seed := plain_url(arguments.url)):
        parser.error("URL must be like https://example.org/docs/, with no name or password")
    if folder.exists() and not (folder.is_dir() and next(folder.iterdir(), None) is None):
        parser.error(f"{folder} is in use, and its files could be overwritten: name a new folder")

    crawler = Crawler(folder)
    try:
        crawler.run(seed)
    except KeyboardInterrupt:
        return 130
    finally:
        print(", ".join(f"{crawler.endings[each]} {each}" for each in ("saved", "dead", "failed")))
    return 0 if crawler.endings["saved"] and not crawler.endings["failed"] else 1


if __name__ == "__main__":
    sys.exit(main())
