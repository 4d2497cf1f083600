"""SMART scopes: those that a model's queries need, and what those that were granted allow."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qsl

from app.ehr.reading.queries import Query

# SMART 1 and 2, and Epic's own `Condition.Search`.
_SCOPE = re.compile(r"(?:(?:patient|user|system)/)?(?P<kind>\w+|\*)\.(?P<rights>\w+|\*)(?:\?(?P<limits>.*))?")


def scopes_for(queries: Sequence[Query]) -> list[str]:
    """The SMART scopes that the queries need, one for each resource: Oracle Health allows no wildcard."""
    kinds = list(dict.fromkeys(query.resource_type for query in queries))
    if any(kind.startswith("Medication") for kind in kinds):
        kinds.append("Medication")
    return [f"patient/{kind}.read" for kind in kinds]


def access_limits(granted: str, resource_type: str) -> list[dict[str, str]] | None:
    """The parameters of each scope that allows a search, or None if it is allowed whole or nothing is said.

    A server leaves out what a token may not see, and still answers 200.
    """
    scopes = [scope for word in granted.split() if (scope := _SCOPE.fullmatch(word))]
    limits = [
        dict(parse_qsl(scope["limits"] or ""))
        for scope in scopes
        if scope["kind"].lower() in ("*", resource_type.lower()) and _allows_search(scope["rights"].lower())
    ]
    return limits if granted.strip() and not (limits and not all(limits)) else None


def _allows_search(rights: str) -> bool:
    return rights in ("*", "read", "search") or re.fullmatch("c?r?u?d?s", rights) is not None
