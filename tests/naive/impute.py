"""Caruana's imputation, a cell at a time."""

from itertools import combinations

import numpy as np


def impute(values, is_number, passes):
    gaps = np.isnan(values)
    known = [cells[~np.isnan(cells)] for cells in values.T]

    def apart(column, first, second):
        return abs(first - second) / known[column].std() if is_number[column] else float(first != second)

    usual = [np.mean([apart(c, *pair) for pair in combinations(cells, 2)]) for c, cells in enumerate(known)]
    starts = [
        c.mean() if number else np.bincount(c.astype(int)).argmax()
        for c, number in zip(known, is_number, strict=True)
    ]
    filled = np.where(gaps, starts, values)
    for done in range(passes):
        before = filled.copy()
        for row, column in np.argwhere(gaps):
            distances = {
                donor: sum(
                    usual[c] ** 2
                    if done == 0 and gaps[row, c] and gaps[donor, c]
                    else apart(c, before[row, c], before[donor, c]) ** 2
                    for c in range(len(known))
                    if c != column
                )
                for donor in np.flatnonzero(~gaps[:, column])
            }
            filled[row, column] = values[min(distances, key=lambda d: round(distances[d], 9)), column]
    return filled
