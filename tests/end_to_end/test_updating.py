"""Keeping a mirror current, and archiving it."""

import gzip
import itertools
import json
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import pytest
from warcio.archiveiterator import ArchiveIterator

from spider.fetch import examine
from tests.support.mirrors import files, followed, record, records, run, saved, start
from tests.support.network import tunnel_to
from tests.support.web import CLOSE, HANG, RESET, Reply, page, raw, redirect, web_of


def stamps(out):
    return {name: (out / name).stat().st_ino for name in files(out)}, {
        n: (out / n).stat().st_mtime_ns for n in files(out)
    }


def changes(out):
    lines = map(json.loads, run("changes", out, "--json").stdout.splitlines())
    return {"/" + line["url"].split("/", 3)[3]: line["change"] for line in lines}


def test_an_unchanged_site_is_neither_sent_nor_read_nor_written(serve, crawl, out, monkeypatch):
    site = serve(web_of(20) | {"/d1/1.html": Reply(page("/d0/3.html"), headers={"ETag": None})})
    crawl(site)
    before, scores = stamps(out), {path: entry.score for path, entry in records(out).items()}
    site.log.clear()
    monkeypatch.setattr(examine, "read", None)
    result = crawl()
    assert (result.ok, result.changes, stamps(out)) == (True, {}, before)
    assert [request.path for request in site.log if request.status == 200] == ["/d1/1.html"]
    assert {path: entry.score for path, entry in records(out).items()} == scores


def test_changes_are_reported_and_pruning_gives_a_fresh_mirror(serve, crawl, out):
    site = serve(
        {
            "/": page("/hub", "/removed", "/dead", "/retyped", "/moves"),
            "/hub": page("/news"),
            "/news": page("/dropped"),
            "/removed": "r",
            "/dropped": page("/error"),
            "/error": Reply("", 500),
            "/retyped": "t",
            "/moves": "m",
        }
    )
    crawl(site, retries=0)
    del site.routes["/removed"]
    site.routes |= {
        "/news": page("/added"),
        "/added": "a",
        "/dead": "alive",
        "/retyped": Reply("t2", type="text/plain"),
    }
    assert crawl(site, retries=0).ok  # the old failure is no longer linked
    expected = {"/news": "changed", "/retyped": "changed", "/added": "added", "/dead": "added"}
    assert changes(out) == expected | {"/removed": "gone", "/dropped": "unlinked"}
    assert (records(out)["/removed"].state, followed(out, site.url())[1]) == ("gone", b"r")

    assert crawl(site, prune=True, retries=0).changes == {"pruned": 1}
    crawl(site, out="fresh")
    assert {name: data for name, data in files(out).items() if "dropped" not in name} == files(
        "fresh"
    )
    site.routes["/moves"] = redirect("/added")
    crawl(site, retries=0)
    assert followed(out, site.url())[4] == b"a"


