"""An update that would ruin the mirror is held back, and an honest one goes through."""

from pathlib import Path

import pytest

import spider
from tests.support.mirrors import causes, files, followed, records, run
from tests.support.web import RESET, Reply, handbook, notice, page, prose, raw, redirect

MENU = f"<nav>{prose('menu', 400)}</nav>{{}}"


def but_for_home(route):
    return lambda good: {"/": good["/"], "*": route}


def denied(request):
    """In the site's own frame, and with the name of the page."""
    name = request.path.strip("/").replace("-", " ").title()
    return page(text=MENU.format(f"<h1>{name}</h1><p>You may not read {name}. Please log in."))


DISASTERS = {
    "maintenance": (lambda good: {"*": notice}, "Down for maintenance"),
    "lapsed login": (lambda good: good | {p: denied for p in good if "topic" in p}, "log in"),
    "seed gone": (lambda good: good | {"/": Reply("", 404)}, "HTTP 404"),
    "seed refused": (lambda good: good | {"/": Reply("", 401)}, "HTTP 401"),
    "seed barred": (lambda good: good | {"/robots.txt": "User-agent: *\nDisallow: /"}, "robots"),
    "seed to a login": (lambda good: good | {"/": redirect("/a/login?next=/"), "*": "x"}, "login"),
    "seed to a form": (
        lambda good: good | {"/": redirect("/gate/"), "/gate/": "<input type=password>"},
        "password",
    ),
    "seed sold": (lambda good: good | {"/": redirect("http://sale.invalid/")}, "sale.invalid"),
    "plain text": (lambda good: {"*": Reply("Unavailable", type="text/plain")}, "Unavailable"),
    "most gone": (but_for_home(Reply("", 404)), "are gone"),
    "all to one place": (
        lambda good: but_for_home(lambda r: redirect(f"/closed?from={r.path}"))(good),
        "same place",
    ),
}


@pytest.mark.parametrize("kind", DISASTERS)
def test_a_disaster_is_held_back_and_leaves_no_scar(serve, crawl, out, kind):
    ruin, evidence = DISASTERS[kind]
    good = handbook(frame=MENU) | {"/old": redirect("/topic-1")}
    good["/"] += page("/old", "/dead")
    site = serve(good)
    crawl(site)
    before = files(out)
    site.routes = ruin(good)
    result = crawl(site, prune=True, tidy=True)
    assert (result.exit_status, causes(result), files(out)) == (1, ["held_back"], before)
    assert evidence in result.warnings[0]
    assert "--force" in result.warnings[0]
    with spider.Mirror(out) as mirror:
        assert mirror.status()["warnings"] == [{"cause": "held_back", "text": result.warnings[0]}]
        assert (mirror.history()[-1].ending, mirror.history()[-1].changes) == ("held back", {})

    site.routes = good | {"/topic-5": prose("new")}
    result = spider.update(out)
    crawl(site, out="fresh")
    assert (result.exit_status, result.changes, result.warnings) == (0, {"changed": 1}, [])
    assert files(out) == files("fresh")


def test_the_last_lines_say_so_first_and_under_quiet_too(serve, crawl, out):
    site = serve(handbook())
    crawl(site)
    site.routes = {"*": notice}
    lines = run("update", out).stderr.splitlines()
    assert lines[1] == "The update was held back."
    assert lines[-1].startswith("Warning: The update was held back, because")
    assert "nothing has changed" not in "".join(lines)
    assert "held back" in run("update", out, "--quiet").stderr
    assert "all is well" not in run("check", out).stderr
    assert b"held back" in Path(run("report", out).stdout.strip()).read_bytes()


def test_force_takes_it_and_undo_takes_it_back(serve, crawl, out):
    site = serve(handbook())
    crawl(site)
    before, site.routes = files(out), {"*": notice}
    assert spider.update(out, force=True).ok
    assert all(b"maintenance" in data for name, data in files(out).items() if "/" in name)
    spider.undo(out)
    assert files(out) == before


