"""The table of reasons."""

import re

from spider.config.options import OPTIONS
from spider.policy import reasons
from tests.support.generated import ROOT
from tests.support.mirrors import causes
from tests.support.web import Reply, page

TABLE = {each for each in vars(reasons).values() if isinstance(each, reasons.Reason)}


def test_each_flag_exists():
    flags = {reason.flag for reason in TABLE} - {""}
    assert len(flags) > 15
    assert flags <= {option.flag for option in OPTIONS.values()}


def test_no_sentence_stands_anywhere_else_in_the_source():
    """The migrations must know the sentences of old."""
    sentences = {reasons._SENTENCES[reason.code] for reason in TABLE}
    quoted = [f'"{each}"' for each in sentences if len(re.findall(r"[a-z]+", each)) > 3]
    holders = {
        str(path.relative_to(ROOT / "spider"))
        for path in (ROOT / "spider").rglob("*.py")
        if any(each in path.read_text() for each in quoted)
    }
    assert holders == {"policy/reasons.py", "db/migrations/values.py"}


def test_rewording_every_sentence_changes_nothing_else(serve, crawl, monkeypatch):
    def story(out):
        links = page("/a", "/b", "/c", "/d", "/e", text='<script>x = "no.png"</script>')
        site = serve(
            {"/robots.txt": "User-agent: *\nDisallow: /\nAllow: /$\nAllow: /no", "/": links}
        )
        results = [crawl(site, out=out), crawl(site, out=out)]
        site.routes["/"] = Reply("", 503)
        results.append(crawl(site, out=out, retries=0))
        said = [(causes(each), [(p.code, p.count) for p in each.problems]) for each in results]
        return said, sorted(site.paths())

    before = story("one")
    monkeypatch.setattr(reasons, "_SENTENCES", dict.fromkeys(reasons._SENTENCES, "reworded"))
    assert story("two") == before
    assert (before[0][0][0], "site_down" in before[0][2][0]) == (["robots"], True)
    assert "/no.png" in before[1]
