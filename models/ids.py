"""Identifiers that sort by age, so that a page of the newest is a walk along the primary key."""

import random
import time

ID_PATTERN = r"^[0-9a-f]{32}$"


def new_id() -> str:
    # An id is no secret, and the system's random bytes would cost a turn at the interpreter's lock.
    return first_id(time.time()) + f"{random.getrandbits(72):018x}"


def first_id(at: float) -> str:
    """Sorts after every id made before that time."""
    return f"{int(at * 1e6):014x}"
