"""Choosing where to cut a number.

A column arrives as one ascending run per class, blanks last. It is tallied into cells of adjacent values:
`below[c]` holds the class counts of all cells before c, and boundary c lies between cells c − 1 and c.
"""

import math
from enum import IntEnum

import numpy as np

from bedside.data import Flags, Floats, Ints
from bedside.kernels.compile import inlined, kernel
from bedside.kernels.scores import TIE, entropy, log_marginal

# λ in efficient Bayesian discretisation (EBD): the prior's expected number of cuts over the range.
CUT_RATE = 0.5
# The thesis's prior needs one pass for each count of intervals.
MAX_INTERVALS = 16


class CutMethod(IntEnum):
    MDL = 0
    EBD_DISTANCE = 1
    EBD_THESIS = 2


@kernel
def tally(column: Floats, runs: Ints, max_cells: int, spans: Floats, below: Ints) -> int:
    """Fill `spans` (each cell's lowest and highest value) and `below`; return the number of cells.

    Each distinct value is a cell. If there are over `max_cells`, neighbours join into cells of like size.
    """
    classes = len(runs) - 1
    below[0] = 0
    cells = known = 0
    while True:
        value = np.inf
        for outcome in range(classes):
            row = runs[outcome] + below[cells, outcome]
            if row < runs[outcome + 1] and column[row] < value:
                value = column[row]
        if value == np.inf:
            break
        for outcome in range(classes):
            row = runs[outcome] + below[cells, outcome]
            while row < runs[outcome + 1] and column[row] == value:
                row += 1
                known += 1
            below[cells + 1, outcome] = row - runs[outcome]
        spans[cells, 0] = spans[cells, 1] = value
        cells += 1
    if cells <= max_cells:
        return cells
    kept = start = 0
    for cell in range(cells):
        end = 0
        for outcome in range(classes):
            end += below[cell + 1, outcome]
        if cell == 0 or (end - start) * max_cells > known + max_cells:
            spans[kept, 0] = spans[cell, 0]
            start = 0
            for outcome in range(classes):
                start += below[cell, outcome]
            kept += 1
        spans[kept - 1, 1] = spans[cell, 1]
        for outcome in range(classes):
            below[kept, outcome] = below[cell + 1, outcome]
    return kept


@inlined
def _counts_between(below: Ints, start: int, stop: int, counts: Ints) -> Ints:
    """The class counts of the cells from `start` up to `stop`, written into `counts`."""
    for outcome in range(len(counts)):
        counts[outcome] = below[stop, outcome] - below[start, outcome]
    return counts


@kernel
def _summarise(counts: Ints) -> tuple[int, int, float]:
    """The number of rows, the number of classes present, and the entropy in bits."""
    rows = present = 0
    for count in counts:
        rows += count
        present += count > 0
    return rows, present, entropy(counts)


@kernel
def _mdl(below: Ints, cells: int, is_cut: Flags) -> None:
    """Mark in `is_cut` the cuts of recursive minimum-description-length splitting (Fayyad and Irani 1993).

    An interval's best cut is accepted if its information gain exceeds [log2(n − 1) + log2(3^k − 2) − kH +
    k1·H1 + k2·H2] / n, for n rows of k classes with entropy H.
    """
    counts = np.empty(below.shape[1], np.int64)
    start = 0
    while start < cells:
        stop = start + 1
        while stop < cells and not is_cut[stop]:
            stop += 1
        rows, present, whole_entropy = _summarise(_counts_between(below, start, stop, counts))
        best = 0
        best_gain = 0.0
        entropy_term = 0.0
        for boundary in range(start + 1, stop):
            left_rows, left_present, left_entropy = _summarise(
                _counts_between(below, start, boundary, counts)
            )
            right_rows, right_present, right_entropy = _summarise(
                _counts_between(below, boundary, stop, counts)
            )
            gain = whole_entropy - (left_rows * left_entropy + right_rows * right_entropy) / rows
            if gain > best_gain + TIE / rows:
                best = boundary
                best_gain = gain
                entropy_term = (
                    left_present * left_entropy + right_present * right_entropy - present * whole_entropy
                )
        if best and best_gain > (math.log2(rows - 1) + math.log2(3.0**present - 2) + entropy_term) / rows:
            is_cut[best] = True
        else:
            start = stop


@kernel
def _ebd_recurrence(
    below: Ints, cells: int, table: Floats, cut_priors: Floats, before: Floats, best: Floats, last: Ints
) -> None:
    """Fill `best` and `last` by one pass of EBD's dynamic programme.

    `best[b]` is the highest log score of the first b cells, with the last interval starting at `last[b]`.

    `before` scores what precedes the last interval. Pass `best` itself to allow any number of intervals.
    """
    counts = np.empty(below.shape[1], np.int64)
    for stop in range(1, cells + 1):
        top = -np.inf
        top_start = 0
        for start in range(stop):
            score = before[start] + log_marginal(_counts_between(below, start, stop, counts), table)
            if score > top + TIE:
                top = score
                top_start = start
        best[stop] = top + cut_priors[stop]
        last[stop] = top_start


