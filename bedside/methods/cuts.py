"""Where the risk of a method that cuts numbers into intervals can change."""

from bedside.arrays import Floats
from bedside.prepare.bins import Bins


def cuts_in(bins: Bins, column: int) -> Floats:
    """The cuts of one of the schema's columns, and none if it is not in play."""
    first, last = bins.columns.searchsorted([column, column + 1])
    return bins.cuts[bins.starts[first] : bins.starts[last]]
