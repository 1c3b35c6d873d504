"""Which strings are keys, and how they are replaced."""

import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spider.policy import keys
from spider.policy.secrets import Secrets, secrets_of

KEY = "a94a8fe5ccb19ba61c4c0873d391e987"


@pytest.mark.parametrize(
    "text",
    [
        "/feed?api_key={}",
        "/go?to=%2Ffeed%3Ftoken%3D{}",
        '{{"accessToken": "{}"}}',
        '"{{\\"session_id\\":\\"{}\\"}}"',
        "<div data-page='{{&quot;csrf&quot;:&quot;{}&quot;}}'>",
        '<meta name="csrf-token" content="{}">',
        "<input value={} type=hidden name=sesskey>",
        '<input type="hidden" name="sectok" value="{}">',
        "/member.php?action=logout&amp;logouthash={}",
        "/index.php?action=logout;sesc={}",
        '<th>Secret</th><td class="wide"><code>{}</code>',
        "Authorization: Bearer {}",
        '<label for="k">API key:&nbsp;</label> <input id="k" readonly value="{}">',
        "<b>API-Schlüssel</b><textarea rows='2'>{}</textarea>",
        "Ключ: {}",
        "Subscribe at webcal://a.test/cal/{}.ics",
    ],
)
def test_a_key_is_known_by_its_name(text):
    assert list(keys.keys_in_text(text.format(KEY))) == [KEY]


@pytest.mark.parametrize(
    "text",
    [
        f"Fixed in {KEY}.",
        f"/app.css?v={KEY}",
        f'{{"cacheKey": "{KEY}", "nextPageToken": "{KEY}"}}',
        '[{key: "isPointInPath"}, {key: "setInnerHTML"}, {key: "base64ToUtf8"}]',
        "Signing key: 9DC858229FC7DD38854AE2D88D81803C0EBFCD88",
        "The key is straightforward, and the session 2024-05-01T10:00 was long.",
    ],
)
def test_hashes_and_words_are_none(text):
    assert keys.keys_in_text(text) == {}


def test_which_seeds_are_private_links():
    targets = [f"/s/{KEY}", f"/?k={KEY}", f"/commit/{KEY}", "/?key=general", "/2024-annual-report"]
    found = [bool(keys.keys_in_private_link(f"http://a.test{each}")) for each in targets]
    assert found == [True, True, False, False, False]


def test_a_password_that_is_a_word_goes_only_where_it_stands_as_one():
    secrets = Secrets()
    secrets.add_known(secrets_of({"logins": {"http://a.test": "Basic YWRtaW46YWRtaW4="}}))
    masked = secrets.masked("Ask the admin. http://admin:admin@a.test/ YWRtaW46YWRtaW4=")
    assert (masked.count("admin"), "YWRtaW46" in masked) == (1, False)


@given(st.binary(max_size=40), st.binary(max_size=40))
def test_a_known_secret_goes_wherever_it_stands_and_the_length_stays(before, after):
    secrets = Secrets("salt")
    secrets.add_known({KEY: "the cookie"})
    cleaned = secrets.without(data := before + KEY.encode() + after)
    assert (len(cleaned), KEY.encode() in cleaned) == (len(data), False)
    assert cleaned.startswith(before) and cleaned.endswith(after)


def test_nearly_all_random_keys_are_opaque():
    dice, signs = random.Random(1), string.ascii_letters + string.digits
    made = ["".join(dice.choices(signs, k=length)) for length in (20, 32, 40) for _ in range(1000)]
    assert sum(map(keys.is_opaque, made)) >= 0.99 * len(made)
