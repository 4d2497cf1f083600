"""`Prefer: wait` and `Idempotency-Key`. As FastAPI parameters, they cost a quick prediction 5% more."""

import re
from typing import Any

from app.http.auth import Call
from app.service.runtime.records import MAX_WAIT_SECONDS

_WAIT = re.compile(r'(?:^|[,;])\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', re.IGNORECASE)


def wait_seconds(call: Call) -> float:
    """RFC 7240 has a server ignore a preference that it cannot read."""
    wait = _WAIT.search(",".join(call.headers.getlist("prefer")))
    return min(float(wait[1]), MAX_WAIT_SECONDS) if wait else 0


def idempotency_key(call: Call) -> str | None:
    return call.headers.get("idempotency-key") or None


def _header(name: str, description: str, **more: Any) -> dict[str, Any]:
    return {"in": "header", "name": name, "description": description, "schema": {"type": "string"}, **more}


_PREFER = _header(
    "Prefer",
    f"`wait=SECONDS` holds the answer until the job ends, for at most {MAX_WAIT_SECONDS} seconds.",
    example="wait=10",
)
_IDEMPOTENCY_KEY = _header("Idempotency-Key", "Sending the same key and body again returns the first record.")

# For a route's `openapi_extra`.
WAITS = {"parameters": [_PREFER]}
REPEATS = {"parameters": [_IDEMPOTENCY_KEY]}
WAITS_AND_REPEATS = {"parameters": [_PREFER, _IDEMPOTENCY_KEY]}
