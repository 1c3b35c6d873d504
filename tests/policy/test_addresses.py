"""Which hosts may be reached at a private address."""

import pytest

from spider.policy.addresses import may_be_private


@pytest.mark.parametrize(
    ("host", "is_public", "allowed"),
    [
        ("cdn", {"seed": True}, False),
        ("cdn", {"seed": True, "other": False}, False),
        ("cdn", {}, False),
        ("seed", {"seed": True}, False),  # its name now resolves elsewhere
        ("cdn", {"seed": False}, True),
        ("seed", {}, True),
    ],
)
def test_a_public_site_cannot_lead_to_a_private_address(host, is_public, allowed):
    assert may_be_private(host, {"seed", "other"}, is_public) is allowed
