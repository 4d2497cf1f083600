"""The two-phase search among fitted blankets, in which each arc has a table and an exponent.

A structure is a set of arcs. Its exponents and its marginal likelihood come from one Normal approximation to
the posterior of all the exponents, conditioned on the others being zero (Lawless and Singhal 1978). So every
structure is refitted, and none needs the rows.
"""

import math
from typing import NamedTuple

import numpy as np

from bedside.data import Flags, Floats, Ints
from bedside.kernels.arc_tables import NO_FEATURE
from bedside.kernels.blanket_moves import any_int
from bedside.kernels.compile import borrowing, kernel

# The most variables in a network, and the most links: arcs between two of them.
MAX_CHILDREN = 12
MAX_LINKS = 6
_MAX_ARCS = MAX_CHILDREN + MAX_LINKS
_MAX_CLIMBED = 60
# Phase 2 adds this many structures, if there are so many with a share of the weight worth showing.
_EXPLORED = 15
_MIN_WEIGHT = 1e-3
_MIN_PROBABILITY = 1e-12
_CALIBRATION_STEPS = 20


class Arcs(NamedTuple):
    """The arcs that a structure may have. Arc f runs from the outcome to feature f, and the links follow."""

    # (arcs, 2): the child, and the parent or NO_FEATURE for the outcome.
    ends: Ints
    # The arcs' tables, as `read_tables` takes them.
    starts: Ints
    log_ratios: Floats
    variances: Floats
    # (arcs, classes): a factor is a log ratio less this.
    centres: Floats
    # The posterior of the exponents: its precision, and the precision times its mean.
    precision: Floats
    potentials: Floats
    # Each arc's constant term in the log score.
    log_priors: Floats
    # (arcs, classes, rows) and (classes, rows): some training rows' factors, and their risks under all arcs.
    reference_factors: Floats
    reference_risks: Floats
    # The classes' rates among the training rows.
    rates: Floats


class Fit(NamedTuple):
    """One structure's fit. Only the first so many places of each array are in use."""

    members: Ints
    exponents: Floats
    # (members, members): the exponents' covariance.
    covariance: Floats
    # (members, arcs): the regression of each arc's factor on the members'.
    slopes: Floats
    # (arcs,): what toggling an arc adds to the log score, or −inf if it is not allowed; and the arc's
    # exponent once it is added, or before it is deleted.
    gains: Floats
    steps: Floats


@kernel
def _empty_fit(arcs: int) -> Fit:
    return Fit(
        np.empty(_MAX_ARCS, np.int64),
        np.empty(_MAX_ARCS),
        np.empty((_MAX_ARCS, _MAX_ARCS)),
        np.empty((_MAX_ARCS, arcs)),
        np.empty(arcs),
        np.empty(arcs),
    )


@borrowing
def _invert(matrix: Floats, size: int) -> None:
    """Invert the top left of a positive definite matrix in place, by Gauss-Jordan elimination."""
    for pivot in range(size):
        scale = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1.0
        for column in range(np.uint64(size)):
            matrix[pivot, column] *= scale
        for row in range(size):
            if row != pivot:
                multiple = matrix[row, pivot]
                matrix[row, pivot] = 0.0
                for column in range(np.uint64(size)):
                    matrix[row, column] -= multiple * matrix[pivot, column]


@borrowing
def _refit(arcs: Arcs, is_known: Flags, structure: Flags, fit: Fit) -> int:
    """Fill `fit` for the structure, and return its number of arcs. A link needs both its ends as children."""
    members, exponents, covariance, slopes, gains, steps = fit
    precision = arcs.precision
    ends = arcs.ends
    count = np.uint64(len(structure))
    size = children = 0
    for arc in range(len(structure)):
        # Until the end, these hold the precision and the potential that the members leave unexplained.
        gains[arc] = precision[arc, arc]
        steps[arc] = arcs.potentials[arc]
        if structure[arc]:
            members[size] = arc
            size += 1
            children += ends[arc, 1] == NO_FEATURE
    for row in range(size):
        for column in range(size):
            covariance[row, column] = precision[members[row], members[column]]
    _invert(covariance, size)
    for row in range(size):
        own = slopes[row]
        own[:] = 0.0
        exponent = 0.0
        for column in range(size):
            entry = covariance[row, column]
            other = precision[members[column]]
            exponent += entry * arcs.potentials[members[column]]
            for arc in range(count):
                own[arc] += entry * other[arc]
        exponents[row] = exponent
        other = precision[members[row]]
        for arc in range(count):
            gains[arc] -= own[arc] * other[arc]
            steps[arc] -= exponent * other[arc]
    for arc in range(len(structure)):
        if ends[arc, 1] == NO_FEATURE:
            is_allowed = is_known[arc] and children < MAX_CHILDREN
        else:
            is_allowed = structure[ends[arc, 0]] and structure[ends[arc, 1]]
        if is_allowed and not structure[arc]:
            steps[arc] /= gains[arc]
            gains[arc] = (steps[arc] ** 2 * gains[arc] - math.log(gains[arc])) / 2 + arcs.log_priors[arc]
        else:
            gains[arc] = -np.inf
    for row in range(size):
        arc = members[row]
        variance = covariance[row, row]
        steps[arc] = exponents[row]
        gains[arc] = -(exponents[row] ** 2 / variance + math.log(variance)) / 2 - arcs.log_priors[arc]
        # Links come after the children, whose gains are therefore already written.
        if ends[arc, 1] != NO_FEATURE:
            gains[ends[arc, 0]] = gains[ends[arc, 1]] = -np.inf
    return size


