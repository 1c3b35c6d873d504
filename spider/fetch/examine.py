"""What a response means for its URL. This runs on a worker, and needs no crawl db."""

import re
import time
from dataclasses import dataclass, field
from urllib.parse import quote

from spider.config.plugins import Page, Plugins
from spider.content import data_files, feeds, hiding, playlist, sitemap, types
from spider.content.links import Document, Kind, UnreadableError
from spider.content.markup import says_nofollow
from spider.content.read import read
from spider.content.referrers import policy_in
from spider.content.tags import refresh_target
from spider.content.urls import USUAL_SITEMAP, resolve
from spider.engine.messages import Fault, FetchError, Response
from spider.fetch.faults import MEANINGS, reason_for, reason_of
from spider.fetch.heads import is_bot_check, labels_of, varies_on
from spider.fetch.helper import WORTH_SENDING, read_elsewhere
from spider.fetch.options import BodyOptions
from spider.fetch.payload import Payload, unpack
from spider.fetch.requests import Requests
from spider.frontier.job import Job, Loader
from spider.frontier.pace import Feedback, ServerSignal
from spider.policy import marking, reasons
from spider.policy.opinions import Opinion
from spider.policy.reasons import Reason
from spider.policy.states import FAILED, GONE, REDIRECT, SAVED, SKIPPED

REDIRECTS = (301, 302, 303, 307, 308)
NOT_MODIFIED = 304
_SIGNALS = {429: ServerSignal.TOO_MANY} | dict.fromkeys((502, 503, 504), ServerSignal.UNAVAILABLE)
_ADDRESSED = re.compile(r"\s*(?!unavailable_after|max-)([\w-]+)\s*:(.*)", re.I | re.S)


@dataclass(slots=True)
class Outcome:
    """What came of one try."""

    state: str
    reason: Reason
    incomplete: bool = False  # the site has something here that we could not get
    retry: bool = False  # another try might go better
    status: int | None = None
    fetched_at: float | None = None
    elapsed: float | None = None
    location: str | None = None
    content_type: str = ""
    filename: str = ""  # the one that the server suggests
    varies_on: list[str] = field(default_factory=list)  # for a page: see `heads.varies_on`
    etag: str | None = None
    modified: str | None = None
    payload: Payload | None = None  # None after a 304
    document: Document | None = None  # None if it has no links, or has not changed
    sitemaps: list[str] = field(default_factory=list)  # those that a robots.txt names
    notice: str = ""  # the digest of the page that it got until it had a cookie
    had_session: bool = False  # before its host was known to keep a trail: see `fetch.trails`
    shows_trail: bool = False  # The session had added a trail, and this answer is without it.
    may_be_logged_in: bool = False  # see `Access`
    retry_in: float | None = None  # the seconds until the next try, if there is to be one
    retry_was_asked: bool = False  # The server has named that time.

    def fail(self, reason: Reason) -> None:
        self.state, self.reason, self.incomplete = FAILED, reason, True

    @property
    def is_no_asset(self) -> bool:
        """What makes a guess wrong: an error, or the page that some sites give for any path."""
        return self.is_page if self.state == SAVED else self.state != REDIRECT

    @property
    def is_page(self) -> bool:
        return bool(self.payload and self.payload.media in types.PAGES)


def failure(reason: Reason, *, retry: bool = False) -> Outcome:
    return Outcome(FAILED, reason, incomplete=True, retry=retry)


def feedback_from(response: Response) -> Feedback:
    """For the host's pace. This one runs on the loop."""
    if response.error:
        signal = MEANINGS[response.error.fault].signal
    else:
        signal = _SIGNALS.get(response.status, ServerSignal.FINE)
    wait = _retry_after(response.headers) if response.status in (429, 503) else None
    is_page = "html" in response.headers.get("content-type", "")
    return Feedback(
        signal,
        response.started,
        response.sent,
        response.latency,
        wait,
        response.most_streams,
        is_page,
        cause=None if signal is ServerSignal.FINE else reason_of(response),
    )


