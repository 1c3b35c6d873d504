"""Only what a site answers may drop a URL, and what was dropped is accounted for."""

import itertools
import json
import random
import shutil
from types import SimpleNamespace

import pytest

import spider
from spider.policy.families import SMALL
from tests.support.mirrors import causes, followed, record, records, run, saved
from tests.support.web import Reply, page, prose, redirect

ROWS = [f"<li>{prose(n, 4)}" for n in range(10)]
VIEWS = [f"/story?blick={n}" for n in range(200)]


def in_any_order(request):
    return "".join(random.Random(request.path).sample(ROWS, len(ROWS)))


def with_copies(serve):
    story = page(*VIEWS, text=prose("story"))
    return serve({"/": page("/story"), "/story": story} | dict.fromkeys(VIEWS, story))


def inventions(request):
    onward = (f"/w/{word}" for word in prose(request.path, 5).split()[1:4])
    return page(*onward, text=prose(f"text of {request.path}"))


# What is kept


@pytest.mark.parametrize(
    "body_of",
    [
        lambda n: prose(n, 3),
        lambda n: f"<table><tr><td>Ann {n % 10}<td>Bob {n // 10}</table>",
        lambda n: f"<title>{prose(n % 4, 1)}</title><p>version {n // 4}</p>",
        lambda n: f"<script>draw([{1000 + 7 * n}.5])</script>",
        lambda n: f"<img src=/strip.php?day={n}>",
        lambda n: f"<a href=/report.pdf?S={n}>Download</a>",
    ],
    ids=["words", "figures", "figures under a title", "data", "pictures", "downloads"],
)
def test_a_large_family_is_whole_if_its_members_differ(serve, crawl, body_of):
    members = {f"/list?S={n}": body_of(n) for n in range(100)}
    files = {"*": lambda request: Reply(request.path, type="application/octet-stream")}
    site = serve({"/": page(*members)} | members | files)
    crawl(site)
    assert members.keys() <= set(site.paths())


def numbered(count):
    """Pages that only their numbers tell apart, and that each lead to three more."""
    numbers = [f"{n:05}" for n in range(count)]
    return {
        f"{number}.html": f"<title>{number}</title><p>{prose('same')}<ul>"
        + "".join(f"<li><a href=/{to}.html>{to}</a>" for to in numbers[3 * n + 1 : 3 * n + 4])
        for n, number in enumerate(numbers)
    }


def test_the_files_of_a_server_are_no_trap_however_alike_they_read(nginx, tmp_path, out):
    (root := tmp_path / "root").mkdir()
    for name, text in numbered(600).items():
        (root / name).write_text(text)
    server = nginx(f"root {root};")
    spider.crawl(f"http://127.0.0.1:{server.port}/00000.html", out=out, trap_limit=10)
    assert len(list(out.rglob("0*.html"))) == 600


def test_a_program_that_puts_the_size_into_its_tags_has_no_files(serve, crawl):
    def month(request):
        text = page(f"/month/{int(request.path[7:]) + 1}", text=f"<h1>{request.path}</h1>")
        tag = f'W/"{len(text):x}-2jmj7l5rSw0yVb/vlWAYkK/YBwk"'
        return Reply(text, headers={"ETag": tag, "Last-Modified": "Sat, 01 Jan 2000 00:00:00 GMT"})

    site = serve({"/": page("/month/5000")} | {f"/month/{n}": month for n in range(5000, 5500)})
    crawl(site, trap_limit=20)
    assert len(site.paths()) < 100


def test_a_page_with_its_own_number_is_no_copy_of_another(serve, out):
    site = serve({f"/{name}": text for name, text in numbered(600).items()})
    # Which pages pass before doubt begins depends on the order of their arrival.
    spider.crawl(site.url("/00000.html"), out=out, trap_limit=10, per_host=1, workers=1)
    left = [entry for entry in records(out).values() if entry.state == "skipped"]
    assert len(left) > 100
    assert not any(entry.location for entry in left)


def test_items_come_before_doubted_pages(serve, crawl):
    items = [f"/item{n}" for n in range(10)]
    site = serve({"/": page(*VIEWS, *items), "*": lambda request: prose(request.path)})
    crawl(site, max_pages=12)
    assert set(items) <= set(site.paths())


def test_records_with_a_long_id_are_no_visitors(serve, crawl):
    stories = [f"/story?sid={random.Random(n).getrandbits(128):032x}" for n in range(6)]
    site = serve({"/": page(*stories), "*": lambda request: prose(request.path)})
    assert crawl(site).saved == 7


