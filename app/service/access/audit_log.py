"""The audit trail."""

from collections.abc import Iterator
from typing import Any

from app.service.access.callers import Caller, Role
from models.audit import AuditEntry, audit_row
from models.database import Insert
from models.pages import Page, Paging, every_page
from models.store import Store


def entry(caller: Caller, action: str, subject: str | None = None, **detail: Any) -> Insert:
    """For storing in the same commit as the thing done. `detail` never holds a patient's values."""
    return audit_row(caller.id, caller.name, action, subject, detail or None)


class AuditLog:
    def __init__(self, store: Store) -> None:
        self._store = store

    def record(self, caller: Caller, action: str, subject: str | None = None, **detail: Any) -> None:
        self._store.group_commit.write(entry(caller, action, subject, **detail))

    async def commit(self, *inserts: Insert) -> None:
        """Store entries, and any rows that go with them, without holding up the event loop."""
        await self._store.group_commit.commit(*inserts)

    def page(self, caller: Caller, paging: Paging, /, **filters: Any) -> Page[AuditEntry]:
        caller.require(Role.ADMIN)
        page = self._store.audit.page(paging, **filters)
        self.record(caller, "audit.list")
        return page

    def export(self, caller: Caller, /, **filters: Any) -> Iterator[list[AuditEntry]]:
        caller.require(Role.ADMIN)
        self.record(caller, "audit.export")
        return every_page(lambda paging: self._store.audit.page(paging, **filters))
