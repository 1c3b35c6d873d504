"""`spider login`."""

import os
import sys
from argparse import Namespace
from getpass import getpass

from spider.cli.parser import flags_of
from spider.config.load import load_settings
from spider.config.options import PASSWORD_VARIABLE
from spider.errors import UsageError
from spider.fetch.monitor import Monitor
from spider.logging_in.logging_in import check_means, log_in, settings_for_login
from spider.wording import printable, tell


class _Teller(Monitor):
    def say(self, message: str) -> None:
        tell(message)


def login(arguments: Namespace) -> int:
    flags, user = flags_of(arguments), arguments.user or ""
    settings = settings_for_login(load_settings(flags, None, tell), flags)
    check_means(settings, has_user=bool(user))  # before anyone types a password in vain
    result = log_in(settings, _Teller(), user, _password_of(user) if user else "")
    tell(
        f"The login works: {result.page} is another page with it than without.",
        f"To crawl with it, run: {result.command}",
    )
    return 0


def _password_of(user: str) -> str:
    password = os.environ.get(PASSWORD_VARIABLE)
    if not password and sys.stdin.isatty():
        try:
            password = getpass(f"Password for {printable(user)}: ")
        except EOFError:
            password = ""
    if not password:
        raise UsageError(
            f"no password was given: type it at a terminal, or set {PASSWORD_VARIABLE}"
        )
    return password
