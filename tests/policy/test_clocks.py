from datetime import UTC, datetime

import pytest

from spider.policy.clocks import without_clocks, without_tokens

THEN = datetime(2031, 5, 3, 14, 7, tzinfo=UTC).timestamp()
NOW = datetime(2031, 6, 21, 9, 48, tzinfo=UTC).timestamp()
RULE = "We delete backups that were made more than"


def are_alike(before, after):
    return without_clocks(without_tokens(before), THEN) == without_clocks(
        without_tokens(after), NOW
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("It is 16:07", "It is 11:48"),
        ("7:37 PM in Delhi", "3:18 PM in Delhi"),
        ("Made 2031-05-03T14:07:11Z", "Made 2031-06-21T09:48:02Z"),
        ("Today is Saturday, May 3rd, 2031.", "Today is Saturday, June 21st, 2031."),
        ("Stand: 03.05.2031", "Stand: 21.06.2031"),
        ("Le 3 mai 2031", "Le 21 juin 2031"),
        ("2031年5月3日", "2031年6月21日"),
        ("By Ada, 2 minutes ago", "By Ada, about a month ago"),
        ("Added by Ada 3 hours ago. Seen just now.", "Added by Ada yesterday. Seen 1 day ago."),
        ("vor 3 Tagen", "vor einem Monat"),
        ("5分前", "2時間前"),
        ("Request 9f3c2a7be41d08c65a1b", "Request 07be41d9f3c2a8c65d4e"),
    ],
)
def test_what_changes_by_itself_is_no_difference(before, after):
    assert are_alike(before, after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Open from 9:00", "Open from 10:00"),
        ("Open from 9:07", "Open from 9:48"),
        ("The fair is on 2 May 2031", "The fair is on 22 June 2031"),
        ("Delivery in 3 days", "Delivery in 5 days"),
        ("It costs 12.50", "It costs 13.50"),
        ("The fair is on 9 July 2031", "The fair is on 12 July 2031"),
        ("Call 004930123456789", "Call 004930123456780"),
        ("Ada, 2 minutes ago", "Bob, 2 minutes ago"),
        ("The fair is on 3 March 2031", "The fair is on 21 July 2031"),
        (f"{RULE} 30 days ago.", f"{RULE} 7 days ago."),
        ("Closed 2031-05-03", "Open 2031-06-21"),
    ],
)
def test_other_figures_are_what_the_page_says(before, after):
    assert not are_alike(before, after)
