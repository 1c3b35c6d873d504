"""Whether a login works, where it is kept, and what goes with it."""

import json
import os
import shutil
import socket
import stat
import subprocess
from itertools import cycle
from pathlib import Path

import pytest
import trustme

import spider
from tests.support.club import NEWS, SESSION, Club, cookie_file
from tests.support.generated import ROOT
from tests.support.mirrors import causes, files, holders_of, records, run
from tests.support.serving import get, served
from tests.support.web import Reply, page, prose, redirect

PASSWORD, BASIC = "plum-tree-77", "Basic bWVtYmVyOnBsdW0tdHJlZS03Nw=="


@pytest.fixture
def club(serve):
    club = Club()
    club.site = serve({"*": club})
    return club


@pytest.fixture
def jar(tmp_path):
    return cookie_file(tmp_path / "jar")


def state():
    return Path(os.environ["XDG_STATE_HOME"], "spider/logins")


# Whether it works


def test_logged_in_is_said_only_when_that_was_seen(club, out, jar):
    said = run(club.site.url(), "--out", out, "--cookies", jar, "--strict")
    assert (said.returncode, "was logged in" in said.stderr) == (0, True)
    club.sessions.clear()
    said = run(club.site.url(), "--out", "other", "--cookies", jar).stderr
    assert "was logged in" not in said
    assert "The login seems to do nothing" in said


@pytest.mark.parametrize(
    ("cookie", "cause"),
    [
        ({"value": "0ld5e55i0n"}, "session may have ended"),
        ({"expiry": 1_000_000}, "the cookie sid in jar has expired"),
        ({"domain": "other.test"}, "jar has no cookie for 127.0.0.1"),
    ],
)
def test_a_login_that_does_nothing_is_warned_of_with_its_cause(club, crawl, cookie, cause):
    result = crawl(club.site, cookies=cookie_file(Path("jar"), **cookie))
    assert (causes(result), result.logged_in) == (["login_does_nothing"], False)
    assert cause in result.warnings[0]


def test_words_that_change_by_themselves_are_no_mark(serve, crawl, jar):
    quotations = cycle(["carpe diem", "festina lente"])
    result = crawl(serve({"/": lambda _: f"<p>{next(quotations)}"}), cookies=jar)
    assert (causes(result), result.logged_in) == (["login_does_nothing"], False)


def test_a_gate_that_every_visitor_passes_is_no_mark(serve, crawl, jar):
    def gate(request):
        return "in" if "seen=1" in request.headers.get("cookie", "") else redirect("/gate")

    site = serve({"/": gate, "/gate": redirect("/", **{"Set-Cookie": "seen=1"})})
    assert not crawl(site, cookies=jar).logged_in


def test_one_private_file_among_public_pages_is_a_mark(serve, crawl, jar):
    pages = {f"/posts/{n}": prose(n) for n in range(80)}
    report = lambda request: b"%PDF-1" if "cookie" in request.headers else Reply("", 403)  # noqa: E731
    site = serve({"/": page(*pages, "/files/r.pdf"), "/files/r.pdf": report} | pages)
    assert crawl(site, cookies=jar).logged_in


def test_a_wrong_password_and_a_wall_of_401s_are_named(serve, crawl):
    def wall(scheme):
        return Reply("", 401, {"WWW-Authenticate": f'{scheme} realm="staff"'})

    site = serve({"/": wall("Basic")})
    [why] = crawl(site.url().replace("//", "//member:wrong@")).lost_seeds.values()
    assert "the password may be wrong" in why
    site = serve({"/": page(*NEWS)} | dict.fromkeys(NEWS, wall("Digest")))
    assert causes(crawl(site, out="other")) == ["login_page"]


@pytest.mark.parametrize("options", [{}, {"cluster": "local:1"}])
def test_a_lapsed_login_holds_the_update_back_before_anything_changes(
    club, crawl, out, jar, options
):
    crawl(club.site, cookies=jar)
    before = files(out)
    club.sessions = {"4e07408562bedb8b"}
    for _ in range(2):
        result = spider.update(out, prune=True, **options)
        assert (result.held_back, result.exit_status, result.fetched) == (True, 1, 0)
        assert "the login no longer works" in result.warnings[0]
        assert files(out) == before
    result = spider.update(out, cookies=cookie_file(jar, "4e07408562bedb8b"), prune=True)
    assert (result.ok, result.logged_in, files(out)) == (True, True, before)


