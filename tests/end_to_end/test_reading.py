"""A page's own text in `changes`, `diff`, `search` and `markdown`."""

import json
import re
import time
from pathlib import Path

import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import spider
from tests.support.club import SESSION, cookie_file
from tests.support.mirrors import files, holders_of, run
from tests.support.web import page, prose

TOPICS = [f"/guide/step-{n}.html" for n in range(8)]
RENDER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render


def guide(build=1, **own):
    """Each page has a version in its title, an age, a counter and a build date."""

    def framed(n, text):
        return (
            f"<title>Step {n} - Guide 1.{build}</title>"
            f"<nav>{page(*TOPICS)} <a href=/>Sitemap</a></nav><main><h1>Step {n}</h1>{prose(n)}"
            f"<p>Edited {build * 7 + n} minutes ago</p>{text}</main>"
            f"<footer><p>Built on 2024-02-0{build}<p>Read {build * 100 + n} times</footer>"
        )

    pages = {path: framed(n, own.get(f"p{n}", "")) for n, path in enumerate(TOPICS)}
    return pages | {"/": framed(99, "")}


def test_one_edit_is_not_buried_by_a_rebuild(serve, crawl, out):
    site = serve(guide(1, p3="<p>Tighten to 35 Nm"))
    crawl(site)
    site.routes = guide(2, p3="<p>Tighten to 40 Nm")
    result = crawl(site)
    assert (result.changes["changed"], result.same_text) == (9, 8)
    done = run("changes", out)
    assert done.stdout.split() == ["changed", site.url(TOPICS[3])]
    assert done.stderr.count("+Built on 2024-02-02") == 1
    assert json.loads(run("changes", out, "--json").stdout.splitlines()[0])["same_text"] is False
    own, _, furniture = run("diff", out).stdout.partition("--- the furniture of 9 pages")
    assert re.findall("^[-+](?![-+]).*", own, re.M) == ["-Tighten to 35 Nm", "+Tighten to 40 Nm"]
    assert [furniture.count(word) for word in ("+Built on", "Guide 1.2", "+Read", "ago")] == [
        *(1, 1, 1, 0)
    ]
    assert "+Built on" in run("diff", out, site.url(TOPICS[0])).stdout

    site.routes = guide(3, p3="<p>Tighten to 40 Nm")
    crawl(site)
    assert run("changes", out).stdout == ""


def test_a_number_that_changes_on_every_page_is_a_change_of_each(serve, crawl, out):
    def priced(rise):
        return guide(**{f"p{n}": f"<p>Price: {10 * n + rise} EUR" for n in range(8)})

    crawl(site := serve(priced(1)))
    site.routes = priced(2)
    assert crawl(site).same_text == 0
    assert len(run("changes", out).stdout.splitlines()) == 8


def test_what_an_aside_says_of_one_page_is_its_own(serve, crawl, out):
    def tracker(closed):
        states = {path: "Closed" if path == closed else f"Held by {path}" for path in TOPICS}
        aside = "<aside><p>Details<p>{}</aside>"
        return {path: text + aside.format(states.get(path)) for path, text in guide().items()}

    crawl(site := serve(tracker(None)))
    site.routes = tracker(TOPICS[2])
    crawl(site)
    assert run("changes", out).stdout.split() == ["changed", site.url(TOPICS[2])]


def test_a_price_in_an_aside_is_found_and_its_change_is_real(serve, crawl, out):
    def product(n, price):
        return f"<main>{prose(n)}</main><aside><h3>Buy</h3><p>Price: {price} EUR</aside>"

    products = {f"/{n}": product(n, 700 + n) for n in range(8)}
    crawl(site := serve({"/": page(*products)} | products))
    site.routes["/3"] = product(3, 963)
    crawl(site)
    assert run("changes", out).stdout.split() == ["changed", site.url("/3")]
    with spider.Mirror(out) as mirror:
        assert [hit.url for hit in mirror.search("963")] == [site.url("/3")]


def test_a_clock_in_a_page_or_a_feed_is_no_change(serve, crawl, out):
    def stamped(seconds):
        now = time.strftime("%a, %d %b %Y %H:%M:%S", time.gmtime(time.time() - seconds))
        feed = f"<rss><channel><lastBuildDate>{now}</lastBuildDate></channel></rss>"
        return {"/": page("/feed.xml", text=f"{prose(1)}<p>It is {now}"), "/feed.xml": feed}

    crawl(site := serve(stamped(1)))
    site.routes = stamped(0)
    assert crawl(site).same_text == 2


