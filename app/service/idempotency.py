"""Idempotency keys: a request that is sent again gets the record that it got the first time."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from anyio import to_thread
from sqlalchemy.exc import IntegrityError

from app.service.access.admin_key import digest
from app.service.access.callers import Caller
from bedside.errors import BadInput
from models.cohorts import CohortSummary
from models.errors import Conflict
from models.job import Job

Record = TypeVar("Record", Job, CohortSummary)


class Replay(NamedTuple):
    """Stored with a record. Both are None for a request that had no idempotency key."""

    replay_key: str | None = None
    fingerprint: str | None = None


def validation_key(model_id: str) -> str:
    """The replay key of a model's own cross-validation, which is what keeps it to one."""
    return f"validation of {model_id}"


def overtaken() -> Conflict:
    return Conflict("What this request refers to has just been changed or deleted. Check it and try again.")


async def once(
    route: str,
    caller: Caller,
    idempotency_key: str | None,
    body: Any,
    find: Callable[[str], Record | None],
    create: Callable[[Replay], Awaitable[Record]],
) -> Record:
    """`body` is JSON-like; a value of ours stands for its fields, and a path for its file's contents."""
    replay, first = Replay(), None
    if idempotency_key is not None:
        key = digest(json.dumps([caller.id, route, idempotency_key]))
        replay = Replay(key, await to_thread.run_sync(_fingerprint, body))
        first = await to_thread.run_sync(find, key)
    if first is None:
        try:
            return await create(replay)
        except IntegrityError:
            # Either a twin of this request got in first, or what it builds on has just gone.
            first = await to_thread.run_sync(find, replay.replay_key) if replay.replay_key else None
    if first is None:
        raise overtaken()
    if first.fingerprint != replay.fingerprint:
        message = "This Idempotency-Key was used with another body. Send the same body, or a new key."
        raise BadInput(message, "Idempotency-Key")
    return first


def _fingerprint(body: Any) -> str:
    return digest(json.dumps(body, sort_keys=True, default=_contents))


def _contents(part: Any) -> Any:
    if not isinstance(part, Path):
        return part.model_dump(mode="json")
    with part.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
