"""What comes from the table of options. `python -m tests.support.generated` writes it anew."""

import textwrap
from itertools import groupby
from pathlib import Path

from spider.config.options import OPTIONS

ROOT = Path(__file__).parents[2]
MARK = "<!-- From here on, this page is generated from spider/config/options.py. -->\n"
CONF_OPENING = """\
# Settings for spider. To change one, take away the # before it. A flag beats this file.
# `make run` mirrors the site named in `url` or, while there is none, a bundled demo.
"""


def groups():
    return groupby(OPTIONS.values(), key=lambda option: option.group)


def conf():
    text = CONF_OPENING
    for group, options in groups():
        text += f"\n## {group}\n"
        for option in options:
            purpose = option.help[0].upper() + option.help[1:] + "."
            text += "\n" + textwrap.fill(purpose, 96, initial_indent="## ", subsequent_indent="## ")
            text += f"\n# {option.name} = {option.default}".rstrip() + "\n"
    return text


def options_page():
    text = (ROOT / "docs/options.md").read_text().partition(MARK)[0] + MARK
    for group, options in groups():
        text += f"\n## {group}\n\n| Flag | Meaning | Default |\n|---|---|---|\n"
        for option in options:
            flag = f"{option.flag} {option.placeholder}".strip().replace("|", r"\|")
            default = f"`{option.default}`" if option.default and option.placeholder else ""
            text += f"| `{flag}` | {option.help} | {default} |\n"
    return text


FILES = {"spider.conf": conf, "docs/options.md": options_page}

if __name__ == "__main__":
    for name, make in FILES.items():
        (ROOT / name).write_text(make())
