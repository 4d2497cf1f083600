"""Which numbers a patient may have without confirming them, judged from a variable's schema alone."""

from math import inf, sqrt
from typing import NamedTuple

from bedside.data.schema import Variable

# Distances, in widths of the middle 98%: beyond the range, and beyond the middle 98% itself.
_MAX_WIDTHS_FROM_RANGE = 2
_MAX_WIDTHS_FROM_USUAL = 10
# However narrow the cohort, these ratios are allowed. Low tails, as of pressures in shock, are the longer.
_MIN_RATIO = 2
_MIN_RATIO_BELOW_USUAL = 2.5
# A spread is the top of the middle 98% over its bottom. From these spreads, a cohort's own 0 is taken as
# a measurement and not a code, and the quantity comes so near to 0 that it may reach it.
_MIN_SPREAD_OF_TRUE_ZERO = 4
_MIN_SPREAD_NEAR_ZERO = 20

_MAX_NUMBERS_WITHOUT_LEEWAY = 30
# These two keep the powers finite.
_MAX_LEEWAY = 10
_MAX_SPREAD = 1e20


class Plausible(NamedTuple):
    """The range of numbers that need no confirming."""

    low: float = -inf
    high: float = inf
    allows_zero: bool = False
    """0 is plausible though it is below `low`, as a pulse of 0 is and a pulse of 0.8 is not."""

    def holds(self, value: float) -> bool:
        """Whether the value is plausible."""
        return self.low <= value <= self.high or (value == 0 and self.allows_zero)


def leeway_among(numbers: int) -> float:
    """The power to which the allowed ratios are raised in a model with this many numeric variables.

    It allows for multiplicity: a real patient is sure to be extreme in one of a thousand genes.
    """
    return min(max(1, sqrt(numbers / _MAX_NUMBERS_WITHOUT_LEEWAY)), _MAX_LEEWAY)


def plausible_numbers(variable: Variable, leeway: float = 1) -> Plausible:
    """The numbers that are near both the cohort's range and its middle 98%, whatever the dictionary's limits.

    The range alone would not do, since one outlier or one code such as 999 stretches it.
    """
    if not variable.range or not variable.usual:
        return Plausible()
    lowest, highest = variable.range
    bottom, top = variable.usual
    width = top - bottom
    may_be_negative = min(lowest, variable.min or 0) < 0
    low = lowest - _MAX_WIDTHS_FROM_RANGE * width
    high = highest + _MAX_WIDTHS_FROM_RANGE * width
    if not may_be_negative:
        low = max(low, 0)
    if width == 0:
        return Plausible(low, high)

    # A variable with a unit is one of the few clinical measurements, even among genes.
    near = _near_cohort(variable.range, variable.usual, may_be_negative, 1 if variable.unit else leeway)
    low = max(low, near.low)
    high = min(high, near.high)
    # A short scale's ends are real, however rare.
    if variable.is_short_scale:
        low = min(low, lowest)
        high = max(high, highest)
    return Plausible(low, high, near.allows_zero)


def _near_cohort(
    extremes: tuple[float, float], usual: tuple[float, float], may_be_negative: bool, leeway: float
) -> Plausible:
    """The bounds that an outlier cannot stretch: by ratio for a positive quantity, and else by distance."""
    lowest = extremes[0]
    bottom, top = usual
    is_near_zero = top >= _MIN_SPREAD_NEAR_ZERO * bottom
    # A code such as -1 is whole, so a negative fraction was measured.
    is_signed = (lowest < 0 and lowest % 1 != 0) or (may_be_negative and is_near_zero)
    if bottom <= 0 or is_signed:
        reach = _MAX_WIDTHS_FROM_USUAL * (top - bottom) * leeway
        return Plausible(bottom - reach, top + reach)

    # The wider the spread, the wider the ratios, so that a skewed result such as troponin keeps its tails.
    spread = min(top / bottom, _MAX_SPREAD)
    below_range = max(_MIN_RATIO, sqrt(spread)) ** leeway
    below_usual = max(_MIN_RATIO_BELOW_USUAL, spread) ** leeway
    above_usual = max(_MIN_RATIO, spread ** (2 / 3)) ** leeway
    return Plausible(
        max(lowest / below_range, bottom / below_usual),
        top * above_usual,
        allows_zero=is_near_zero or (lowest == 0 and spread >= _MIN_SPREAD_OF_TRUE_ZERO),
    )