def by_status(response: Response) -> Outcome | None:
    """The outcome, unless it is a 2xx with content to look at."""
    status, error = response.status, response.error
    if error and error.fault in (Fault.FORBIDDEN, Fault.UNWANTED):
        return Outcome(SKIPPED, reason_of(response))
    if is_bot_check(response.headers):
        return failure(reasons.BOT_CHECK)
    only_its_page_failed = error and status >= 300 and error.fault is not Fault.PROTOCOL
    if error and not only_its_page_failed:
        return failure(reason_of(response), retry=MEANINGS[error.fault].is_worth_retrying)
    if status < 300 and status not in (204, 205):
        return None
    reason = reasons.HTTP.of(status)
    if status in REDIRECTS:
        if location := _location(response):
            return Outcome(REDIRECT, reason, location=location)
        return Outcome(FAILED, reasons.BAD_REDIRECT)
    if status in (401, 407) and (schemes := _schemes_we_lack(response)):
        reason = reasons.OTHER_AUTHENTICATION.of(reason, schemes)
    if status in (404, 410):
        return Outcome(GONE, reason)
    if status >= 500 or status in (408, 421, 425, 429):
        return failure(reason, retry=True)
    if status in (204, 205):
        return Outcome(SKIPPED, reasons.NO_CONTENT.of(reason))
    return Outcome(FAILED, reason, incomplete=status in (304, 407))


class Examiner:
    def __init__(self, options: BodyOptions, plugins: Plugins, requests: Requests) -> None:
        self._options = options
        self._plugins = plugins
        self._requests = requests
        self._spool = requests.spool

    def examine(self, job: Job, response: Response) -> Outcome:
        """May raise PluginError, and OSError if the spool cannot be written."""
        if response.status == NOT_MODIFIED and (job.etag or job.modified):
            return Outcome(SAVED, reasons.UNCHANGED)
        try:
            return by_status(response) or self._content(job, response)
        except FetchError as error:
            return failure(reason_for(error), retry=MEANINGS[error.fault].is_worth_retrying)
        except UnreadableError as error:
            return failure(reasons.UNREADABLE.of(str(error)))

    def _content(self, job: Job, response: Response) -> Outcome:
        headers, url = response.headers, response.request.url
        labels = labels_of(job, response)
        outcome = Outcome(SAVED, Reason(reasons.HTTP.code, (response.status,)))
        outcome.content_type, outcome.filename = labels.content_type, labels.filename
        outcome.etag = _sendable(headers.get("etag"))
        outcome.modified = _sendable(headers.get("last-modified"))
        with response.body.open() as served:
            payload = outcome.payload = unpack(
                served, labels, response.coding, self._options, self._spool, response.body.path
            )
        if payload.media == types.PLAYLIST and playlist.is_live(payload.data or b""):
            return Outcome(SKIPPED, reasons.LIVE_STREAM)
        if payload.digest != job.digest or job.must_read:
            outcome.document = self._read(job, url, outcome.content_type, payload)
            if payload.media in types.READABLE and not outcome.document:
                outcome.reason = reasons.UNREAD
            if payload.media in types.PAGES and outcome.document:
                if "refresh" in headers and (target := refresh_target(headers["refresh"], url)):
                    outcome.document.add_unwritten(target, Kind.PAGE)
                self._obey_headers(outcome.document, response)
                self._guard(url, outcome.document, payload.data or b"")
                outcome.varies_on = varies_on(response)
                if self._options.hide:
                    hiding.add_style(outcome.document, payload.data or b"", self._options.hide)
        return outcome

    def _read(self, job: Job, url: str, content_type: str, payload: Payload) -> Document | None:
        document = None
        is_loaded = job.kinds & (Kind.ASSET | Kind.GUESS) and payload.media not in types.PAGES
        if is_loaded and (data_reader := data_files.reader_for(url)):
            document = data_reader(payload.read(self._options.max_parse_size) or b"", url)
        elif payload.media in types.READABLE:
            if payload.data is not None:
                page_codec = Loader.of(job.context).codec if payload.media == types.CSS else ""
                details = url, content_type, payload.media, page_codec
                if payload.size >= WORTH_SENDING:
                    document, payload.packing = read_elsewhere(payload.data, *details)
                document = document or read(payload.data, *details)
        else:
            document = _read_list(job, url, payload)
            if payload.is_xml_with_links and payload.data is not None:
                document = feeds.read_xml(payload.data, url, document)
        if "find_links" in self._plugins.hooks:
            page = Page(url, payload.media, payload.read(self._options.max_parse_size) or b"")
            for reference in self._plugins.find_links(page):
                document = document or Document(base=url)
                if target := resolve(document.base, reference):
                    is_asset = types.ending_of(target) in types.ASSET_ENDINGS
                    document.add_unwritten(target, Kind.ASSET if is_asset else Kind.PAGE)
        return document

    def _guard(self, url: str, document: Document, page: bytes) -> None:
        access, cookies = self._requests.access, self._requests.cookies
        has_cookie = cookies.changes and not access.may_be_logged_in and cookies.header_for(url)
        if has_cookie and marking.offers_to_log_out(document, page):
            self._requests.suspect_login()
        links = zip(document.urls, document.links, strict=True)
        clicked = (to for to, link in links if access.only_site in to and link.kind & Kind.VISITED)
        if access.may_be_logged_in or not all(map(types.is_static, clicked)):
            marking.mark_actions(
                document, page, logged_in=access.may_be_logged_in, site=access.only_site
            )

    def _obey_headers(self, document: Document, response: Response) -> None:
        if "referrer-policy" in response.headers and not document.referrer_policy:
            document.referrer_policy = policy_in(",".join(response.lines_of("referrer-policy")))
        for value in response.lines_of("x-robots-tag"):
            addressed = _ADDRESSED.match(value)  # as in `otherbot: nofollow`
            if not addressed or addressed[1].lower() == "spider":
                document.nofollow |= says_nofollow(addressed[2] if addressed else value)
        if document.nofollow and not (self._options.no_robots or self._options.follow_nofollow):
            unfollow(document)


