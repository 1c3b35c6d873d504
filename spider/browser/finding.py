"""Whether Chromium and Playwright are at hand. Each crawl asks, so this loads next to nothing."""

import os
import shutil
from importlib.util import find_spec

from spider.wording import how_to_install

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
# Chromium without its user interface. It starts, and opens a page, in half the time.
SHELLS = ("chromium-headless-shell", "chrome-headless-shell")


def chromium_path(*, has_window: bool = False) -> str:
    if named := os.environ.get("SPIDER_CHROMIUM"):
        return shutil.which(named) or ""
    names = NAMES if has_window else SHELLS + NAMES
    return next(filter(None, map(shutil.which, names)), "")


def what_is_lacking(*, has_window: bool = False) -> str:
    """With the way to get it. Empty if nothing is."""
    named, lacking = os.environ.get("SPIDER_CHROMIUM"), []
    if not find_spec("playwright"):
        lacking.append(f"Playwright: {how_to_install('browser')}")
    if named and not chromium_path():
        lacking.append(f"Chromium, but SPIDER_CHROMIUM names {named}, which is no program")
    elif not chromium_path(has_window=has_window):
        lacking.append(
            "Chromium: install it, as with `sudo apt install chromium`, or give its path in"
            " SPIDER_CHROMIUM"
        )
    return ". It also needs ".join(lacking)
