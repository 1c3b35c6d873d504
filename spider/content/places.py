"""The table of every attribute in which a link can stand."""

from enum import Enum, auto

from spider.content.links import Kind


class Holds(Enum):
    URL = auto()
    MAYBE_URL = auto()  # a URL only if it looks like a file's: the attribute has other uses
    SOURCE = auto()  # a URL if it looks like any address, such as /load.php?modules=menu
    SRCSET = auto()
    CSS = auto()
    REFRESH = auto()
    HTML = auto()
    CHOICE = auto()  # a page's URL if it looks like one, as in a drop-down menu
    CODE = auto()
    QUERY = auto()  # names and values, as in FlashVars
    PICTURE = auto()  # a picture's address, in an attribute of any name
    DATA = auto()  # anything that a theme's script may want: a URL, JSON, or neither


ANY = "*"
ASSET, PAGE, FRAME = Kind.ASSET, Kind.PAGE, Kind.FRAME

_TABLE = (  # tags, attributes, what they hold, and why
    ("a area", "href xlink:href", Holds.URL, PAGE),
    ("link", "href", Holds.URL, PAGE),  # or as its `rel` says
    ("link", "imagesrcset", Holds.SRCSET, ASSET),
    ("frame iframe", "src data-src", Holds.URL, FRAME),
    ("iframe", "srcdoc", Holds.HTML, FRAME),
    ("img image input script embed source track audio video bgsound", "src", Holds.URL, ASSET),
    ("amp-img amp-video amp-audio", "src", Holds.URL, ASSET),
    ("img source amp-img", "srcset", Holds.SRCSET, ASSET),
    ("img", "lowsrc dynsrc", Holds.URL, ASSET),
    ("video amp-video", "poster", Holds.URL, ASSET),
    ("object", "data", Holds.URL, ASSET),
    ("param", "value", Holds.MAYBE_URL, ASSET),
    ("embed object", "flashvars", Holds.QUERY, Kind.GUESS),
    ("option", "value", Holds.CHOICE, Kind.SCRIPTED),
    (ANY, "data-href data-link hx-get data-hx-get", Holds.CHOICE, Kind.SCRIPTED),
    ("body table thead tbody tfoot tr td th", "background", Holds.URL, ASSET),
    ("img frame iframe", "longdesc", Holds.URL, PAGE),
    ("blockquote q del ins", "cite", Holds.URL, PAGE),
    ("form", "action", Holds.URL, Kind.FORM),  # unless its method is POST
    ("button input", "formaction", Holds.URL, Kind.LIVE),
    ("meta", "content", Holds.REFRESH, PAGE),  # or a preview image: see `META_IMAGES`
    (ANY, "style", Holds.CSS, ASSET),
    # SVG
    ("use image feimage script textpath tref mpath", "href xlink:href", Holds.URL, ASSET),
    ("pattern filter lineargradient radialgradient", "href xlink:href", Holds.URL, ASSET),
    ("?xml-stylesheet", "href", Holds.URL, ASSET),
    (ANY, "fill stroke filter mask clip-path cursor", Holds.CSS, ASSET),
    (ANY, "marker-start marker-mid marker-end", Holds.CSS, ASSET),
    # What a viewer of API descriptions or of Markdown is to show
    ("redoc rapi-doc elements-api", "spec-url apidescriptionurl", Holds.URL, ASSET),
    ("zero-md md-block", "src", Holds.URL, ASSET),
    ("section", "data-markdown", Holds.URL, ASSET),
    # What lazy-loading scripts copy into place
    ("img source audio video script", "data-src data-lazy-src", Holds.URL, ASSET),
    ("video", "data-poster", Holds.URL, ASSET),
    (ANY, "data-srcset data-lazy-srcset data-original-set data-bgset", Holds.SRCSET, ASSET),
    (ANY, "data-src data-original data-lazy data-echo data-thumb", Holds.MAYBE_URL, ASSET),
    (ANY, "data-bg data-background data-background-image data-image", Holds.MAYBE_URL, ASSET),
)

PLACES = {
    (tag, attribute): (holds, kind)
    for tags, attributes, holds, kind in _TABLE
    for tag in tags.split()
    for attribute in attributes.split()
}
LINK_ATTRIBUTES = frozenset(attribute for _, attribute in PLACES)


def place_of(tag: str, attribute: str) -> tuple[Holds, int] | None:
    """Themes make up names of their own, so those are known only by their beginnings and ends."""
    if place := PLACES.get((tag, attribute)) or PLACES.get((ANY, attribute)):
        return place
    if attribute.startswith("on"):
        return Holds.CODE, Kind.SCRIPTED
    if not attribute.startswith("data-") or attribute in ACTION_ATTRIBUTES:
        is_known = attribute in READ_ATTRIBUTES or attribute in _CAPTIONS
        return None if is_known else (Holds.PICTURE, Kind.GUESS)
    if attribute.endswith("srcset"):
        return Holds.SRCSET, ASSET
    if attribute.endswith("src") and (place := PLACES.get((tag, "src"))):
        return Holds.SOURCE, place[1]
    return Holds.DATA, ASSET


_CAPTIONS = ("alt", "title", "aria-label", "placeholder")
ASSET_RELATIONS = frozenset(
    {"stylesheet", "icon", "apple-touch-icon", "apple-touch-icon-precomposed", "mask-icon"}
    | {"apple-touch-startup-image", "image_src", "manifest", "preload", "modulepreload"}
)
LIVE_RELATIONS = frozenset({"preconnect", "dns-prefetch", "pingback", "webmention", "edituri"})
META_IMAGES = frozenset({"og:image", "og:image:url", "twitter:image", "msapplication-tileimage"})
# Over file:// these make a browser refuse the asset; and relinking changes a style sheet's digest.
OFFLINE_BLOCKERS = ("integrity", "crossorigin")
# With one of these, a script turns a click on a link into another kind of request, or asks first.
METHOD_OVERRIDES = (
    "data-method",
    "data-turbo-method",
    "data-http-method",
    "data-ajax-method",
    "up-method",
)
ACTION_MARKS = ("data-confirm", "data-turbo-confirm", "hx-post", "hx-put", "hx-patch", "hx-delete")
ACTION_ATTRIBUTES = frozenset([*METHOD_OVERRIDES, *ACTION_MARKS, "onclick"])
READ_ATTRIBUTES = LINK_ATTRIBUTES.union(
    ACTION_ATTRIBUTES,
    OFFLINE_BLOCKERS,
    ["rel", "method", "http-equiv", "property", "name", "type", "download", "data-widths"],
)
# Cloudflare's script knows a masked e-mail address by this path, so such a link stays as it is.
MASKED_ADDRESS = "/cdn-cgi/l/email-protection"
