"""The command reads documents in a helper process, on which no result depends."""

import os
import signal
import threading
from contextlib import suppress
from pathlib import Path

import pytest

import spider
from spider.content.links import MAX_LINKS
from spider.db.crawldb import CrawlDb
from spider.fetch.helper import WORTH_SENDING
from tests.support.mirrors import files, record, run, start
from tests.support.web import HANG, Reply, page, prose, raw

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs a second core")

PADDING = f"<!--{'.' * WORTH_SENDING}-->"
LARGE = {
    f"/{n}": page(f"/{n + 1}#top", text=f"{PADDING}<img src=/{n}.png>{prose(n)}") for n in range(8)
} | {f"/{n}.png": f"picture {n}" for n in range(8)}


def helper_of(crawler):
    [child] = Path(f"/proc/{crawler.pid}/task/{crawler.pid}/children").read_text().split()
    return int(child)


def held_until(event, reply):
    return lambda request: event.wait(30) and reply


@pytest.mark.parametrize("is_killed", [False, True], ids=["alive", "killed"])
def test_the_mirror_is_the_same_with_it_and_without(serve, tmp_path, is_killed):
    go_on = threading.Event()
    site = serve(LARGE | {"/": page("/0"), "/4": held_until(go_on, LARGE["/4"])})
    with start(site.url(), "--out", tmp_path / "with") as crawler:
        site.wait_for(lambda: site.requests("/4"))
        helper = helper_of(crawler)
        if is_killed:
            os.kill(helper, signal.SIGKILL)
        go_on.set()
        _, said = crawler.communicate()
    assert (crawler.returncode, "Exception" in said) == (0, False)
    spider.crawl(site.url(), out=tmp_path / "without")
    assert files(tmp_path / "with") == files(tmp_path / "without")


@pytest.mark.parametrize("hide", [[], [".banner"]])
def test_what_it_has_packed_gives_way_to_later_changes(serve, tmp_path, hide):
    def stored(folder):
        with CrawlDb(str(folder)) as db:
            rows = {path: db.documents.get(db.find(site.url(path)).id) for path in routes}
        return {path: row._replace(targets=len(row.targets)) for path, row in rows.items()}

    routes = {
        "/": page("/rows", "/shy", "/soon", text=f"{PADDING}<p class=banner>"),
        "/rows": PADDING + "".join(f"<a href=/k?n={n}>Delete</a>" for n in range(3)),
        "/shy": Reply(page("/far", text=PADDING), headers={"X-Robots-Tag": "nofollow"}),
        "/soon": Reply(PADDING, headers={"Refresh": "5; url=/rows"}),
    }
    site = serve(routes)
    run(site.url(), "--out", tmp_path / "with", *(f"--hide={each}" for each in hide))
    spider.crawl(site.url(), out=tmp_path / "without", hide=hide)
    assert stored(tmp_path / "with") == stored(tmp_path / "without")


def test_a_large_page_waits_for_it(serve, out):
    go_on = threading.Event()
    site = serve({"/": held_until(go_on, page("/0", "/small")), "/small": page("/end")} | LARGE)
    with start(site.url(), "--out", out) as crawler:
        site.wait_for(site.paths)
        os.kill(helper := helper_of(crawler), signal.SIGSTOP)
        go_on.set()
        site.wait_for(lambda: site.requests("/end") and site.requests("/0"))
        was_read_without_it = bool(site.requests("/1"))
        os.kill(helper, signal.SIGCONT)
    assert not was_read_without_it
    assert site.requests("/7")


def test_what_it_cannot_read_gets_its_reason(serve, out):
    site = serve({"/": page("/many"), "/many": page(*(f"/{n}" for n in range(MAX_LINKS + 1)))})
    with start(site.url(), "--out", out):
        pass
    assert "different links" in record(out, site.url("/many")).reason


def test_it_ends_when_the_crawl_is_killed(serve, out):
    site = serve({"/": raw(HANG)})
    with start(site.url(), "--out", out) as crawler:
        site.wait_for(site.paths)
        helper = helper_of(crawler)
        crawler.kill()
        crawler.communicate()  # The helper has these pipes too, so this waits for its end.
    with suppress(FileNotFoundError, ProcessLookupError):
        assert Path(f"/proc/{helper}/cmdline").read_bytes() == b""
