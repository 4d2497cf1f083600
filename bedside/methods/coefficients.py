"""The terms of a regression, as a reader would quote them."""

from math import exp
from typing import NotRequired

from typing_extensions import TypedDict


class Coefficient(TypedDict):
    """The change in the event's log odds, or log hazard, that goes with one term."""

    variable: str
    # A category's level, against the level `reference`. A number has neither, and its term is for one unit.
    level: NotRequired[str]
    reference: NotRequired[str]
    # The term is for a blank that is a finding.
    missing: NotRequired[bool]
    coefficient: float
    standard_error: float
    # exp(coefficient): an odds ratio, or a hazard ratio. Then its 90% interval.
    ratio: float
    interval: tuple[float, float]


def coefficient(variable: str, value: float, standard_error: float, reach: float) -> Coefficient:
    """`reach` is the interval's half width, in standard errors."""
    # A unit far larger than the variable's spread would overflow.
    ratio, low, high = (exp(min(value + side * reach * standard_error, 700)) for side in (0, -1, 1))
    return {
        "variable": variable,
        "coefficient": value,
        "standard_error": standard_error,
        "ratio": ratio,
        "interval": (low, high),
    }
