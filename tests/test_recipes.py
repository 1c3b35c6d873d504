"""Runs the commands of docs/recipes.md in a shell, and checks what each recipe promises."""

import base64
import http.client
import os
import re
import shlex
import signal
import ssl
import subprocess
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
import trustme

import spider
from tests.support.generated import ROOT
from tests.support.mirrors import COMMAND, files, followed, record, saved
from tests.support.web import Reply, handbook, notice, page, prose, redirect


def read_recipes():
    """Gives the code blocks under each heading."""
    recipes = {}
    for section in (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]:
        heading, _, text = section.partition("\n")
        recipes[heading] = re.findall(r"^```\w*\n(.*?)^```", text, re.S | re.M)
    return recipes


RECIPES = read_recipes()


def name_of_test(heading):
    return "test_" + heading.lower().replace(" ", "_")


@pytest.fixture
def blocks(request):
    """The blocks of the recipe that this test is named after.

    Each test unpacks them all, so that a new block fails until it is tested.
    """
    by_test = {name_of_test(heading): blocks for heading, blocks in RECIPES.items()}
    return by_test[request.node.name]


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    """The test's folder is the home folder, and has the command where pip would put it."""
    program = tmp_path / ".local/bin/spider"
    program.parent.mkdir(parents=True)
    program.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")