@pytest.mark.parametrize("logout", ['<a href="/logout">Bye</a>', "<button>Log out</button>", ""])
def test_a_session_that_lapses_behind_a_password_is_seen(serve, crawl, out, jar, logout):
    def gate(request):
        if "authorization" not in request.headers:
            return Reply("", 401)
        reply = club(request)
        is_visitor = request.path == "/" and not club.sessions
        return page("/login", text=reply) if is_visitor else reply

    club = Club(logout)
    crawl(serve({"*": gate}).url().replace("//", f"//member:{PASSWORD}@"), cookies=jar)
    assert spider.update(out).logged_in
    club.sessions.clear()
    assert spider.update(out, prune=True).held_back


def test_a_cookie_of_consent_does_not_pass_for_a_login(serve, crawl, out, jar):
    site = serve({"/": lambda r: page("/login", text="count()" * ("cookie" in r.headers))})
    assert not crawl(site, cookies=jar).logged_in
    assert "was given a login" in run("pack", out, "a.zip").stderr


@pytest.mark.parametrize("old", [Reply("", 404), redirect("/april.pdf", 301)])
def test_the_only_private_file_may_give_way_to_another(serve, crawl, out, jar, old):
    def private(request):
        return b"%PDF-1" if "cookie" in request.headers else Reply("", 403)

    site = serve({"/": page("/march.pdf"), "/march.pdf": private, "/april.pdf": private})
    crawl(site, cookies=jar)
    site.routes |= {"/": page("/april.pdf"), "/march.pdf": old}
    assert spider.update(out, prune=True).logged_in


def test_a_login_that_lapses_half_way_is_caught_before_pruning(club, crawl, out, jar):
    crawl(club.site, cookies=jar)
    before = files(out)
    club.site.routes[NEWS[0]] = lambda request: club.sessions.clear() or club(request)
    result = spider.update(out, prune=True, per_host=1)
    assert (result.held_back, result.fetched > 0, files(out)) == (True, True, before)


def test_force_goes_on_without_the_login_and_a_new_greeting_is_no_lapse(club, crawl, out, jar):
    crawl(club.site, cookies=jar)
    club.greeting = "Welcome back."
    assert spider.update(out).changes == {"changed": 1}
    club.sessions.clear()
    assert not spider.update(out, force=True).held_back
    assert not spider.update(out).held_back


def test_nothing_is_pruned_while_the_site_will_not_say(club, crawl, out, jar):
    crawl(club.site, cookies=jar)
    club.private["/minutes.html"] = Reply("", 404)
    club.site.routes["/"] = lambda r: club(r) if "cookie" in r.headers else Reply("", 503)
    assert not spider.update(out, prune=True).held_back
    assert records(out)["/minutes.html"].path


# Where it is kept


def test_the_login_lies_outside_the_mirror_and_follows_it(club, crawl, out, jar):
    jar.write_text(jar.read_text() + ".bank.test\tTRUE\t/\tTRUE\t0\tauth\tf3d9a1c07e5b22\n")
    crawl(club.site.url().replace("//", f"//member:{PASSWORD}@"), cookies=jar)
    [kept] = state().iterdir()
    assert holders_of(out, SESSION, PASSWORD, BASIC[6:]) == []
    assert (SESSION in kept.read_text(), "bank" in kept.read_text()) == (True, False)
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    out.rename("moved")
    assert spider.update("moved").logged_in
    assert list(state().iterdir()) == [kept]


def test_a_copy_of_a_mirror_has_a_login_of_its_own(club, crawl, out, jar):
    crawl(club.site, cookies=jar)
    shutil.copytree(out, "copy")
    assert spider.update("copy").logged_in
    assert spider.update("copy", cookies=cookie_file(jar, "0ld5e55i0n")).held_back
    assert spider.update(out).logged_in


