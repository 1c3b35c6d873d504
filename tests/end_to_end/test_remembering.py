"""`spider update` and the options that a folder remembers."""

import json
import shutil
from pathlib import Path

import pytest

import spider
from tests.support.mirrors import causes, holders_of, run
from tests.support.web import page, web_of


def remembered(out):
    return json.loads((out / ".spider/options.json").read_text())["options"]


def test_update_keeps_the_options_and_remembers_changes_but_crawl_does_not(serve, crawl, out):
    site = serve({"/": page("/a", "/drafts", "/b"), "*": "x"})
    crawl(site, exclude="drafts", delay="1ms", max_pages=2, prune=True, quiet=True)
    Path("spider.conf").write_text("exclude = /b")
    done = run("resume", out, "--retries", 7, "--verbose")
    assert (done.returncode, site.paths()) == (0, ["/", "/a", "/b"])
    assert remembered(out) == {"exclude": ["drafts"], "delay": 0.001, "retries": 7}
    assert "The mirror holds" in run("update", out).stderr
    assert "/drafts" not in site.paths()
    crawl()
    assert (remembered(out), site.paths().count("/drafts")) == ({}, 1)


def test_a_header_is_kept_in_private_and_stays_with_its_own_site(serve, crawl, out):
    other, own = serve({"/": "other"}, "127.0.0.2"), serve({"/": "own"})
    crawl(other)
    crawl(own, header="X-Key: secret")
    for _ in range(2):
        own.log.clear()
        spider.update(out)
        assert [site.values_of("x-key") for site in (own, other)] == [{"secret"}, set()]
    assert holders_of(out, "secret") == []


def test_plug_ins_and_outside_paths_count_only_if_named_again(serve, crawl, out):
    site = serve({"/": page("/by-hook", "/by-rule"), "*": "x"})
    Path("hooks.py").write_text(
        "open('loaded', 'w')\ndef filter_url(url): return 'hook' not in url"
    )
    Path("rules").write_text("-rule\n+.")
    crawl(site, plugin="hooks.py", url_rules="rules", warc="a.warc")
    Path("loaded").unlink()
    Path("a.warc").unlink()
    for _ in range(2):
        result = spider.update(out)
        assert (result.ok, causes(result), set(site.paths())) == (True, ["not_named_again"], {"/"})
    assert "--plugin hooks.py" in result.warnings[0]
    assert not (Path("loaded").exists() or Path("a.warc").exists())
    assert spider.update(out, plugin="hooks.py", url_rules="rules", warc="a.warc").warnings == []
    assert Path("loaded").exists()


def test_a_path_inside_the_folder_moves_with_it_unless_it_is_a_link_out(serve, crawl, out):
    crawl(serve(web_of(3)), warc=out / "a.warc")
    moved = Path(shutil.move(out, "moved"))
    size = (moved / "a.warc").stat().st_size
    assert spider.update(moved).warnings == []
    assert (moved / "a.warc").stat().st_size > size
    (moved / "a.warc").unlink()
    (moved / "a.warc").symlink_to("../victim")
    assert (causes(spider.update(moved)), Path("victim").exists()) == (["not_named_again"], False)


@pytest.mark.parametrize(
    "text", ["{", '{"seeds": [], "header_hosts": [], "options": {"delay": "x"}}']
)
def test_damaged_options_are_named(serve, crawl, out, text):
    crawl(serve({"/": "home"}))
    (out / ".spider/options.json").write_text(text)
    with pytest.raises(spider.UsageError, match=r"options\.json is damaged"):
        spider.update(out)


def test_an_empty_pattern_drops_a_remembered_one(serve, crawl, out):
    crawl(serve({"/": page("/drafts"), "/drafts": "d"}), exclude="drafts")
    assert (spider.update(out, exclude="").saved, remembered(out)) == (2, {})


def test_options_whose_values_were_not_kept_must_be_given_again(serve, crawl, out):
    crawl(serve({"/": page("/drafts")}), exclude="drafts")
    (out / ".spider/options.json").unlink()  # as in a mirror of format 2
    with pytest.raises(spider.UsageError, match="had --exclude"):
        spider.update(out)
    assert spider.update(out, exclude="drafts").ok


def test_update_needs_a_mirror(out):
    done = run("update", out)
    assert (done.returncode, "holds no mirror" in done.stderr, out.exists()) == (2, True, False)
