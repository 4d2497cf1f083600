"""The two-phase search for a patient's Markov blankets (Visweswaran and Cooper, JMLR 11, 2010).

Phase 1, `climb`, is greedy hill climbing from the empty graph. Phase 2, `explore`, is a best-first search
that adds the structures which most change the model-averaged prediction, by Kullback-Leibler divergence.
"""

import math
from typing import NamedTuple

import numpy as np

from bedside.data import Floats, Ints
from bedside.kernels.blanket_beliefs import normalise, swap_factor
from bedside.kernels.blanket_moves import OUTCOME, any_int, best_move, list_moves, make_move, toggled, unpack
from bedside.kernels.compile import borrowing, kernel
from bedside.kernels.families import Caches, Sample, score_neighbours
from bedside.kernels.memo import ABSENT, find, forget
from bedside.kernels.scores import TIE

# This many of the best-scoring candidates are sure to stay in the queue.
_QUEUE_SIZE = 1000
# A candidate this many nats below the structures found has under a billionth of the weight.
_OCCAM_WINDOW = 21.0
# A computed divergence is within this of the true one, for each unit of the candidate's share.
_ROUNDING = 1e-14


class Found(NamedTuple):
    """The structures to average. The first free place is scratch for the candidate in hand."""

    structures: Ints
    scores: Floats
    beliefs: Floats
    predictions: Floats


class Queue(NamedTuple):
    """Candidates, each a move from a structure that has been found."""

    sources: Ints
    moves: Ints
    # −inf once the candidate has been taken, or found to be a repeat.
    scores: Floats
    # NaN until they are needed.
    predictions: Floats


@borrowing
def load_gains(
    sample: Sample, caches: Caches, patient: Ints, structure: Ints, loaded: Ints, gains: Floats
) -> bool:
    """Update `gains` from the structure `loaded` to this one. Returns False if it lacks a graph."""
    slots, values, _ = caches.families
    for head in range(len(structure)):
        parents = structure[head]
        if parents == loaded[head] or patient[head] < 0:
            continue
        start = find(slots, head, parents)
        if start == ABSENT and sample.is_local:
            caches.wanted[0] = head
            caches.wanted[1] = parents
            return False
        if start == ABSENT:
            start = score_neighbours(sample, caches.families, head, parents)
        largest = -np.inf
        for tail in range(len(structure)):
            allowed = tail != head and patient[tail] >= 0
            gains[head, tail] = values[start + tail] - values[start + head] if allowed else -np.inf
            largest = max(largest, gains[head, tail])
        gains[head, head] = largest
        loaded[head] = parents
    return True


@kernel
def climb(sample: Sample, caches: Caches, patient: Ints, max_structures: int) -> tuple[Ints, Floats]:
    """The structures that hill climbing visits, up to `max_structures`, and their scores above the first's.

    `patient` holds each node's state, with 0 for the outcome. All that matters here is which are known.
    """
    nodes = len(patient)
    structures = np.empty((max_structures, nodes), np.int64)
    scores = np.empty(max_structures)
    loaded = np.empty(nodes, np.int64)
    gains = np.empty((nodes, nodes))
    structures[0] = 0
    scores[0] = 0.0
    loaded[:] = ABSENT
    gains[:] = -np.inf
    count = 1
    while (
        load_gains(sample, caches, patient, structures[count - 1], loaded, gains) and count < max_structures
    ):
        move, gain = best_move(structures[count - 1], gains)
        if gain <= 0:
            break
        make_move(structures[count - 1], move, structures[count])
        scores[count] = scores[count - 1] + gain
        count += 1
    return structures[:count], scores[:count]


@borrowing
def _trim_queue(queue: Queue, floor: float) -> tuple[int, float]:
    """Drop the lower-scoring half of a full queue, found by bisection. Returns its new size and floor."""
    sources, moves, scores, predictions = queue
    ceiling = floor
    for score in scores:
        ceiling = max(ceiling, score)
    for _ in range(30):
        middle = (floor + ceiling) / 2
        above = 0
        for place in range(np.uint64(len(scores))):
            above += scores[place] > middle
        floor, ceiling = (middle, ceiling) if above >= _QUEUE_SIZE else (floor, middle)
        if above == _QUEUE_SIZE:
            for score in scores:
                ceiling = min(ceiling, score if score > middle else ceiling)
            floor = max(floor, ceiling - TIE)
            break
    size = 0
    for place in range(len(scores)):
        # Each is copied, and kept only by moving on: a branch would be mispredicted half the time.
        score = scores[place]
        sources[size] = sources[place]
        moves[size] = moves[place]
        scores[size] = score
        for outcome in range(predictions.shape[1]):
            predictions[size, outcome] = predictions[place, outcome]
        # Only many tied scores can fill the queue again.
        size += (score > ceiling) | ((score > floor) & (size < _QUEUE_SIZE))
    return size, floor


