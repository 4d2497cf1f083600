"""`Prefer: wait` and `Idempotency-Key`."""

import re
from typing import Annotated, TypeAlias

from fastapi import Header

from app.service.records import MOST_WAIT_SECONDS

_WAIT = re.compile(r'(?:^|[,;])\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', re.IGNORECASE)


def wait_seconds(preferences: list[str] | None) -> float:
    """RFC 7240 has a server ignore a preference that it cannot read."""
    wait = _WAIT.search(",".join(preferences or ()))
    return min(float(wait[1]), MOST_WAIT_SECONDS) if wait else 0


Prefer: TypeAlias = Annotated[
    list[str] | None,
    Header(
        description=f"`wait=SECONDS` holds the reply until the job ends, up to {MOST_WAIT_SECONDS} seconds.",
        examples=[["wait=10"]],
    ),
]
IdempotencyKey: TypeAlias = Annotated[
    str | None, Header(description="Sending the same key and body again returns the first record.")
]
