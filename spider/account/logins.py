"""What there is to say of a login that was not seen to work."""

from collections.abc import Iterator

from spider.account.facts import Facts
from spider.account.result import CrawlWarning
from spider.config.cookies import cookies_for, unexpired
from spider.config.headers import is_credential
from spider.policy.keys import is_name_of_key
from spider.wording import command, counted


def warnings_of(facts: Facts) -> Iterator[CrawlWarning]:
    """A header may be meant for something else."""
    login = facts.login
    if login.has_tokens:
        return
    has_header = any(n.lower() == "cookie" or is_name_of_key(n) for n in login.header_names)
    is_meant = has_header or login.has_cookies_from_file or login.has_password or login.entry
    if login.pages_without_mark and is_meant:
        sampled = counted(login.pages_without_mark, "sampled URL")
        what = f"The login seems to do nothing, since the site shows {sampled} the same without it"
    elif login.cookie_file and not is_meant:
        what = "The crawl had no login"
    else:
        return
    yield CrawlWarning(
        "login_does_nothing",
        f"{what}: {why_login_fails(facts)}. Log in again with {with_login(facts)}.",
    )


def with_login(facts: Facts) -> str:
    """The commands that give a new login, and use it."""
    if names := list(filter(is_credential, facts.login.header_names)):
        return facts.update("--header", f"{names[0]}: VALUE")
    url, user = facts.login.entry or (facts.seeds[0], "")
    log_in = command("login", url, "--out", facts.db.folder, *(["--user", user] if user else []))
    both = f"{log_in}, and then run {facts.update()}"
    return both if facts.login.entry else f"{both} (or {facts.update('--cookies', 'FILE')})"


def why_login_fails(facts: Facts) -> str:
    """The likely cause."""
    login, hosts = facts.login, sorted(facts.scope.hosts)
    file, own = login.cookie_file, cookies_for(hosts, login.given_cookies)
    if file and not own:
        return f"{file} has no cookie for {hosts[0]}"
    if expired := [cookie.name for cookie in own if not unexpired([cookie])]:
        return f"the cookie {expired[0]} in {file} has expired"
    if own and not login.sends_cookies:
        return f"the cookies in {file} are only for https, or for another path"
    if login.has_password:
        return "the password may be wrong, or the site may want its own form filled in"
    if login.has_cookies_from_file or login.entry:
        return "the session may have ended, or be tied to the browser's --user-agent"
    return "the header's value may be wrong, or out of date"
