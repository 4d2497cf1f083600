"""Lists in pages, newest first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import Column, Select

from models.db.database import Database

Item = TypeVar("Item")


@dataclass(frozen=True)
class Paging:
    limit: int = 50
    # The `next` of the page before.
    after: str | None = None


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next: str | None


def read_page(
    database: Database, query: Select[Any], order: Column[Any], paging: Paging, build: Callable[..., Item]
) -> Page[Item]:
    if paging.after is not None:
        query = query.where(order < order.type.python_type(paging.after))
    rows = database.read(query.order_by(order.desc()).limit(paging.limit + 1))
    after = str(rows[-2][order.name]) if len(rows) > paging.limit else None
    return Page([build(**row) for row in rows[: paging.limit]], after)


def every_page(read: Callable[[Paging], Page[Item]]) -> Iterator[list[Item]]:
    after = None
    while True:
        page = read(Paging(5_000, after))
        yield page.items
        if (after := page.next) is None:
            return
