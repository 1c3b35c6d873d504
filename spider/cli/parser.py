"""The commands and their flags. It imports little, so that `--help` is quick."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from spider import __version__
from spider.config import values
from spider.config.options import COMMON, OPTIONS, SITE, Option
from spider.config.suggestions import answer_to_flag, nearest_word
from spider.errors import UsageError

COMMANDS = {
    "crawl": "mirror a site, resume its crawl, or update its mirror",
    "update": "resume or update a mirror, with the options that it remembers (or: resume)",
    "login": "log in to a site, or pass its gate, and keep that for a mirror's crawls",
    "verify": "use the mirror as a reader would, or look for a list's URLs, and give a verdict",
    "add": "fetch some URLs that a mirror lacks, and nothing else",
    "undo": "put a mirror back as it was before the last run that changed it",
    "history": "the numbered runs, and what each changed",
    "diff": "what changed in the pages' own text, and in their furniture",
    "demo": "mirror a small bundled site, served on loopback",
    "status": "totals, hosts and failures, also while a crawl runs",
    "export": "every known URL, as JSON Lines",
    "why": "what became of a URL, and who links to it",
    "changes": "what the last update added, changed or lost",
    "check": "check the files, their links and their history against the crawl db",
    "serve": "answer the site's original URLs from the mirror",
    "search": "search the mirror's text",
    "report": "write an HTML report of the crawl",
    "publish": "write a static site that answers the old URLs, and rules for its server",
    "pack": "write one file to hand on: a .zip, .wacz or .zim",
    "markdown": "write the pages' own text as Markdown",
    "inject": "rounds: add seeds to the crawl db",
    "generate": "rounds: lease the URLs that are due to new segments",
    "fetch": "rounds: fetch a segment",
    "merge": "rounds: fold fetched segments into the mirror",
    "completion": "print a script with which bash or zsh completes commands and flags",
    "man": "print the man page; read it with `spider man | man -l -`",
}
COMMANDS_WITH_SETTINGS = ("crawl", "update", "demo", "inject", "generate")
SHORT_FLAGS = {"out": ["-o"], "quiet": ["-q"], "verbose": ["-v"]}
LISTING = "a list, a sitemap or an access log, gzipped or not; - is standard input"
EXAMPLES = """\
  spider example.org                       mirror https://example.org/ into Pages/
  spider example.org/docs/ --out manual    only the pages under /docs/
  spider example.org --delay 500ms --max-pages 100 --reject zip,iso
  spider update manual                     resume or update it, with the same options
  spider verify manual --live              prove that the copy works, and matches the site
  spider undo manual                       take that update back
  spider serve manual                      browse a site that needs a web server"""
EXIT_STATUSES = "0 finished, 1 incomplete, blocked or held back, 2 bad usage, 130 interrupted"
EPILOG = f"""examples:
{EXAMPLES}

Each option of `spider crawl --help` is also a key in spider.conf.
A switch is turned off by its opposite, such as --no-insecure or --robots.
Exit status: {EXIT_STATUSES}."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def parse(argv: list[str]) -> argparse.Namespace:
    if not argv or argv[0] in ("-h", "--help", "help", "--version"):
        return _overview(argv)
    if argv[0] == "resume":
        argv = ["update", *argv[1:]]
    command, rest = (argv[0], argv[1:]) if argv[0] in COMMANDS else ("crawl", argv)
    if rest is argv and argv[0].isalpha() and argv[0] != "localhost":
        nearest = nearest_word(argv[0], list(COMMANDS))
        hint = f"the nearest is {nearest!r}" if nearest else "see `spider --help`"
        raise UsageError(f"{argv[0]!r} is neither a URL nor a command; {hint}")
    parser = _Parser(prog=f"spider {command}", description=COMMANDS[command])
    add_arguments(command, parser)
    if command in COMMANDS_WITH_SETTINGS:
        add_settings(command, parser)
    if command == "crawl":
        parser.epilog = EPILOG
    arguments, unknown = parser.parse_known_intermixed_args(rest)
    if command == "search":  # a query may hold words such as --force
        arguments.words += unknown
    elif unknown:
        flag = unknown[0].partition("=")[0]
        hint = answer_to_flag(flag) if hasattr(arguments, "config") else ""
        parser.error(f"unknown argument {flag}{hint}")
    arguments.command = command
    return arguments


