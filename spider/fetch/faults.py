"""What each way in which a fetch can fail means: for its URL, for another try, and for its host."""

from typing import NamedTuple

from spider.config.plugins import PluginError
from spider.engine.messages import Fault, FetchError, Response, unexpected
from spider.frontier.pace import ServerSignal
from spider.policy import reasons
from spider.policy.reasons import Reason


class Meaning(NamedTuple):
    reason: Reason
    is_worth_retrying: bool = False
    signal: ServerSignal = ServerSignal.NOTHING
    keeps_part: bool = False  # What has come of the body is good, so the rest can be asked for.


MEANINGS = {
    Fault.DNS: Meaning(reasons.UNREACHABLE, True, ServerSignal.UNREACHABLE),
    Fault.CONNECT: Meaning(reasons.UNREACHABLE, True, ServerSignal.UNREACHABLE),
    Fault.TLS: Meaning(reasons.OTHER, False, ServerSignal.UNREACHABLE),
    Fault.UNTRUSTED: Meaning(reasons.UNTRUSTED, False, ServerSignal.UNREACHABLE),
    Fault.BAD_CERTIFICATE: Meaning(reasons.BAD_CERTIFICATE, False, ServerSignal.UNREACHABLE),
    Fault.TIMEOUT: Meaning(reasons.TIMEOUT, True, ServerSignal.TIMEOUT, keeps_part=True),
    Fault.OVERTIME: Meaning(reasons.OVERTIME, True, ServerSignal.TIMEOUT, keeps_part=True),
    Fault.TOO_SLOW: Meaning(reasons.TOO_SLOW, True, ServerSignal.TIMEOUT, keeps_part=True),
    Fault.LOST: Meaning(reasons.LOST, True, ServerSignal.DROPPED, keeps_part=True),
    Fault.STALE_PART: Meaning(reasons.OTHER),
    Fault.UNANSWERED: Meaning(reasons.OTHER, keeps_part=True),
    Fault.PROTOCOL: Meaning(reasons.OTHER),
    Fault.TOO_LARGE: Meaning(reasons.TOO_LARGE),
    Fault.FORBIDDEN: Meaning(reasons.PRIVATE_ADDRESS),
    Fault.UNWANTED: Meaning(reasons.UNWANTED),
    Fault.DISK: Meaning(reasons.OTHER),
    Fault.BUG: Meaning(reasons.OTHER),
}


class BodyRefusedError(FetchError):
    """The crawl itself has turned a body down, and knows better than the engine why."""

    def __init__(self, fault: Fault, reason: Reason) -> None:
        super().__init__(fault, str(reason))
        self.reason = reason


def reason_for(error: Exception) -> Reason:
    """For a URL that this error has failed."""
    if isinstance(error, BodyRefusedError):
        return error.reason
    if isinstance(error, PluginError):
        return reasons.PLUGIN_FAILED.of(str(error))
    fault = unexpected(error)
    reason = MEANINGS[fault.fault].reason
    return reason.of(str(fault)) if reason.takes_details else reason


def reason_of(response: Response) -> Reason:
    error, proxy = response.error, response.request.proxy
    if not error:
        return reasons.HTTP.of(response.status)
    if proxy and error.fault in (Fault.DNS, Fault.CONNECT):
        return reasons.WITH_PROXY.of(reason_for(error), proxy.origin.host_and_port)
    return reason_for(error)