def _read_list(job: Job, url: str, payload: Payload) -> Document | None:
    """A sitemap, or a seed that lists URLs. A plain link to either is just a file."""
    is_seed = bool(job.kinds & Kind.SEED)
    is_usual = job.kinds & Kind.GUESS and url.endswith(USUAL_SITEMAP)
    is_sitemap = (
        job.kinds & Kind.SITEMAP
        or ((is_seed or is_usual) and sitemap.is_sitemap(payload.start))
        or (is_seed and url.endswith("/sitemap.txt"))
    )
    if not is_sitemap and not (is_seed and sitemap.is_url_list(payload.start)):
        return None
    if (data := payload.read(sitemap.MAX_SIZE)) is None:
        raise UnreadableError(sitemap.TOO_LARGE)
    document = sitemap.read_sitemap(data, url)
    document.is_list = not is_sitemap
    return document


def unfollow(document: Document) -> None:
    for at, link in enumerate(document.links):
        if link.kind & (Kind.VISITED | Kind.ROUTE):
            document.links[at] = link._replace(opinion=link.opinion | Opinion.NOFOLLOW)
    document.page_guesses = []


def _schemes_we_lack(response: Response) -> str:
    """Empty if Basic is among those that the server offers."""
    header = "proxy-authenticate" if response.status == 407 else "www-authenticate"
    challenges = re.sub(r'"[^"]*"', "", ",".join(response.lines_of(header)))
    schemes = re.findall(r"(?:^|,)\s*+([A-Za-z][\w-]{1,30}+)(?!\s*=)", challenges, re.A)
    return "" if "basic" in map(str.lower, schemes) else " or ".join(dict.fromkeys(schemes[:3]))


def _sendable(validator: str | None) -> str | None:
    return validator if validator and len(validator) < 1000 and validator.isprintable() else None


def _location(response: Response) -> str | None:
    """Bytes beyond ASCII are sent back as they came, whatever their encoding."""
    if not (header := response.headers.get("location")):
        return None
    escaped = re.sub(r"[^\0-\x7f]", lambda byte: f"%{ord(byte[0]):02X}", header)
    reference, mark, fragment = escaped.partition("#")
    target = resolve(response.request.url, reference)
    return target and target + mark + quote(fragment, safe="%/:=!?@+")


def _retry_after(headers: dict[str, str]) -> float | None:
    """Seconds or a date (RFC 9110, 10.2.3). A date is taken against the server's own clock."""
    if not (value := headers.get("retry-after")):
        return None
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    from email.utils import mktime_tz, parsedate_tz

    try:
        then, now = (parsedate_tz(date) for date in (value, headers.get("date", "")))
        return max(mktime_tz(then) - (mktime_tz(now) if now else time.time()), 0) if then else None
    except (ValueError, OverflowError):
        return None
