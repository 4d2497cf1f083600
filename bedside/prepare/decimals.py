"""Thresholds that a person can read, and apply by hand to get the same patients."""

from math import ceil, log10


def shortest_between(low: float, high: float) -> float:
    """The decimal with the fewest digits strictly between two values, and nearest their middle."""
    middle = low / 2 + high / 2
    if not low < middle < high:
        # Adjacent floats have nothing between them, and "at most `low`" still separates them.
        return low
    digits = -min(ceil(log10(high - middle)) + 1, 307)
    while not low < (cut := round(middle, digits)) < high:
        digits += 1
    # Adding zero turns −0.0 into 0.0.
    return cut + 0.0
