"""What a response's head says of its body, and whether the body is worth receiving."""

import re
import time
from collections.abc import Mapping
from functools import partial

from spider.content import sitemap, types
from spider.content.links import Kind
from spider.content.sniff import Labels, media_type
from spider.content.urls import USUAL_SITEMAP
from spider.engine.body import MEMORY_LIMIT, Body, room_in
from spider.engine.messages import Fault, Response
from spider.fetch.faults import BodyRefusedError
from spider.fetch.options import BodyOptions
from spider.frontier.job import Job
from spider.policy import reasons
from spider.policy.reasons import Reason
from spider.policy.selection import LEAD_ONWARD, Selection
from spider.wording import size

LARGEST_WITHOUT_LENGTH = 4 * 1024**3
LONGEST_LIKE_A_STREAM = 45.0  # seconds
_OF_A_FILE = ("etag", "last-modified", "content-disposition")
ENOUGH_FOR_A_DRY_RUN = 16 * 1024
_SENT_BY_ANY_BROWSER = re.compile(
    r"(?:accept|sec|access-control|if|x-forwarded)-.*|cookie|user-agent|origin|referer|host|range"
    r"|authorization|dnt|cache-control|pragma|connection|upgrade-insecure-requests|priority"
).fullmatch
_ENDLESS_TYPES = ("multipart/x-mixed-replace", "text/event-stream")
_ENDLESS_LENGTH = 2**30  # some radio servers give this, or more, to players that need a length
# A header, and the values with which it marks an answer as a challenge in place of the page.
_BOT_CHECKS = {
    "cf-mitigated": ("challenge",),  # Cloudflare
    "x-amzn-waf-action": ("challenge", "captcha"),  # AWS
    "x-vercel-mitigated": ("challenge", "deny"),  # Vercel
    "sg-captcha": ("challenge",),  # SiteGround
}


def is_bot_check(headers: Mapping[str, str]) -> bool:
    marks = headers.keys() & _BOT_CHECKS.keys()
    return any(headers[name].lower() in _BOT_CHECKS[name] for name in marks)


def labels_of(job: Job, response: Response) -> Labels:
    return Labels(response.request.url, response.content_type, _filename(response), job.kinds)


def varies_on(response: Response) -> list[str]:
    """The request headers by which a script could get something else than we did."""
    names = re.findall(r"[\w-]{1,60}", ",".join(response.lines_of("vary")).lower())
    return [name for name in names[:20] if not _SENT_BY_ANY_BROWSER(name)]


def on_the_wire(size: int) -> int:
    """A compressed body can be a little larger than its content. Workers apply the exact limit."""
    return size + size // 100 + 1024


def look_at_head(
    options: BodyOptions, selection: Selection, spool: str, job: Job, response: Response
) -> None:
    """This runs on the loop, before any of the body has been taken."""
    labels, body = labels_of(job, response), response.body
    media = media_type(labels)
    if _is_live(media, response.headers):
        raise BodyRefusedError(Fault.UNWANTED, reasons.LIVE_STREAM)
    may_lead_onward = (
        media in LEAD_ONWARD or not labels.content_type or job.kinds & (Kind.SEED | Kind.SITEMAP)
    )
    is_judged_now = selection.is_choosy and not may_lead_onward
    if is_judged_now and not selection.wants(job.url, media, labels.filename):
        raise BodyRefusedError(Fault.UNWANTED, reasons.UNWANTED)
    _bound(options, media, spool, job, response)
    if media in types.PAGES:
        may_be_mislabelled = labels.filename or types.ending_of(job.url) in types.DOWNLOAD_ENDINGS
        if not may_be_mislabelled:
            _limit(body, on_the_wire(options.max_parse_size), reasons.PAGE_TOO_LARGE)
    elif options.dry_run and not (may_lead_onward or media in types.READABLE or response.coding):
        length = int(response.headers.get("content-length", 0))
        if body.limit is None or length <= body.limit:
            body.limit, body.truncate = ENOUGH_FOR_A_DRY_RUN, True


def _bound(options: BodyOptions, media: str, spool: str, job: Job, response: Response) -> None:
    """So that nothing fills the disk, and nothing goes on for ever."""
    body, headers = response.body, response.headers
    if job.kinds & Kind.SITEMAP or (job.is_guess and job.url.endswith(USUAL_SITEMAP)):
        _limit(body, on_the_wire(sitemap.MAX_SIZE), reasons.UNREADABLE.of(sitemap.TOO_LARGE))
    has_length = "content-length" in headers and "transfer-encoding" not in headers
    if spool and (not has_length or int(headers["content-length"]) > MEMORY_LIMIT):
        _limit(body, body.size + max(room_in(spool), MEMORY_LIMIT), reasons.NO_ROOM)
    if has_length:
        return
    if not options.max_size:
        most = 4 * options.max_parse_size if media in types.READABLE else LARGEST_WITHOUT_LENGTH
        _limit(body, most, reasons.NO_END.of(size(most)))
    is_recording = media.startswith(("audio/", "video/"))
    if is_recording and not options.max_time and headers.keys().isdisjoint(_OF_A_FILE):
        body.deadline = time.monotonic() + LONGEST_LIKE_A_STREAM
        body.too_large = partial(BodyRefusedError, Fault.UNWANTED, reasons.SEEMS_LIVE)


def _limit(body: Body, limit: int, reason: Reason) -> None:
    if body.limit is None or limit < body.limit:
        body.limit, body.too_large = limit, partial(BodyRefusedError, Fault.TOO_LARGE, reason)


def _is_live(media: str, headers: dict[str, str]) -> bool:
    if media in _ENDLESS_TYPES:
        return True
    length = int(headers.get("content-length", _ENDLESS_LENGTH))
    return length >= _ENDLESS_LENGTH and any(name.startswith(("icy-", "ice-")) for name in headers)


def _filename(response: Response) -> str:
    if "content-disposition" not in response.headers:
        return ""
    from email.message import Message

    message = Message()
    message["Content-Disposition"] = response.headers["content-disposition"][:2000]
    try:
        return message.get_filename("")
    except (TypeError, ValueError):  # `email` raises these for some that are malformed.
        return ""
