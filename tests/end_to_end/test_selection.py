"""The options that choose what is kept, how much, and under which names."""

import pytest

import spider
from tests.support.mirrors import causes, files, followed, records, run
from tests.support.web import Reply, page

LIBRARY = {
    "/": page("/shelf", "/cover.png", "/all.zip"),
    "/shelf": page("/one.pdf", "/get?id=2", "/get?id=3"),
    "/cover.png": b"cover",
    "/all.zip": Reply(b"zip", type="application/zip"),
    "/one.pdf": Reply(b"one", type="application/pdf"),
    "/get?id=2": Reply(b"two", type="application/pdf"),
    "/get?id=3": Reply(b"three", type="image/jpeg"),
}


def kept(out):
    return {path for path, record in records(out).items() if record.path}


@pytest.mark.parametrize(
    ("options", "wanted", "never_asked"),
    [
        ({"accept": "pdf"}, {"/one.pdf", "/get?id=2"}, {"/cover.png", "/all.zip"}),
        ({"accept": "image/*"}, {"/cover.png", "/get?id=3"}, {"/one.pdf", "/all.zip"}),
        (
            {"accept": ["*.ZIP", "image/*"], "reject": "jpg"},
            {"/all.zip", "/cover.png"},
            {"/one.pdf"},
        ),
        ({"reject": "pdf,image/*"}, {"/", "/shelf", "/all.zip"}, {"/one.pdf", "/cover.png"}),
    ],
)
def test_accept_and_reject(serve, crawl, out, options, wanted, never_asked):
    site = serve(LIBRARY)
    result = crawl(site, **options)
    assert (result.ok, result.warnings, kept(out)) == (True, [], wanted)
    assert LIBRARY.keys() - set(site.paths()) == never_asked
    assert len([name for name in files(out) if name.startswith(site.folder)]) == len(wanted)


def test_an_update_reads_the_unwanted_pages_again_and_can_change_its_mind(serve, crawl, out):
    site = serve(LIBRARY)
    crawl(site, accept="pdf")
    site.routes["/shelf"] += page("/new.pdf")
    site.routes["/new.pdf"] = Reply(b"new", type="application/pdf")
    assert spider.update(out).changes == {"added": 1}
    crawl(site)
    assert kept(out) == site.routes.keys()
    spider.update(out, reject="image/*", tidy=True)
    assert site.routes.keys() - kept(out) == {"/cover.png", "/get?id=3"}


def test_accepting_nothing_is_a_warning(serve, crawl):
    assert causes(crawl(serve(LIBRARY), accept="epub")) == ["nothing_accepted"]


def test_a_quota_stops_a_run_and_the_next_goes_on(serve, out):
    parts = {f"/{n}.bin": bytes([n]) * 10_000 for n in range(5)}
    site = serve({"/": page(*parts), **parts})
    done = run(site.url(), "--out", out, "--quota", "25kB", "--per-host", 1, "--no-guess")
    assert (done.returncode, len(site.paths())) == (0, 4)
    assert "2 URLs remaining: stopped at --quota" in done.stderr
    run("update", out)
    assert sorted(site.paths()) == sorted(site.routes)
    assert kept(out) == site.routes.keys()


def test_a_dry_run_prints_what_a_crawl_would_keep_and_leaves_nothing(serve, out, tmp_path):
    site = serve(LIBRARY)
    done = run(site.url(), "--out", out, "--dry-run", "--reject", "zip", "--warc", "a.warc")
    assert (done.returncode, list(tmp_path.iterdir())) == (0, [])
    assert sorted(done.stdout.split()) == sorted(map(site.url, LIBRARY.keys() - {"/all.zip"}))


def test_a_dry_update_changes_nothing_and_is_not_remembered(serve, crawl, out):
    site = serve(LIBRARY)
    crawl(site)
    before = files(out), records(out)
    site.routes |= {"/": page("/shelf", "/new"), "/new": "new"}
    assert site.url("/new") in spider.update(out, dry_run=True).would_save
    assert (files(out), records(out)) == before
    assert spider.update(out).would_save is None
    assert "/new" in kept(out)


def test_follow_nofollow_takes_scripted_links_too_but_obeys_robots_txt(serve, crawl):
    front = "<meta name=robots content=nofollow><b onclick=\"location.href='/menu'\">"
    robots = "User-agent: *\nDisallow: /private"
    site = serve({"/": page("/a", "/private", text=front), "/robots.txt": robots, "*": "ok"})
    crawl(site)
    assert site.paths() == ["/"]
    crawl(site, follow_nofollow=True)
    assert set(site.paths()) == {"/", "/a", "/menu"}


def test_native_names_are_the_sites_own(serve, crawl, out):
    names = ["a:b.txt", "Read.txt", "read.txt", "con.txt", ".hidden.txt", "n" * 200 + ".txt"]
    routes = {f"/{name}": name for name in names} | {"/50%25%3F%23.txt": "50%?#.txt"}
    site = serve({"/": page(*routes), **routes})
    crawl(site, names="native")
    assert followed(out, site.url()) == [name.encode() for name in routes.values()]
    assert {f"{site.folder}/{name}" for name in routes.values()} < files(out).keys()


def test_files_keep_their_names_when_the_rule_for_names_changes(serve, crawl, out):
    site = serve({"/": page("/a:b.txt"), "*": "old"})
    crawl(site)
    site.routes = {"/": page("/a:b.txt", "/c:d.txt"), "*": "new"}
    crawl(site, names="native")
    assert [files(out)[f"{site.folder}/{name}"] for name in ("a%3Ab.txt", "c:d.txt")] == [
        b"new"
    ] * 2


def test_short_flags(serve, out):
    site = serve({"/": page("/two"), "/two": "two"})
    assert site.url("/two") in run(site.url(), "-v", "-o", out).stderr
    assert (run("update", out, "-q").stderr, kept(out)) == ("", {"/", "/two"})


def test_commands_that_have_no_dry_run_refuse_one(serve, crawl, out):
    crawl(site := serve({"/": "home", "/a.zip": Reply(bytes(10**6), type="application/zip")}))
    with pytest.raises(spider.UsageError, match="dry run"):
        spider.add(out, site.url("/a.zip"), dry_run=True)
    done = run("generate", out, "--dry-run")
    assert (done.returncode, "dry run" in done.stderr) == (2, True)
