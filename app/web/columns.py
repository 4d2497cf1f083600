"""A cohort's columns a page at a time, since an omic table has tens of thousands."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, TypeAlias
from urllib.parse import parse_qsl, urlencode

from fastapi import Depends, Query

from bedside.data import VariableReport

_ON_A_PAGE = 60


class Window(NamedTuple):
    variables: list[VariableReport]
    find: str
    start: int
    matches: int
    is_partial: bool
    # Query strings, or None at the ends.
    earlier: str | None
    later: str | None


@dataclass
class Browsing:
    find: Annotated[str, Query(max_length=500)] = ""
    start: Annotated[int, Query(ge=0)] = 0

    def window(self, variables: list[VariableReport]) -> Window:
        wanted = self.find.strip().casefold()
        found = [each for each in variables if wanted in f"{each['name']} {each.get('label', '')}".casefold()]
        end = self.start + _ON_A_PAGE
        return Window(
            found[self.start : end],
            self.find,
            self.start,
            len(found),
            bool(wanted) or len(variables) > _ON_A_PAGE,
            self._query(max(0, self.start - _ON_A_PAGE)) if self.start else None,
            self._query(end) if end < len(found) else None,
        )

    @classmethod
    def of(cls, query: str) -> "Browsing":
        """From one of a window's query strings, as a form sends it back."""
        parts = dict(parse_qsl(query.removeprefix("?")))
        start = parts.get("start", "")
        return cls(parts.get("find", "")[:500], int(start) if start.isdecimal() and len(start) < 9 else 0)

    def _query(self, start: int) -> str:
        return "?" + urlencode({"find": self.find, "start": start})


Browsed: TypeAlias = Annotated[Browsing, Depends()]
