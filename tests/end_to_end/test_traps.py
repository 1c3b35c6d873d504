"""Real sites that have the shape of a trap, beside traps that have the shape of real sites."""

import itertools

import pytest

from spider.policy.families import SMALL
from tests.support.mirrors import causes, records
from tests.support.web import Reply, page, prose

LIMIT = 5


def listings(paths):
    """What a server that lists folders gives for these files."""
    entries = {}
    for path in paths:
        names = path[1:].split("/")
        for depth, name in enumerate(names):
            folder = "/" + "".join(f"{each}/" for each in names[:depth])
            entries.setdefault(folder, {})[name + "/" * (depth + 1 < len(names))] = None
    return {
        at: page("../", *names, text=f"<h1>Index of {at}</h1>") for at, names in entries.items()
    }


@pytest.mark.parametrize("content", [lambda path: path, lambda path: "same"], ids=["new", "same"])
def test_an_archive_by_date_is_taken_whole(serve, crawl, out, content):
    days = itertools.product((2019, 2020, 2021), range(1, 5), range(1, 6))
    paths = [f"/{year}/{month:02}/{day:02}/rain.csv" for year, month, day in days]
    site = serve(listings(paths) | {path: Reply(content(path), type="text/csv") for path in paths})
    result = crawl(site, trap_limit=LIMIT)
    assert (result.saved, result.warnings) == (len(site.routes), [])


def test_a_repository_keeps_all_its_revisions(serve, crawl):
    revisions = [f"/tree/{n:x}{'c0ffee' * 6}abc/" for n in range(16)]
    site = serve({"/": page(*revisions)})
    for tree in revisions:
        site.routes[tree] = page(f"{tree}src/", f"{tree}README", text="Files")
        site.routes[f"{tree}src/"] = page(f"{tree}src/main", text="Files")
        site.routes[f"{tree}README"] = site.routes[f"{tree}src/main"] = prose("code")
    result = crawl(site, trap_limit=LIMIT)
    assert (result.saved, result.warnings) == (len(site.routes), [])


def months(extra):
    """Each month links to the next for ever, and to whatever `extra` gives for its number."""

    def answer(request):
        n = int(request.path.partition("month=")[2] or 0)
        return page(f"/?month={n + 1}", *extra(n), text=f"<h1>Events of month {n}</h1>")

    def file(path):
        return Reply(path, type="image/png") if path.endswith("png") else Reply(path)

    return lambda request: answer(request) if "." not in request.path else file(request.path)


def test_a_calendar_is_followed_while_it_brings_files_and_its_cut_is_a_warning(serve, crawl, out):
    site = serve({"*": months(lambda n: [f"/minutes/2020-{n}.txt"] * (n < 40))})
    result = crawl(site, trap_limit=LIMIT)
    minutes = [path for path, record in records(out).items() if ".txt" in path and record.path]
    assert (len(minutes), causes(result)) == (40, ["trap"])
    assert len(site.paths()) < 150


@pytest.mark.parametrize("export", ["/export/2020-{}.ics", "/?month={}&as=a.png"])
def test_a_file_to_export_each_empty_month_does_not_keep_a_calendar_going(serve, crawl, export):
    site = serve({"*": months(lambda n: [export.format(n)])})
    result = crawl(site, trap_limit=LIMIT, max_pages=200)
    assert (result.remaining, causes(result)) == (0, ["trap"])


def test_a_cut_is_a_warning_even_if_only_scripts_lead_on(serve, crawl):
    def answer(request):
        n = int(request.path.partition("month=")[2] or 0)
        return page(text=f"<button onclick=\"location.href='/?month={n + 1}'\">Later</button>")

    result = crawl(serve({"*": answer}), trap_limit=LIMIT, max_pages=200)
    assert (result.remaining, causes(result)) == (0, ["trap"])


def test_numbered_pages_are_cut_only_if_they_are_alike(serve, crawl, tmp_path):
    def catalogue(describe):
        def answer(request):
            n = int(request.path.partition("id=")[2] or 0)
            found = page(f"/item?id={min(n + 1, 80)}", text=describe(n))
            return found if n <= 80 else Reply("", 404)

        return serve({"*": answer})

    real = crawl(catalogue(prose), trap_limit=LIMIT, out=tmp_path / "real")
    empty = crawl(catalogue(lambda n: "No such item"), trap_limit=LIMIT, out=tmp_path / "empty")
    assert (real.saved, causes(real)) == (81, [])
    assert SMALL < empty.saved < 2 * SMALL
    assert "trap" in causes(empty)