def test_a_failed_update_damages_nothing(serve, crawl, out):
    site = serve(
        {"/": page("/a", "/b", "/c"), "/a": page("/below"), "/b": "b", "/c": "c", "/below": "old"}
    )
    crawl(site)
    before = files(out)
    cut = raw(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nc", CLOSE)
    site.routes |= {"/a": raw(RESET), "/b": Reply("down", 503), "/c": cut, "/below": "new"}
    assert crawl(site, retries=0, prune=True).exit_status == 1
    assert files(out) == before | {f"{site.folder}/below.html": b"new"}


def test_an_update_mends_files_that_were_deleted_or_altered(serve, crawl, out):
    site = serve(web_of(6))
    crawl(site)
    before = files(out)
    (out / site.folder / "i.png").unlink()
    (out / site.folder / "index.html").write_text("scribble")
    assert crawl(site).changes == {}
    assert files(out) == before


def test_changed_options_take_effect(serve, crawl, out):
    site = serve(
        {"/": page("/a?ref=1", "/x"), "/a?ref=1": page("/b"), "/a": page("/b"), "*": "page"}
    )
    crawl(site, max_depth=1, exclude="/x")
    assert followed(out, site.url())[1] == site.url("/x")
    crawl(site, strip_param="ref")
    assert followed(out, site.url()) == [saved(out, site.url("/a")), b"page"]
    assert followed(out, site.url("/a")) == [b"page"]


def test_two_sites_share_a_folder(serve, crawl, out):
    one, two = serve(web_of(9)), serve(web_of(9), "127.0.0.2")
    crawl(one, max_pages=3)
    assert crawl(two).remaining == 0
    assert one.paths()[3:] == ["/i.png"]  # Its pages wait, but assets are taken from any host.
    crawl()
    crawl(one, two, out="together")
    assert files(out) == files("together")


def test_only_what_is_due_is_fetched(serve, crawl, out):
    def sitemap(date):
        return f"<urlset><url><loc>/listed</loc><lastmod>{date}</lastmod></url></urlset>"

    site = serve({"/robots.txt": "Sitemap: /m.xml", "/m.xml": sitemap("2001-01-01"), "*": "page"})
    Path("seeds").write_text(
        f"{site.url()}\n{site.url('/often')}\tnutch.fetchInterval.fixed=0.001\n"
    )
    crawl(seeds="seeds")
    for date, due in (("2001-01-01", []), ("2999-01-01", ["/listed"]), ("2999-01-01", [])):
        site.routes["/m.xml"] = sitemap(date)
        site.log.clear()
        time.sleep(0.002)
        crawl(due=True)
        assert sorted(site.paths()) == [*due, "/m.xml", "/often"]


def test_intervals_follow_change(serve, crawl, out):
    site = serve({"/": page("/busy"), "/busy": lambda request: str(request.began)})
    for _ in range(2):
        crawl(site, interval=1000)
    gaps = [
        datetime.fromisoformat(r.due_at) - datetime.fromisoformat(r.fetched_at)
        for r in records(out).values()
    ]
    assert [round(gap.total_seconds()) for gap in gaps] == [1400, 800]


def test_equal_pages_are_marked_and_linked_pages_score_higher(serve, crawl, out):
    site = serve({"/": page("/a", "/b", "/copy"), "/a": page("/b"), "/b": "same", "/copy": "same"})
    crawl(site)
    found = records(out)
    assert (found["/copy"].duplicate_of, found["/b"].duplicate_of) == (site.url("/b"), None)
    assert found["/b"].score == pytest.approx(0.85 / 3 * 1.85, rel=1e-4)


def archived(path):
    assert (
        subprocess.run(
            [sys.executable, "-c", "from warcio.cli import main; main()", "check", path]
        ).returncode
        == 0
    )
    with open(path, "rb") as file:
        return [
            (r.rec_type, r.rec_headers["WARC-Target-URI"], r.raw_stream.read())
            for r in ArchiveIterator(file)
        ]


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz"])
def test_an_archive_holds_the_bytes_as_served(serve, crawl, name):
    packed = gzip.compress(page("/chunked").encode())
    chunked = raw(
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nX: \xe9\r\n\r\n",
        b"5\r\n0\r\n\r\n\r\n0\r\n\r\n",
    )
    site = serve({"/": Reply(packed, headers={"Content-Encoding": "gzip"}), "/chunked": chunked})
    crawl(site)
    for _ in range(2):
        crawl(site, warc=name)
    entries = archived(name)
    assert entries[0][0] == "warcinfo"
    assert ("response", site.url("/chunked"), b"0\r\n\r\n") in entries
    home = [(kind, body) for kind, url, body in entries if url == site.url()]
    assert home == [("response", packed), ("request", b""), ("revisit", b""), ("request", b"")]


def test_an_archive_is_valid_after_a_kill_and_a_resume(serve, crawl, out):
    site = serve({"/": page("/mute"), "/mute": raw(HANG)})
    with start(site.url(), "--out", out, "--warc", "a.warc.gz") as crawler:
        site.wait_for(lambda: site.requests("/mute"))
        crawler.kill()
    with open("a.warc.gz", "ab") as file:
        file.write(gzip.compress(b"WARC/1.1\r\nhalf a record")[:-9])
    site.routes["/mute"] = "spoken"
    crawl(site, warc="a.warc.gz")
    assert {url for kind, url, _ in archived("a.warc.gz") if kind == "response"} >= {
        site.url(),
        site.url("/mute"),
    }


PLUGIN = """
def normalize_url(url): return url.replace("/print/", "/")
def filter_url(url): return 1 / ("boom" not in url) and "private" not in url
def score_url(url, score): return 9 if "last" in url else score
def find_links(page): return ["/hidden"] if b"magic" in page.body else []
def page_saved(page):
    assert b"poison" not in page.body
    open("saved", "a").write(open(page.path).read()[:4] + "\\n")
"""


def test_plug_ins(serve, crawl, out):
    Path("hooks.py").write_text(PLUGIN)
    site = serve(
        {
            "/": page("/print/a", "/private", "/boom", "/bad", "/last"),
            "/a": "magic",
            "/bad": "poison",
            "*": "text",
        }
    )
    assert crawl(site, plugin="hooks.py", per_host=1, no_robots=True).exit_status == 1
    assert site.paths() == ["/", "/last", "/a", "/bad", "/hidden"]
    assert sorted(Path("saved").read_text().split()) == ["<!do", "magi", "text", "text"]
    assert (
        "plug-in hooks.py: filter_url raised ZeroDivisionError"
        in record(out, site.url("/boom")).reason
    )
    assert record(out, site.url("/bad")).state == "failed"


@pytest.mark.parametrize(
    "hook", ["normalize_url(url)", "filter_url(url)", "score_url(url, score)", "page_saved(url)"]
)
def test_a_plug_in_that_raises_fails_its_url_in_every_run(serve, crawl, out, hook):
    answer = {"normalize": None, "filter": True, "score": 0, "page": None}[hook.partition("_")[0]]
    Path("hooks.py").write_text(
        f"def {hook}:\n    assert not getattr(url, 'url', url).endswith('bad')\n    return {answer}"
    )
    site = serve({"/": page("/bad"), "/bad": "bad"})
    assert [crawl(site, plugin="hooks.py").exit_status for _ in range(2)] == [1, 1]
    assert crawl(site).ok
    assert followed(out, site.url()) == [b"bad"]


def test_an_old_spelling_never_overwrites_the_new(serve, crawl, out):
    site = serve({"/": page("/a", "/a?ref=1"), "/a": "plain", "/a?ref=1": "referred"})
    crawl(site)
    assert crawl(site, strip_param="ref").remaining == 0
    assert followed(out, site.url()) == [b"plain", b"plain"]


def test_a_site_that_moves_to_https_keeps_its_file_names(serve, crawl, out, certify):
    routes = {"/": page("/a"), "/a": page("/")}
    proxy = serve({f"http://s.test{path}": body for path, body in routes.items()})
    options = {"proxy": proxy.url(), "ca_file": "ca.pem"}
    crawl("http://s.test/", **options)
    proxy.routes = {"s.test:443": tunnel_to(serve(routes, tls=certify("s.test")))}
    proxy.routes["*"] = lambda request: redirect(request.path.replace("http:", "https:"))
    assert crawl("http://s.test/", **options).ok
    crawl("http://s.test/", out="fresh", **options)
    assert files(out) == files("fresh")


def test_a_redirect_that_comes_back_as_a_page_or_ends_in_nothing(serve, crawl, out):
    site = serve({"/j": redirect("/g"), "/g": "g"})
    for links in (["/j"], []):
        site.routes["/"] = page("/g", *links)
        crawl(site)
    site.routes |= {"/": page("/g", "/j"), "/j": "j"}
    crawl(site)
    assert followed(out, site.url()) == [b"g", b"j"]
    site.routes["/j"] = redirect("/nothing")
    crawl(site, prune=True)
    assert followed(out, site.url()) == [b"g", site.url("/j")]


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz"])
def test_resuming_keeps_what_another_crawl_added_to_the_archive(serve, crawl, out, name):
    site, other = serve({"/": raw(HANG)}), serve({"/": "other"})
    with start(site.url(), "--out", out, "--warc", name) as crawler:
        site.wait_for(site.paths)
        crawler.kill()
    crawl(other, out="other", warc=name)
    site.routes["/"] = "site"
    crawl(site, warc=name)
    assert {body for _, _, body in archived(name)} >= {b"site", b"other"}


def test_dropping_an_option_is_pointed_out(serve, crawl, out):
    crawl(serve({"/": page("/a.zip")}), exclude="zip")
    assert "The last run had --exclude" in run("crawl", "--out", out).stderr


@pytest.mark.parametrize("markup", ['<img src="{}">', '<a href="{}">', '<script>"{}"</script>'])
def test_urls_with_a_time_stamp_do_not_pile_up(serve, crawl, out, markup):
    stamps = itertools.count()
    site = serve({"/": lambda _: markup.format(f"/count.png?t={next(stamps)}"), "*": b"pixel"})
    for _ in range(4):
        site.log.clear()
        crawl(site)
        assert len(site.paths()) == 2
    assert crawl(site, tidy=True).changes["tidied"] == 4
    assert len(files(out)) == 3


def test_an_unlinked_page_rests_until_a_link_to_it_returns(serve, crawl, out):
    site = serve({"/": page("/a"), "/a": page("/b?x"), "/b?x": "old"})
    crawl(site)
    site.routes["/"] = page()
    crawl(site)
    site.log.clear()
    crawl(site)
    assert site.paths() == ["/"]
    site.routes |= {"/": page("/a"), "/b?x": "new"}
    crawl(site)
    assert followed(out, site.url("/a")) == [b"new"]


def test_tidy_takes_what_is_excluded_and_what_only_that_links_to_but_no_other_site(
    serve, crawl, out
):
    site = serve({"/": page("/a", "/drafts"), "/drafts": page("/b.png"), "*": "x"})
    other = serve(web_of(3), "127.0.0.2")
    crawl(site, other)
    before = files(out)
    assert crawl(site, exclude="drafts", tidy=True).changes["tidied"] == 2
    assert before.keys() - files(out) == {f"{site.folder}/drafts.html", f"{site.folder}/b.png"}
    assert followed(out, site.url())[1] == site.url("/drafts")
    crawl(site)
    assert files(out) == before


def test_a_dead_link_that_the_site_has_removed_is_no_longer_reported(serve, crawl, out):
    site = serve({"/": page("/mistyped", "/deleted"), "/deleted": "d"})
    crawl(site)
    del site.routes["/deleted"]
    assert [problem.count for problem in crawl(site).problems] == [2]
    site.routes["/"] = page()
    assert crawl(site).problems == []
    assert json.loads(run("status", out, "--json").stdout)["failures"] == []
    assert b"deleted" not in Path(run("report", out).stdout.strip()).read_bytes()


def test_an_edited_plug_in_and_another_language_take_effect(serve, crawl, out):
    def home(request):
        return Reply(request.headers.get("accept-language", "en"), headers={"ETag": '"same"'})

    site = serve({"/": home, "*": "x"})
    for found in ("/a", "/b"):
        Path("hooks.py").write_text(f"def find_links(page): return [{found!r}]")
        crawl(site, plugin="hooks.py")
        assert found in site.paths()
    crawl(site, plugin="hooks.py", header="Accept-Language: de")
    assert saved(out, site.url()) == b"de"
