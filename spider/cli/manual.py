"""`spider completion` and `spider man`. Libraries make both from the flags that `parser` defines.

`parser.parse` builds only the command that was typed. The libraries want all commands in one
parser, so this module builds that. They cannot know that `spider URL` is short for `spider crawl
URL`, so each output provides for that in its own way.
"""

import re
from argparse import ArgumentParser, Namespace

from spider import __version__
from spider.cli.parser import (
    COMMANDS,
    COMMANDS_WITH_SETTINGS,
    EXAMPLES,
    EXIT_STATUSES,
    add_arguments,
    add_settings,
)

DESCRIPTION = """\
spider mirrors a web site so that it looks and works offline as it does online. It starts from the
URLs that you name, called seeds, and takes the pages in their folders, with what those pages load.
Run the same command again to resume a crawl or to update a mirror.

The options that follow the commands are those of crawl, update, demo, inject and generate.
Each is also a key in spider.conf. Defaults are in parentheses. A switch is turned off by its
opposite, such as --no-quiet or --robots. A time (S) is in seconds or has a unit, as in 500ms or
2min, and a size (BYTES) may have one, as in 10MB."""

# This wraps shtab's function. A first word that is not all letters is a URL or a flag of `crawl`.
ZSH_IMPLIED_CRAWL = """\
functions[_spider_command]=$functions[_shtab_spider]
_shtab_spider() {
  if [[ $words[2] == *[^a-z]* && $words[2] != --vers* ]]; then
    words[2,1]=(crawl)
    (( CURRENT += 1 ))
  fi
  _spider_command "$@"
}"""


def completion(arguments: Namespace) -> int:
    import shtab

    parser, commands = _all_commands()
    for name in COMMANDS_WITH_SETTINGS:
        add_settings(name, commands[name])
    if arguments.shell == "bash":
        add_settings("crawl", parser)  # In zsh, flags at the top level would hide the commands'.

    # What help shows for a value also says how to complete it.
    completers = {
        "FILE": shtab.FILE,
        "MODULE": shtab.FILE,
        "DIR": shtab.DIRECTORY,
        "DEST": shtab.DIRECTORY,
        "SEGMENT": shtab.DIRECTORY,
        # Without an empty list, zsh would not complete a flag where one of these may stand.
        "URL": {"zsh": "()"},
        "WORDS": {"zsh": "()"},
    }
    for each in (parser, *commands.values()):
        for action in each._actions:
            placeholder = str(action.metavar)
            if placeholder in completers:
                action.complete = completers[placeholder]  # type: ignore[attr-defined]
            elif "|" in placeholder:
                action.choices = placeholder.split("|")
    preamble = ZSH_IMPLIED_CRAWL if arguments.shell == "zsh" else ""
    print(shtab.complete(parser, arguments.shell, preamble=preamble))
    return 0


def man(arguments: Namespace) -> int:
    from argparse_manpage.manpage import Manpage

    parser, _ = _all_commands()
    add_settings("crawl", parser)
    parser.description = DESCRIPTION
    page = Manpage(parser, format="single-commands-section")
    page.description = "mirror a web site for offline use"
    page.source = f"spider {__version__}"
    page.manual = "User Commands"
    page.add_section("synopsis", "=", ".B spider\nURL... [options]\n.br\n.B spider\nCOMMAND ...")
    page.add_section("exit status", "=", f"{EXIT_STATUSES}.")
    page.add_section("examples", "=", ".nf\n" + EXAMPLES.replace("-", r"\-") + "\n.fi")
    # roff drops a line that begins with a quote, unless the empty character \& comes first.
    print(re.sub(r"^'", r"\\&'", str(page), flags=re.M), end="")
    return 0


def _all_commands() -> tuple[ArgumentParser, dict[str, ArgumentParser]]:
    """Returns the top level, and each command's parser with only its own arguments."""
    parser = ArgumentParser(prog="spider")
    parser.add_argument("--version", action="version", help="print the version and exit")
    commands = parser.add_subparsers(title="commands")
    for name, purpose in COMMANDS.items():
        aliases = ["resume"] if name == "update" else []
        add_arguments(name, commands.add_parser(name, aliases=aliases, help=purpose))
    return parser, commands.choices