def test_a_word_of_the_furniture_is_found_once(serve, crawl, out):
    crawl(site := serve(guide(p2="<p>A sticky spiral", p4="<p>The spiral is sticky")))
    with spider.Mirror(out) as mirror:
        assert [hit.url for hit in mirror.search("built")] == [site.url()]
        assert [hit.url for hit in mirror.search("“sticky spiral”")] == [site.url(TOPICS[2])]


ARTICLE = """<h2>Tools<a class=headerlink href=#tools>¶</a></h2>
<div class="highlight-python"><div class=highlight><pre><span class=k>if</span> a &lt; b:
    print("```")</pre></div></div>
<table><tr><th>Size<th>Use<tr><td>10<td>a | b</table>
<ol start=3><li>Open<ul><li>slowly</ul></ol>
<img src="data:," data-src=/pics/nut.png alt="A nut">
<p>See <a href="step-5.html#end">five</a>, <a href=/print?p=5>its copy</a>,
<a href="http://other.invalid/">elsewhere</a> and <a href="javascript:run()">this</a>."""


@pytest.fixture
def manual(serve, crawl):
    routes = guide(p1=ARTICLE)
    copy = routes[TOPICS[5]].replace("<footer>", "<footer id=print>")
    site = serve(routes | {"/pics/nut.png": b"\x89PNG nut", "/print?p=5": copy})
    crawl(site)
    return site


def test_markdown_keeps_the_structure_and_leaves_out_the_rest(manual, out):
    assert "without 1 copy" in run("markdown", out, "md").stderr
    file = Path("md", manual.folder, "guide/step-1.md")
    _, head, text = file.read_text().split("---\n", 2)
    assert head.splitlines() == [
        'title: "Step 1 - Guide 1.1"',
        f'url: "{manual.url(TOPICS[1])}"',
        f"date: {time.strftime('%Y-%m-%d', time.gmtime((out / '.spider').stat().st_mtime))}",
    ]
    shown = lxml.html.fromstring(RENDER(text))
    assert shown.xpath("//h1/text() | //h2/text()") == ["Step 1", "Tools"]
    assert shown.xpath("//code[@class='language-python']/text()") == [
        'if a < b:\n    print("```")\n'
    ]
    assert shown.xpath("//td/text()") == ["10", "a | b"]
    assert shown.xpath("//ol[@start=3]//ul/li/text()") == ["slowly"]
    assert (file.parent / shown.xpath("//img/@src")[0]).read_bytes() == b"\x89PNG nut"
    assert shown.xpath("//a/@href") == ["step-5.md#end", "step-5.md", "http://other.invalid/"]
    assert not re.search("Sitemap|Built|Read", text)
    index = lxml.html.fromstring(RENDER(Path("md/llms.txt").read_text()))
    assert sorted(index.xpath("//a/@href")) == sorted(name for name in files("md") if ".md" in name)


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<h2><button>Why?</button></h2><p>So.<button>Copy</button>", "## Why?\n\nSo."),
        ("<table><tr><td><h2>Title</h2><p>Text</table>", "## Title\n\nText"),
        ("<pre><span class=linenos>1</span>go()</pre>", "```\ngo()\n```"),
        ("<table><tr><td class=linenos><pre>1</pre><td><pre>a\nb</pre></table>", "```\na\nb\n```"),
        ("<pre>a\nb</pre><div class=line-numbers-wrapper>1<br>2</div>", "```\na\nb\n```"),
        ("<table><tr><td class=linenumbers><pre>1</pre><td><pre>a</pre></table>", "```\na\n```"),
        (
            "<table><tr><th>Title<th>State<tr><td><input value='No *ink*'>"
            "<input type=hidden value=7>"
            "<td><select><option>new<option selected>done</select></table>",
            "| Title | State |\n| --- | --- |\n| No \\*ink\\* | done |",
        ),
        ("<p>10<sup>3</sup>", "10<sup>3</sup>"),
        ("<p>So <math alttext='x^2'><mi>x</mi><mn>2</mn></math> it is", "So `x^2` it is"),
        ("<ul><li><input type=checkbox disabled checked>done</ul>", "- ☑ done"),
    ],
)
def test_markdown_keeps_the_sense(serve, crawl, out, markup, expected):
    crawl(serve({"/": markup}))
    with spider.Mirror(out) as mirror:
        assert [each.markdown.strip() for each in mirror.pages()] == [expected]