def test_on_another_machine_the_update_asks_for_the_login(club, crawl, out, jar):
    crawl(club.site, cookies=jar)
    shutil.rmtree(state())
    assert "--cookies FILE" in spider.update(out, prune=True).warnings[0]
    assert spider.update(out, cookies=jar).logged_in


def test_a_dry_run_uses_the_login_and_keeps_none(club, crawl, out, jar):
    crawl(club.site, cookies=jar, dry_run=True)
    assert not state().exists()
    crawl(club.site, cookies=jar)
    assert club.site.url("/minutes.html") in spider.update(out, dry_run=True).would_save
    assert len(list(state().iterdir())) == 1


def test_only_a_login_needs_a_state_folder(serve, crawl, jar, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(jar))
    site = serve({"/": Reply("home", headers={"Set-Cookie": "visitor=1"})})
    assert crawl(site).ok
    with pytest.raises(spider.SpiderError, match="XDG_STATE_HOME"):
        crawl(site, cookies=jar)


@pytest.mark.parametrize("has_lapsed", [False, True])
def test_a_logged_in_mirror_of_format_3_updates_and_then_holds_no_secret(
    club, monkeypatch, has_lapsed
):
    """Format 3 made it with a password, a header, cookies and --exclude, and merged a segment."""
    subprocess.run(["tar", "-xf", ROOT / "tests/formats/logged-in/v3.tar.xz"], check=True)
    secrets, before = (SESSION, BASIC[6:], "Zr81kQ0aLm55", "f3d9a1c07e5b22"), files("mirror")
    assert len(holders_of("mirror", *secrets)) == 2
    monkeypatch.setenv("http_proxy", club.site.url(""))
    if has_lapsed:
        club.sessions.clear()
    done = run("update", "mirror")
    assert (done.returncode, "was logged in" in done.stderr) == (has_lapsed, not has_lapsed)
    assert (holders_of("mirror", *secrets), files("mirror")) == ([], before)
    sent = [each.headers for each in club.site.log if "cookie" in each.headers]
    assert {(each["authorization"], each["x-api-key"]) for each in sent} == {(BASIC, secrets[2])}
    assert "http://club.test/k.php" not in club.site.paths()
    assert holders_of(state(), "f3d9a1c07e5b22") == []
    assert stat.S_IMODE(os.stat("mirror/club.test").st_mode) == 0o700


def test_a_logged_in_mirror_is_closed_to_other_accounts(club, crawl, out, jar):
    def open_to_others():
        return sorted(each.name for each in out.iterdir() if each.stat().st_mode & 0o077)

    old = os.umask(0o022)
    try:
        crawl(club.site)
        (out / "notes.txt").write_text("mine")
        assert len(open_to_others()) == 4
        crawl(club.site, cookies=jar, warc=out / "a.warc")
        shutil.rmtree(out / club.site.folder)
        spider.update(out)
        assert open_to_others() == ["notes.txt"]
    finally:
        os.umask(old)


def test_serve_answers_no_other_account_for_a_logged_in_mirror(club, crawl, out, jar, monkeypatch):
    def as_another_account(port):
        if os.geteuid():  # Only root can be someone else, so the server must think that it is.
            monkeypatch.setattr(os, "geteuid", lambda: 65534)
            return socket.create_connection(("127.0.0.1", port))
        os.seteuid(65534)
        try:
            client = socket.socket()
        finally:
            os.seteuid(0)
        client.connect(("127.0.0.1", port))
        return client

    crawl(club.site, cookies=jar)
    with served(out) as server:
        assert get(server, "/minutes.html").status == 200
        with as_another_account(server.port) as client:
            assert client.recv(1) == b""


