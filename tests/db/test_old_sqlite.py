"""spider runs on the SQLite of older systems."""

import sqlite3

import spider
from tests.support.web import web_of


def test_nothing_needs_iif(serve, crawl, out, monkeypatch):
    """SQLite has had that function only since 3.32."""
    statements, real = [], sqlite3.connect

    def connect(*arguments, **options):
        connection = real(*arguments, **options)
        connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect)
    site = serve(web_of(4))
    crawl(site)
    site.routes["/d1/1.html"] = "changed"
    crawl(site)
    with spider.Mirror(out, at=1) as mirror:
        assert mirror.status() and mirror.history() and list(mirror.urls())
    spider.undo(out)
    assert len(statements) > 100
    assert [sql for sql in statements if "iif(" in sql.lower()] == []
