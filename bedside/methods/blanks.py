"""Finding the variables whose blanks go with the outcome, for the methods that count groups of rows."""

import numpy as np

from bedside.arrays import Flags
from bedside.kernels.bits import class_counts
from bedside.prepare.bins import Bins
from bedside.prepare.index import RowIndex

# A one-sided Normal deviate. A link too faint to pass it shifts a group's rate by less than chance does.
_FIVE_PERCENT = 1.645


def telling_blanks(index: RowIndex) -> Flags:
    """For each feature, by Pearson's test of being known against the class."""
    everyone = np.bitwise_or.reduce(index.classes)
    sizes = class_counts(everyone, everyone[None], index.classes)[0]
    known, sizes = class_counts(everyone, index.known, index.classes)[:, sizes > 0], sizes[sizes > 0]
    shares = known.sum(axis=1, keepdims=True) / sizes.sum()
    statistics = ((known - shares * sizes) ** 2 / (sizes * shares * (1 - shares) + 1e-9)).sum(axis=1)
    # Wilson and Hilferty's approximation to the chi-squared quantile.
    freedom = max(1, len(sizes) - 1)
    variance = 2 / (9 * freedom)
    is_telling: Flags = statistics > freedom * (1 - variance + _FIVE_PERCENT * variance**0.5) ** 3
    return is_telling


def blank_notes(bins: Bins, is_telling: Flags) -> tuple[str, ...]:
    """Why an estimate may differ from its group's counts, for `Predictor.notes`."""
    if not is_telling.any():
        return ()
    titles = [bins.schema.variables[column].title for column in bins.columns[is_telling].tolist()]
    named = ", ".join(titles[:3]) + (f" and {len(titles) - 3:,} more" if len(titles) > 3 else "")
    return (
        f"Blanks in {named} went with the outcome. The estimate allows for the past patients who had them, "
        "so it can differ from a group's counts.",
    )
