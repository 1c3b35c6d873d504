"""Rounds give the same mirror as a plain crawl, for the sites that people really have."""

from pathlib import Path

import pytest

from spider.cli.main import main
from tests.support.mirrors import files, records
from tests.support.web import Reply, page, prose, redirect


@pytest.fixture
def blog(serve, certify):
    site = serve({}, tls=certify("wrong.test"))
    variants = [f"/en/post?view={n}" for n in range(8)]
    post = page(*variants, text=f"<link rel=canonical href=/en/post>{prose('post')}")
    theme = "<p data-pic=/thumb.php.png><img src=/thumb.php><script src=/a.js></script>"
    links = ["/en/post", "/en/post?replytocom=1", "/wp-login.php", "/d/", "/d/index.html", "/get"]
    links += ["/feed/", "/all.zip", "/en/?lang=fi", site.url("/twin", "www.blog.localhost")]
    download = {
        "Content-Disposition": "attachment; filename=a.csv",
        "Last-Modified": "Sun, 09 Sep 2001 01:46:40 GMT",
    }
    site.routes = dict.fromkeys(["/en/post", *variants], post) | {
        "/": redirect("/en/"),
        "/en/": page(*links, text=theme),
        "/en/?lang=fi": Reply(page("/told"), headers={"Set-Cookie": "lang=fi; Path=/"}),
        "/told": lambda request: f"{request.headers.get('cookie')} {request.headers['referer']}",
        "/thumb.php": b"GIF89a\0\xff",
        "/thumb.php.png": b"picture",
        "/a.js": 'load("/hit.png", "/miss.png")',
        "/hit.png": b"hit",
        "/d/": "same",
        "/d/index.html": "same",
        "/get": Reply("a,b", headers=download),
        "/feed/": '<rss><item><enclosure url="/%7ea.mp3"/></item></rss>',
        "/%7ea.mp3": Reply(b"sound", type="audio/mpeg"),
        "/twin": "twin",
    }
    return site


@pytest.mark.parametrize("how", ["by hand", "local:1"])
def test_rounds_give_the_same_mirror(blog, capsys, out, how):
    def step(*arguments):
        assert main(list(map(str, arguments))) == 0
        return capsys.readouterr().out.split()

    def mirror(folder):
        states = {path: (each.state, each.path) for path, each in records(folder).items()}
        return files(folder), states, Path(folder, states["/get"][1]).stat().st_mtime

    Path("seeds").write_text(blog.url("/", "blog.localhost"))
    options = ["--insecure", "--reject", "zip", "--per-host", 1]
    step("crawl", "--seeds", "seeds", "--out", "plain", *options)
    if how == "by hand":
        step("inject", out, "seeds", *options)
        while segments := step("generate", out, *options):
            step("fetch", *segments)
            step("merge", out, *segments)
    else:
        step("crawl", "--seeds", "seeds", "--out", out, "--cluster", how, *options)
    assert len(files("plain")) == 14
    assert mirror(out) == mirror("plain")
