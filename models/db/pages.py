"""Lists in pages, newest first."""

from collections.abc import Callable
from typing import Any, TypeVar

from sqlalchemy import Column, Select

from models.db.database import Database
from models.paging import Page, Paging

Item = TypeVar("Item")


def read_page(
    database: Database, query: Select[Any], order: Column[Any], paging: Paging, build: Callable[..., Item]
) -> Page[Item]:
    if paging.after is not None:
        query = query.where(order < order.type.python_type(paging.after))
    rows = database.read(query.order_by(order.desc()).limit(paging.limit + 1))
    after = str(rows[-2][order.name]) if len(rows) > paging.limit else None
    return Page([build(**row) for row in rows[: paging.limit]], after)
