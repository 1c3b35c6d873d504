"""Segments of formats 1 and 2, turned into the current one as they are read.

Fields and settings that those formats lacked have defaults, so they need no step here. A newer
release may fetch an old order, so what was fetched is known for old by its shape.
"""

import json
from typing import Any

from spider.content.links import Link
from spider.db.migrations import values


def upgrade_order(order: dict[str, Any]) -> None:
    if order["settings"].get("keep") == 5:  # That was the default, which the user did not choose.
        order["settings"]["keep"] = None
    for url in order["urls"]:
        url["kinds"] &= ~values.NO_LONGER_KINDS
        url["context"] = values.context_of(url.get("context"))
    _upgrade_hosts(order["hosts"])


def upgrade_done(done: dict[str, Any]) -> None:
    done.setdefault("accepted", {})
    done.setdefault("cookies_offered", [])
    _upgrade_hosts(done["hosts"])


def upgrade_outcome(outcome: dict[str, Any]) -> None:
    (outcome["document"] or {}).pop("makes_up_urls", None)
    if not isinstance(outcome["reason"], str):
        return
    outcome["reason"] = _reason_as_json(outcome["reason"])
    if document := outcome["document"]:
        document["links"] = [values.link_of(Link(*link)) for link in document["links"]]


def _upgrade_hosts(hosts: dict[str, dict[str, Any]]) -> None:
    for state in hosts.values():
        state.pop("wrong_guesses", None)
        if (cause := state.get("given_up")) and isinstance(cause, str):
            state["given_up"] = _reason_as_json(cause)


def _reason_as_json(sentence: str) -> Any:
    return json.loads(json.dumps(values.parsed_reason(sentence)))
