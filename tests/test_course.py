"""The lessons print what their page shows, the answers work, and the tour quotes the real code."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.generated import ROOT
from tests.support.mirrors import files

LESSONS = (ROOT / "docs/lessons/README.md").read_text()
TOUR = (ROOT / "docs/tour.md").read_text()
TRANSCRIPTS = dict(re.findall(r"```console\n\$ \S+ (\S+)\n(.*?)```", LESSONS, re.S))


def diffs_in(text):
    return re.findall(r"```diff\n(.*?)```", text, re.S)


def apply(diff):
    """Edit the files under the current folder as a reader would. Returns the last one's path."""
    for part in re.split(r"^--- ", diff, flags=re.M)[1:]:
        name, hunks = part.split("\n", 1)
        for hunk in hunks.split("@@\n"):
            lines = hunk.splitlines(keepends=True)
            old = "".join(line[1:] for line in lines if line[0] != "+")
            new = "".join(line[1:] for line in lines if line[0] != "-")
            text = Path(name).read_text()
            assert text.count(f"\n{old}") == 1, f"{name} should have this once:\n{old}"
            Path(name).write_text(text.replace(f"\n{old}", f"\n{new}"))
    return name


def output_of(*arguments):
    """A copy of spider in the current folder comes before the installed one."""
    environment = os.environ | {"PYTHONPATH": os.getcwd()}
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, check=True, env=environment
    )
    return done.stdout + re.sub(r"(?m)^saved +http.*\n", "", done.stderr)


def without_times(text):
    return re.sub(r"\d+\.\d+ s", "some time", text)


@pytest.fixture
def lessons():
    shutil.copytree(ROOT / "docs/lessons", "docs/lessons", ignore=lambda *_: ["__pycache__"])
    shutil.copytree(ROOT / "spider", "spider", ignore=lambda *_: ["__pycache__"])


@pytest.mark.parametrize(
    "lesson", sorted({path.name for path in (ROOT / "docs/lessons").glob("*.py")} - {"common.py"})
)
def test_a_lesson_prints_what_its_page_shows(lesson):
    path = f"docs/lessons/{lesson}"
    assert without_times(output_of(ROOT / path)) == without_times(TRANSCRIPTS[path])


@pytest.mark.parametrize("answer", diffs_in(LESSONS), ids=range(len(diffs_in(LESSONS))))
def test_an_answer_does_what_it_says(lessons, answer):
    edited = apply(answer)
    explanation = LESSONS.partition(answer)[0].rpartition("<details>")[2]
    [count] = re.findall(r"`fetched (\d+)`", explanation) or [21]
    program = "docs/lessons/with_core.py" if edited.startswith("spider/") else edited
    assert f"fetched {count} in" in output_of(program.replace("common", "with_pool"))


def test_the_processor_time_counts_the_workers(lessons):
    apply(next(diff for diff in diffs_in(LESSONS) if "compute(0.05)" in diff))
    used = re.search(r"with (\S+) s of processor", output_of("docs/lessons/with_pool.py"))[1]
    assert float(used) >= 21 * 0.05


@pytest.mark.parametrize(
    "lesson", ["with_threads", "with_pool", "with_callbacks", "thread_per_socket"]
)
def test_one_ctrl_c_ends_a_lesson_that_hangs(lessons, lesson):
    common = Path("docs/lessons/common.py")
    hang = "    print('stuck', flush=True)\n    time.sleep(1000)\n"
    common.write_text(common.read_text().replace("    head, _", f"{hang}    head, _"))
    with subprocess.Popen(
        [sys.executable, f"docs/lessons/{lesson}.py"],
        stdout=subprocess.PIPE,
        # A shell starts its background jobs with the signal ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stdout.readline() == b"stuck\n"
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == -signal.SIGINT
        finally:
            process.kill()


@pytest.mark.parametrize("page", [LESSONS, TOUR], ids=["lessons", "tour"])
def test_each_excerpt_quotes_the_source(page):
    def unindented(text):
        return "".join(f"\n{line.strip()}" for line in text.splitlines() if line.strip()) + "\n"

    excerpts = re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.S)
    assert len(excerpts) == page.count("```python") > 0
    for name, excerpt in excerpts:
        rest = unindented((ROOT / name).read_text())
        for piece in re.split(r"^ *\.\.\.\n", excerpt, flags=re.M):
            _, found, after = rest.partition(unindented(piece))
            assert found, f"{name} no longer has:\n{piece}"
            rest = f"\n{after}"


def test_the_tour_links_each_name_to_its_file():
    targets = dict(re.findall(r"^\[`(.*)`\]: (.*)", TOUR, re.M))
    names = re.findall(r"(.?)`([A-Z][a-z]\w+)\.(\w+)`", TOUR)
    assert names
    for before, owner, method in names:
        source = (ROOT / "docs" / targets[f"{owner}.{method}"]).read_text()
        assert before == "["
        assert re.search(rf"^class {owner}\b.*^    def {method}\(", source, re.M | re.S)


def test_the_worked_change_works(lessons):
    for diff in diffs_in(TOUR):
        apply(diff)
    command = re.search(r"^\.venv/bin/spider (demo .*) --out", TOUR, re.M)[1]
    said = output_of("-m", "spider", *command.split(), "--out", "short")
    assert "stopped at --stop-after; run it again for more" in said
    assert len(files("short")) < 21