@pytest.mark.parametrize(("answer", "limit"), [(notice, 80), (Reply("", 404), 201)])
def test_it_stops_asking_once_the_limit_is_reached(serve, crawl, out, answer, limit, monkeypatch):
    monkeypatch.setattr("spider.core.dispatcher.MAX_BACKLOG", 8)  # how far the loop may run ahead
    site = serve(handbook(400))
    crawl(site)
    site.routes = but_for_home(answer)(site.routes)
    site.log.clear()
    assert crawl(site).held_back
    assert limit <= len(site.log) < limit + 60  # of 400


def test_pages_with_queries_are_asked_for_though_the_ruined_front_page_links_to_none(serve, crawl):
    pages = {f"/view?id={n}": prose(n) for n in range(9)}
    site = serve({"/": page(*pages, text=prose("home"))} | pages)
    crawl(site)
    site.routes = {"*": notice}
    assert crawl(site).held_back


@pytest.mark.parametrize("answer", [redirect("/login"), b"", Reply("", 404), Reply("", 403)])
def test_downloads_are_guarded_as_pages_are(serve, crawl, out, answer):
    papers = {f"/{n}.bin": bytes([n]) * 50 for n in range(9)}
    site = serve({"/": page(*papers), "/login": "Log in"} | papers)
    crawl(site)
    before = files(out)
    site.routes |= dict.fromkeys(papers, answer)
    assert (crawl(site, prune=True).held_back, files(out)) == (True, before)


def test_an_update_that_takes_several_runs_is_judged_as_a_whole(serve, crawl, out):
    site = serve(handbook())
    crawl(site)
    before, site.routes = files(out), {"*": notice}
    assert [crawl(site, max_pages=4).held_back for _ in range(2)] == [False, True]
    assert files(out) == before


@pytest.mark.parametrize("limit", [{"max_pages": 16}, {"quota": 3000, "per_host": 1}])
def test_an_update_that_is_held_back_late_puts_back_all_its_runs(serve, crawl, out, limit):
    pictures = {f"/{n}.png": bytes([n]) * 300 for n in range(60)}
    site = serve({"/": page(text="".join(f"<img src={p}>" for p in pictures))} | pictures)
    crawl(site)
    before = files(out)
    site.routes |= dict.fromkeys(pictures, b"x" * 300) | {"/": site.routes["/"] + "news"}
    assert not crawl(site, **limit).held_back
    assert any(crawl(site, **limit).held_back for _ in range(8))
    assert (files(out), run("check", out).returncode) == (before, 0)


@pytest.mark.parametrize("pages", [1, 2])
def test_a_tiny_site_that_turns_into_one_text(serve, crawl, out, pages):
    site = serve(handbook(pages))
    crawl(site)
    before = files(out)
    site.routes |= dict.fromkeys(sorted(p for p in site.routes if "." not in p)[-2:], notice)
    assert (crawl(site).held_back, files(out)) == (True, before)


def test_a_site_that_decays_night_by_night_is_warned_of_and_then_put_back(serve, crawl, out):
    site = serve(handbook(23, MENU))
    crawl(site)
    before, said = files(out), []
    for night in range(8):
        site.routes[f"/topic-{night}"] = denied
        said.append(crawl(site).warnings)
    assert [[each.cause for each in warnings] for warnings in said] == [
        *([[]] * 4), *([["same_text"]] * 3), ["held_back"]
    ]  # fmt: skip
    assert (f"undo {out} --to 1`" in said[6][0], files(out)) == (True, before)
    assert crawl(site, force=True).ok
    site.routes["/topic-9"] = denied
    assert crawl(site).warnings == []