@borrowing
def _kl_divergence(average: Floats, prediction: Floats, share: float) -> float:
    """KL(p ‖ q), where q is the average p once the prediction has joined it with this share of the weight."""
    divergence = 0.0
    for outcome in range(len(average)):
        divergence -= average[outcome] * math.log1p(share * (prediction[outcome] / average[outcome] - 1))
    return divergence


@borrowing
def _max_divergence(average: Floats, prediction: Floats, weight_ratio: float, share: float) -> float:
    """A close upper bound on `_kl_divergence`, with no logarithms.

    It rests on x − ln(1 + x) ≤ x² / (2 + 2 min(x, 0)). Where that is lost in rounding, r²χ² is closer.
    """
    chi_squared = 0.0
    lowest_change = 0.0
    for outcome in range(len(average)):
        change = prediction[outcome] / average[outcome] - 1
        chi_squared += average[outcome] * change * change
        lowest_change = min(lowest_change, change)
    close = share * share * chi_squared / (2 + 2 * share * lowest_change)
    return min(weight_ratio * weight_ratio * chi_squared, close + _ROUNDING * share)


@borrowing
def _min_log_weight_ratio(average: Floats, divergence: float) -> float:
    """The log of the least weight, relative to the average's, that could give this divergence.

    A candidate with weight ratio r gives a divergence of at most r, and at most r²(1/p − 1)/2, where p is the
    smallest probability in the average.
    """
    if divergence <= 0:
        return -np.inf
    rarest = 1.0
    for probability in average:
        rarest = min(rarest, probability)
    doubled = max(divergence, 2 * (divergence - _ROUNDING))
    return math.log(max(divergence, math.sqrt(doubled * rarest / (1 - rarest))))


@borrowing
def _is_among(structures: Ints, scores: Floats, count: int) -> bool:
    """Whether the structure at `count` is one of those before it."""
    same = False
    for member in range(count):
        if scores[member] == scores[count] and not same:
            same = True
            for node in range(structures.shape[1]):
                same &= structures[member, node] == structures[count, node]
    return same


@borrowing
def _best_candidate(
    sample: Sample,
    caches: Caches,
    patient: Ints,
    found: Found,
    count: int,
    queue: Queue,
    queued: int,
    average: Floats,
    log_total: float,
) -> tuple[int, float]:
    """The index of the candidate with the largest divergence, or −1 if there is none, and that divergence."""
    structures, scores, beliefs, _ = found
    sources, moves, queue_scores, predictions = queue
    belief = beliefs[count, : len(average)]
    # The best-scoring candidate goes first: its divergence rules out most of the others by weight alone.
    best_scoring = 0
    top = -np.inf
    for place in range(queued):
        if queue_scores[place] > top:
            best_scoring = place
            top = queue_scores[place]
    chosen = -1
    max_divergence = -np.inf
    min_score = -np.inf
    for visit in range(-1 if queued else 0, queued):
        place = visit if visit >= 0 else best_scoring
        if queue_scores[place] <= min_score:
            continue
        if math.isnan(predictions[place, 0]):
            source = sources[place]
            (head, tail, reverse) = unpack(moves[place])
            for part in range(len(belief)):
                belief[part] = beliefs[source, part]
            for _ in range(1 + reverse):
                parents = structures[source, head]
                swap_factor(sample, caches, patient, head, parents, toggled(head, parents, tail), belief)
                head, tail = tail, head
            normalise(belief, predictions[place])
        weight_ratio = math.exp(queue_scores[place] - log_total)
        share = 1 / (1 + 1 / weight_ratio)
        if _max_divergence(average, predictions[place], weight_ratio, share) <= max_divergence:
            continue
        divergence = _kl_divergence(average, predictions[place], share)
        if divergence <= max_divergence:
            continue
        make_move(structures[sources[place]], moves[place], structures[count])
        scores[count] = queue_scores[place]
        if _is_among(structures, scores, count):
            queue_scores[place] = -np.inf
        else:
            chosen = place
            max_divergence = divergence
            min_score = log_total + _min_log_weight_ratio(average, divergence)
    return chosen, max_divergence


