"""Finding links, and writing others in their place."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from spider.content import css, scripts, types
from spider.content.encoding import View
from spider.content.links import Kind, UnreadableError
from spider.content.read import read
from spider.content.rewrite import rewrite
from spider.content.sitemap import read_sitemap
from spider.content.tags import srcset_spans
from spider.content.urls import normalize, resolve, resolve_all

HERE = "http://h/d/p.html"


def document(text, media=types.HTML, header=""):
    return read(text.encode() if isinstance(text, str) else text, HERE, header, media)


def found(text, media=types.HTML):
    return sorted(url.removeprefix("http://h/d/") for url in document(text, media).urls)


def relinked(text, target="NEW", media=types.HTML, header=""):
    data = text.encode() if isinstance(text, str) else text
    read = document(data, media, header)
    result = rewrite(data, read.codec, [(link, target) for link in read.links], read.repairs)
    return result.decode() if isinstance(text, str) else result


@pytest.mark.parametrize(
    "markup",
    [
        "<a href=%>",
        '<link rel="next" title="n" href="%" />',
        '<span class="k"><a href="%"></span>',
        "<AREA HREF = ' % '>",
        "<link rel=stylesheet href=%>",
        "<iframe src=%></iframe>",
        "<frame src=%>",
        "<script src=%></script>",
        "<object data=%>",
        "<embed src=%>",
        "<video poster=%>",
        "<track src=%>",
        "<input type=image src=%>",
        '<source srcset="% 2x">',
        '<link imagesrcset="% 9w">',
        '<svg><use xlink:href="%#a"/>',
        "<svg><feImage href=% />",
        '<path fill="url(%#a)"/>',
        "<meta http-equiv=Refresh content=\"0; URL='%'\">",
        '<meta property="og:image" content="%">',
        "<td background=%>",
        "<img data-src=%>",
        '<div data-bg="%">',
        "<q cite=%>",
        "<form action=%>",
        '<p style="background:url(&quot;%&quot;)">',
        "<style>@import '%';</style>",
        '<iframe srcdoc="&lt;img src=&quot;%&quot;&gt;"></iframe>',
        "<noscript><img src=%></noscript>",
        '<a title="<b> & \r\n" href="%#x&amp;y">',
        "<svg><title/></svg><a href=%>",
        "</html><a href=%>",
        "<script><!--<script></script><a href=no>--></script><a href=%>",
        '<?xml-stylesheet href="%"?>',
    ],
)
def test_every_place_is_found_and_rewritten(markup):
    assert found(markup.replace("%", "x.png")) == ["x.png"]
    assert relinked(markup.replace("%", "x.png")) == markup.replace("%", "NEW")


@pytest.mark.parametrize(
    "markup",
    [
        "<!-- <a href=x> -->",
        "<textarea><a href=x></textarea>",
        "<title><a href=x></title>",
        '<p title="<a href=x>">',
        "<script>'<a href=x>'</script>",
        "&lt;a href=x&gt;",
        "<a href=x",
        "<a href='#top'>",
        '<script type="x"/><a href=x></script>',
        "<a href=mailto:a@b>",
        "<a href=javascript:f()>",
        "<img src=data:,x>",
        "<img src=''>",
        "<meta name=description content=x.png>",
        "<div data-src=word>",
        "<div href=x>",
        '<path fill="#444" stroke="none"/>',
        "<plaintext><a href=x>",
        "<style>/* url(x) */ a { content: 'url(x)'; fill: url(#g) } @namespace url(x);</style>",
        '<script type="text/template">import "./x.js"</script>',
        "<a href='http://[bad'>",
    ],
)
def test_lookalikes_are_left_alone(markup):
    assert (found(markup), relinked(markup)) == ([], markup)


PIECES = [
    "<a",
    "<A",
    "<p",
    "<img",
    "</a",
    "<b class=",
    " href=",
    " HREF=",
    " title=",
    '"',
    "'",
    ">",
    " ",
    "\n",
    "=",
    "x",
    "y/z",
    "&amp;",
    "&lt",
    "&#47;",
    "é",
    "#f",
    "<",
    "<!--",
    "-->",
    "--!>",
    "<!",
    "<?",
    "</",
    '<a href="q">',
    "<script>",
    "</script>",
    "<textarea>",
    "</textarea>",
    "<style>",
    "</style >",
    "<title>",
    "</title>",
    '<span class="',
    '<span class="k">',
    "</span>",
    '<a href="#',
    '<link rel="next"',
    "/>",
]
NOISE = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
ANCHOR = st.builds(
    "<{0}{1} {2}={3}{4}{3}{5}>".format,
    st.sampled_from(["a", "A", 'link rel="next"']),
    st.sampled_from(["", ' class="k"', " title='<b>'", "\nid=x", " hidden"]),
    st.sampled_from(["href", "HREF", "href "]),
    st.sampled_from(['"', "'", ""]),
    st.sampled_from(["p", "/q/r.html", "s?t=1&amp;u", "é#f", "../v#w"]),
    st.sampled_from(["", " /", ' rel="up"']),
)
# Whole anchors, each followed by noise that may swallow the next or change how it is read.
MARKUP = st.lists(st.tuples(ANCHOR, NOISE).map("".join), min_size=1, max_size=8).map("".join)


def anchors_by_lxml(text):
    class Anchors(list):
        def start(self, tag, attributes):
            if tag in ("a", "link") and attributes.get("href", "").partition("#")[0].strip():
                self.append(attributes["href"].partition("#")[0])

        def close(self):
            return self

    return etree.fromstring(
        f"<body>{text}".encode(), etree.HTMLParser(target=Anchors(), encoding="utf-8")
    )


@given(MARKUP)
def test_the_lexer_agrees_with_lxml_on_whole_pages(text):
    expected = {resolve(HERE, href) for href in anchors_by_lxml(text)} - {None}
    assert expected, "an example without a link shows nothing"
    assert set(document(text).urls) == expected


@given(MARKUP)
def test_a_rewritten_link_reads_back_as_its_target(text):
    target = "new?a=1&lt=(2)'"
    before, after = anchors_by_lxml(text), anchors_by_lxml(relinked(text, target))
    assert [href.strip() for href in after] == [
        target if resolve(HERE, h) else h.strip() for h in before
    ]


@given(
    st.binary() | MARKUP.map(str.encode),
    st.sampled_from(types.READABLE),
    st.sampled_from(["", "utf-16", "gbk", "iso-2022-jp"]),
)
def test_any_bytes_can_be_read_and_each_link_lies_within_them(data, media, charset):
    read = document(data, media, f"{media}; charset={charset}")
    size = len(View(data, read.codec).data)
    assert all(0 <= at <= at + link.length <= size for link in read.links for at in link.starts)


@given(MARKUP, st.sampled_from(["utf-8", "cp1252", "gbk"]))
def test_a_rewrite_changes_the_links_and_no_other_byte(text, charset):
    served = f'<a href="first">{text}'.encode(charset)
    read = document(served, header=f"text/html; charset={charset}")
    saved = rewrite(served, read.codec, [(link, "NEW") for link in read.links])
    expected = bytearray(served)
    places = [(start, link.length) for link in read.links for start in link.starts]
    for start, length in sorted(places, reverse=True):
        expected[start : start + length] = b"NEW"
    assert saved == expected != served


@given(
    st.sampled_from([HERE, "https://h:1/", "http://h/%7Ba/?q=/b"]),
    st.lists(st.sampled_from([*"/.a-_?:é \\\t", "..", "%2e", "%41", "//", "http"])).map("".join),
)
def test_the_short_cuts_resolve_as_the_parser_does(base, reference):
    assert resolve_all(base, [reference], "gbk") == [resolve(base, reference, "gbk")]


@given(st.text("ab,() 2x\n"))
def test_srcset_candidates_are_whole_words_in_order(value):
    spans = list(srcset_spans(value))
    assert spans == sorted(spans)
    assert all(
        value[a:b] and value[a:b] == value[a:b].strip(", \n") and " " not in value[a:b]
        for a, b in spans
    )


def test_a_comma_inside_a_srcset_url_stays():
    assert found('<img srcset="w=1,q=2/a.png 1x,b.png, c.png (a,b) 2x">') == [
        "b.png",
        "c.png",
        "w=1,q=2/a.png",
    ]


def test_css_in_all_its_forms():
    sheet = r"""@IMPORT "a.css" screen; @import url(b.css);
        x { y: URL( 'c\28 .png' ), u\72l(d\).png);
        z: image-set("e.png" 1x type("image/png"), url(f.png#g) 2x);
        src: url(h.woff) format("woff") }"""
    assert found(sheet, types.CSS) == [
        "a.css",
        "b.css",
        "c(.png",
        "d).png",
        "e.png",
        "f.png",
        "h.woff",
    ]
    assert relinked("a{b:url(x#f)}", "http://h/(')", types.CSS) == r"a{b:url(http://h/\(\'\)#f)}"


def test_imports_are_links_and_other_strings_are_guesses():
    code = r"""import a from "./a.js"; export * from '../d/b.js';
        import(`./c.js`); import "lib/d.js";
        // import "./no.js"; "no.png"
        x = /["'`]/.test(y) / 2; `${ f({ k: `in.png` }) } import "./no.js"`;
        import("./dir/" + name);
        w = new Worker("w.js?v=1"); "not a file.png"; ".png"; "a.b.c";
        Array.from("./no"); {"k": "\/e.json"}"""
    read = document(code, types.SCRIPT)
    assert found(code, types.SCRIPT) == ["a.js", "b.js", "c.js"]
    assert (read.guesses, read.packages) == (["in.png", "w.js?v=1", "/e.json"], ["lib/d.js"])
    assert relinked('import "/x.js"; "y.png"', "x.js", types.SCRIPT) == 'import "./x.js"; "y.png"'


def test_guesses_are_bounded():
    assert (
        len(document("".join(f'"{n}.png",' for n in range(2000)), types.JSON).guesses)
        == scripts.MAX_GUESSES
    )


@given(
    st.text("ab./\\\"'`${}*\n[]() ")
    | st.lists(st.sampled_from(["url(", "@import", "import", '"a.png"', "\\", ")"])).map("".join)
)
def test_spans_in_scripts_and_sheets_lie_in_order_inside_the_text(text):
    for reader in (scripts, css):
        edges = [edge for found in reader.find_links(text) for edge in found[:2]]
        assert [0, *edges, len(text)] == sorted([0, *edges, len(text)])


def test_base_is_applied_and_then_removed():
    markup = '<base href="/v2/" target=_top><a href="#s"></a><img src=i.png><use href="#u">'
    assert document(markup).urls == ["http://h/v2/", "http://h/v2/i.png"]
    assert relinked(markup) == '<base  target=_top><a href="NEW#s"></a><img src=NEW><use href="#u">'


def test_integrity_goes_only_from_local_assets():
    markup = '<script src="/a.js" integrity="sha256-x" crossorigin></script>'
    assert relinked(markup) == '<script src="NEW"  ></script>'
    assert relinked(markup, "http://h/a.js") == markup.replace("/a.js", "http://h/a.js")


def test_forms():
    assert [link.kind for link in document("<form action=a><form method=POST action=b>").links] == [
        Kind.FORM,
        Kind.LIVE,
    ]
    assert relinked("<form method=post>") == f'<form action="{HERE}" method=post>'


@pytest.mark.parametrize(
    ("codec", "text"),
    [("gbk", "镜像"), ("shift_jis", "表示ソ"), ("big5", "許功蓋"), ("iso-2022-jp", "表示")],
)
def test_legacy_encodings_keep_their_bytes(codec, text):
    markup = f'<meta charset={codec}><p title="{text}">{text}<a href="%">{text}</a>'
    data = markup.replace("%", text).encode(codec)
    assert document(data).urls == [resolve(HERE, text)]
    assert relinked(data) == markup.replace("%", "NEW").encode(codec)


def test_bytes_with_two_spellings_or_none_are_kept():
    data = b"<meta charset=shift_jis>\x87\x90\xfa\x4a\x81<a href=%>\xff"
    assert relinked(data.replace(b"%", b"x")) == data.replace(b"%", b"NEW")


def test_a_query_is_sent_in_the_encoding_of_its_page():
    assert document('<meta charset=gbk><a href="中?q=中">'.encode("gbk")).urls == [
        "http://h/d/%E4%B8%AD?q=%D6%D0"
    ]


@pytest.mark.parametrize(
    ("media", "charset", "served", "saved"),
    [
        (
            types.HTML,
            "koi8-r",
            "<!doctype html><head><meta charset=utf-8>я",
            '<!doctype html><head><meta charset="koi8-r"><meta charset=utf-8>я',
        ),
        (types.HTML, "koi8-r", "<meta charset=KOI8-R>я", "<meta charset=KOI8-R>я"),
        (types.HTML, "utf-16le", "<p>я", "\ufeff<p>я"),
        (types.CSS, "koi8-r", '@charset "utf-8";я{}', '@charset "koi8-r";я{}'),
        (
            types.SVG,
            "koi8-r",
            "<svg>я</svg>",
            '<?xml version="1.0" encoding="koi8-r"?><svg>я</svg>',
        ),
    ],
)
def test_an_encoding_that_only_the_header_gave_is_written_down(media, charset, served, saved):
    assert relinked(
        served.encode(charset), media=media, header=f"{media}; charset={charset}"
    ) == saved.encode(charset)


@given(
    st.lists(
        st.sampled_from(["%", "2e", "41", "7E", "2f", "/", ".", "?", "é", " ", "\\", "#", "@"])
    ).map("".join)
)
def test_normalizing_twice_changes_nothing(tail):
    url = normalize(f"HTTP://user:pw@Example.ORG:80/{tail}")
    assert url.startswith("http://example.org/")
    assert normalize(url) == url


def test_sitemaps_in_any_namespace_with_no_entities():
    xml = b"""<?xml version="1.0"?>
        <!DOCTYPE x [<!ENTITY e SYSTEM "secret.txt"><!ENTITY i "in">]>
        <s:urlset xmlns:s="urn:any">
        <s:url><s:loc> /a?b&amp;c </s:loc><s:lastmod>1970-01-02</s:lastmod></s:url>
        <s:url><s:loc>/&e;</s:loc></s:url><s:url><s:loc>/&i;</s:loc></s:url></s:urlset>"""
    read = read_sitemap(gzip.compress(xml), HERE)
    assert (read.urls, read.last_modified) == (["http://h/a?b&c"], {"http://h/a?b&c": 86_400})


def test_too_many_links_are_refused():
    with pytest.raises(UnreadableError, match="100,000"):
        document("".join(f'<a href="{n}">' for n in range(100_001)))


def test_a_tag_with_a_great_many_attributes():
    assert found("<img " + " ".join(f"a{n}=1" for n in range(100_000)) + " src=x>") == ["x"]


def test_entities_count_in_the_style_of_an_svg_file():
    picture = '<svg><style>a { fill: url("%") }</style></svg>'
    assert found(picture.replace("%", "x?a&amp;b"), types.SVG) == ["x?a&b"]
    assert relinked(picture, "http://h/?a&b", types.SVG) == picture.replace(
        "%", "http://h/?a&amp;b"
    )


def test_offsets_hold_after_wide_characters():
    markup = (
        '<p>😀<img alt="é😀" srcset="é,% 1x" crossorigin><style>/* ü */ a { b: url(é,%) }</style>'
    )
    assert relinked(markup) == markup.replace("é,%", "NEW").replace("crossorigin", "")


def test_a_plain_list_can_be_a_sitemap():
    assert read_sitemap(b"http://h/a\r\n", HERE).urls == ["http://h/a"]
