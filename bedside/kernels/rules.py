"""Estimating a rule set's probabilities, and applying it to patients who may lack what it tests."""

import numpy as np

from bedside.data import Bits, Flags, Floats, Ints, States
from bedside.kernels.bits import popcount
from bedside.kernels.blanks import allocate_blanks
from bedside.kernels.compile import kernel
from bedside.kernels.graph import CHILD, FEATURE, KIND, count_branches

# The weight of a rule that no past patient met. It matters only when no possible rule was met by any.
MIN_RULE_WEIGHT = 1e-12


@kernel
def expected_cell_counts(nodes: Ints, counts: Ints, starts: Ints, has_informative_blanks: Flags) -> Floats:
    """Each cell's expected class counts, with informative blanks shared out by `allocate_blanks`."""
    expected = np.zeros(counts.shape)
    known = np.empty(counts.shape[1], np.int64)
    for outcome in range(len(known)):
        expected[0, outcome] = counts[0, outcome]
    for cell in range(len(nodes)):
        feature = nodes[cell, FEATURE]
        first = nodes[cell, CHILD]
        if feature >= 0:
            stop = first + count_branches(starts, feature, nodes[cell, KIND])
            for outcome in range(len(known)):
                known[outcome] = (
                    counts[first:stop, outcome].sum()
                    if has_informative_blanks[feature]
                    else counts[cell, outcome]
                )
            for child in range(first, stop):
                allocate_blanks(expected[cell], counts[cell], known, counts[child], expected[child])
        elif first:
            for outcome in range(len(known)):
                expected[first, outcome] += expected[cell, outcome]
    return expected


@kernel
def shrink_cells(
    nodes: Ints, counts: Floats, starts: Ints, base_rates: Floats, strength: float, prior_weight: float
) -> Floats:
    """Each cell's class probabilities, followed by their effective sample size.

    A branch is shrunk toward its parent by an m-estimate, with m = `strength`. Its effective sample size is
    its own rows plus `prior_weight`. A merge takes the weighted mean of both figures, and so gains no
    precision: its two cells were chosen for being alike.
    """
    classes = len(base_rates)
    estimates = np.zeros((len(nodes), classes + 1))
    for outcome in range(classes):
        estimates[0, outcome] = base_rates[outcome]
    estimates[0, classes] = counts[0].sum()
    for cell in range(len(nodes)):
        feature = nodes[cell, FEATURE]
        first = nodes[cell, CHILD]
        if feature >= 0:
            for child in range(first, first + count_branches(starts, feature, nodes[cell, KIND])):
                weight = counts[child].sum() + strength
                for outcome in range(classes):
                    estimates[child, outcome] = (
                        counts[child, outcome] + strength * estimates[cell, outcome]
                    ) / weight
                estimates[child, classes] = counts[child].sum() + prior_weight
        elif first:
            share = counts[cell].sum() / counts[first].sum()
            for field in range(classes + 1):
                estimates[first, field] += share * estimates[cell, field]
    return estimates


@kernel
def mix_rules(
    patients: States, starts: Ints, allowed: Bits, coverages: Floats, probabilities: Floats, possible: Bits
) -> Floats:
    """The coverage-weighted mean of `probabilities` over the rules that each patient could meet.

    `allowed[starts[f] + s]` is the set of rules that state s of feature f leaves possible, and its last
    row is all the rules. `possible` is left holding the last patient's set.
    """
    mixed = np.zeros((len(patients), probabilities.shape[1]))
    for patient in range(len(patients)):
        for word in range(len(possible)):
            possible[word] = allowed[-1, word]
        for feature in range(patients.shape[1]):
            if patients[patient, feature] >= 0:
                test = starts[feature] + patients[patient, feature]
                for word in range(len(possible)):
                    possible[word] &= allowed[test, word]
        total = 0.0
        for word in range(len(possible)):
            left = possible[word]
            while left:
                lower = left - np.uint64(1)
                rule = 64 * word + popcount(~left & lower)
                left &= lower
                weight = max(coverages[rule], MIN_RULE_WEIGHT)
                total += weight
                for outcome in range(mixed.shape[1]):
                    mixed[patient, outcome] += weight * probabilities[rule, outcome]
        for outcome in range(mixed.shape[1]):
            mixed[patient, outcome] /= total
    return mixed