@pytest.mark.parametrize("answer", [Reply("", 410), redirect("/"), "<p>This advert has expired."])
def test_pages_that_a_healthy_site_no_longer_links_to_have_been_removed(serve, crawl, answer):
    adverts = {f"/job/{n:03}": page(f"/job/{n + 1:03}", text=prose(n)) for n in range(122)}
    paths = list(adverts)
    site = serve({"/": page(*paths[:120], text=prose("jobs"))} | adverts)
    crawl(site)
    site.routes |= {"/": page(*paths[110:], text=prose("jobs"))} | dict.fromkeys(
        paths[:110], answer
    )
    result = crawl(site, prune=True)
    assert (result.exit_status, "same_text" in causes(result)) == (0, isinstance(answer, str))


def test_an_error_that_empties_the_front_pages_list_too_is_a_disaster(serve, crawl, out):
    site = serve(handbook() | {"/about": prose("about")})
    site.routes["/"] += page("/about")
    crawl(site)
    site.routes |= {path: notice for path in site.routes if "topic" in path}
    site.routes["/"] = page("/about", text="Could not load the posts")
    assert crawl(site).held_back


@pytest.mark.parametrize("error", [prose("error", 30), Reply("Database error", type="text/plain")])
@pytest.mark.parametrize("limit", [None, 4])
def test_a_notice_of_any_length_or_type_adds_up_over_runs(serve, crawl, out, error, limit):
    frame = '<svg viewBox="0 0 1 1"/><template-card>{}</template-card>'
    pages = {f"/p{n}": frame.format(prose(n, 15)) for n in range(15)}
    site = serve({"/": page(*pages)} | pages)
    crawl(site)
    before, held = files(out), []
    error = frame.format(error) if isinstance(error, str) else error
    for night in range(1, 4):
        site.routes |= dict.fromkeys(list(pages)[: None if limit else 3 * night], error)
        held.append(crawl(site, max_pages=limit).held_back)
        if held[-1]:
            break
    assert (held, files(out)) == ([False, True], before)


def test_pages_that_all_lose_one_box_but_keep_their_own_sentence_go_through(serve, crawl):
    def shop(words):
        return {f"/{n}": prose(n, 15) + "<h2>Also bought</h2>" + prose(-n, words) for n in range(9)}

    site = serve({"/": page(*shop(0))} | shop(160))
    crawl(site)
    site.routes |= shop(0)
    assert crawl(site).warnings == []


def test_but_a_front_page_that_has_lost_its_text_too_is_no_healthy_sites(serve, crawl, out):
    site = serve(handbook())
    crawl(site)
    before, site.routes = files(out), {"/": "<p>It works!"}
    assert (crawl(site, prune=True).held_back, files(out)) == (True, before)


@pytest.mark.parametrize("answer", [Reply("", 503), raw(RESET)])
def test_an_outage_is_called_one_and_changes_nothing_that_was_known(serve, crawl, out, answer):
    site = serve(handbook() | dict.fromkeys(["/d/", "/d/index.html"], "same"))
    site.routes["/"] += page("/d/", "/d/index.html")
    crawl(site)
    del site.routes["/topic-3"]
    crawl(site, retries=0)
    good, before = site.routes, files(out)
    for robots in ("", answer):
        site.routes = {"*": answer, "/robots.txt": robots}
        done = run("update", out, "--prune")
        assert "The site is down, and the mirror is intact." in done.stderr
        assert (done.returncode, "--delay" in done.stderr, files(out)) == (1, False, before)
        assert records(out)["/topic-3"].state == "gone"
        with spider.Mirror(out) as mirror:
            assert [mirror.read(site.url(each)) for each in ("/d/", "/d/index.html")] == [
                b"same"
            ] * 2
    site.routes = good
    assert spider.update(out).changes == {}


