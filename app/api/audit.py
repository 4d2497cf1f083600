"""/v1/audit"""

import json
from datetime import UTC, datetime
from typing import Annotated, Any, cast

import polars as pl
from fastapi import Depends, Query, Response
from typing_extensions import TypedDict

from app.api.downloads import DOWNLOADS, Format, download
from app.api.pages import Limit, Listed, listed
from app.api.records import moment
from app.api.routing import keyed_router
from app.http.auth import Call
from app.service.access.callers import Role
from models.audit import AuditEntry, AuditSearch
from models.db.pages import Paging
from models.fields import Line

router = keyed_router("/v1/audit", "Audit", Role.ADMIN)


class Entry(TypedDict):
    """`caller` is a key's or a person's id, and `subject` the id or name of what was touched."""

    id: int
    at: str
    caller: str
    caller_name: str
    action: str
    subject: str | None
    detail: dict[str, Any] | None


async def _search(
    caller: Line | None = None,
    action: Line | None = None,
    subject: Line | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    words: Annotated[Line | None, Query(description="Each must be somewhere in the entry.")] = None,
) -> AuditSearch:
    start, end = (at.replace(tzinfo=at.tzinfo or UTC).timestamp() if at else None for at in (since, until))
    return AuditSearch(caller=caller, action=action, subject=subject, since=start, until=end, words=words)


Search = Annotated[AuditSearch, Depends(_search)]


@router.get("")
def list_audit_entries(
    call: Call,
    search: Search,
    limit: Limit = 50,
    after: Annotated[str | None, Query(pattern=r"^[0-9]{1,18}$")] = None,
) -> Listed[Entry]:
    """Who did or read what, and when."""
    return listed(call, call.bedside.audit_log.page(call.caller, Paging(limit, after), search), _shown)


@router.get("/export", **DOWNLOADS)
def export_audit_entries(call: Call, search: Search, format: Format | None = None) -> Response:
    return audit_download(call, search, format)


def audit_download(call: Call, search: AuditSearch, format: Format | None) -> Response:
    return download(call, map(_table, call.bedside.audit_log.export(call.caller, search)), "audit", format)


def _shown(entry: AuditEntry) -> Entry:
    return cast(Entry, vars(entry) | {"at": moment(entry.at).isoformat()})


def _table(entries: list[AuditEntry]) -> pl.DataFrame:
    rows = [{**_shown(entry), "detail": entry.detail and json.dumps(entry.detail)} for entry in entries]
    return pl.DataFrame(rows, dict.fromkeys(Entry.__annotations__, pl.String) | {"id": pl.Int64})