def shell(commands, site=None, *, status=0, **subdomains):
    """Runs the commands with `site` in place of example.org, and checks their exit status."""
    for name, server in subdomains.items():
        commands = commands.replace(f"{name}.example.org", server.host)
    if site:
        commands = re.sub(r"(?<=[/@])example\.org", site.host, commands)
        if not site.tls:
            commands = commands.replace("https://", "http://")
    hosts = re.findall(r"(?:://(?:\S*@)?|--host )([^\s/]+)", commands)
    assert all(host.startswith("127.") for host in hosts), "this would leave the machine"
    done = subprocess.run(["sh", "-ec", commands], capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    assert done.returncode == status, done.stderr
    return done


def test_every_recipe_has_a_test():
    assert RECIPES
    assert [heading for heading in RECIPES if name_of_test(heading) not in globals()] == []


def test_save_one_page_with_its_assets(blocks, serve):
    (command,) = blocks
    cdn = serve({"/photo.png": b"photo"}, "127.0.0.2")
    assets = f"<link rel=stylesheet href=/s.css><img src={cdn.url('/photo.png')}>"
    site = serve(
        {
            "/blog/post.html": page("next.html", text=assets + prose("post")),
            "/blog/next.html": prose("next"),
            "/s.css": "p { background: url(/paper.png) }",
            "/paper.png": b"paper",
        }
    )
    shell(command, site)

    post = site.url("/blog/post.html")
    assert sorted(site.paths()) == ["/blog/post.html", "/paper.png", "/s.css"]
    assert saved("post", cdn.url("/photo.png")) == b"photo"
    assert cdn.url().encode() not in saved("post", post)
    assert followed(Path.cwd() / "post", post) == [site.url("/blog/next.html")]
    assert "post.html" in Path("post/index.html").read_text()


def test_download_only_the_pdfs(blocks, serve):
    listing, download = blocks
    site = serve(
        {
            "/": page("/papers/", text="<img src=/logo.png>"),
            "/papers/": page("a.pdf", "/get.php?id=7", "notes.txt"),
            "/papers/a.pdf": Reply(b"%PDF-1.4 a", type="application/pdf"),
            "/get.php?id=7": Reply(b"%PDF-1.4 seven", type="application/pdf"),
            "/papers/notes.txt": "notes",
            "/logo.png": b"logo",
        }
    )
    before = files(".")
    listed = shell(listing, site).stdout.split()
    assert sorted(listed) == [site.url("/get.php?id=7"), site.url("/papers/a.pdf")]
    assert files(".") == before

    shell(download, site)
    kept = files(Path("pdfs", site.folder))
    assert sorted(kept.values()) == [b"%PDF-1.4 a", b"%PDF-1.4 seven"]
    assert "papers/a.pdf" in kept


def test_mirror_a_site_that_spans_several_hosts(blocks, serve):
    (command,) = blocks
    stranger = serve({"/": prose("stranger")}, "127.0.0.4")
    downloads = serve({"/notes.txt": "notes"}, "127.0.0.3")
    wiki = serve({"/": page(downloads.url("/notes.txt"))}, "127.0.0.2")
    site = serve({"/": page(wiki.url(), stranger.url())})
    shell(command, site, wiki=wiki, files=downloads)

    assert followed(Path.cwd() / "site", site.url()) == [saved("site", wiki.url()), stranger.url()]
    assert followed(Path.cwd() / "site", wiki.url()) == [b"notes"]
    assert stranger.log == []


def test_mirror_a_site_that_needs_a_login(blocks, serve, chromium, monkeypatch):
    log_in, update, with_password = blocks
    sessions = []

    def form(request):
        if request.body != b"name=ada&password=zebra":
            return "<form method=post><input name=name><input type=password name=password><button>"
        sessions.append(f"login=token{len(sessions)}")
        return redirect("/members/", **{"Set-Cookie": sessions[-1]})

    def for_members(text):
        def answer(request):
            return text if request.headers.get("cookie") in sessions[-1:] else redirect("/login")

        return answer

    def for_staff(request):
        if (
            request.headers.get("authorization")
            == "Basic " + base64.b64encode(b"ada:secret").decode()
        ):
            return "<p>The rota"
        return Reply("", 401, {"WWW-Authenticate": "Basic"})

    site = serve(
        {
            "/members/": for_members(page("minutes", "logout", text=prose("members"))),
            "/members/minutes": for_members("<p>March"),
            "/login": form,
            "/staff/": for_staff,
        }
    )
    minutes = site.url("/members/minutes")
    with monkeypatch.context() as typing:
        typing.setenv("SPIDER_PASSWORD", "zebra")
        shell(log_in, site)
    assert b"March" in saved("members", minutes)

    sessions.append("lapsed")
    site.routes["/members/minutes"] = for_members("<p>April")
    assert spider.update("members").held_back
    assert b"March" in saved("members", minutes)

    Path("password").write_text("zebra\n")
    shell(update)
    assert b"April" in saved("members", minutes)
    assert "/members/logout" not in site.paths()

    shell(with_password, site)
    assert b"The rota" in saved("staff", site.url("/staff/"))


def test_mirror_a_site_built_with_javascript(blocks, serve, tab, chromium):
    mirror, serve_it = blocks
    script = """
        fetch("/api/" + 6 * 7)
            .then(answer => answer.json())
            .then(story => document.querySelector("main").innerHTML = story.text)
    """
    story = f'{{"text": "<h1>Orb webs</h1>{prose("story")}"}}'
    site = serve(
        {
            "/": page(text="<main></main><script src=/app.js></script>"),
            "/app.js": script,
            "/api/42": Reply(story, type="application/json"),
        }
    )
    shell(mirror, site)
    site.close()
    assert b"Orb webs" in saved("app", site.url())

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(shlex.split(serve_it), text=True, **pipes) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
            tab.goto(address)
            assert tab.inner_text("h1") == "Orb webs"
            assert address + "api/42" in tab.requested
        finally:
            server.send_signal(signal.SIGINT)


def test_update_a_mirror_every_night(blocks, serve):
    first, crontab, with_mail = blocks
    *schedule, nightly = crontab.split(maxsplit=5)
    assert schedule == ["0", "3", "*", "*", "*"]
    nightly = f"PATH=/usr/bin:/bin; {nightly}"  # This is all that cron gives a job.
    site = serve(handbook())
    shell(first, site)
    deleted = Path("site", record("site", site.url("/topic-2")).path)
    assert deleted.exists()

    site.routes["/topic-1"] += "<p>News"
    del site.routes["/topic-2"]
    site.log.clear()
    good_night = shell(nightly)
    assert good_night.stdout + good_night.stderr == ""
    assert [request.path for request in site.log if request.status == 200] == ["/topic-1"]
    assert b"News" in saved("site", site.url("/topic-1"))
    assert not deleted.exists()

    with_mail = f"PATH=/usr/bin:/bin; {with_mail.split(maxsplit=5)[5]}"
    for built, mailed in (("Monday", None), ("Tuesday", f"changed  {site.url('/topic-4')}\n")):
        frame = f"{{}}<footer>Built on {built}</footer>"
        site.routes = handbook(frame=frame)
        site.routes["/topic-4"] = site.routes["/topic-4"].replace(
            "</h1>", f"</h1><p>Menu for {built}"
        )
        night = shell(with_mail)
        assert mailed in (None, night.stdout + night.stderr)

    before = files("site")
    site.routes = {"*": notice}
    assert "held back" in shell(nightly, status=1).stderr
    assert files("site") == before


def test_go_back_after_a_bad_update(blocks, serve):
    look, undo, undo_further = blocks
    site = serve(handbook(3))
    spider.crawl(site.url(), out="site")
    after_first = files("site")
    site.routes["/topic-0"] += "<p>Spam"
    spider.update("site")
    after_second = files("site")
    site.routes["/topic-1"] = "<p>Defaced"
    spider.update("site")
    site.close()

    printed = shell(look).stdout
    assert re.findall(r"^ +(\d) .* (crawl|update) ", printed, re.M) == [
        ("1", "crawl"),
        ("2", "update"),
        ("3", "update"),
    ]
    assert "+Defaced" in printed
    shell(undo)
    assert files("site") == after_second
    shell(undo_further)
    assert files("site") == after_first


def test_retire_a_site(blocks, serve, nginx, tmp_path, chromium):
    commands, include = blocks
    form = "<form method=post action=/comment.php></form>"
    site = serve(
        {
            "/": page("/about", "/?p=7", "/old", text=form),
            "/about": "<p>About us",
            "/?p=7": "<p>Post seven",
            "/old": redirect("/about", 301),
        }
    )
    Path("access.log").write_text("200 /about\n")
    shell(commands.replace("/var/log/nginx/", ""), site)
    assert Path("site/.spider/report.html").read_text().count("The mirror passes") == 2
    site.close()
    server = nginx(include.replace("/srv", str(tmp_path)))

    def get(target):
        with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
            connection.request("GET", target)
            response = connection.getresponse()
            return response.status, response.getheader("Location") or response.read().decode()

    assert get("/about") == (200, "<p>About us")
    assert get("/?p=7") == (200, "<p>Post seven")
    assert get("/old") == (301, "/about")
    assert "/comment.php" in Path("public/needs-old-site.txt").read_text()


def test_find_dead_links_in_ci(blocks, serve):
    check, report = blocks
    elsewhere = serve({}, "127.0.0.2")
    site = serve(handbook(3))
    site.routes["/topic-0"] += page(elsewhere.url("/gone"))
    assert shell(check, site).stderr == ""
    assert elsewhere.log == []

    Path("checked").rename("of-an-earlier-job")
    site.routes["/topic-1"] += page("/typo")
    printed = shell(check, site, status=1).stderr
    assert site.url("/typo") in printed
    assert f"linked from {site.url('/topic-1')}" in printed
    assert "/typo" in Path(shell(report).stdout.strip()).read_text()


def test_make_one_file_to_hand_to_someone(blocks, serve, tab):
    (commands,) = blocks
    site = serve(handbook(3))
    shell(commands, site)
    site.close()
    with zipfile.ZipFile("site.zip") as archive:
        assert [name for name in archive.namelist() if ".spider" in name] == []
        archive.extractall("received")

    tab.goto(Path("received/site/index.html").resolve().as_uri())
    tab.wait_for_selector("h1:text('Home')")
    tab.click("a")
    tab.wait_for_selector("h1:text('Topic 0')")
    assert [url for url in tab.requested if not url.startswith("file:")] == []


def test_mirror_a_site_whose_certificate_has_expired(blocks, serve, monkeypatch):
    insecure, checked_again = blocks
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")

    def certified(**dates):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1", **dates).configure_cert(context)
        return context

    site = serve({"/": "<p>Still here"}, tls=certified(not_after=datetime(2020, 1, 1, tzinfo=UTC)))
    shell(insecure, site)
    assert b"Still here" in saved("site", site.url())

    assert "expired" in shell(checked_again, status=1).stderr
    site.tls = certified()
    site.routes["/"] = "<p>Renewed"
    shell(checked_again)
    assert b"Renewed" in saved("site", site.url())