@pytest.mark.parametrize(
    "own",
    [
        lambda n: f"<img src=/img.php?id={n}>",
        lambda n: f"<a href=http://127.0.0.2:1/get/{n}>Download</a>",
        lambda n: f"<iframe src=http://127.0.0.2:1/film/{n}></iframe>",
    ],
    ids=["a picture that the index has too", "a link that leads away", "a player"],
)
def test_pages_with_the_same_words_are_no_copies_if_they_show_other_things(serve, crawl, own):
    views = {f"/view.php?id={n}": f"<p>From the album{own(n)}" for n in range(100)}
    pictures = {"*": lambda request: Reply(request.path, type="image/png")}
    site = serve({"/": page(*views, text="".join(map(own, range(100))))} | views | pictures)
    crawl(site)
    assert views.keys() <= set(site.paths())


def test_a_chain_of_readings_is_no_calendar(serve, crawl):
    days = {f"/?d={n}": page(f"/?d={n + 1}", text=f"<p>{1000 + n / 8} hPa") for n in range(100)}
    assert crawl(serve({"/": page("/?d=0")} | days), trap_limit=5).saved == 101


def test_revisions_that_mostly_read_alike_are_no_visitors(serve, crawl):
    hashes = [f"/blob?h={random.Random(n).getrandbits(160):040x}" for n in range(30)]
    texts = dict.fromkeys(["/blob", *hashes], "today") | {hashes[7]: prose("old")}
    site = serve({"/": page(*hashes)} | texts)
    crawl(site)
    assert site.requests(hashes[7])


# What is left out


def test_samples_stand_for_copies_and_links_lead_to_the_real_page(serve, crawl, out):
    site = with_copies(serve)
    assert crawl(site).saved == 2
    assert SMALL < len(site.paths()) < 2 * SMALL
    assert set(followed(out, site.url("/story"))) == {saved(out, site.url("/story"))}


def test_two_crawls_take_the_same_samples(serve, crawl, tmp_path):
    sites = with_copies(serve), with_copies(serve)
    crawl(sites[0], out=tmp_path / "one", per_host=1)
    crawl(sites[1], out=tmp_path / "two", per_host=8)
    assert set(sites[0].paths()) == set(sites[1].paths())


def test_updates_try_fresh_members_and_do_not_grow(serve, crawl):
    site, asked = with_copies(serve), []
    for _ in range(4):
        site.log.clear()
        crawl(site)
        asked.append(set(site.paths()))
    assert len(set(map(len, asked))) == 1
    assert len(set.union(*asked)) == len(asked[0]) + 9


def test_a_family_that_has_gained_content_is_taken_up_again(serve, crawl, out):
    site = with_copies(serve)
    crawl(site)
    site.routes |= {view: prose(view) for view in VIEWS}
    assert crawl(site).saved == 2 + len(VIEWS)


def test_keep_clutter_takes_the_copies_after_all(serve, crawl, out):
    site = with_copies(serve)
    crawl(site)
    spider.update(out, keep_clutter=True)
    assert set(VIEWS) <= set(site.paths())


@pytest.mark.parametrize(
    "extra",
    [
        lambda query, token: f"<input type=hidden value={token!r}>",
        lambda query, token: f"<a href=/list.pdf{query}>PDF</a>",
        lambda query, token: f"<a href=/list.csv{query}>CSV</a>",
    ],
    ids=["a form's token", "a PDF", "a table"],
)
def test_what_each_sort_has_of_its_own_does_not_keep_sorts_going(serve, crawl, extra):
    def answer(request):
        path, mark, query = request.path.partition("?")
        if path != "/list":
            rows = "\n".join(random.Random(query).sample(ROWS, len(ROWS)))
            return Reply(rows, type="text/csv" if path == "/list.csv" else "application/pdf")
        token = f"{random.Random(query).getrandbits(128):x}"
        sorts = (f"/list?o={query[2:]}-{column}" for column in "abcd")
        return page(*sorts, text=in_any_order(request) + extra(mark + query, token))

    site = serve({"*": answer, "/robots.txt": ""})
    assert crawl(site.url("/list"), max_pages=1000).remaining == 0
    assert len(site.paths()) < 6 * SMALL


