"""Who did or read what, and when. Entries are only ever added, in the commit of what they record."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Text, or_, select, type_coerce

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


@dataclass(frozen=True, kw_only=True)
class AuditSearch:
    caller: str | None = None
    action: str | None = None
    subject: str | None = None
    since: float | None = None
    until: float | None = None
    # Each must be somewhere in the entry.
    words: str | None = None


def audit_row(
    caller: str, name: str, action: str, subject: str | None, detail: dict[str, Any] | None
) -> Insert:
    who = {"caller": caller, "caller_name": name}
    return audit, {"at": time.time(), **who, "action": action, "subject": subject, "detail": detail}


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, paging: Paging, search: AuditSearch) -> Page[AuditEntry]:
        equal = {"caller": search.caller, "action": search.action, "subject": search.subject}
        query = select(audit).where(*(audit.c[name] == value for name, value in equal.items() if value))
        if search.since:
            query = query.where(audit.c.at >= search.since)
        if search.until:
            query = query.where(audit.c.at < search.until)
        texts = (
            audit.c.caller,
            audit.c.caller_name,
            audit.c.action,
            audit.c.subject,
            type_coerce(audit.c.detail, Text),
        )
        for word in (search.words or "").split():
            query = query.where(or_(*(text.icontains(word, autoescape=True) for text in texts)))
        return read_page(self._database, query, audit.c.id, paging, AuditEntry)
