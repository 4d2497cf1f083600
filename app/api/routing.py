"""What the routers share: the key check, and how it and its errors are documented."""

from typing import Annotated, Any, TypeAlias

from fastapi import APIRouter, Path

from app.http.auth import MAX_JSON_BYTES, guarded
from app.http.problems import MEDIA_TYPE
from app.service.access.callers import Role
from models.fields import NAME_PATTERN

Id: TypeAlias = Annotated[str, Path(pattern=NAME_PATTERN)]

EXAMPLE_ID = "0665d1f2a3b4c5e1d07c9a8b6f4e2d10"

_PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}
ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "The request was refused. `detail` says why.", "content": _PROBLEM},
    503: {"description": "Bedside is busy, or its database is away. See `Retry-After`.", "content": _PROBLEM},
}


def keyed_router(prefix: str, tag: str, role: Role) -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=guarded(role),
        responses=ERRORS,
        form_limits={"max_files": 2, "max_fields": 16, "max_part_size": MAX_JSON_BYTES},
    )