@pytest.mark.parametrize("others", [None, Reply("", 404), redirect("/")])
def test_a_repair_is_judged_against_the_files_on_disk(serve, crawl, out, others):
    site = serve(good := handbook())
    crawl(site)
    before = files(out)
    (out / ".spider/crawl.db").write_bytes(bytes(100))
    site.routes = dict.fromkeys(["/", "*"], "<p>This domain is for sale.")
    site.routes |= {"*": others, "/robots.txt": ""} if others else {}
    for options in ({"repair": True}, {}):
        assert (spider.update(out, **options).held_back, files(out)) == (True, before)
    site.routes = good
    assert (spider.update(out).warnings, files(out)) == ([], before)


def test_tidy_does_not_empty_the_mirror_for_a_front_page_without_links(serve, crawl, out):
    site = serve(handbook())
    crawl(site)
    site.routes["/"] = "<p>Back soon"
    for _ in range(2):
        result = crawl(site, tidy=True)
        assert (result.saved, causes(result)) == (15, ["unlinked"])
    assert crawl(site, tidy=True, force=True).saved == 1


def test_one_site_is_held_back_and_the_other_in_the_folder_is_updated(serve, crawl, out):
    ruined, healthy = serve(handbook()), serve(handbook(), "127.0.0.2")
    crawl(ruined, healthy)
    before = files(out)
    ruined.routes, healthy.routes["/topic-1"] = {"*": notice}, "new"
    assert spider.update(out).held_back
    assert files(out) == before | {f"{healthy.folder}/topic-1.html": b"new"}


def test_a_cookie_that_the_outage_deleted_comes_back(serve, crawl, out):
    good = handbook()
    site = serve(
        {"*": lambda r: good.get(r.path, "") if "in=1" in r.headers.get("cookie", "") else "out"}
    )
    Path("jar").write_text("127.0.0.1 FALSE / FALSE 0 in 1")
    crawl(site, cookies="jar")
    working, site.routes = site.routes, {"*": Reply("", 404, {"Set-Cookie": "in=; Max-Age=0"})}
    assert crawl(site, cookies="jar").held_back
    site.routes = working
    assert crawl(site, cookies="jar").changes == {}


def test_rounds_hold_back_too(serve, out):
    def one_round(*options):
        segments = run("generate", out, *options).stdout.split()
        for segment in segments:
            run("fetch", segment)
        return segments and run("merge", out, *segments)

    site = serve(handbook())
    spider.crawl(site.url(), out, interval="1ms")
    before, site.routes = files(out), {"*": notice}
    done = one_round()
    assert (done.returncode, "held back" in done.stderr, files(out)) == (1, True, before)


def shortened(routes):
    return {
        path: body[: body.index("<p>") + 110] + body[body.index("</p>") :]
        if "topic" in path
        else body
        for path, body in routes.items()
    }


HONEST = {
    "a redesign": lambda good: handbook(frame=f"{prose('new menu', 900)}{{}}"),
    "every page rewritten": lambda good: good | {p: prose((p, 2)) for p in good if "topic" in p},
    "every page shrinks": shortened,
    "two stubs": lambda good: good | dict.fromkeys(["/topic-1", "/topic-2"], "<p>Withdrawn."),
    "a third gone": lambda good: good | {f"/topic-{n}": Reply("", 404) for n in range(4)},
    "every page moves": lambda good: (
        good
        | {path: redirect(f"/v2?p={path[7:]}") for path in good if "topic" in path}
        | {f"/v2?p={path[7:]}": good[path] for path in good if "topic" in path}
    ),
    "every page becomes a PDF": lambda good: (
        good | {p: Reply(f"%PDF-{p}", type="application/pdf") for p in good if "topic" in p}
    ),
    "the seed moves": lambda good: good | {"/": redirect("/start"), "/start": good["/"]},
}


@pytest.mark.parametrize("kind", HONEST)
def test_an_honest_change_goes_through(serve, crawl, out, kind):
    site = serve(handbook())
    crawl(site)
    site.routes = HONEST[kind](site.routes)
    result = crawl(site)
    assert (result.exit_status, result.warnings, bool(result.changes)) == (0, [], True)


