"""spider runs on the SQLite of older systems."""

from tests.support.generated import ROOT


def test_no_statement_needs_iif():
    """SQLite has had that function only since 3.32."""
    sources = list((ROOT / "spider/db").glob("*.py"))
    assert sources
    assert [path.name for path in sources if "iif(" in path.read_text().lower()] == []
