"""Asking for a list a page at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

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


def every_page(read: Callable[[Paging], Page[Item]]) -> Iterator[list[Item]]:
    after = None
    while True:
        page = read(Paging(5_000, after))
        yield page.items
        if (after := page.next) is None:
            return