@pytest.mark.parametrize("keep", [False, True])
def test_a_visitors_id_is_known_by_asking_without_it(serve, crawl, out, keep):
    serial = itertools.count()

    def answer(request):
        id = f"{random.Random(next(serial)).getrandbits(128):032x}"
        views = f"<p>Read {next(serial) + 100} times" * ("/t" in request.path and not keep)
        onward = (f"/t?n={n}&besuch={id}" for n in range(5))
        return page(*onward, text=prose(request.path.partition("&")[0]) + views)

    site = serve({"*": answer, "/robots.txt": ""})
    result = crawl(site, keep_visitor_ids=keep, max_pages=500)
    assert (result.remaining, result.saved == 6) == (0, not keep)


# A site without an end


def test_a_site_that_makes_up_its_pages_is_named(serve, crawl, out):
    site = serve({"*": inventions, "/robots.txt": ""})
    result = crawl(site, trap_limit=30, max_pages=2000)
    assert (result.remaining, causes(result)) == (0, ["trap"])
    assert f"no end at {site.url('/w/*')}" in result.warnings[0]
    assert not any("qzxj" in path and each.path for path, each in records(out).items())


def test_one_that_refuses_invented_urls_cannot_fill_the_disk(serve, crawl, monkeypatch):
    monkeypatch.setattr(
        shutil, "disk_usage", lambda folder: SimpleNamespace(free=2 * 10**8, total=10**12)
    )
    site = serve({"*": lambda r: Reply("", 404) if "qzxj" in r.path else inventions(r)})
    result = crawl(site, trap_limit=30, max_pages=2000)
    assert result.remaining == 0
    assert "the disk nearly full" in result.warnings[0]


# Other guesses


def test_a_www_twin_that_is_another_site_stays_apart(serve, crawl, out):
    def front(request):
        if request.headers["host"].startswith("www."):
            return prose("a shop")
        return page(twin, text=prose("a club"))

    site = serve({"/": front, "/rules": "rules"})
    twin = site.url("/rules", "www.club.localhost")
    crawl(site.url("/", "club.localhost"))
    assert followed(out, site.url("/", "club.localhost")) == [twin]
    assert not site.requests("/rules")


def test_a_folder_that_redirects_to_its_bare_name_is_not_the_whole_host(serve, crawl):
    site = serve({"/blog/": redirect("/blog"), "/blog": page("/blog/a", "/shop"), "*": "x"})
    crawl(site.url("/blog/"))
    assert site.paths() == ["/blog/", "/blog", "/blog/a"]


def test_an_https_link_to_a_port_that_speaks_http_is_only_a_dead_link(serve, crawl):
    chain = {f"/{n}": page(f"/{n + 1}" if n < 9 else "/") for n in range(10)}
    site = serve(chain)
    site.routes["/"] = page(site.url("/x").replace("http:", "https:"), "/0")
    result = crawl(site, timeout=1, retries=0)
    assert (result.saved, result.ok) == (11, True)
    assert [problem.code for problem in result.problems] == ["wrong_scheme"]


def test_a_guess_that_met_a_503_is_asked_for_again(serve, crawl, out):
    site = serve({"/": "<script>load('/late.png')</script>", "/late.png": Reply("", 503)})
    for _ in range(3):
        assert crawl(site, retries=0).ok
    site.routes["/late.png"] = b"picture"
    crawl(site)
    assert record(out, site.url("/late.png")).path


# The account


def test_every_url_is_saved_or_in_a_group_and_the_most_linked_come_first(serve, out):
    pages = {f"/p{n}": page("/private/a", "/private/b", text=prose(n)) for n in range(5)}
    views = [f"/?blick={n}" for n in range(100)]
    rules = {"/robots.txt": "User-agent: *\nDisallow: /private"}
    site = serve({"/": page(*pages, *views, text="".join(ROWS))} | pages | rules)
    site.routes |= dict.fromkeys(views, in_any_order)
    said = run(site.url(), "--out", out).stderr
    groups = json.loads(run("status", out, "--json").stdout)["left_out"]
    assert [(each["pattern"], each["flag"], each["linked_from"]) for each in groups] == [
        (site.url("/private/*"), "--no-robots", 5),
        (site.url("/?blick"), "--keep-clutter", 1),
    ]
    unsaved = [each for each in records(out).values() if each.state == "skipped"]
    assert sum(each["count"] for each in groups) == len(unsaved)
    assert said.index(site.url("/private/*")) < said.index(site.url("/?blick"))
    with open(run("report", out).stdout.strip()) as report:
        assert "/private/*" in report.read()