@borrowing
def _softmax(log_weights: Floats) -> None:
    """Overwrite log weights with probabilities, none of which is 0 or 1."""
    top = -np.inf
    total = 0.0
    for weight in log_weights:
        top = max(top, weight)
    for outcome in range(len(log_weights)):
        gap = log_weights[outcome] - top
        log_weights[outcome] = (math.exp(gap) if gap else 1.0) + _MIN_PROBABILITY
        total += log_weights[outcome]
    for outcome in range(len(log_weights)):
        log_weights[outcome] /= total


@kernel
def _calibrate(arcs: Arcs, fit: Fit, size: int) -> Floats:
    """The classes' intercepts and then one slope, with which the structure best matches the reference risks.

    Leaving out strong variables flattens the true risks, which the Normal approximation does not know. This
    is Newton's method from the base rates.
    """
    classes, rows = arcs.reference_risks.shape
    scores = np.zeros((classes, rows))
    for place in range(size):
        factors = arcs.reference_factors[fit.members[place]]
        exponent = fit.exponents[place]
        for outcome in range(classes):
            for row in range(rows):
                scores[outcome, row] += exponent * factors[outcome, row]
    point = np.zeros(classes + 1)
    targets = np.zeros(classes + 1)
    for outcome in range(classes):
        point[outcome] = math.log(arcs.rates[outcome])
        for row in range(rows):
            targets[outcome] += arcs.reference_risks[outcome, row]
            targets[classes] += arcs.reference_risks[outcome, row] * scores[outcome, row]
    if not size:
        point[classes] = 1.0
        return point
    risks = np.empty(classes)
    gradient = np.empty(classes + 1)
    information = np.empty((classes + 1, classes + 1))
    for _ in range(_CALIBRATION_STEPS):
        information[:] = 0.0
        for place in range(classes + 1):
            gradient[place] = targets[place]
            information[place, place] = 1e-3
        for row in range(rows):
            for outcome in range(classes):
                risks[outcome] = point[outcome] + point[classes] * scores[outcome, row]
            _softmax(risks)
            mean = 0.0
            for outcome in range(classes):
                mean += risks[outcome] * scores[outcome, row]
            gradient[classes] -= mean
            for outcome in range(classes):
                deviation = scores[outcome, row] - mean
                gradient[outcome] -= risks[outcome]
                information[classes, classes] += risks[outcome] * deviation**2
                information[outcome, classes] += risks[outcome] * deviation
                information[classes, outcome] += risks[outcome] * deviation
                for other in range(classes):
                    information[outcome, other] += risks[outcome] * ((outcome == other) - risks[other])
        _invert(information, classes + 1)
        largest = 0.0
        for place in range(classes + 1):
            change = 0.0
            for other in range(classes + 1):
                change += information[place, other] * gradient[other]
            information[place, 0] = change
            largest = max(largest, abs(change))
        for place in range(classes + 1):
            point[place] += information[place, 0] / max(1.0, largest)
        if largest < 0.01:
            break
    return point


@kernel
def climb_arcs(arcs: Arcs, is_known: Flags) -> tuple[Flags, float, Floats]:
    """Phase 1: the top of a climb from the empty graph over the known features, its score and calibration."""
    structure = np.zeros(len(arcs.ends), np.bool_)
    fit = _empty_fit(len(structure))
    score = 0.0
    size = _refit(arcs, is_known, structure, fit)
    for _ in range(_MAX_CLIMBED if len(structure) else 0):
        best = np.argmax(fit.gains)
        if fit.gains[best] <= 1e-9:
            break
        score += fit.gains[best]
        structure[best] = not structure[best]
        size = _refit(arcs, is_known, structure, fit)
    return structure, score, _calibrate(arcs, fit, size)


