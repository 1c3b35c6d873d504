"""Random histories of edits, outages, kills, prunes and undos, against a model of what is kept.

SPIDER_MODEL_STEPS and SPIDER_MODEL_SEED choose a longer run, or another. `-s` shows its figures.
"""

import itertools
import os
import random
import shutil
from collections import Counter

import pytest

import spider
from spider.db.crawldb import CrawlDb
from spider.views.check import Checker
from tests.support.mirrors import die, files
from tests.support.web import RESET, Reply, notice, page, prose, raw, redirect

OUTAGES = {
    "maintenance": notice,
    "login": lambda request: f"<p>Log in to read {request.path}. <input type=password>",
    "redirect": lambda request: "<p>Log in" if "login" in request.path else redirect("/login"),
    "404": Reply("", 404),
    "403": Reply("", 403),
    "503": Reply("", 503),
    "reset": raw(RESET),
    "bot check": Reply("wait", 403, {"cf-mitigated": "challenge"}),
    "robots": "User-agent: *\nDisallow: /",
}


class Author:
    """A site that changes. Its front page lists all its pages."""

    def __init__(self, dice):
        self.dice, self.serial = dice, itertools.count()
        self.pages, self.texts, self.pictures, self.redirects = {}, {}, {}, {}
        self.dead_links, self.retyped = [], {}
        for _ in range(10):
            self.add_page()

    def routes(self):
        listed = [*self.pages, *self.redirects, *self.dead_links]
        moved = {path: redirect(target) for path, target in self.redirects.items()}
        home = {"/": page(*listed, text=prose("home")).encode()}
        return home | self.pages | self.pictures | self.retyped | moved

    def edit(self):
        edits = [self.rewrite, self.new_token, self.new_picture, self.add_page]
        if len(self.pages) > 8:
            edits += [self.remove_page, self.move_page, self.retype]
        self.dice.choice(edits)()

    def add_page(self):
        n = next(self.serial)
        path = self.dice.choice([f"/p{n}", f"/d{n}/", f"/view?id={n}", f"/d{n % 3}/p{n}.html"])
        self.rewrite(path)
        return path

    def rewrite(self, path=None):
        path, n = path or self.some_page(), next(self.serial)
        picture = f"/i/{n % 5}.png"
        self.pictures.setdefault(picture, self.dice.randbytes(50))
        links = self.dice.sample(sorted(self.pages), min(len(self.pages), 2))
        self.texts[path] = page(*links, text=f"{prose(n)}<img src={picture}>")
        self.new_token(path)

    def new_token(self, path=None):
        path = path or self.some_page()
        self.pages[path] = f"{self.texts[path]}<!-- {next(self.serial)} -->".encode()

    def new_picture(self):
        self.pictures[self.dice.choice(sorted(self.pictures))] = self.dice.randbytes(50)

    def remove_page(self):
        del self.pages[path := self.some_page()]
        self.dead_links = [path] if self.dice.random() < 0.5 else []

    def move_page(self):
        del self.pages[path := self.some_page()]
        self.redirects = {path: self.add_page()}

    def retype(self):
        del self.pages[path := self.some_page()]
        self.dead_links = [path]
        self.retyped = {path: Reply(self.dice.randbytes(40), type="application/pdf")}

    def some_page(self):
        return self.dice.choice(sorted(self.pages))


