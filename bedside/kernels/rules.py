"""Estimating a rule set's probabilities, and applying it to patients who may lack what it tests."""

import numpy as np

from bedside.data import Bits, Flags, Floats, Ints, States
from bedside.kernels.bits import popcount
from bedside.kernels.blanks import carry_down
from bedside.kernels.compile import kernel
from bedside.kernels.graph import CHILD, FEATURE, KIND, count_branches

# The weight of a rule that no past patient met. It matters only when no possible rule was met by any.
UNMET = 1e-12


@kernel
def cell_masses(nodes: Ints, counts: Ints, starts: Ints, is_telling: Flags) -> Floats:
    """How many patients of each class each cell stands for, allowing for the blanks of telling features."""
    masses = np.zeros(counts.shape)
    known = np.empty(counts.shape[1], np.int64)
    for outcome in range(len(known)):
        masses[0, outcome] = counts[0, outcome]
    for cell in range(len(nodes)):
        feature = nodes[cell, FEATURE]
        first = nodes[cell, CHILD]
        if feature >= 0:
            stop = first + count_branches(starts, feature, nodes[cell, KIND])
            for outcome in range(len(known)):
                known[outcome] = (
                    counts[first:stop, outcome].sum() if is_telling[feature] else counts[cell, outcome]
                )
            for child in range(first, stop):
                carry_down(masses[cell], counts[cell], known, counts[child], masses[child])
        elif first:
            for outcome in range(len(known)):
                masses[first, outcome] += masses[cell, outcome]
    return masses


@kernel
def shrink_cells(
    nodes: Ints, counts: Floats, starts: Ints, base_rates: Floats, strength: float, borrowed: float
) -> Floats:
    """Each cell's probabilities, followed by the number of patients that they are worth.

    A branch counts its parent as `strength` more patients, and is worth `borrowed` more than its own.
    A merge averages its two cells and gains no confidence, since they were chosen for being alike.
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
                estimates[child, classes] = counts[child].sum() + borrowed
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
                weight = max(coverages[rule], UNMET)
                total += weight
                for outcome in range(mixed.shape[1]):
                    mixed[patient, outcome] += weight * probabilities[rule, outcome]
        for outcome in range(mixed.shape[1]):
            mixed[patient, outcome] /= total
    return mixed
