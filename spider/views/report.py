"""`spider report`: one page about a crawl, with what to fix first. Every list in it is bounded."""

import html
import math
import os
import re
import tempfile
from base64 import b64encode
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from markupsafe import Markup

from spider.content import types
from spider.content.links import Kind
from spider.content.text import title_of
from spider.content.urls import host_of, origin_of
from spider.crawler.known_secrets import has_had_login, known_secrets
from spider.db import queries
from spider.db.crawldb import CrawlDb
from spider.db.database import can_write, is_being_written, state_path
from spider.db.rows import Row
from spider.mirror.names import reference
from spider.mirror.pages import characters_of
from spider.policy import reasons
from spider.policy.keys import keys_in_link, keys_in_text
from spider.views import verdict
from spider.views.changed import Changes, Picture, changes_of, last_real_run
from spider.views.faults import Faults
from spider.views.history import Run, describe_changes, runs_of
from spider.views.render import render
from spider.views.status import phase_of, status_of
from spider.views.survey import Survey
from spider.views.verdict import Record

MOST_RUNS, MOST_WAITING = 30, 100
_PICTURE = re.compile(rb'src="#(\d+)"')  # A site's text has its quotes escaped.


def write_report(db: CrawlDb, verified: Record | None = None) -> str:
    """It goes in `.spider/`, since nothing in the mirror itself may tell the time of the crawl.

    For a read-only mirror it goes in a new temporary folder.
    """
    path, top = state_path(db.folder, "report.html"), "../"
    if not can_write(path):
        path = os.path.join(tempfile.mkdtemp(prefix="spider-"), "report.html")
        top = f"{Path(db.folder).resolve().as_uri()}/"
    page = report_page(db, lambda row: top + reference("", row.path or ""), verified=verified)
    with open(path, "wb") as file:
        file.write(page)
    return path


def state_of(db: CrawlDb) -> str:
    """It changes whenever the report would, and is far cheaper to make."""
    return repr((queries.last_activity(db), db.history.last_run(), is_being_written(db.folder)))


def report_page(
    db: CrawlDb,
    link_to: Callable[[Row], str],
    *,
    served: bool = False,
    verified: Record | None = None,
) -> bytes:
    """`verified` is the newest verification, which a read-only mirror has not kept."""
    state = state_of(db)  # first, so that what changes meanwhile is picked up
    runs = runs_of(db)[: db.at]
    if db.is_past:
        db.leave_out_later_urls()
    status, survey, faults, waiting = status_of(db), Survey(), Faults(db), list[Row]()
    for row in queries.all_rows(db):
        survey.add(row)
        faults.add(row)
        if row.waiting and len(waiting) < MOST_WAITING:
            waiting.append(row)
    faults.find_holders()
    seeds = list(filter(None, (queries.landing_row(db, url) for url in status["seeds"][:3])))
    home = next((row for row in seeds if row.path and row.media in types.PAGES), None)
    origin = origin_of(seeds[0].url) if seeds else ""

    def short(url: str) -> str:
        """On the first site, the path that a webmaster knows it by."""
        return unquote(url.removeprefix(origin) if url.startswith(f"{origin}/") else url)

    pictures: list[bytes] = []

    def picture(it: Picture | str) -> Markup:
        """A string is a screenshot."""
        media, data = (
            ("image/jpeg", it) if isinstance(it, str) else (it.media, b64encode(it.data).decode())
        )
        pictures.append(b'src="%s"' % html.escape(f"data:{media};base64,{data}").encode())
        return Markup(f'src="#{len(pictures) - 1}"')

    page = render(
        "report.html",
        served=served,
        state=state,
        status=status,
        phase=runs[-1].ending if db.is_past else phase_of(status),
        title=title_of(characters_of(db, home)) if home else "",
        seeds=seeds,
        link_to=link_to,
        short=short,
        picture=picture,
        faults=faults,
        waiting=waiting,
        survey=survey,
        outside=Counter(map(host_of, queries.left_out(db, reasons.OTHER_HOST, ~Kind.LIVE))),
        left_out=[
            group for group in status["left_out"] if group["code"] != reasons.OTHER_HOST.code
        ],
        at=runs[-1] if db.is_past else None,
        runs=runs[: -MOST_RUNS - 1 : -1],
        describe_changes=describe_changes,
        all_changes=_changes(db, runs[-1]) if runs else [],
        verified=_verifications(db, verified),
        last_change=max((n for n in db.history.changing_runs() if n <= len(runs)), default=0),
        **survey.charts(),
    )
    secrets = known_secrets(db)
    if has_had_login(db):
        for row in queries.all_rows(db):
            secrets.add_found(keys_in_link(row.url))
        secrets.add_found(keys_in_text(page.decode()))
    # A picture's base64 is full of what looks like keys, so it comes in only now.
    return _PICTURE.sub(lambda place: pictures[int(place[1])], secrets.without(page))


def _verifications(db: CrawlDb, newest: Record | None) -> list[Record]:
    records = [
        newest if newest and newest.verification.mode == mode else verdict.recall(db.folder, mode)
        for mode in (verdict.BROWSER, verdict.LIST)
    ]
    made = [each for each in records if each and each.verification.run <= (db.at or math.inf)]
    return sorted(made, key=lambda each: each.verification.ok)


def _changes(db: CrawlDb, shown: Run) -> list[Changes]:
    """Those of the run that is shown. If none was real, then also the last that were."""
    if db.history.before_update(shown.number) < 1:
        return []
    changes = [changes_of(db, shown.number)]
    if not changes[0].are_real and (earlier := last_real_run(db, changes[0].since)):
        changes.append(changes_of(db, earlier))
    return changes
