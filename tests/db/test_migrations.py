"""Reasons, opinions and reading options, in a mirror that format 3 stored."""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import spider
from spider.crawler import workspace
from spider.db.crawldb import CrawlDb
from spider.db.migrations import values
from spider.policy import reasons
from spider.policy.opinions import Opinion
from tests.support.generated import ROOT
from tests.support.mirrors import files, records
from tests.support.web import Reply, page, redirect

ORIGIN = "http://mixed.test"
OPTIONS = {"exclude": ["secret"], "strip_param": ["from"], "max_size": 5000, "retries": 0}


def tagged(body):
    def answer(request):
        is_known = request.headers.get("if-none-match") == '"1"'
        return Reply("", 304) if is_known else Reply(body, headers={"ETag": '"1"'})

    return answer


def routes():
    """The site of which `formats/reasons/v3.tar.xz` holds a crawl with OPTIONS."""
    links = ["quiet", "barred", "secret", "dead", "broken", "loop", "big.bin", "/other/", "empty"]
    links += ["http://elsewhere.test/", "items/3/delete", "plain?from=home"]
    site = {
        "/robots.txt": "User-agent: *\nDisallow: /site/barred",
        "/site/": tagged(page(*links, text='<script>var picture = "missing.png"</script>')),
        "/site/quiet": tagged(page("unfollowed", text="<meta name=robots content=nofollow>")),
        "/site/plain": tagged(page(text="Plain")),
        "/site/unfollowed": page(text="Behind nofollow"),
        "/site/broken": Reply("", 500),
        "/site/empty": Reply("", 204),
        "/site/loop": redirect("/site/loop"),
        "/site/big.bin": b"x" * 9000,
    }
    return {ORIGIN + path: answer for path, answer in site.items()}


@pytest.fixture
def old_mirror():
    """Gives what that release's `export` said of each URL: its state and its reason."""
    subprocess.run(["tar", "-xf", ROOT / "tests/formats/reasons/v3.tar.xz"], check=True)
    return json.loads(Path("endings.json").read_text())


def endings():
    with spider.Mirror("mirror") as mirror:
        return {record.url: [record.state, record.reason] for record in mirror.urls()}


def codes():
    with spider.Mirror("mirror") as mirror:
        status = mirror.status()
    return {cause["code"] for cause in status["failures"] + status["skipped"]}


def opinions_on_the_unfollowed_link():
    with CrawlDb("mirror") as db:
        [link] = db.documents.get(db.find(f"{ORIGIN}/site/quiet").id).links
        return link.opinion, db.find(f"{ORIGIN}/site/unfollowed").opinions


def test_sentences_become_codes_that_give_the_same_sentences(old_mirror):
    expected = {"robots", "excluded", "http", "redirect_loop", "too_large", "outside_folder"}
    expected |= {"other_host", "nofollow", "no_content"}
    for is_upgraded in (False, True):
        if is_upgraded:
            CrawlDb("mirror", write=True).close()
        assert (endings(), codes()) == (old_mirror, expected)
        assert opinions_on_the_unfollowed_link() == (Opinion.NOFOLLOW, Opinion.NOFOLLOW)
    with closing(sqlite3.connect("mirror/.spider/crawl.db")) as db:
        stored = {reason for (reason,) in db.execute("SELECT reason FROM urls")}
    assert '["wrong_guess", [["http", [404]]]]' in stored


def test_the_first_update_downloads_nothing_again_and_keeps_its_verdicts(
    old_mirror, serve, monkeypatch
):
    monkeypatch.setattr(workspace, "READERS", 2)  # New kinds of link have all pages read anew.
    site, before = serve(routes()), files("mirror")
    result = spider.update("mirror", proxy=site.url())
    answered = {request.path.removeprefix(ORIGIN): request.status for request in site.log}
    assert [answered[f"/site/{name}"] for name in ("", "quiet", "plain")] == [304] * 3
    assert not answered.keys() & {"/site/unfollowed", "/site/secret"}
    assert (result.changes, files("mirror").keys()) == ({}, before.keys())


def test_a_new_reading_option_makes_no_mirror_download_again(serve, crawl, out, monkeypatch):
    site = serve({"/": tagged("one")})
    crawl(site, no_guess=True)
    monkeypatch.setattr(workspace, "_READING_OPTIONS", ("quota", *workspace._READING_OPTIONS))
    crawl(site, no_guess=True)
    assert records(out)["/"].reason == "unchanged"
    crawl(site)
    assert records(out)["/"].reason == "HTTP 200"


@given(st.text())
def test_a_sentence_that_no_release_is_known_to_have_written_is_kept(sentence):
    stored = json.dumps(values.parsed_reason(f"?{sentence}"))
    assert str(reasons.from_json(json.loads(stored))) == f"?{sentence}"


def test_a_reason_within_a_reason_keeps_its_code():
    sentence = "host given up on: cannot connect: connection refused (with the proxy p:1)"
    reason = values.parsed_reason(sentence)
    assert (str(reason), reason.involves(reasons.UNREACHABLE)) == (sentence, True)
    assert values.parsed_reason("host given up on: HTTP 503 for robots.txt").status == 503
