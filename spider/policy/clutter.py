"""Clutter: URLs that site software adds to every page, and that nobody wants in a mirror.

A *copy* shows a page again, with a reply form or in another order, so a link to it can lead to the
real page. A *form or service* works only on the live site. A *switch* changes how the site shows
all its pages, as a choice of language does.
"""

import re
from urllib.parse import unquote

from spider.content.urls import parameters_of, target_of

# Parameters that make a copy wherever they stand.
_MAKES_A_COPY = re.compile(
    r"(?:replytocom|like_comment|showComment|add[-_]to[-_](?:cart|wishlist|compare))=.*"
    r"|share=(?:twitter|x|facebook|linkedin|pinterest|reddit|tumblr|email|print|mastodon|\w*app)"
    r"|(?:utm_[a-z]+|fbclid|gclid|msclkid|mc_[ce]id)=.*",
    re.I,
)
# Those that only sort a listing, if the listing itself offers them.
_SORTS = re.compile(
    r"(?:(?:product_list_)?(?:sort|order)[-_]?(?:by|order|dir|direction|key|field)|sort)=.*"
    r"|product_list_(?:order|dir)=.*|(?:order|dir|direction|asc|desc)=(?:asc|desc)(?:ending)?"
    r"|(?:asc|desc)=[01]?"
    r"|(?-i:C=[NMSD]|O=[AD]|[NMSD]=[AD])"  # Apache's and nginx's folder listings
    r"|sk=[a-z]|sd=[ad]",  # phpBB
    re.I,
)
_SORTS_BY_COLUMN = re.compile(f"{_SORTS.pattern}|order=.*", re.I)
_ORDER = re.compile(r"[?&;]order=")
_DIRECTION = re.compile(r"[?&;](?:(?:asc|desc)=|\w+=(?:asc|desc)\b)", re.I)
_FORMS_AND_SERVICES = re.compile(
    # WordPress
    r"/(?:wp-login|wp-signup|xmlrpc)\.php|/wp-json(?:/|\Z)|[?&]rest_route=|/wlwmanifest\.xml"
    r"|/wp-admin/(?:\Z|[\w-]+\.php)"
    # MediaWiki
    r"|Special:(?:UserLogin|CreateAccount|PasswordReset)|/opensearch_desc\.php"
    # Its lists of changes have a panel of filters, whose links combine into thousands. The name of
    # such a page depends on the wiki's language, but those of the parameters do not.
    r"|\A[^?]*/index\.php\?(?=(?:.*&)?title=\w+:\w)(?:.*&)?(?:from=\d{14}|(?:days|userExpLevel"
    r"|reviewStatus|hide(?:bots|minor|myself|liu|anons|patrolled))=)"
    # phpBB
    r"|/ucp\.php\?(?:.*&)?mode=(?:login|register|sendpassword)|/posting\.php\?"
    # DokuWiki, and any other that names its form in the query
    r"|[?&;](?:do|action|act|mode)=(?:log_?in|register|resendpwd|lostpassword|reply|quote)(?:[&;]|\Z)"
    r"|[?&]do=media(?:&|\Z)"
    r"|/oembed\b.*[?&]url=",
    re.I,
)
# A form of any software gives itself away by carrying the page to return to.
_SIGNS_IN = re.compile(
    r"(?<![a-z])(?:user)?(?:log[-_]?[io]n|sign[-_]?(?:in|up)|register|password)(?![a-z])", re.I
)
# The shorter names also count results or name a campaign, so their value must be an address.
_RETURNS = re.compile(
    r"(?:redir(?:ect)?|return|came|refer+er|dest(?:ination)?)[-_]?(?:to|ur[il]|from|page)?=.*"
    r"|(?:back|next|continue|go|from)[-_]?(?:(?:to|ur[il])=.*|(?:page)?=.*(?:[/.]|%2f).*)",
    re.I,
)
_SWITCH = (
    r"(?:lang(?:uage)?|lng|locale|culture|currency|skin|mobile(?:action|redirect|view)?|useformat"
    r"|desktop|fullsite|googtrans)"
)
_IS_SWITCH_PARAMETER = re.compile(
    rf"(?:set|use|change|switch|no)?[-_]?{_SWITCH}|hl", re.I
).fullmatch
_NAMES_A_SWITCH = re.compile(rf"{_SWITCH}(?![a-z])|i18n|(?:^|_)theme$|view_?mode", re.I).search
_NAMES_A_SESSION = re.compile(r"sess|auth|token|[cx]srf", re.I).search
_SWITCH_IN_PATH = re.compile(rf"/(?:set|change|switch)[-_]?{_SWITCH}\b", re.I)


def real_pages(urls: list[str], linked_from: str) -> list[str]:
    """The links of one page, each without the parameters that make it a copy."""
    listing = _path_of(linked_from)
    own = [url for url in urls if _path_of(url) == listing]
    # `order=x` may name a purchase or a family of beetles, but not beside `desc=1` or `sort=asc`.
    has_columns = any(map(_ORDER.search, own)) and any(map(_DIRECTION.search, own))
    sorts = _SORTS_BY_COLUMN if has_columns else _SORTS
    return [_without_copies(url, sorts if _path_of(url) == listing else None) for url in urls]


def _path_of(url: str) -> str:
    return url.partition("?")[0].removesuffix("/")


def _without_copies(url: str, sorts: re.Pattern[str] | None) -> str:
    path, _, query = url.partition("?")
    pieces = re.split("([&;])", f"&{query}")[1:]
    kept = [
        separator + parameter
        for separator, parameter in zip(pieces[::2], pieces[1::2], strict=True)
        if not _MAKES_A_COPY.fullmatch(parameter) and not (sorts and sorts.fullmatch(parameter))
    ]
    if 2 * len(kept) == len(pieces):
        return url
    return f"{path}?{''.join(kept)[1:]}" if kept else path


def is_form_or_service(url: str) -> bool:
    target = target_of(url)
    if _FORMS_AND_SERVICES.search(unquote(target)):
        return True
    if "?" not in target:
        return False
    parameters = [f"{name}={value}" for name, value in parameters_of(url)]
    others = [parameter for parameter in parameters if not _RETURNS.fullmatch(parameter)]
    path = target.partition("?")[0]
    return others != parameters and any(map(_SIGNS_IN.search, [path, *others]))


def switches_in(url: str) -> set[str]:
    """What makes it a switch, as `lang` does in /?lang=de. Empty if it is none."""
    names = {name for name, _ in parameters_of(url) if _IS_SWITCH_PARAMETER(name)}
    return names.union(_SWITCH_IN_PATH.findall(url))


def is_switch_cookie(set_cookie: str) -> bool:
    """A session's cookie may bear the name of its site, as _agriculture_session does."""
    name = set_cookie.partition("=")[0].strip()
    return bool(_NAMES_A_SWITCH(name)) and not _NAMES_A_SESSION(name)
