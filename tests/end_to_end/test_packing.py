"""spider pack: a zip, a WACZ and a ZIM."""

import hashlib
import io
import json
import os
import random
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from resource import RLIMIT_FSIZE, setrlimit

import pytest
from libzim.reader import Archive
from libzim.search import Query, Searcher
from PIL import Image
from warcio.archiveiterator import ArchiveIterator

import spider
from spider.publish.pack import _scratch_in
from spider.publish.wacz import _surt_of
from tests.support.mirrors import die, files, run
from tests.support.web import Reply, handbook, notice, page, redirect

ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1 1">
<path d="M0 0h1v1H0" fill="red"/></svg>"""
SITE = {
    "/": "<html lang=de-AT><title>Der Zoo</title><link rel=icon href=i.svg>"
    "<a href=caf%C3%A9>a</a><a href=old>b</a>",
    "/i.svg": ICON,
    "/old": redirect("/caf%C3%A9"),
    "/caf%C3%A9": Reply(
        "<title>Café</title><p>Bären".encode("latin-1"), type="text/html; charset=latin1"
    ),
}


def pack(out, name, **options):
    with spider.Mirror(out) as mirror:
        return mirror.pack(name, **options)


def test_a_zip_holds_the_mirror_and_nothing_else(serve, crawl, out):
    crawl(serve(SITE))
    mirrored = files(out)
    (out / "private notes.txt").write_text("mine")
    assert run("pack", out, "The Zoo.ZIP").returncode == 0
    shutil.unpack_archive("The Zoo.ZIP", "unpacked", "zip")
    assert files("unpacked") == {f"The Zoo/{name}": data for name, data in mirrored.items()}


def test_names_that_windows_refuses_give_a_warning(serve, crawl, out):
    crawl(serve({"/": page("a:b.txt".replace(":", "%3A")), "/a%3Ab.txt": "x"}), names="native")
    assert [warning.cause for warning in pack(out, "a.zip").warnings] == ["unportable"]


@pytest.mark.parametrize("name", ["a.zip", "a.wacz", "a.zim"])
def test_no_file_holds_credentials(serve, crawl, out, name):
    site = serve({"/": Reply("<p>home", headers={"Set-Cookie": "id=s3cret"})})
    crawl(site.url().replace("//", "//ann:s3cret@"), header="X-Key: s3cret", warc="a.warc")
    assert pack(out, name).warnings[0].cause == "logged_in"
    if name == "a.zim":
        zim = Archive(name)
        entries = (zim._get_entry_by_id(n) for n in range(zim.all_entry_count))
        held = b"".join(bytes(entry.get_item().content) for entry in entries)
    else:
        with zipfile.ZipFile(name) as archive:
            held = b"".join(map(archive.read, archive.namelist()))
    assert (b"<p>home" in held, b"s3cret" in held, b"YW5uOnMzY3JldA" in held) == (
        True,
        False,
        False,
    )


@pytest.mark.parametrize("name", ["a.zip", "a.zim"])
def test_a_failure_leaves_the_old_file(serve, crawl, out, name):
    site = serve(SITE)
    crawl(site)
    Path(name).write_text("old")
    (out / site.folder / "i.svg").unlink()
    done = run("pack", out, name)
    assert (done.returncode, "i.svg is missing" in done.stderr) == (1, True)
    assert (Path(name).read_text(), sorted(map(str, Path().iterdir()))) == ("old", [name, "out"])


@pytest.mark.parametrize("name", ["a.zip", "a.zim"])
def test_a_write_that_fails_ends_the_pack_and_leaves_nothing(serve, crawl, out, name):
    def limit_files():
        setrlimit(RLIMIT_FSIZE, (2_000_000, 2_000_000))

    crawl(serve({"/": page("/a.bin"), "/a.bin": random.Random(1).randbytes(6_000_000)}))
    done = run("pack", out, name, preexec_fn=limit_files)
    assert (done.returncode, "File too large" in done.stderr, os.listdir()) == (1, True, ["out"])


def test_a_zim_writer_that_spins_on_a_full_disk_is_ended(serve, crawl, out, monkeypatch):
    def spinning(command, **options):
        Path(command[-1].replace(".json", ".probe")).symlink_to("/dev/full")
        writers.append(popen([sys.executable, "-c", "while True: pass"], **options))
        return writers[-1]

    crawl(serve(SITE))
    popen, writers = subprocess.Popen, []
    monkeypatch.setattr(subprocess, "Popen", spinning)
    with pytest.raises(spider.SpiderError, match="No space left"):
        pack(out, "a.zim")
    assert (writers[0].returncode, os.listdir()) == (-9, ["out"])


def test_the_next_pack_removes_the_draft_of_a_killed_one_but_not_of_a_running_one(
    serve, crawl, out
):
    crawl(serve(SITE))
    with _scratch_in(".") as running:
        assert die(1, "pack", out, Path("a.zip").resolve())
        assert len(list(Path().glob(".spider-pack-*"))) == 2
        pack(out, "a.zip")
        assert list(Path().glob(".spider-pack-*")) == [Path(Path(running).name)]


def test_a_zim_has_its_title_icon_and_search(serve, crawl, out):
    site = serve(SITE)
    crawl(site)
    pack(out, "zoo.zim")
    zim = Archive("zoo.zim")
    assert [zim.get_metadata(name) for name in ("Title", "Language")] == [b"Der Zoo", b"deu"]
    icon = Image.open(io.BytesIO(zim.get_illustration_item(48).content))
    assert (icon.size, icon.getpixel((24, 24))) == ((48, 48), (255, 0, 0, 255))
    assert zim.main_entry.get_item().path == f"{site.folder}/index.html"
    found = Searcher(zim).search(Query().set_query("Bären")).getResults(0, 5)
    assert (list(found), zim.check()) == ([f"{site.folder}/café.html"], True)


@pytest.mark.parametrize("warc", ["out/a.warc", "out/a.warc.gz"])
def test_a_wacz_shows_what_the_mirror_shows(serve, crawl, out, warc):
    site = serve(routes := handbook() | {"/topic-1": redirect("/topic-2")})
    crawl(site, warc=warc)
    site.routes = {"*": notice}
    assert crawl(site, warc=warc).held_back
    pack(shutil.move(out, "moved"), "a.wacz")
    with zipfile.ZipFile("a.wacz") as archive:
        for resource in (resources := json.loads(archive.read("datapackage.json"))["resources"]):
            assert (
                resource["hash"]
                == f"sha256:{hashlib.sha256(archive.read(resource['path'])).hexdigest()}"
            )
        assert all(entry.extra and not entry.compress_type for entry in archive.infolist())
        data, index, pages = (archive.read(resource["path"]) for resource in resources)
    assert json.loads(pages.splitlines()[1])["title"] == "Home"
    replayed = {}
    for line in (lines := index.decode().splitlines()):
        fields = json.loads(line.split(" ", 2)[2])
        record = next(ArchiveIterator(io.BytesIO(data[fields["offset"] :][: fields["length"]])))
        replayed[fields["url"]] = record.http_headers["Location"] or record.content_stream().read()
    assert (lines, resources[1]["path"]) == (sorted(lines), "indexes/index.cdx")
    assert replayed.pop(site.url("/topic-1")) == "/topic-2"
    for path in routes.keys() - {"/topic-1", "/logo.png"}:
        assert replayed[site.url(path)].decode() == routes[path]


def test_without_a_warc_the_message_says_how_to_get_one(serve, crawl, out):
    crawl(serve(SITE))
    done = run("pack", out, "a.wacz")
    assert (done.returncode, Path("a.wacz").exists()) == (2, False)
    assert run(*done.stderr.split("`")[1].split()[1:]).returncode == 0
    assert pack(out, "a.wacz").warnings == []
    assert "must end in" in run("pack", out, "a.tar").stderr


def test_it_does_not_replace_a_file_of_the_mirror(serve, crawl, out):
    crawl(site := serve({"/": page("a.zip"), "/a.zip": Reply("PK", type="application/zip")}))
    file = out / site.folder / "a.zip"
    assert (run("pack", out, file).returncode, file.read_text()) == (2, "PK")


def test_a_warc_of_another_program_may_hold_a_cookie(serve, crawl, out):
    crawl(serve({"/": Reply("<p>home", headers={"Not-Secret": "id=1"})}), warc="a.warc")
    Path("b.warc").write_bytes(Path("a.warc").read_bytes().replace(b"Not-Secret", b"Set-Cookie"))
    done = run("pack", out, "a.wacz", "--warc", "b.warc")
    assert ("holds cookies" in done.stderr, Path("a.wacz").exists()) == (True, False)


@pytest.mark.parametrize("warc", ["a.warc", "a.warc.gz"])
def test_a_warc_that_was_cut_short_gives_a_warning(serve, crawl, out, warc):
    crawl(serve({"/": page("a.bin"), "/a.bin": random.Random(1).randbytes(99_000)}), warc=warc)
    Path(warc).write_bytes(Path(warc).read_bytes()[:-50_000])
    assert [warning.cause for warning in pack(out, "a.wacz").warnings] == ["not_archived"]


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://www.example.org/", "org,example)/"),
        ("https://example.org/Docs/?b=2&a=1", "org,example)/docs?a=1&b=2"),
        ("http://example.org:81/a//caf%C3%A9%3A%20b?", "org,example:81)/a/caf%c3%a9:%20b"),
        ("http://127.0.0.1/x?a-b=1&a=%2F", "1,0,0,127)/x?a=/&a-b=1"),
    ],
)
def test_a_wacz_has_the_keys_that_pywb_looks_for(url, key):
    assert _surt_of(url) == key