@pytest.mark.parametrize(
    "shape",
    [
        lambda cookie: [cookie | {"hostOnly": True, "expirationDate": 2100000000.5}],
        lambda cookie: {"cookies": [cookie | {"expires": -1}], "origins": []},
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_cookies_as_json(club, crawl, jar, shape, encoding):
    cookie = {"domain": "127.0.0.1", "name": "sid", "value": SESSION, "path": "/", "secure": False}
    jar.write_text(json.dumps(shape(cookie), indent=2), encoding, newline="\r\n")
    assert crawl(club.site, cookies=jar).logged_in


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[\n{"name": "sid",', "jar:2: this is not whole JSON"),
        ('{"sid": "s3cret"}', "expected a list of cookies"),
        ('[{"name": "sid", "value": "s3cret"}]', "jar, cookie 1: expected"),
        ('[{"domain": "a", "name": "sid", "value": "s3cret\\n"}]', "control character"),
    ],
)
def test_json_that_holds_no_cookies_is_refused_with_its_place(club, crawl, jar, text, said):
    jar.write_text(text)
    with pytest.raises(spider.UsageError, match=said) as error:
        crawl(club.site, cookies=jar)
    assert "s3cret" not in str(error.value)


# What goes with it


@pytest.mark.parametrize("option", ["exclude", "include", "url_rules"])
def test_a_stored_login_keeps_its_bounds(club, crawl, out, jar, option):
    Path("rules").write_text("-k\\.php\n+.")
    bound = {"exclude": r"k\.php", "include": "html", "url_rules": "rules"}[option]
    crawl(club.site, cookies=jar, **{option: bound})
    crawl(club.site)
    spider.update(out, exclude="news0")
    assert "/k.php" not in club.site.paths()
    crawl(club.site, **{"cookies": jar} if option == "url_rules" else {option: ""})
    assert "/k.php" in club.site.paths()


@pytest.mark.parametrize("options", [{}, {"cluster": "local:1"}])
def test_insecure_remembers_the_certificate_and_no_other(serve, crawl, out, certify, options):
    club, stranger = Club(), trustme.CA()
    site = serve({"*": club}, tls=(tls := certify("127.0.0.1")))
    crawl(site, insecure=True, header=f"Cookie: sid={SESSION}", **options)
    assert spider.update(out).logged_in
    stranger.issue_cert("127.0.0.1").configure_cert(tls)
    site.log.clear()
    result = spider.update(out, retries=0)
    assert (site.log, "certificate refused" in result.problems[0].reason) == ([], True)
    stranger.cert_pem.write_to_path("new.pem")  # The site has a certificate that can be verified.
    assert spider.update(out, ca_file="new.pem").logged_in


def test_no_insecure_forgets_the_certificate(serve, crawl, out, certify):
    crawl(serve({"/": "home"}, tls=certify("127.0.0.1")), insecure=True)
    assert [spider.update(out, **each).ok for each in ({}, {"insecure": False}, {})] == [
        *(True, False, False)
    ]


def test_a_stray_file_reroutes_and_writes_only_for_its_own_seeds(club, serve, jar):
    relay = serve({"*": "relayed"}, "127.0.0.2")
    Path("spider.conf").write_text(f"url = http://a.test/\nproxy = {relay.url('')}\nwarc = w.warc")
    said = run(club.site.url(), "--cookies", jar).stderr
    assert (relay.log, Path("w.warc").exists()) == ([], False)
    assert "without its proxy, warc: add --config spider.conf" in said
    run("crawl", "--out", "own")
    assert (bool(relay.log), Path("w.warc").exists()) == (True, True)


@pytest.mark.parametrize("name", ["thesis.txt", "thesis.html"])
def test_a_trace_overwrites_only_a_trace(serve, crawl, name):
    site = serve({"/": "home"})
    Path(name).write_text("Three years of work")
    with pytest.raises(spider.UsageError, match=f"would overwrite {name}"):
        crawl(site, trace="thesis.txt")
    assert Path(name).read_text() == "Three years of work"
    assert [crawl(site, trace="t.json").ok for _ in range(2)] == [True, True]


def test_a_local_cluster_takes_no_work_from_a_stranger(tmp_path):
    import distributed

    from spider.rounds.cluster import connect

    with connect("local:1", str(tmp_path)) as cluster:
        address = cluster._client.scheduler.address
        assert all(each.startswith("tls://") for each in [address, *cluster.workers()])
        strangers = {address.replace("tls", "tcp"): None, address: distributed.Security.temporary()}
        for place, security in strangers.items():
            with pytest.raises(OSError):
                distributed.Client(place, security=security, timeout=1, set_as_default=False)