def flags_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options that were given."""
    flags = {name: value for name, value in vars(arguments).items() if name in OPTIONS}
    try:
        seeds = [OPTIONS["url"].parse(url) for url in getattr(arguments, "urls", ())]
    except ValueError as error:
        raise UsageError(str(error)) from None
    return flags | {"url": seeds + flags.get("url", [])} if seeds else flags


def _overview(argv: list[str]) -> NoReturn:
    if argv[:1] == ["help"] and argv[1:2] and argv[1] in COMMANDS:
        parse([argv[1], "--help"])
    listing = "\n".join(f"  {name:12}{purpose}" for name, purpose in COMMANDS.items())
    parser = _Parser(
        prog="spider",
        usage="spider URL... [options]\n       spider COMMAND ...",
        description=f"Mirror a web site for offline use.\n\ncommands:\n{listing}",
        epilog=EPILOG,
    )
    parser.add_argument("--version", action="version", version=f"spider {__version__}")
    parser.parse_args([flag for flag in argv[:1] if flag.startswith("-")])
    parser.print_help()
    raise SystemExit(0 if argv else 2)


def add_arguments(command: str, parser: argparse.ArgumentParser) -> None:
    """Add what is particular to this command."""
    add, run_number = parser.add_argument, _typed(values.whole(1))

    def add_count(flag: str, placeholder: str, default: int, help: str) -> None:
        read = _typed(values.whole(1))
        add(flag, type=read, default=default, metavar=placeholder, help=f"{help} ({default:,})")

    if command == "crawl":
        parser.usage = "spider [crawl] [URL ...] [options]"
        add("urls", nargs="*", metavar="URL", help="seeds; without any, those that --out remembers")
    elif command == "demo":
        parser.usage, read = "spider demo [options]", _typed(values.duration)
        add("--latency", type=read, default=0.0, metavar="S", help="hold answers back")
    elif command == "fetch":
        add("segment", metavar="SEGMENT")
    elif command == "login":
        add("urls", nargs=1, metavar="URL", help="the site, or its page for logging in")
        add(
            "--user", metavar="NAME", help="fill in the form, with no window; asks for the password"
        )
        _add_options(parser, "out", "ca_file", "proxy", "user_agent")
    elif command == "completion":
        add("shell", choices=["bash", "zsh"], help="the shell that will read the script")
    elif command != "man":
        add("folder", metavar="DIR", type=_typed(values.path), help="the mirror")

    if command in ("status", "search", "changes", "history", "verify"):
        add("--json", action="store_true", help="print JSON")
    if command == "why":
        add("address", metavar="URL")
    elif command == "update":
        parser.usage = "spider update DIR [options]"
    elif command == "add":
        add("urls", nargs="*", metavar="URL", help="what to fetch")
        add("--from", dest="file", type=_typed(values.path), metavar="FILE", help=LISTING)
        _add_options(parser, "external_assets", "exclude", "accept", "reject", "max_size")
        _add_options(parser, "no_robots", "ca_file")
    elif command == "verify":
        add("--live", action="store_true", help="also compare the pages with the site")
        help = f"ask only whether it holds these URLs: {LISTING}"
        add("--against", type=_typed(values.path), metavar="FILE", help=help)
        _add_options(parser, "ca_file")
    elif command == "undo":
        add("--to", type=run_number, metavar="N", help="as it was after this run")
    elif command == "diff":
        add("address", nargs="?", metavar="URL", help="only this page")
        add("--from", dest="since", type=run_number, metavar="N", help="the run before --to")
        add("--to", dest="until", type=run_number, metavar="N", help="the last run")
    elif command == "serve":
        add("--at", type=run_number, metavar="N", help="as it was after this run")
        read = _typed(values.whole(0, 65535))
        add("--port", type=read, metavar="N", help="default: 8000, or any free one")
        add("--record", action="store_true", help="fetch and keep what the browser misses")
        add("--site", metavar="HOST", help="the site to answer for, if the mirror holds several")
    elif command == "publish":
        add("dest", metavar="DEST", type=_typed(values.path), help="gets site/ and nginx.conf")
        add("--base-url", metavar="URL", help="the new address; without it, the old one stays")
        add("--site", metavar="HOST", help="the site to publish, if the mirror holds several")
    elif command == "markdown":
        add("dest", metavar="DEST", type=_typed(values.path), help="a folder, or one file: NAME.md")
    elif command == "pack":
        add("file", metavar="FILE", type=_typed(values.path), help="its ending chooses its format")
        add("--warc", metavar="FILE", type=_typed(values.path), help="for a .wacz (the last used)")
    elif command == "search":
        add("words", nargs="*", metavar="WORDS")
        add_count("--limit", "N", 10, "most results")
    elif command == "inject":
        parser.usage = "spider inject DIR FILE [options]"
        add("file", metavar="FILE", help="a list of seeds")
    elif command == "generate":
        parser.usage = "spider generate DIR [--top N] [--parts K] [options]"
        add_count("--top", "N", 50_000, "most URLs")
        add_count("--parts", "K", 1, "most segments")
        add_count("--host-top", "N", 1000, "most of one host")
        read = _typed(values.positive_duration)
        add("--lease", type=read, default=86_400.0, metavar="S", help="time they are held (1day)")
    elif command == "merge":
        add("segments", nargs="+", metavar="SEGMENT")
    if command in ("fetch", "merge"):
        _add_options(parser, "quiet")


def add_settings(command: str, parser: argparse.ArgumentParser) -> None:
    """Add a flag for each row of the table of options, the common ones first."""
    options = dict(OPTIONS)
    if command == "update":
        del options["out"]  # Its DIR names the folder.

    common = parser.add_argument_group("Common options")
    for name in COMMON:
        if name in options:
            _add_option(common, options.pop(name))
    groups = {}
    for option in options.values():
        if option.group not in groups:
            groups[option.group] = parser.add_argument_group(option.group)
        _add_option(groups[option.group], option)

    by_default = "" if command == "update" else " (./spider.conf, if there is one)"
    groups[SITE].add_argument("--config", metavar="FILE", help=f"a file of settings{by_default}")
    if command == "crawl":
        groups[SITE].add_argument(
            "--or-demo", action="store_true", help="run the demo if no seed is named"
        )


def _add_options(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        _add_option(parser, OPTIONS[name])


def _add_option(group: "argparse._ActionsContainer", option: Option) -> None:
    common: dict[str, Any] = {"dest": option.name, "default": argparse.SUPPRESS}
    flags = [*SHORT_FLAGS.get(option.name, ()), option.flag]
    if option.placeholder:
        help = f"{option.help} ({option.default})" if option.default else option.help
        action = "append" if option.repeats else "store"
        group.add_argument(
            *flags,
            action=action,
            type=_typed(option.parse),
            metavar=option.placeholder,
            help=help,
            **common,
        )
    else:
        group.add_argument(*flags, action="store_true", help=option.help, **common)
        # So that a flag can also turn off what the file turns on.
        opposite = (
            f"--{option.flag[5:]}" if option.flag.startswith("--no-") else f"--no-{option.flag[2:]}"
        )
        group.add_argument(opposite, action="store_false", help=argparse.SUPPRESS, **common)


def _typed(read: Callable[[str], Any]) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            return read(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert
