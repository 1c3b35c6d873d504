"""Nothing that is handed on opens the live site."""

import gzip
import io
import shlex
import zipfile
from pathlib import Path
from urllib.parse import quote

import pytest
from libzim.reader import Archive
from warcio.archiveiterator import ArchiveIterator

import spider
from tests.support.club import SESSION, Club, cookie_file
from tests.support.mirrors import files, holders_of, run
from tests.support.web import Reply, page, prose, redirect

FEED = "9c1185a5c5e9fc54612808977ee8f548b2258d31"
CALENDAR, API, FORM = "Qm4x9TzL2vB7nK1pW8cY", "Zr81kQ0aLm55Xw3e", "e1f09b7c2d"
COMMIT, CACHE = "89e6c98d92887913cadf06b2adb97f26cde4849b", "3f786850e387550fdab8"
MAPS, PASSWORD = "AIzaSyD4x9TzL2vB7nK1pW8c", "plum tree&77"
PUBLIC = f'<link rel=stylesheet href="/s.css?v={CACHE}"><script>map({{key: "{MAPS}"}})</script>'
MEMBERS = f"""{PUBLIC}<link rel=alternate type=application/atom+xml href="/news.atom?key={FEED}">
    <a href="/calendar/{CALENDAR}.ics">Dates</a> <a href=/go>Go</a> Fixed in {COMMIT}.
    <p>Your API key: <code>{API}</code><input type=hidden value="{FORM}" name=_wpnonce>
    <script>app = {{"who": "{SESSION}", "back": "%3D{SESSION}", "pw": "{PASSWORD}"}}</script>"""


def contents(name):
    """Every name and every body."""
    if name == "public":
        return [each for path, data in files(name).items() for each in (path.encode(), data)]
    if name.endswith(".zim"):
        zim = Archive(name)
        items = (zim._get_entry_by_id(n).get_item() for n in range(zim.all_entry_count))
        return [each for item in items for each in (item.path.encode(), bytes(item.content))]
    with zipfile.ZipFile(name) as archive:
        members = {path: archive.read(path) for path in archive.namelist()}
    records = ArchiveIterator(
        io.BytesIO(members.get("archive/data.warc", b"")), check_digests="raise"
    )
    bodies = [record.content_stream().read() for record in records]
    return [*map(str.encode, members), *members.values(), *bodies]


def hand_on(out, name):
    with spider.Mirror(out) as mirror:
        return mirror.publish(name) if name == "public" else mirror.pack(name)


@pytest.fixture
def club(serve):
    club = Club(MEMBERS)
    feed = gzip.compress(f"<feed><id>?key={FEED}</id></feed>".encode())
    club.private = {
        f"/news.atom?key={FEED}": Reply(feed, 200, {"Content-Encoding": "gzip"}, "text/xml"),
        f"/calendar/{CALENDAR}.ics": Reply("BEGIN:VCALENDAR", type="text/calendar"),
        "/go": redirect(f"/news.atom?key={FEED}"),
    }
    visitor = lambda request: "cookie" not in request.headers  # noqa: E731
    home = lambda request: page(text=PUBLIC) if visitor(request) else club(request)  # noqa: E731
    club.site = serve({"*": club, "/": home, f"/s.css?v={CACHE}": "p {}"})
    club.seed = club.site.url().replace("//", f"//member:{quote(PASSWORD)}@")
    return club


@pytest.mark.parametrize("name", ["public", "a.zip", "a.wacz", "a.zim"])
def test_keys_are_taken_out_of_bodies_names_and_rules_and_hashes_stay(club, crawl, out, name):
    crawl(club.seed, cookies=cookie_file(Path("jar")), warc="a.warc")
    mirrored = files(out)
    [warning] = [each for each in hand_on(out, name).warnings if each.cause == "secrets"]
    held = b"\n".join(contents(name)).decode("latin-1")
    secrets = (FEED, CALENDAR, API, FORM, SESSION, PASSWORD)
    assert [each for each in secrets if each in held or each in warning] == []
    assert [each for each in (COMMIT, CACHE, MAPS, "BEGIN:VCALENDAR") if each not in held] == []
    assert ("the cookie sid" in warning, files(out)) == (True, mirrored)


def test_publish_prints_no_token(serve, crawl, out):
    home = f"<a href=/?do=logout&amp;sectok={FORM}>Log out</a>"
    crawl(serve({"/": home}), header="Cookie: sid=" + SESSION)
    done = run("publish", out, "public")
    assert ("do=logout" in done.stderr, FORM in done.stderr) == (True, False)


def test_links_still_lead_to_their_files_and_a_second_publish_changes_nothing(
    club, crawl, out, tab
):
    crawl(club.seed, cookies=cookie_file(Path("jar")))
    hand_on(out, "a.zip")
    zipfile.ZipFile("a.zip").extractall()
    tab.goto(Path("a", club.site.folder, "index.html").resolve().as_uri())
    target = tab.evaluate("decodeURIComponent(new URL(document.links[0].href).pathname)")
    assert Path(target).read_text() == "BEGIN:VCALENDAR"
    assert [hand_on(out, "public").written > 0 for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    "seed", [f"/?access_token={FEED}", f"/s/{CALENDAR}/", f"/?{'x' * 90}&k={FEED}"]
)
@pytest.mark.parametrize("name", ["public", "a.zip"])
def test_the_key_of_a_private_link_is_not_handed_on(serve, crawl, out, seed, name):
    site = serve({"*": page("one.html", text=prose("album")), "/robots.txt": ""})
    crawl(site.url(seed))
    hand_on(out, name)
    held = b"\n".join(contents(name)).decode()
    assert prose("album") in held
    assert (FEED[:12] in held, CALENDAR in held) == (False, False)


def test_a_session_that_has_been_replaced_is_taken_out_too(club, crawl, out):
    crawl(club.seed, cookies=cookie_file(Path("jar")))
    club.sessions.add("4e07408562bedb8b")
    spider.update(out, cookies=cookie_file(Path("jar"), "4e07408562bedb8b"))
    hand_on(out, "public")
    assert holders_of("public", SESSION) == []


@pytest.mark.parametrize("name", ["public", "a.zip"])
def test_a_secret_in_a_file_that_cannot_be_changed_is_refused_by_name(club, crawl, out, name):
    with zipfile.ZipFile(sheet := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("links.xml", f"/news.atom?key={FEED} " * 9)
    club.private["/minutes.html"] = page(f"/{FEED}/sheet.xlsx")
    club.private[f"/{FEED}/sheet.xlsx"] = Reply(sheet.getvalue(), type="application/zip")
    crawl(club.seed, cookies=cookie_file(Path("jar")))
    with pytest.raises(spider.SpiderError, match=r"sheet.xlsx holds a secret \(key\)") as error:
        hand_on(out, name)
    assert not Path(name).exists()
    run(*shlex.split(str(error.value).split("`")[1])[1:])
    hand_on(out, name)
    assert Path(name).exists()


def test_a_mirror_without_a_login_goes_as_it_is(serve, crawl, out):
    crawl(serve({"/": Reply(MEMBERS, headers={"Set-Cookie": f"visitor={SESSION}"})}))
    assert hand_on(out, "a.zip").warnings == []
    assert MEMBERS.splitlines()[-1].encode() in b"".join(contents("a.zip"))


def test_the_report_the_log_and_the_trace_show_no_secret(club, out):
    seed = f"{club.seed}minutes.html?token={API}"
    options = ["--cookies", cookie_file(Path("jar")), "--trace", "t/trace.json", "--verbose"]
    run(club.seed, seed, "--out", out, *options)
    run("report", out)
    for name in ("report.html", "crawl.log"):
        (out / ".spider" / name).rename(f"t/{name}")
    assert len(holders_of("t", "news.atom", "minutes.html")) == 4
    assert holders_of("t", FEED, CALENDAR, API, SESSION) == []


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
def test_a_secret_is_taken_out_of_text_in_utf16(serve, crawl, out, codec):
    text = Reply(f"Use {API}".encode(codec), type=f"text/plain; charset={codec}")
    crawl(site := serve({"/": page("/a.txt"), "/a.txt": text}), header=f"X-Token: {API}")
    hand_on(out, "a.zip")
    packed = zipfile.ZipFile("a.zip").read(f"a/{site.folder}/a.txt").decode(codec)
    assert (packed[:4], len(packed), API in packed) == ("Use ", 4 + len(API), False)


def test_the_front_door_of_a_zim_holds_no_secret(serve, out):
    site = serve({"/a/": f"<title>For {API}</title>a", "/b/": "b"})
    spider.crawl([site.url("/a/"), site.url("/b/")], out=out, header=f"X-Token: {API}")
    hand_on(out, "a.zim")
    assert API.encode() not in b"\n".join(contents("a.zim"))


def test_a_member_that_cannot_be_read_hides_no_later_one(serve, crawl, out):
    with zipfile.ZipFile(both := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("locked", "text")
        archive.writestr("open", f"Use {API}. " * 9)
        archive.infolist()[0].flag_bits |= 1  # It says that it is encrypted.
    download = Reply(both.getvalue(), type="application/zip")
    crawl(serve({"/": page("/a.zip"), "/a.zip": download}), header=f"X-Token: {API}")
    with pytest.raises(spider.SpiderError, match="holds a secret"):
        hand_on(out, "b.zip")
