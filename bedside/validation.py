"""Pydantic's findings as faults that name the field, and never quote the input."""

from collections.abc import Iterable, Mapping
from typing import Any

from bedside.errors import BadInput, Fault

_MOST_FAULTS = 20


def invalid(errors: Iterable[Mapping[str, Any]], skip: int = 0) -> BadInput:
    """`skip` drops the first parts of each location, such as FastAPI's "body"."""
    faults = []
    for error in list(errors)[:_MOST_FAULTS]:
        field = ".".join(map(str, error["loc"][skip:])) or None
        cause = {"extra_forbidden": "there is no such field", "missing": "this is required"}.get(
            error["type"], error["msg"].removeprefix("Value error, ")
        )
        faults.append(Fault(field, f"{field or 'The request'}: {cause[:1].lower()}{cause[1:]}."))
    return BadInput.of(faults)