class Model:
    def __init__(self, site, out, dice, keep):
        self.keep = keep
        self.site, self.out, self.dice, self.author = site, out, dice, Author(dice)
        self.copies = {}  # by run: what each URL's copy was served as
        self.files = {}  # by run, unless it was killed: the mirror's files
        self.figures = Counter()
        self.publish()
        assert spider.crawl(site.url(), out, keep=keep, retries=0).ok
        self.note_run()

    def publish(self):
        self.site.routes = self.author.routes()

    def served(self):
        bodies = {path: getattr(route, "body", route) for path, route in self.site.routes.items()}
        return {self.site.url(path): body for path, body in bodies.items() if body}

    def note_run(self, was_killed=False):
        with spider.Mirror(self.out) as mirror:
            self.last = mirror.history()[-1].number
            copies = {each.url: mirror.read(each.url) for each in mirror.urls() if each.path}
        assert None not in copies.values()
        self.copies[self.last] = copies
        if not was_killed:
            self.files[self.last] = files(self.out)
            with CrawlDb(str(self.out)) as db:
                assert list(Checker(db).faults()) == []
        return copies

    # The steps

    def edit(self):
        self.author.edit()
        self.publish()
        self.update()

    def update(self, **options):
        before, served = self.copies[self.last], self.served()
        result = spider.update(self.out, refresh=True, **options)
        if result.held_back:  # after an undo to long ago, most of the mirror may really be gone
            self.figures["honest updates held back"] += 1
            assert self.note_run() == before
            result = spider.update(self.out, force=True, **options)
        assert result.ok
        after = self.note_run()
        for path in self.author.pages:
            assert after[self.site.url(path)] == served[self.site.url(path)]
        for url, body in before.items():
            may_be = {body, served.get(url, body), None if options else body}
            assert after.get(url) in may_be, url

    def prune(self):
        self.update(prune=True)

    def tidy(self):
        """Whatever came before, the mirror must now hold all that a first crawl gives."""
        self.update(prune=True, tidy=True)
        shutil.rmtree("fresh", ignore_errors=True)
        spider.crawl(self.site.url(), "fresh")
        assert files("fresh").items() <= files(self.out).items()

    def outage(self):
        if self.last not in self.files:
            self.update()
        kind, was = self.dice.choice(sorted(OUTAGES)), self.last
        self.figures[f"outage: {kind}"] += 1
        self.site.routes = {"/robots.txt" if kind == "robots" else "*": OUTAGES[kind]}
        result = spider.update(self.out, refresh=True, prune=True, tidy=True)
        assert result.exit_status == 1, kind
        self.note_run()
        assert self.copies[self.last] == self.copies[was], kind
        assert self.files[self.last] == self.files[was], kind
        self.publish()

    def kill(self):
        for _ in range(3):
            self.author.edit()
        self.publish()
        before, served = self.copies[self.last], self.served()
        command = self.dice.choice([["update", "--refresh"], ["update", "--refresh", "--prune"]])
        was_killed = die(self.dice.randint(1, 25), command[0], self.out, *command[1:])
        self.figures["updates killed"] += was_killed
        for url, body in self.note_run(was_killed).items():
            assert body in (before.get(url), served.get(url)), url

    def killed_undo(self):
        if self.last > 1:
            to = self.dice.randint(max(self.last - 6, 1), self.last - 1)
            was_killed = die(self.dice.randint(1, 12), "undo", self.out, "--to", to)
            self.figures["undos killed"] += was_killed
            self.note_run(was_killed)

    def undo(self):
        to = self.dice.randint(max(self.last - self.dice.choice([8, 8, 8, 80]), 1), self.last)
        result = spider.undo(self.out, to)
        copies = self.note_run()
        assert self.keep or not result.inexact
        if not result.inexact and to in self.copies:
            assert copies == self.copies[to]
            if to in self.files:
                self.figures["undos compared file by file"] += 1
                assert self.files[self.last] == self.files[to]

    # After every step

    def check_every_version(self, runs):
        """Each URL of these runs reads as it was served, and the runs have no other."""
        for run in runs:
            with spider.Mirror(self.out, at=run) as mirror:
                copies = {each.url: mirror.read(each.url) for each in mirror.urls() if each.path}
            assert copies == self.copies[run], f"after run {run}"
            self.figures["versions read back"] += len(copies)

    def check_the_last_versions(self):
        """With --keep: so many that each URL has had, besides the one that it has."""
        wanted, runs = {}, sorted(self.copies, reverse=True)
        for url in set().union(*self.copies.values()):
            replaced = [
                older
                for newer, older in itertools.pairwise(runs)
                if self.copies[older].get(url) not in (None, self.copies[newer].get(url))
            ]
            for run in replaced[: self.keep]:
                wanted.setdefault(run, []).append(url)
        for run, urls in wanted.items():
            with spider.Mirror(self.out, at=run) as mirror:
                for url in urls:
                    assert mirror.read(url) == self.copies[run][url], f"{url} after run {run}"
                    self.figures["versions read back"] += 1


@pytest.mark.parametrize("keep", [None, 3], ids=["all", "keep"])
def test_every_version_that_should_be_kept_can_be_got_back(serve, out, keep):
    dice = random.Random(int(os.environ.get("SPIDER_MODEL_SEED", 1)))
    model = Model(serve({}), out, dice, keep)
    steps = ["edit"] * 4 + ["outage", "kill", "undo"] * 2 + ["prune", "tidy", "killed_undo"]
    for step in dice.choices(steps, k=int(os.environ.get("SPIDER_MODEL_STEPS", 40))):
        model.figures[f"step: {step}"] += 1
        getattr(model, step)()
        if keep:
            model.check_the_last_versions()
        else:
            model.check_every_version(dice.choices(sorted(model.copies), k=3))
    if not keep:
        model.check_every_version(model.copies)
        versions = {pair for copies in model.copies.values() for pair in copies.items()}
        model.figures["different versions"] = len(versions)
    print(
        f"\n{model.last} runs",
        *(f"{n:8,} {what}" for what, n in sorted(model.figures.items())),
        sep="\n",
    )
    assert model.figures["versions read back"]
