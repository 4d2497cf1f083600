"""Identifiers that sort by age, so that a page of the newest is a walk along the primary key."""

import secrets
import time

ID_PATTERN = r"^[0-9a-f]{32}$"


def new_id() -> str:
    """An id is part of the link to an answer, so it cannot be guessed."""
    return first_id(time.time()) + secrets.token_hex(9)


def first_id(at: float) -> str:
    """Sorts after every id made before that time."""
    return f"{int(at * 1e6):014x}"
