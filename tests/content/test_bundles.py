"""The names that bundles put together, and the conventions of particular generators."""

import gzip
import json

import cbor2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spider.content import bundles, conventions, data_files


@pytest.mark.parametrize(
    ("code", "names"),
    [
        (
            'n.u=e=>"js/"+({7:"shop"}[e]||e)+"."+{7:"1f",8:"9a"}[e]+".js"',
            "js/shop.1f.js js/8.9a.js",
        ),
        (
            'function u(e){return n.p+"c/"+({}[e]||e)+"."+{a:"1","b-c":"2"}[e]+".css"}',
            "c/a.1.css c/b-c.2.css",
        ),
        ('u=e=>(3===e?"common":e)+"."+{3:"a",2e3:"b"}[e]+".js"', "common.a.js 2000.b.js"),
        ('u=e=>`s/${({1:"one"})[e]??e}.${{1:"a",2:"b"}[e]}.js`', "s/one.a.js s/2.b.js"),
        ('n.u=e=>"js/"+e+".77.js";n.e(905).then(n.e("lazy"))', "js/905.77.js js/lazy.77.js"),
        ('n.u = (id) => {\n return "" + id + "." + {"a": "1"}[id] + ".js?v=2";\n}', "a.1.js?v=2"),
        ('title=e=>"Hello "+{1:"world"}[e]+"!"', ""),
        ('x=a+".js";n.e(5);n.u=0', ""),
    ],
)
def test_chunk_names(code, names):
    assert bundles.chunk_names(code) == names.split()


@given(st.dictionaries(st.integers(0, 9999), st.text("0123456789abcdef", min_size=1), min_size=1))
def test_every_entry_of_a_table_names_one_chunk(table):
    entries = ",".join(f'{id}:"{digest}"' for id, digest in table.items())
    names = bundles.chunk_names(f'r.u=e=>e+"."+{{{entries}}}[e]+".js"')
    assert names == [f"{id}.{digest}.js" for id, digest in table.items()]


@pytest.mark.parametrize(
    ("code", "path", "names"),
    [
        ("__sveltekit_x={};kit.start(app,el,{data: [null,{a:1}]})", "/a/b/", "/a/b/__data.json"),
        ("__sveltekit_x={};kit.start(app,el,{data: [{a:1}]})", "/a.html", "/a.html__data.json"),
        ("__sveltekit_x={};kit.start(app,el,{data: [null,null]})", "/a", ""),
        ('{"buildId":"b1","isFallback":false,"gsp":true}', "/", "/_next/data/b1/index.json"),
        (
            '{"buildId":"b","assetPrefix":"/d","isFallback":false,"gssp":true}',
            "/d/a/",
            "/d/_next/data/b/a.json",
        ),
        ('{"buildId":"b1","isFallback":false}', "/a", ""),
        (
            '__reactRouterManifest = {"version": "1f"}',
            "/a",
            "/a.data /__manifest?paths=%2Fa&version=1f",
        ),
        (
            'window.pagePath="/a/"',
            "/d/a/",
            "/d/page-data/a/page-data.json /d/page-data/app-data.json",
        ),
        (
            '{"staticQueryHashes":["12"]}',
            "/page-data/a/page-data.json",
            "http://h/page-data/sq/d/12.json",
        ),
        ("export{a as __pageData}", "/a.md.1.lean.js", "http://h/a.md.1.js"),
        ("window.$docsify = {loadSidebar: true}", "/", "README.md _sidebar.md"),
        ("import(`${base}pagefind.js`)", "/_astro/ui.js", "pagefind/pagefind.js"),
    ],
)
def test_conventions(code, path, names):
    assert conventions.files_loaded_by(code, f"http://h{path}") == names.split()


def read(path, data):
    return data_files.reader_for(url := f"http://h/{path}")(data, url)


def test_pagefind_names_its_parts():
    entry = json.dumps(
        {"languages": {"en": {"hash": "en_1", "wasm": "en"}, "xx": {"hash": "xx_2"}}}
    )
    assert read("pagefind-entry.json", entry.encode()).urls == [
        f"http://h/{name}"
        for name in (
            "pagefind.en_1.pf_meta",
            "wasm.en.pagefind",
            "pagefind.xx_2.pf_meta",
            "wasm.unknown.pagefind",
        )
    ]
    lists = ["1.4", [["en_a", 5]], [["a", "z", "en_b"]], [["tag", "en_c"]], []]
    meta = b"pagefind_dcd" + cbor2.dumps(lists)
    parts = ["fragment/en_a.pf_fragment", "index/en_b.pf_index", "filter/en_c.pf_filter"]
    for data in (meta, gzip.compress(meta)):
        assert read("x.pf_meta", data).urls == [f"http://h/{part}" for part in parts]


@given(st.binary(max_size=60), st.sampled_from(["pagefind-entry.json", "x.pf_meta"]))
def test_a_damaged_index_names_nothing(data, name):
    assert read(name, data).urls == []


def test_markdown_and_yaml_name_files():
    text = """[a](a.md#top) ![b](<i/b.png> "B") [c](guide/) [d](setup) [mail](mailto:x@y.md)
[ref]: paper.pdf
<img src="e.svg"> [out](https://elsewhere.test/page) `[no](inline.md)`
```
[no](fenced.md)
```"""
    assert read("README.md", text.encode()).guesses == [
        *("a.md", "i/b.png", "guide/README.md", "setup.md", "paper.pdf", "e.svg")
    ]
    text = "a:\n  $ref: './b.yaml#/B'\n  logo: l.png\n  text: see c.yaml\n  all:\n  - d.json\n"
    assert read("api.yml", text.encode()).guesses == ["./b.yaml", "l.png", "d.json"]
