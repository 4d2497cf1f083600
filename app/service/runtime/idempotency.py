"""Idempotency keys: a request that is sent again gets the record that it got the first time."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from anyio import to_thread
from pydantic import BaseModel

from app.service.access.callers import Caller
from app.service.access.keys import digest
from bedside.errors import BadInput
from models.cohorts import CohortSummary
from models.errors import Conflict, ConstraintViolation
from models.jobs import Work

Record = TypeVar("Record", bound=Work | CohortSummary)


class Idempotency(NamedTuple):
    """Stored with a record. Both are None for a request that had no idempotency key."""

    idempotency_key: str | None = None
    fingerprint: str | None = None


def changed_meanwhile() -> Conflict:
    return Conflict("What this request refers to has just been changed or deleted. Check it and try again.")


async def idempotently(
    route: str,
    caller: Caller,
    idempotency_key: str | None,
    body: Any,
    find: Callable[[str], Record | None],
    create: Callable[[Idempotency], Awaitable[Record]],
) -> Record:
    """The record that this idempotency key made before, or else the one that `create` makes.

    `body` is JSON-like; a value of ours stands for its fields, and a path or a file for its contents.
    """
    idempotency = Idempotency()
    first = None
    if idempotency_key:
        key = digest(json.dumps([caller.id, route, idempotency_key]))
        idempotency = Idempotency(key, await to_thread.run_sync(_fingerprint, body))
        first = await to_thread.run_sync(find, key)
    if first is None:
        try:
            return await create(idempotency)
        except ConstraintViolation:
            # Either a twin of this request got in first, or what it builds on has just gone.
            first = (
                await to_thread.run_sync(find, idempotency.idempotency_key)
                if idempotency.idempotency_key
                else None
            )
    if first is None:
        raise changed_meanwhile()
    if first.fingerprint != idempotency.fingerprint:
        message = "This Idempotency-Key was used with another body. Send the same body, or a new key."
        raise BadInput(message, "Idempotency-Key")
    return first


def _fingerprint(body: Any) -> str:
    return digest(json.dumps(body, sort_keys=True, default=_contents))


def _contents(part: Any) -> Any:
    if isinstance(part, BaseModel):
        return part.model_dump(mode="json")
    if isinstance(part, Path):
        with part.open("rb") as file:
            return _contents(file)
    contents = hashlib.file_digest(part, "sha256").hexdigest()
    part.seek(0)
    return contents
