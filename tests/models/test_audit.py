import pytest

from models import audit
from models.audit import AuditSearch, audit_row
from models.paging import Paging


@pytest.mark.parametrize("limit", [1, 3, 8, 50])
def test_a_search_finds_each_entry_once_across_stretches(store, monkeypatch, limit):
    monkeypatch.setattr(audit, "STRETCH", 4)
    search, found, after = AuditSearch(words="wanted"), [], None
    assert store.audit.page(Paging(), search).items == []
    wanted = [22, 21, 20, 19, 18, 7, 3, 0]
    store.group_commit.write(
        *(audit_row("key", "wanted" if n in wanted else "other", "read", str(n), None) for n in range(23))
    )
    while not found or after:
        page = store.audit.page(Paging(limit, after), search)
        assert 0 < len(page.items) <= limit
        found, after = found + page.items, page.next
    assert [int(entry.subject) for entry in found] == wanted
