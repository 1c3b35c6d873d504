"""Clutter: URLs that site software adds to every page, and that nobody wants in a mirror.

A *copy* shows a page again, as with a reply form, so a link to it can lead to the real page. Only
those that are certain are named here, and `crawler.doubt` finds the rest by their answers.
A *form or service* works only on the live site. A *switch* changes how the site shows all its
pages, as a choice of language does.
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
# The links by which Apache and nginx sort a folder's listing
_IS_FOLDER_SORTED = re.compile(r"/\?C=[NMSD][;&]O=[AD]\Z").search
_FORMS_AND_SERVICES = re.compile(
    # WordPress
    r"/(?:wp-login|wp-signup|wp-cron|xmlrpc)\.php|/wp-json(?:/|\Z)|[?&]rest_route=|/wlwmanifest\.xml"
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
_SWITCH_IN_PATH = re.compile(rf"/(?:set|change|switch)[-_]?{_SWITCH}\b", re.I)


def real_page(url: str) -> str:
    """Without the parameters that make it a copy."""
    path, _, query = url.partition("?")
    if _IS_FOLDER_SORTED(url):
        return path
    pieces = re.split("([&;])", f"&{query}")[1:]
    kept = [
        separator + parameter
        for separator, parameter in zip(pieces[::2], pieces[1::2], strict=True)
        if not _MAKES_A_COPY.fullmatch(parameter)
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