@borrowing
def _predict(
    fit: Fit, size: int, structure: Flags, factors: Floats, calibration: Floats, arc: int, prediction: Floats
) -> None:
    """Fill in the prediction of the structure with one arc toggled, or as it is if `arc` is negative."""
    own = 0
    while arc >= 0 and structure[arc] and fit.members[own] != arc:
        own += 1
    is_added = arc >= 0 and not structure[arc]
    for outcome in range(len(prediction)):
        prediction[outcome] = fit.steps[arc] * factors[arc, outcome] if is_added else 0.0
    for place in range(size):
        exponent = fit.exponents[place]
        if is_added:
            exponent -= fit.steps[arc] * fit.slopes[place, arc]
        elif arc >= 0:
            exponent -= fit.steps[arc] * fit.covariance[place, own] / fit.covariance[own, own]
        for outcome in range(len(prediction)):
            prediction[outcome] += exponent * factors[fit.members[place], outcome]
    for outcome in range(len(prediction)):
        prediction[outcome] = calibration[outcome] + calibration[-1] * prediction[outcome]
    _softmax(prediction)


@borrowing
def _is_repeat(structures: Flags, count: int) -> bool:
    """Whether the structure at `count` is one of those before it."""
    for member in range(count):
        arc = 0
        while arc < structures.shape[1] and structures[member, arc] == structures[count, arc]:
            arc += 1
        if arc == structures.shape[1]:
            return True
    return False


@kernel
def explore_arcs(
    arcs: Arcs, is_known: Flags, top: Flags, factors: Floats, calibration: Floats
) -> tuple[Flags, Floats, Floats, Floats, Floats]:
    """Phase 2: a patient's structures, their weights over the first's, exponents, predictions and average.

    It starts from `top`. Each step adds the neighbour that would most move the average, by the chi-squared
    divergence. `factors` is the patient's, as (arcs, classes).
    """
    count, classes = factors.shape
    fit = _empty_fit(count)
    structures = np.empty((_EXPLORED + 1, count), np.bool_)
    weights = np.ones(_EXPLORED + 1)
    exponents = np.zeros((_EXPLORED + 1, count))
    predictions = np.empty((_EXPLORED + 1, classes))
    # A candidate is a structure's place × count + the arc toggled.
    queue = np.empty(_EXPLORED * count, np.int64)
    queue_weights = np.empty(len(queue))
    queue_predictions = np.empty((len(queue), classes))
    average = np.zeros(classes)
    for arc in range(count):
        structures[0, arc] = top[arc]
    found = queued = 0
    total = 0.0
    chosen = 0
    while chosen >= 0:
        structure = structures[found]
        size = _refit(arcs, is_known, structure, fit)
        for place in range(size):
            exponents[found, fit.members[place]] = calibration[-1] * fit.exponents[place]
        _predict(fit, size, structure, factors, calibration, any_int(-1), predictions[found])
        total += weights[found]
        for outcome in range(classes):
            average[outcome] += weights[found] / total * (predictions[found, outcome] - average[outcome])
        found += 1
        if found > _EXPLORED:
            break
        floor = math.log(_MIN_WEIGHT * total / weights[found - 1])
        for arc in range(count):
            if fit.gains[arc] > floor:
                queue[queued] = (found - 1) * count + arc
                queue_weights[queued] = weights[found - 1] * math.exp(min(fit.gains[arc], 40.0))
                _predict(fit, size, structure, factors, calibration, arc, queue_predictions[queued])
                queued += 1
        while True:
            chosen = -1
            largest = 0.0
            for place in range(queued):
                divergence = 1e-30
                for outcome in range(classes):
                    divergence += (queue_predictions[place, outcome] - average[outcome]) ** 2 / average[
                        outcome
                    ]
                divergence *= (queue_weights[place] / (total + queue_weights[place])) ** 2
                if divergence > largest:
                    chosen = place
                    largest = divergence
            if chosen < 0:
                break
            for arc in range(count):
                structures[found, arc] = structures[queue[chosen] // count, arc] != (
                    arc == queue[chosen] % count
                )
            weights[found] = queue_weights[chosen]
            queue_weights[chosen] = 0.0
            if not _is_repeat(structures, found):
                break
    return structures[:found], weights[:found], exponents[:found], predictions[:found], average
