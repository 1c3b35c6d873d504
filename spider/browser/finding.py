"""Whether Chromium and Playwright are at hand. Each crawl asks, so this loads next to nothing."""

import os
import shutil
from importlib.util import find_spec

from spider.wording import how_to_install

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


def chromium_path() -> str:
    named = os.environ.get("SPIDER_CHROMIUM")
    return next(filter(None, map(shutil.which, [named] if named else NAMES)), "")


def what_is_lacking() -> str:
    """With the way to get it. Empty if nothing is."""
    named, lacking = os.environ.get("SPIDER_CHROMIUM"), []
    if not find_spec("playwright"):
        lacking.append(f"Playwright: {how_to_install('browser')}")
    if named and not chromium_path():
        lacking.append(f"Chromium, but SPIDER_CHROMIUM names {named}, which is no program")
    elif not chromium_path():
        lacking.append(
            "Chromium: install it, as with `sudo apt install chromium`, or give its path in"
            " SPIDER_CHROMIUM"
        )
    return ". It also needs ".join(lacking)
