"""What spider says of a flag that it lacks, or of a value that it cannot read."""

import re

import pytest

import spider
from spider.cli.main import main
from spider.config import values


@pytest.fixture
def refusal(capsys, serve):
    def refusal(*arguments):
        assert main([serve({}).url(), *arguments]) == 2
        return capsys.readouterr().err

    return refusal


@pytest.mark.parametrize(
    ("flag", "answer"),
    [
        ("--no-parent", "does that anyway"),
        ("-np", "does that anyway"),
        ("-rkp", "does that anyway"),
        ("--level=2", "use --max-depth"),
        ("-l2", "use --max-depth"),
        ("--accept-regex", "use --include"),
        ("--no-check-certificate", "use --insecure"),
        ("--spider", "use --dry-run"),
        ("--dryrun", "the nearest is --dry-run"),
        ("--whole_host", "the nearest is --whole-host"),
    ],
)
def test_a_flag_is_answered_with_ours(refusal, flag, answer):
    assert answer in refusal(flag)


@pytest.mark.parametrize("flag", ["--no-cache", "--delete-after", "--ftp-user"])
def test_a_flag_that_is_like_none_of_ours_gets_no_suggestion(refusal, flag):
    assert "nearest" not in refusal(flag)


def test_a_keyword_is_answered_too(serve):
    with pytest.raises(spider.UsageError, match="use --delay"):
        spider.crawl(serve({}).url(), random_wait=True)


@pytest.mark.parametrize(
    ("glob", "meant", "other"),
    [
        ("*.pdf", "/a.pdf", "/a.pdf.html"),
        ("*/tag/*", "/b/tag/x", "/tags/"),
        ("*-*.gz", "/a-1.gz", "/a.gz"),
    ],
)
def test_a_glob_is_answered_with_the_pattern_that_it_means(refusal, glob, meant, other):
    pattern = re.search("such as '(.*?)'", refusal("--exclude", glob))[1]
    assert (bool(re.search(pattern, meant)), re.search(pattern, other)) == (True, None)


def test_lists_are_read_as_people_type_them():
    assert values.file_types("PDF, *.docx; .tar.gz 'image/*'") == "pdf,docx,tar.gz,image/*"
    assert values.hosts("https://Wiki.A.test/, .b.test bücher.test:81") == (
        "wiki.a.test,*.b.test,xn--bcher-kva.test:81"
    )


@pytest.mark.parametrize(
    ("flag", "value", "advice"),
    [
        ("--accept", "report-*.pdf", "--include and --exclude take patterns"),
        ("--host", "a.test/docs", "expected a host"),
        ("--names", "windows", "expected portable or native"),
    ],
)
def test_a_bad_value_is_refused_with_what_is_expected(refusal, flag, value, advice):
    assert advice in refusal(flag, value)
