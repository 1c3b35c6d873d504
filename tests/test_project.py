"""The docs say what is so, and the folders keep their places."""

import ast
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import spider
from spider.config.load import read_config
from spider.config.options import OPTIONS, Settings
from spider.db import schema
from spider.demo import serving
from tests.support.generated import FILES, ROOT
from tests.support.mirrors import files, run

SOURCES = {path: ast.parse(path.read_text()) for path in (ROOT / "spider").rglob("*.py")}
PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
LAYERS = [
    {"__init__", "__main__", "cli", "api", "launch", "demo"},
    {"verify", "logging_in"},
    {"browser", "publish"},
    {"rounds", "views"},
    *({name} for name in ("crawler", "account", "fetch", "mirror", "db", "frontier", "policy")),
    *({name} for name in ("config", "content", "core", "engine")),
    {"errors", "wording", "cores", "zstd", "__version__"},
]


def python(*arguments):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, check=True
    ).stdout


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.M)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", FILES)
def test_generated_files_are_current(name):
    assert (ROOT / name).read_text() == FILES[name](), "run python -m tests.support.generated"


def test_spider_conf_shows_the_defaults():
    text, shown = re.subn(r"^# (?=\w+ =)", "", FILES["spider.conf"](), flags=re.M)
    Path("uncommented").write_text(text)
    assert (Settings(**read_config("uncommented")), shown) == (Settings(), len(OPTIONS))


def test_links_and_names_in_the_docs_exist():
    methods = {
        f"{node.name}.{member.name if isinstance(member, ast.FunctionDef) else member.target.id}"
        for tree in SOURCES.values()
        for node in tree.body
        if isinstance(node, ast.ClassDef)
        for member in node.body
        if isinstance(member, ast.FunctionDef | ast.AnnAssign)
    }
    named = set()
    for page in PAGES:
        named |= set(re.findall(r"`([A-Z][a-z]\w+\.\w+)`", text := page.read_text()))
        for target, _, heading in (
            link.partition("#") for link in re.findall(r"\]\((.*?)\)", text)
        ):
            target = target or page.name
            assert (page.parent / target).exists(), f"{page.name}: {target}"
            assert not heading or heading in anchors_in(page.parent / target), heading
    assert len(named) > 20
    assert named <= methods


def test_the_api_examples_run():
    printed = []
    with serving() as url:
        for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.S):
            if name := re.match(r"# (\w+\.py)", code):
                Path(name[1]).write_text(code)
            else:
                printed.append(python("-c", code.replace("https://example.org/", url)))
    crawled, searched, tidied = printed
    assert "21 files; open site/index.html" in crawled
    assert "Orb webs" in searched
    assert (tidied.count("saved"), "silk" in tidied) == (8, False)


def test_imports_point_one_way():
    def layer(name):
        return next(n for n, names in enumerate(LAYERS) if name in names)

    for path, tree in SOURCES.items():
        here = path.relative_to(ROOT / "spider").parts[0].removesuffix(".py")
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("spider"):
                there = [*node.module.split("."), node.names[0].name][1]
                assert there == here or layer(there) > layer(here) or layer(here) == 0, (
                    f"{path}: {there}"
                )


@pytest.mark.parametrize(
    ("room", "unknown"),
    [
        ("account", r"socket|threading|spider\.(?:engine|fetch|mirror\.(?!names))"),
        ("fetch", r"spider\.db"),
        ("frontier", r"time|os|socket|spider\.content\.(?!links|types|urls)"),
        ("policy", r"time|os|socket|threading"),
        ("content", r"os|socket"),
        ("mirror", r"socket|spider\.engine"),
    ],
)
def test_each_room_knows_only_its_own_business(room, unknown):
    imported = {
        getattr(node, "module", None) or node.names[0].name
        for path, tree in SOURCES.items()
        if path.parent.name == room
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
    }
    assert imported
    assert [name for name in imported if re.match(rf"(?:{unknown})\b", name)] == []


def test_only_what_puts_a_run_together_takes_all_its_settings_or_its_workspace():
    def takers_of(name):
        return {
            str(path.relative_to(ROOT / "spider").with_suffix(""))
            for path, tree in SOURCES.items()
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom) and node.module.startswith("spider")
            if name in (alias.name for alias in node.names)
        }

    rooms = {taker.partition("/")[0] for taker in takers_of("Settings") - {"fetch/options"}}
    assert rooms == {"api", "launch", "cli", "config", "crawler", "rounds", "verify", "logging_in"}
    assert takers_of("Workspace") == {
        "crawler/run",
        "crawler/login_check",
        "rounds/generate",
        "verify/live",
    }


def test_all_sql_is_in_the_db_folder():
    speaks_sql = re.compile(r"sqlite3|db\.(?:run|run_many|rows|value)\(")
    folders = {
        path.relative_to(ROOT / "spider").parts[0]
        for path in SOURCES
        if speaks_sql.search(path.read_text())
    }
    assert folders == {"db"}


def test_a_plain_crawl_loads_no_more_than_it_needs(serve):
    code = "import sys; from spider.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    loaded = set(python("-c", code, serve({"/": "ok"}).url()).split())
    assert "spider.engine.loop" in loaded
    assert not loaded & {
        "dask",
        "asyncio",
        "concurrent.futures",
        "http.client",
        "spider.rounds",
        "spider.views",
        "rich",
        "dns",
    }


def originals_in(folder):
    with spider.Mirror(folder) as mirror:
        return {record.url: mirror.read(record.url) for record in mirror.urls() if record.path}


@pytest.mark.parametrize(
    "sample", sorted((ROOT / "tests/formats").glob("*.tar.xz")), ids=lambda path: path.name
)
def test_what_each_format_version_stored_still_opens(sample):
    """A sample holds a part of the demo site in `mirror/`, and a fetched segment of more."""
    subprocess.run(["tar", "-xf", sample], check=True)
    before, stored = files("mirror"), Path("mirror/.spider/crawl.db").read_bytes()
    assert run("check", "mirror").returncode == 0
    originals = originals_in("mirror")
    assert (len(originals), None in originals.values()) == (9, False)
    assert Path("mirror/.spider/crawl.db").read_bytes() == stored
    assert run("merge", "mirror", "segment").returncode == 0
    assert (len(before), len(files("mirror")), run("check", "mirror").returncode) == (10, 18, 0)
    assert "Orb webs" in run("search", "mirror", "spiral").stdout
    with closing(sqlite3.connect("mirror/.spider/crawl.db")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (schema.VERSION,)
    assert originals_in("mirror").items() > originals.items()

    with serving() as proxy:
        assert spider.update("mirror", proxy=proxy, refresh=True).saved == 21
    spider.undo("mirror", to=1)
    assert (files("mirror").keys(), originals_in("mirror")) == (before.keys(), originals)
    assert run("check", "mirror").returncode == 0
