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

# EBD expects this many cuts over a variable's range.
CUT_RATE = 0.5
# The thesis's prior needs one pass for each count of intervals.
MAX_INTERVALS = 16


class Cutter(IntEnum):
    MDL = 0
    EBD_DISTANCE = 1
    EBD_THESIS = 2


@kernel
def tally(column: Floats, runs: Ints, most: int, spans: Floats, below: Ints) -> int:
    """Fill `spans` (each cell's lowest and highest value) and `below`; return the number of cells.

    Each distinct value is a cell. If there are over `most`, neighbours join into cells of like size.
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
    if cells <= most:
        return cells
    kept = start = 0
    for cell in range(cells):
        end = 0
        for outcome in range(classes):
            end += below[cell + 1, outcome]
        if cell == 0 or (end - start) * most > known + most:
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
def _between(below: Ints, start: int, stop: int, counts: Ints) -> Ints:
    for outcome in range(len(counts)):
        counts[outcome] = below[stop, outcome] - below[start, outcome]
    return counts


@kernel
def _describe(counts: Ints) -> tuple[int, int, float]:
    """Rows, classes present, entropy."""
    rows = present = 0
    for count in counts:
        rows += count
        present += count > 0
    return rows, present, entropy(counts)


@kernel
def _mdl(below: Ints, cells: int, is_cut: Flags) -> None:
    """Fayyad and Irani (1993). The interval from `start` is split until its best cut is refused."""
    counts = np.empty(below.shape[1], np.int64)
    start = 0
    while start < cells:
        stop = start + 1
        while stop < cells and not is_cut[stop]:
            stop += 1
        rows, present, whole = _describe(_between(below, start, stop, counts))
        best = 0
        best_gain = 0.0
        cost = 0.0
        for boundary in range(start + 1, stop):
            left_rows, left_present, left = _describe(_between(below, start, boundary, counts))
            right_rows, right_present, right = _describe(_between(below, boundary, stop, counts))
            gain = whole - (left_rows * left + right_rows * right) / rows
            if gain > best_gain + TIE / rows:
                best = boundary
                best_gain = gain
                cost = left_present * left + right_present * right - present * whole
        if best and best_gain > (math.log2(rows - 1) + math.log2(3.0**present - 2) + cost) / rows:
            is_cut[best] = True
        else:
            start = stop


@kernel
def _extend(
    below: Ints, cells: int, table: Floats, cut_priors: Floats, before: Floats, best: Floats, last: Ints
) -> None:
    """One pass of the recurrence: `best[b]` is the top score of the first b cells, cut at b and at `last[b]`.

    `before` scores what precedes the last interval. Pass `best` itself to allow any number of intervals.
    """
    counts = np.empty(below.shape[1], np.int64)
    for stop in range(1, cells + 1):
        top = -np.inf
        top_start = 0
        for start in range(stop):
            score = before[start] + log_marginal(_between(below, start, stop, counts), table)
            if score > top + TIE:
                top = score
                top_start = start
        best[stop] = top + cut_priors[stop]
        last[stop] = top_start


@kernel
def ebd_distance(spans: Floats, below: Ints, cells: int, table: Floats, is_cut: Flags) -> float:
    """Lustgarten and others (2011): cuts are likelier in wide gaps. Returns the log score."""
    cut_priors = np.zeros(cells + 1)
    for boundary in range(1, cells):
        rate = CUT_RATE * (spans[boundary, 0] - spans[boundary - 1, 1]) / (spans[cells - 1, 1] - spans[0, 0])
        # Every gap is charged as uncut below, so a cut earns its own charge back.
        cut_priors[boundary] = math.log(-math.expm1(-rate)) + rate
    best = np.zeros(cells + 1)
    last = np.zeros(cells + 1, np.int64)
    _extend(below, cells, table, cut_priors, best, best, last)
    boundary = last[cells]
    while boundary:
        is_cut[boundary] = True
        boundary = last[boundary]
    return float(best[cells] - CUT_RATE)


@kernel
def ebd_thesis(below: Ints, cells: int, table: Floats, is_cut: Flags) -> float:
    """The 2009 thesis: a prior of 1 / (n·C(n + I − 1, I − 1)) on I intervals. Returns the log score."""
    rows, _, _ = _describe(below[cells])
    most = min(cells, MAX_INTERVALS)
    best = np.empty((most + 1, cells + 1))
    last = np.zeros((most + 1, cells + 1), np.int64)
    best[:] = -np.inf
    best[0, 0] = 0.0
    no_priors = np.zeros(cells + 1)
    top = -np.inf
    chosen = 0
    for intervals in range(1, most + 1):
        _extend(below, cells, table, no_priors, best[intervals - 1], best[intervals], last[intervals])
        ways = math.lgamma(rows + intervals) - math.lgamma(intervals) - math.lgamma(rows + 1)
        score = best[intervals, cells] - math.log(rows) - ways
        if score > top + TIE:
            top = score
            chosen = intervals
    boundary = cells
    for intervals in range(chosen, 1, -1):
        boundary = last[intervals, boundary]
        is_cut[boundary] = True
    return float(top)


@kernel
def find_gaps(
    columns: Floats, runs: Ints, cutter: Cutter, most: int, table: Floats
) -> list[tuple[int, float, float]]:
    """Each cut, in order, as its column and the observed values on either side."""
    rows = columns.shape[1]
    spans = np.empty((rows, 2))
    below = np.empty((rows + 1, len(runs) - 1), np.int64)
    gaps = []
    for column in range(len(columns)):
        cells = tally(columns[column], runs, most, spans, below)
        if cells < 2:
            continue
        is_cut = np.zeros(cells, np.bool_)
        if cutter == Cutter.MDL:
            _mdl(below, cells, is_cut)
        elif cutter == Cutter.EBD_DISTANCE:
            ebd_distance(spans, below, cells, table, is_cut)
        else:
            ebd_thesis(below, cells, table, is_cut)
        for boundary in range(1, cells):
            if is_cut[boundary]:
                gaps.append((column, spans[boundary - 1, 1], spans[boundary, 0]))
    return gaps


@kernel
def log_bayes_factors(
    columns: Floats, runs: Ints, is_number: Flags, blank_is_finding: Flags, most: int, table: Floats
) -> Floats:
    """For each column, the evidence that the outcome differs between its levels, or its best intervals."""
    rows = columns.shape[1]
    classes = len(runs) - 1
    spans = np.empty((rows, 2))
    below = np.empty((rows + 1, classes), np.int64)
    counts = np.empty(classes, np.int64)
    everyone = np.empty(classes, np.int64)
    best = np.zeros(rows + 1)
    last = np.zeros(rows + 1, np.int64)
    cut_priors = np.empty(rows + 1)
    cut_priors[:] = -math.log(most)
    factors = np.empty(len(columns))
    for column in range(len(columns)):
        cells = tally(columns[column], runs, most if is_number[column] else rows, spans, below)
        split = -np.inf
        if is_number[column]:
            _extend(below, cells - 1, table, cut_priors, best, best, last)
            for start in range(1, cells):
                split = max(split, best[start] + log_marginal(_between(below, start, cells, counts), table))
        elif cells > 1:
            split = 0.0
            for cell in range(cells):
                split += log_marginal(_between(below, cell, cell + 1, counts), table)
        known = log_marginal(below[cells], table)
        factors[column] = split - known
        blanks = 0
        for outcome in range(classes):
            everyone[outcome] = runs[outcome + 1] - runs[outcome]
            counts[outcome] = everyone[outcome] - below[cells, outcome]
            blanks += counts[outcome]
        if blank_is_finding[column] and 0 < blanks < rows:
            apart = max(split, known) + log_marginal(counts, table)
            factors[column] = apart - log_marginal(everyone, table)
    return factors
