"""The constants and records that the window kernels share with their callers. Numba is not loaded here."""

from enum import IntEnum

import numpy as np

# Times are microseconds since 1970. This one sorts before all others.
NO_TIME = -(2**63)
HOUR = 3_600_000_000
NO_LIMIT = 2**62
NO_TEXT = -1


class Aggregate(IntEnum):
    """The dictionary's `take`."""

    LAST = 0
    FIRST = 1
    MIN = 2
    MAX = 3
    MEAN = 4
    SUM = 5
    CHANGE = 6
    COUNT = 7
    ANY = 8
    HOURS_SINCE = 9


class Status(IntEnum):
    """That a value is known, or why it is not."""

    KNOWN = 0
    NO_MOMENT = 1
    NO_RECORD = 2
    NO_STAY = 3
    INCOMPLETE = 4
    EMPTY_WINDOW = 5
    ALL_DROPPED = 6
    NO_VALUE = 7
    UNCONVERTIBLE = 8
    OUTSIDE_LIMITS = 9
    PARTIAL_SUM = 10
    ONE_INSTANT = 11
    UNDATED = 12
    UNKNOWN_INPUT = 13
    UNDEFINED = 14


# One variable's definition.
RULE = np.dtype(
    [
        ("aggregate", np.int64),
        # The age of the oldest event that is still in the window.
        ("reach", np.int64),
        ("low", np.float64),
        ("high", np.float64),
        # Its row in the table of the texts' ranks.
        ("ranking", np.int64),
        ("in_stay", np.bool_),
        ("needs_value", np.bool_),
        ("reads_text", np.bool_),
        ("prefers_text", np.bool_),
    ],
    align=True,
)
# A variable that a channel feeds, and the conversion to its unit. The scale is NaN if there is none.
LINK = np.dtype([("variable", np.int64), ("scale", np.float64), ("offset", np.float64)])
# One variable at one moment.
CELL = np.dtype(
    [
        ("number", np.float64),
        # The time of the newest event that counted.
        ("latest", np.int64),
        ("text", np.int32),
        ("events", np.int32),
        ("dropped", np.int32),
        ("status", np.int32),
    ]
)