@borrowing
def _predict(sample: Sample, caches: Caches, patient: Ints, found: Found, source: int, member: int) -> None:
    """Fill in a member's belief and prediction from those of its source, which is −1 for the first."""
    structures, _, beliefs, predictions = found
    for part in range(beliefs.shape[1]):
        beliefs[member, part] = beliefs[source, part] if member else 0.0
    for outcome in range(0 if member else len(sample.offsets)):
        beliefs[member, outcome] = beliefs[member, len(sample.offsets) + outcome] = sample.offsets[outcome]
    for node in range(len(patient)):
        before = structures[source, node] if member else ABSENT
        after = structures[member, node]
        if before != after:
            swap_factor(sample, caches, patient, node, before, after, beliefs[member])
    normalise(beliefs[member], predictions[member])


@borrowing
def _add_to_average(average: Floats, log_total: float, prediction: Floats, score: float) -> float:
    """Take one more structure into the average, and return the new log of the total weight."""
    share = 1 / (1 + math.exp(log_total - score))
    for outcome in range(len(average)):
        average[outcome] = (1 - share) * average[outcome] + share * prediction[outcome]
    return float(np.logaddexp(log_total, score))


@kernel
def explore(
    sample: Sample,
    caches: Caches,
    patient: Ints,
    climbed: Ints,
    climbed_scores: Floats,
    steps: int,
    epsilon: float,
    patience: int,
) -> tuple[Ints, Floats, Floats, Floats, Floats]:
    """The structures of both phases, with their scores, variances, predictions and weighted average.

    It adds up to `steps` structures to those climbed, and stops once `patience` in a row each give a
    divergence under `epsilon`. The variances are those of the classes' log weights. Predictions are after any
    back-off.
    """
    nodes = len(patient)
    classes = sample.arities[OUTCOME]
    max_structures = len(climbed) + steps
    structures = np.empty((max_structures, nodes), np.int64)
    scores = np.empty(max_structures)
    beliefs = np.empty((max_structures, 3 * classes))
    predictions = np.empty((max_structures, classes))
    found = Found(structures, scores, beliefs, predictions)
    capacity = 2 * _QUEUE_SIZE
    queue = Queue(
        np.empty(capacity, np.int64),
        np.empty(capacity, np.int64),
        np.empty(capacity),
        np.empty((capacity, classes)),
    )
    loaded = np.empty(nodes, np.int64)
    gains = np.empty((nodes, nodes))
    descendants = np.empty(nodes, np.int64)
    moves = np.empty(2 * nodes * nodes, np.int64)
    move_gains = np.empty(2 * nodes * nodes)
    average = np.empty(classes)
    average[:] = 0.0
    loaded[:] = ABSENT
    gains[:] = -np.inf
    forget(caches.factors)
    log_total = floor = -np.inf
    count = expanded = queued = small_steps = any_int(0)
    while count < max_structures and small_steps < patience and caches.wanted[0] == ABSENT:
        if count < len(climbed):
            source = count - 1
            scores[count] = climbed_scores[count]
            for node in range(nodes):
                structures[count, node] = climbed[count, node]
        else:
            floor = max(floor, log_total - _OCCAM_WINDOW)
            for member in range(count - 1, expanded - 1, -1):
                # No successor of a step in the climb beats the next step.
                if member < count - 1 and scores[member + 1] <= floor:
                    break
                structure = structures[member]
                score = scores[member]
                if not load_gains(sample, caches, patient, structure, loaded, gains):
                    break
                for move in range(
                    list_moves(structure, gains, floor - score, descendants, moves, move_gains)
                ):
                    if queued == capacity:
                        queued, floor = _trim_queue(queue, floor)
                    queue.sources[queued] = member
                    queue.moves[queued] = moves[move]
                    queue.scores[queued] = score + move_gains[move]
                    queue.predictions[queued, 0] = np.nan
                    queued += 1
            expanded = count
            chosen, divergence = _best_candidate(
                sample, caches, patient, found, count, queue, queued, average, log_total
            )
            if chosen < 0:
                break
            small_steps = small_steps + 1 if divergence < epsilon else 0
            source = queue.sources[chosen]
            scores[count] = queue.scores[chosen]
            queue.scores[chosen] = -np.inf
            make_move(structures[source], queue.moves[chosen], structures[count])
        _predict(sample, caches, patient, found, source, count)
        log_total = _add_to_average(average, log_total, predictions[count], scores[count])
        count += 1
    log_total = -np.inf
    for member in range(count):
        normalise(beliefs[member, classes:], predictions[member])
        log_total = _add_to_average(average, log_total, predictions[member], scores[member])
    return structures[:count], scores[:count], beliefs[:count, 2 * classes :], predictions[:count], average