@kernel
def ebd_distance(spans: Floats, below: Ints, cells: int, table: Floats, is_cut: Flags) -> float:
    """Mark the best cuts in `is_cut`, and return their log score (EBD; Lustgarten and others 2011).

    The prior probability of a cut in a gap of width d is 1 − exp(−λd / range).
    """
    cut_priors = np.zeros(cells + 1)
    for boundary in range(1, cells):
        rate = CUT_RATE * (spans[boundary, 0] - spans[boundary - 1, 1]) / (spans[cells - 1, 1] - spans[0, 0])
        # Every gap is charged as uncut below, so a cut earns its own charge back.
        cut_priors[boundary] = math.log(-math.expm1(-rate)) + rate
    best = np.zeros(cells + 1)
    last = np.zeros(cells + 1, np.int64)
    _ebd_recurrence(below, cells, table, cut_priors, best, best, last)
    boundary = last[cells]
    while boundary:
        is_cut[boundary] = True
        boundary = last[boundary]
    return float(best[cells] - CUT_RATE)


@kernel
def ebd_thesis(below: Ints, cells: int, table: Floats, is_cut: Flags) -> float:
    """Mark the best cuts in `is_cut`, and return their log score (EBD; Lustgarten's thesis, 2009).

    The prior probability of I intervals among n rows is 1 / (n·C(n + I − 1, I − 1)).
    """
    rows, _, _ = _summarise(below[cells])
    max_intervals = min(cells, MAX_INTERVALS)
    best = np.empty((max_intervals + 1, cells + 1))
    last = np.zeros((max_intervals + 1, cells + 1), np.int64)
    best[:] = -np.inf
    best[0, 0] = 0.0
    no_priors = np.zeros(cells + 1)
    top = -np.inf
    chosen = 0
    for intervals in range(1, max_intervals + 1):
        _ebd_recurrence(below, cells, table, no_priors, best[intervals - 1], best[intervals], last[intervals])
        log_combinations = math.lgamma(rows + intervals) - math.lgamma(intervals) - math.lgamma(rows + 1)
        score = best[intervals, cells] - math.log(rows) - log_combinations
        if score > top + TIE:
            top = score
            chosen = intervals
    boundary = cells
    for intervals in range(chosen, 1, -1):
        boundary = last[intervals, boundary]
        is_cut[boundary] = True
    return float(top)


@kernel
def find_cuts(
    columns: Floats, runs: Ints, cutter: CutMethod, max_cells: int, table: Floats
) -> list[tuple[int, float, float]]:
    """Each cut, in order, as its column and the observed values on either side."""
    rows = columns.shape[1]
    spans = np.empty((rows, 2))
    below = np.empty((rows + 1, len(runs) - 1), np.int64)
    gaps = []
    for column in range(len(columns)):
        cells = tally(columns[column], runs, max_cells, spans, below)
        if cells < 2:
            continue
        is_cut = np.zeros(cells, np.bool_)
        if cutter == CutMethod.MDL:
            _mdl(below, cells, is_cut)
        elif cutter == CutMethod.EBD_DISTANCE:
            ebd_distance(spans, below, cells, table, is_cut)
        else:
            ebd_thesis(below, cells, table, is_cut)
        for boundary in range(1, cells):
            if is_cut[boundary]:
                gaps.append((column, spans[boundary - 1, 1], spans[boundary, 0]))
    return gaps


@kernel
def log_bayes_factors(
    columns: Floats, runs: Ints, is_number: Flags, blank_is_finding: Flags, max_cells: int, table: Floats
) -> Floats:
    """Each column's log Bayes factor for the outcome differing between its levels, or its best intervals."""
    rows = columns.shape[1]
    classes = len(runs) - 1
    spans = np.empty((rows, 2))
    below = np.empty((rows + 1, classes), np.int64)
    counts = np.empty(classes, np.int64)
    class_totals = np.empty(classes, np.int64)
    best = np.zeros(rows + 1)
    last = np.zeros(rows + 1, np.int64)
    cut_priors = np.empty(rows + 1)
    cut_priors[:] = -math.log(max_cells)
    factors = np.empty(len(columns))
    for column in range(len(columns)):
        cells = tally(columns[column], runs, max_cells if is_number[column] else rows, spans, below)
        log_split = -np.inf
        if is_number[column]:
            _ebd_recurrence(below, cells - 1, table, cut_priors, best, best, last)
            for start in range(1, cells):
                log_split = max(
                    log_split, best[start] + log_marginal(_counts_between(below, start, cells, counts), table)
                )
        elif cells > 1:
            log_split = 0.0
            for cell in range(cells):
                log_split += log_marginal(_counts_between(below, cell, cell + 1, counts), table)
        log_unsplit = log_marginal(below[cells], table)
        factors[column] = log_split - log_unsplit
        blanks = 0
        for outcome in range(classes):
            class_totals[outcome] = runs[outcome + 1] - runs[outcome]
            counts[outcome] = class_totals[outcome] - below[cells, outcome]
            blanks += counts[outcome]
        if blank_is_finding[column] and 0 < blanks < rows:
            log_with_blanks = max(log_split, log_unsplit) + log_marginal(counts, table)
            factors[column] = log_with_blanks - log_marginal(class_totals, table)
    return factors
