"""Who did or read what, and when. Entries are only ever added, in the commit of what they record."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from models.database import Database, Insert
from models.pages import Page, Paging, read_page
from models.tables.access import audit


@dataclass(frozen=True)
class AuditEntry:
    id: int
    at: float
    caller: str
    caller_name: str
    action: str
    subject: str | None
    detail: dict[str, Any] | None


def audit_row(
    caller: str, name: str, action: str, subject: str | None, detail: dict[str, Any] | None
) -> Insert:
    who = {"caller": caller, "caller_name": name}
    return audit, {"at": time.time(), **who, "action": action, "subject": subject, "detail": detail}


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, paging: Paging, since: float | None = None, **equal: str | None) -> Page[AuditEntry]:
        wanted = (audit.c[column] == value for column, value in equal.items() if value is not None)
        query = select(audit).where(audit.c.at >= (since or 0), *wanted)
        return read_page(self._database, query, audit.c.id, paging, AuditEntry)