def test_markdown_writes_only_what_has_changed(manual, crawl, out):
    with spider.Mirror(out) as mirror:
        mirror.markdown("md")
        assert [mirror.markdown("all.md").written for _ in range(2)] == [1, 0]
    assert Path("all.md").read_text().count(f"<{manual.url()}") == 9
    for path in TOPICS:
        manual.routes[path] = manual.routes[path].replace("2024-02-01", "2024-02-02")
    manual.routes[TOPICS[6]] = manual.routes[TOPICS[6]].replace("</main>", "<p>News</main>")
    crawl(manual)
    with spider.Mirror(out) as mirror:
        result = mirror.markdown("md")
    assert (result.written, result.removed) == (1, 0)


def test_markdown_replaces_no_file_of_yours(manual, out):
    Path("notes.md").write_text("mine")
    assert run("markdown", out, "notes.md").returncode == 2
    run("markdown", out, "md")
    Path("md/llms.txt").write_text("mine")
    assert run("markdown", out, "md").returncode == 1
    assert Path("notes.md").read_text() == Path("md/llms.txt").read_text() == "mine"


@pytest.mark.parametrize("markup", ["<img src=photo.png>", "<img src=/0.gif data-src=photo.png>"])
def test_pages_with_other_pictures_are_no_copies(serve, crawl, out, markup):
    pictures = {"/a/photo.png": b"a", "/b/photo.png": b"b"}
    crawl(site := serve({"/": page("/a/", "/b/"), "/a/": markup, "/b/": markup} | pictures))
    with spider.Mirror(out) as mirror:
        assert {site.url("/a/"), site.url("/b/")} <= {each.url for each in mirror.pages()}


def test_markdown_holds_no_secret(serve, crawl, out, tmp_path):
    site = serve({"/": f"<title>{SESSION}</title>{prose(1)}<p>Your session is {SESSION}"})
    crawl(site, cookies=cookie_file(tmp_path / "cookies.txt"))
    for dest in ("md", "md/all.md"):
        assert "made-up values" in run("markdown", out, dest).stderr
    assert holders_of("md", SESSION) == []


SIGNS = ["a", "1", " ", ". ", "<b>", "&amp;", "&", *"\\`*_[]()<>#+-=|~!:", "<br>", "<wbr>"]


@given(st.lists(st.sampled_from(SIGNS), max_size=12))
def test_a_sites_text_stays_text_in_markdown(pieces):
    from html import escape

    from spider.content.layout import layout_of
    from spider.mirror.texts import Text
    from spider.policy.furniture import Furniture
    from spider.publish.converting import Relinker, markdown_of

    markup = "".join(each if each in ("<br>", "<wbr>") else escape(each) for each in pieces)
    layout = layout_of(f"<p>{markup}</p>", keeps_events=True)
    markdown = markdown_of(Text(layout, Furniture([]).sort(layout)), Relinker(str, str))
    shown = lxml.html.fromstring(f"<div>{RENDER(markdown)}</div>")
    assert {each.tag for each in shown.iterdescendants()} <= {"p", "br"}
    assert "".join(shown.text_content().split()) == "".join(
        "".join(line.text for line in layout.lines).split()
    )


def test_the_api_goes_through_the_pages(manual, out):
    with spider.Mirror(out) as mirror:
        pages = {each.url: each for each in mirror.pages()}
        one = pages[manual.url(TOPICS[1])]
        assert (len(pages), one.title, one.text.splitlines()[0]) == (
            9,
            "Step 1 - Guide 1.1",
            "Step 1",
        )
        assert f"[five]({manual.url(TOPICS[5])}#end)" in one.markdown


def test_a_plug_in_may_be_an_object(serve, crawl, out):
    class Collector:
        def __init__(self):
            self.saved = []

        def filter_url(self, url):
            return "step-3" not in url

        def page_saved(self, page):
            self.saved.append(page.url)

    crawl(site := serve(guide()), plugin=(collector := Collector()))
    assert len(collector.saved) == 8
    spider.update(out)
    assert TOPICS[3] not in site.paths()
    with pytest.raises(spider.UsageError, match="cluster"):
        crawl(site, plugin=collector, cluster="local:1")
