"""Growing one short path out of a patient's most telling findings. The arrays are those of `Forest`."""

import numpy as np

from bedside.arrays import Bits, Ints, States
from bedside.kernels.bits import count_span
from bedside.kernels.compile import kernel

MOST_CONDITIONS = 3
# A further condition must make the group's outcomes this much likelier, in nats, than the group before would.
LEAST_SURPRISE = 4.0
# One finding may be rare and still decisive, so a first condition needs only this many rows.
FEWEST_AT_FIRST = 5


@kernel
def _surprise(counts: Ints, before: Ints, fewest: int) -> float:
    """The log likelihood ratio of a group's own rates to those of the group that it came from."""
    total, rows, rows_before = 0.0, 0, 0
    for outcome in range(len(counts)):
        rows += counts[outcome]
        rows_before += before[outcome]
        if counts[outcome]:
            total += counts[outcome] * np.log(counts[outcome] / before[outcome])
    return total - rows * float(np.log(rows / rows_before)) if rows >= fewest else 0.0


@kernel
def grow_short_path(
    states: States,
    ordered: Ints,
    tests: Bits,
    starts: Ints,
    known: Bits,
    bounds: Ints,
    totals: Ints,
    fewest: int,
) -> tuple[Ints, Ints]:
    """Conditions as rows of (feature, lowest state, highest state), and the class counts that meet them all.

    A feature's first `ordered` states are tested as a range that runs to either end, and the others alone.
    """
    rows, unused = np.full((1, bounds[-1]), ~np.uint64(0)), states >= 0
    conditions = np.empty((MOST_CONDITIONS, 3), np.int64)
    counts, have, chosen = totals.copy(), totals.copy(), totals
    for step in range(MOST_CONDITIONS):
        least = best = LEAST_SURPRISE if step else 1e-9
        for feature in range(len(states)):
            if not unused[feature]:
                continue
            # Against the rows that have the feature, so that leaving out blanks earns nothing.
            for outcome in range(len(counts)):
                have[outcome] = count_span(rows, 0, known, feature, bounds[outcome], bounds[outcome + 1])
            state, top, first = np.int64(states[feature]), ordered[feature] - 1, starts[feature]
            for cut in range(top if state <= top else 1):
                lowest, highest = (
                    (state, state) if state > top else (0, cut) if state <= cut else (cut + 1, top)
                )
                for outcome in range(len(counts)):
                    start, stop = bounds[outcome], bounds[outcome + 1]
                    counts[outcome] = count_span(rows, 0, tests, first + highest, start, stop)
                    if lowest and ordered[feature]:
                        counts[outcome] -= count_span(rows, 0, tests, first + lowest - 1, start, stop)
                surprise = _surprise(counts, have, fewest if step else FEWEST_AT_FIRST)
                if surprise > best:
                    best, chosen = surprise, counts.copy()
                    conditions[step, 0], conditions[step, 1], conditions[step, 2] = feature, lowest, highest
        if best == least:
            return conditions[:step], chosen
        feature, lowest, highest = conditions[step, 0], conditions[step, 1], conditions[step, 2]
        for word in range(bounds[-1]):
            rows[0, word] &= tests[starts[feature] + highest, word]
            if lowest and ordered[feature]:
                rows[0, word] &= ~tests[starts[feature] + lowest - 1, word]
        unused[feature] = False
    return conditions, chosen
