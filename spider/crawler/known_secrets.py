"""The secrets that a mirror's crawls were given, for whatever must not show them."""

from collections.abc import Iterable
from typing import Any

from spider.crawler import login_file
from spider.db.crawldb import CrawlDb
from spider.policy import keys
from spider.policy.secrets import Secrets, secrets_of


def known_secrets(
    db: CrawlDb, seeds: Iterable[str] = (), login: dict[str, Any] | None = None
) -> Secrets:
    """A run names its own seeds and login, which it may not have stored yet."""
    login = login or login_file.read_login(db.folder)
    secrets = Secrets(login_file.id_of(db.folder))
    if not has_had_login(db):  # Then the cookies are those of any visitor, and open nothing.
        login = {"options": login.get("options", {})}
    secrets.add_known(dict(login.get("retired", ())) | secrets_of(login))
    for url in [*db.meta.seeds, *seeds]:
        secrets.add_known(keys.keys_in_private_link(url))
    return secrets


def has_had_login(db: CrawlDb) -> bool:
    """The login may be older than the crawl db, as after a repair."""
    login = login_file.read_login(db.folder)
    is_given = login.get("logins") or login.get("cookie_file") or login.get("entries")
    return bool(db.meta.was_logged_in or db.meta.may_be_logged_in or is_given)
