"""What --accept and --reject mean by an ending or a type."""

import pytest

from spider.policy.selection import Selection


@pytest.mark.parametrize(
    ("item", "target", "media", "matches"),
    [
        ("jpg", "/a.JPEG", "image/jpeg", True),
        ("tar.gz", "/a.tar.gz", "application/gzip", True),
        ("pdf", "/get.php?id=1", "application/pdf", True),
        ("pdf", "/get.pl?id=1", "application/pdf", True),
        ("pdf", "/papers/2301.00417", "application/pdf", True),
        ("image/*", "/a.png", "application/octet-stream", True),
        ("html", "/about", "text/html", True),
        ("rss", "/feed/", "application/xml", True),
        ("png", "/wiki/File:Map.png", "text/html", False),
        ("txt", "/setup.py", "text/plain", False),
        ("map", "/data.json", "application/json", False),
        ("rss", "/data.xml", "application/xml", False),
    ],
)
def test_an_item_matches_by_ending_or_by_type(item, target, media, matches):
    assert Selection([item], []).wants(f"http://h{target}", media) is matches
    assert Selection([], [item]).wants(f"http://h{target}", media) is not matches
