"""Help, shell completion and the man page, as a user meets them."""

import os
import re
import select
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from spider.cli.parser import COMMANDS
from spider.config.options import OPTIONS
from tests.support.mirrors import run

# What is typed before Tab, and the line after it.
COMPLETED = {
    "spider pub": "spider publish",
    "spider crawl --external-": "spider crawl --external-assets",
    "spider example.org --external-": "spider example.org --external-assets",
    "spider example.org --quiet --cookies coo": "spider example.org --quiet --cookies cookies.txt",
    "spider --external-": "spider --external-assets",
    "spider --vers": "spider --version",
    "spider crawl --names na": "spider crawl --names native",
    "spider update mir": "spider update mirror/",
    "spider update mirror --pru": "spider update mirror --prune",
    "spider resume mirror --pru": "spider resume mirror --prune",
    "spider serve mirror --rec": "spider serve mirror --record",
    "spider serve mirror --pru": "spider serve mirror --pru",
    "spider search mirror --js": "spider search mirror --json",
    "spider completion z": "spider completion zsh",
}
# How to start each shell without the user's settings, and make Ctrl-T print and clear the line.
SHELLS = {
    "bash": (
        ["--norc", "--noprofile"],
        r"""bind -x '"\C-t": printf "<<%s>>\n" "$READLINE_LINE"; READLINE_LINE='""",
    ),
    "zsh": (
        ["--no-rcs"],
        "autoload compinit; compinit -D -u; bindkey -e; "
        """show() { printf "<<%s>>\\n" "$BUFFER"; BUFFER= }; zle -N show; bindkey '^T' show""",
    ),
}


def program(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


@contextmanager
def terminal(command):
    """Gives a function that types keys, and returns what is next printed between << and >>."""
    ours, theirs = os.openpty()
    environment = {"PATH": os.environ["PATH"], "HOME": os.getcwd(), "TERM": "dumb"}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    shell = subprocess.Popen(command, env=environment, start_new_session=True, **streams)

    def press(keys):
        os.write(ours, keys.encode())
        screen = ""
        while not (shown := re.search(r"<<([^%]*?)>>", screen)):
            assert select.select([ours], [], [], 20)[0], screen
            screen += os.read(ours, 4096).decode()
        return shown[1].strip()

    try:
        yield press
    finally:
        shell.kill()
        shell.wait()
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_and_values(shell):
    flags, setup = SHELLS[shell]
    command = [program(shell), *flags]
    Path("mirror").mkdir()
    Path("mirror.txt").touch()
    Path("cookies.txt").touch()
    Path("script").write_text(run("completion", shell).stdout)
    with terminal(command) as press:
        press(f'{setup}; eval "$(cat script)"\n\x14')
        assert {typed: press(f"{typed}\t\x14") for typed in COMPLETED} == COMPLETED


def test_completion_names_the_shells_that_it_knows():
    done = run("completion", "fish")
    assert (done.returncode, done.stdout) == (2, "")
    assert "zsh" in done.stderr


def test_the_man_page_names_every_option_and_command():
    done = subprocess.run(
        [program("man"), "--warnings", "--no-hyphenation", "-l", "-"],
        input=run("man").stdout,
        capture_output=True,
        text=True,
        env=os.environ | {"MANWIDTH": "100", "LC_ALL": "C"},
    )
    assert (done.returncode, done.stderr) == (0, "")
    text = " ".join(done.stdout.split())
    for option in OPTIONS.values():
        entry = " ".join([option.flag, *option.placeholder.split(), option.help])
        assert entry in text
    for command, purpose in COMMANDS.items():
        assert re.search(rf"spider {command}( \(\w+\))? {re.escape(purpose)}", text)
    assert "--base-url URL" in text
    assert "130 interrupted" in text


def test_help_lists_the_common_options_first_and_every_option_once():
    listed = re.findall(r"^  (?:-\w(?: \w+)?, )?(--[\w-]+)", run("crawl", "--help").stdout, re.M)
    assert listed[:2] == ["--help", "--out"]
    assert {"--accept", "--browser", "--cookies", "--delay"} <= set(listed[:15])
    flags = [option.flag for option in OPTIONS.values()]
    assert sorted(listed) == sorted([*flags, "--help", "--config", "--or-demo"])


def test_help_does_not_load_the_libraries_for_completion_and_the_man_page():
    command = [sys.executable, "-X", "importtime", "-m", "spider", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "spider.cli.parser" in imports
    assert not re.search("shtab|argparse_manpage", imports)