def test_pages_of_numbers_may_all_change(serve, crawl):
    def readings(day):
        sky = "Cloudy" if day == 1 else "Sunny"
        return {f"/{n}": f"<p>{sky}: {n * day} mm, {n + 100 * day} km/h" for n in range(1, 13)}

    site = serve({"/": page(*readings(1))} | readings(1))
    crawl(site)
    site.routes |= readings(7)
    assert crawl(site).changes == {"changed": 12}


def test_a_few_pages_of_many_that_turn_into_one_text_are_a_warning(serve, crawl):
    site = serve(handbook(40))
    crawl(site)
    site.routes |= {f"/topic-{n}": "<p>Members only." for n in range(6)}
    result = crawl(site)
    assert (result.exit_status, causes(result)) == (0, ["same_text"])


def test_a_file_that_turns_into_a_page_keeps_its_copy_but_many_are_a_disaster(serve, crawl, out):
    pictures = {f"/{n}.png": bytes([n]) for n in range(6)}
    site = serve({"/": page(*pictures)} | pictures)
    crawl(site)
    site.routes["/0.png"] = Reply("<p>Not found", type="text/html")
    result = crawl(site, prune=True)
    assert (result.exit_status, causes(result)) == (0, ["turned_into_page"])
    assert followed(out, site.url()) == list(pictures.values())
    site.routes |= dict.fromkeys(pictures, site.routes["/0.png"])
    assert crawl(site).held_back


def test_a_passing_404_of_one_page_loses_no_redirect_and_no_failure_below_it(serve, crawl, out):
    below = {"/hub": page("/docs", "/error"), "/docs": redirect("/docs/"), "/docs/": "docs"}
    good = handbook() | below | {"/topic-0": page("/hub"), "/error": Reply("", 500)}
    site = serve(good)
    crawl(site, retries=0)
    site.routes = good | dict.fromkeys(["/hub", "/docs", "/error"], Reply("", 404))
    for _ in range(2):
        assert crawl(site).ok
    site.routes = good | {"/error": "mended"}
    crawl(site)
    assert followed(out, site.url("/hub")) == [b"docs", b"mended"]


# Blocks


@pytest.mark.parametrize(
    "refusal",
    [Reply("no", 403), Reply("wait", 202, {"x-amzn-waf-action": "challenge"})],
    ids=["403", "bot check"],
)
def test_a_blocked_crawl_stops_and_the_next_run_goes_on(serve, crawl, out, refusal, monkeypatch):
    monkeypatch.setattr("spider.core.dispatcher.MAX_BACKLOG", 8)
    good = handbook(200)
    site = serve({"*": lambda r: good.get(r.path, "") if len(site.log) < 30 else refusal})
    result = crawl(site)
    assert (result.exit_status, causes(result), len(site.log) < 100) == (1, ["blocked"], True)
    assert not any(data == refusal.body.encode() for data in files(out).values())
    had = {path for path, record in records(out).items() if record.path}
    site.routes = good
    site.log.clear()
    assert spider.update(out).ok
    assert set(site.paths()) == good.keys() - had


def test_a_private_corner_and_refused_pictures_are_no_block(serve, crawl):
    private = {f"/private/{n}": Reply("", 403) for n in range(15)}
    pictures = {f"/{n}.png": Reply("", 403) for n in range(15)}
    routes = handbook(30)
    routes["/"] = page(*private, text="".join(f"<img src={p}>" for p in pictures)) + routes["/"]
    result = crawl(serve(routes | private | pictures))
    assert (result.exit_status, result.saved, causes(result)) == (0, 33, ["refused"])


def test_a_site_that_refuses_nearly_all_its_pages_has_blocked_us_in_every_run(serve, crawl):
    posts = {f"/posts/{n}": Reply("", 403) for n in range(12)}
    site = serve({"/": page(*posts)} | posts)
    assert [crawl(site).blocked for _ in range(3)] == [True] * 3
    assert crawl(site, force=True).ok
