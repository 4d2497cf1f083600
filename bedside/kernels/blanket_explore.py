"""Phase 2 of the search for Markov blankets: add those that most change this patient's prediction."""

import math
from typing import NamedTuple

import numpy as np

from bedside.data import Floats, Ints
from bedside.kernels.blanket_beliefs import normalise, swap_factor
from bedside.kernels.blanket_climb import load_gains
from bedside.kernels.blanket_moves import OUTCOME, any_bool, any_int, list_moves, make_move, toggled, unpack
from bedside.kernels.compile import borrowing, kernel
from bedside.kernels.families import Caches, Sample
from bedside.kernels.memo import ABSENT, forget
from bedside.kernels.scores import TIE

# This many of the heaviest candidates are sure to stay in the queue.
_QUEUE = 1000
# A candidate this many nats below the structures found has under a billionth of the weight.
_WINDOW = 21.0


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
    # −inf once the candidate is spent.
    scores: Floats
    # NaN until they are needed.
    predictions: Floats
    # Worked out with the predictions: each candidate's weight over that of the top of the climb.
    weights: Floats


@borrowing
def _trim(queue: Queue, floor: float) -> tuple[int, float]:
    """Drop the lighter half of a full queue; return its new size and floor."""
    sources, moves, scores, predictions, weights = queue
    ceiling = floor
    for score in scores:
        ceiling = max(ceiling, score)
    for _ in range(30):
        middle = (floor + ceiling) / 2
        above = 0
        for place in range(np.uint64(len(scores))):
            above += scores[place] > middle
        floor, ceiling = (middle, ceiling) if above >= _QUEUE else (floor, middle)
        if above == _QUEUE:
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
        weights[size] = weights[place]
        for outcome in range(predictions.shape[1]):
            predictions[size, outcome] = predictions[place, outcome]
        # Only a crowd of equal scores can fill the queue again.
        size += (score > ceiling) | ((score > floor) & (size < _QUEUE))
    return size, floor


@borrowing
def _divergence(average: Floats, prediction: Floats, share: float) -> float:
    """KL(p ‖ q), where q is the average p once the prediction has joined it with this share of the weight."""
    divergence = 0.0
    for outcome in range(len(average)):
        divergence -= average[outcome] * math.log1p(share * (prediction[outcome] / average[outcome] - 1))
    return divergence


@borrowing
def _least_log_odds(average: Floats, divergence: float) -> float:
    """A candidate whose weight is o times the average's moves it by at most o, and at most o²(1/p − 1)."""
    if divergence <= 0:
        return -np.inf
    rarest = 1.0
    for probability in average:
        rarest = min(rarest, probability)
    return math.log(max(divergence, math.sqrt(divergence * rarest / (1 - rarest))))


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
def _choose(
    sample: Sample,
    caches: Caches,
    patient: Ints,
    found: Found,
    count: int,
    queue: Queue,
    queued: int,
    average: Floats,
    log_total: float,
    summit: float,
) -> tuple[int, float]:
    """The place of the candidate that moves the average furthest, or −1 if there is none, and how far."""
    structures, scores, beliefs, _ = found
    sources, moves, queue_scores, predictions, weights = queue
    belief = beliefs[count, : len(average)]
    scale = math.exp(summit - log_total)
    # Starting with the heaviest sets a bar that most of the others are too light to reach.
    heaviest = 0
    top = -np.inf
    for place in range(queued):
        if queue_scores[place] > top:
            heaviest = place
            top = queue_scores[place]
    chosen = -1
    furthest = -np.inf
    bar = -np.inf
    for turn in range(-1 if queued else 0, queued):
        place = turn if turn >= 0 else heaviest
        if queue_scores[place] <= bar:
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
            weights[place] = math.exp(queue_scores[place] - summit)
        odds = weights[place] * scale
        chi_squared = 0.0
        for outcome in range(len(average)):
            chi_squared += (predictions[place, outcome] - average[outcome]) ** 2 / average[outcome]
        # This bounds the divergence from above, with no logarithms.
        if odds * odds * chi_squared <= furthest:
            continue
        share = 1 / (1 + 1 / math.exp(queue_scores[place] - log_total))
        divergence = _divergence(average, predictions[place], share)
        if divergence <= furthest:
            continue
        make_move(structures[sources[place]], moves[place], structures[count])
        scores[count] = queue_scores[place]
        if _is_among(structures, scores, count):
            queue_scores[place] = -np.inf
        else:
            chosen = place
            furthest = divergence
            bar = log_total + _least_log_odds(average, divergence)
    return chosen, furthest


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
def _join(average: Floats, log_total: float, prediction: Floats, score: float) -> float:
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
    """Add to the structures climbed, for `steps` or until `patience` in a row move less than `epsilon`.

    Returns the structures, their scores, the variances of their log weights, their predictions after any
    falling back, and the average of those.
    """
    nodes = len(patient)
    classes = sample.arities[OUTCOME]
    most = len(climbed) + steps
    structures = np.empty((most, nodes), np.int64)
    scores = np.empty(most)
    beliefs = np.empty((most, 3 * classes))
    predictions = np.empty((most, classes))
    found = Found(structures, scores, beliefs, predictions)
    room = 2 * _QUEUE
    queue = Queue(
        np.empty(room, np.int64),
        np.empty(room, np.int64),
        np.empty(room),
        np.empty((room, classes)),
        np.empty(room),
    )
    loaded = np.empty(nodes, np.int64)
    gains = np.empty((nodes, nodes))
    moves = np.empty(2 * nodes * nodes, np.int64)
    move_gains = np.empty(2 * nodes * nodes)
    average = np.empty(classes)
    average[:] = 0.0
    loaded[:] = ABSENT
    gains[:] = -np.inf
    forget(caches.factors)
    log_total = floor = -np.inf
    count = expanded = queued = quiet = any_int(0)
    while count < most and quiet < patience and caches.wanted[0] == ABSENT:
        if count < len(climbed):
            source = count - 1
            scores[count] = climbed_scores[count]
            for node in range(nodes):
                structures[count, node] = climbed[count, node]
        else:
            floor = max(floor, log_total - _WINDOW)
            for member in range(count - 1, expanded - 1, -1):
                # No successor of a step in the climb beats the next step.
                if member < count - 1 and scores[member + 1] <= floor:
                    break
                structure = structures[member]
                score = scores[member]
                if not load_gains(sample, caches, patient, structure, loaded, gains):
                    break
                for move in range(
                    list_moves(structure, gains, floor - score, any_bool(False), moves, move_gains)
                ):
                    if queued == room:
                        queued, floor = _trim(queue, floor)
                    queue.sources[queued] = member
                    queue.moves[queued] = moves[move]
                    queue.scores[queued] = score + move_gains[move]
                    queue.predictions[queued, 0] = np.nan
                    queued += 1
            expanded = count
            chosen, moved = _choose(
                sample, caches, patient, found, count, queue, queued, average, log_total, climbed_scores[-1]
            )
            if chosen < 0:
                break
            quiet = quiet + 1 if moved < epsilon else 0
            source = queue.sources[chosen]
            scores[count] = queue.scores[chosen]
            queue.scores[chosen] = -np.inf
            make_move(structures[source], queue.moves[chosen], structures[count])
        _predict(sample, caches, patient, found, source, count)
        log_total = _join(average, log_total, predictions[count], scores[count])
        count += 1
    log_total = -np.inf
    for member in range(count):
        normalise(beliefs[member, classes:], predictions[member])
        log_total = _join(average, log_total, predictions[member], scores[member])
    return structures[:count], scores[:count], beliefs[:count, 2 * classes :], predictions[:count], average
