"""Collections in pages."""

from collections.abc import Callable
from typing import Annotated, Generic, TypeAlias, TypeVar

from fastapi import Depends, Query
from typing_extensions import TypedDict

from app.http.auth import Call
from models.db.pages import Page, Paging
from models.fields import NAME_PATTERN

Item = TypeVar("Item")
Shown = TypeVar("Shown")

Limit: TypeAlias = Annotated[int, Query(ge=1, le=1_000)]


class Listed(TypedDict, Generic[Shown]):
    """Newest first. `next` is the address of the next page, or null on the last."""

    items: list[Shown]
    next: str | None


async def _paging(
    limit: Limit = 50, after: Annotated[str | None, Query(pattern=NAME_PATTERN)] = None
) -> Paging:
    return Paging(limit, after)


Paged: TypeAlias = Annotated[Paging, Depends(_paging)]


def listed(call: Call, page: Page[Item], show: Callable[[Item], Shown]) -> Listed[Shown]:
    following = page.next and f"{call.url.path}?{call.url.include_query_params(after=page.next).query}"
    return {"items": [show(item) for item in page.items], "next": following}
