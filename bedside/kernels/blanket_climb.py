"""Phase 1 of the search for Markov blankets: climb from the empty graph to a local maximum."""

import numpy as np

from bedside.data import Floats, Ints
from bedside.kernels.blanket_moves import any_bool, list_moves, make_move
from bedside.kernels.compile import borrowing, kernel
from bedside.kernels.families import Caches, Sample, score_neighbours
from bedside.kernels.memo import ABSENT, find


@borrowing
def load_gains(
    sample: Sample, caches: Caches, patient: Ints, structure: Ints, loaded: Ints, gains: Floats
) -> bool:
    """Bring `gains` up to date, from the structure `loaded` to this one. False if a family is wanted."""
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
def climb(sample: Sample, caches: Caches, patient: Ints, most: int) -> tuple[Ints, Floats]:
    """Up to `most` structures, each the best successor of the last, and their scores over the first's.

    `patient` holds each node's state, with 0 for the outcome. All that matters here is which are known.
    """
    nodes = len(patient)
    structures = np.empty((most, nodes), np.int64)
    scores = np.empty(most)
    loaded = np.empty(nodes, np.int64)
    gains = np.empty((nodes, nodes))
    moves = np.empty(2 * nodes * nodes, np.int64)
    move_gains = np.empty(2 * nodes * nodes)
    structures[0] = 0
    scores[0] = 0.0
    loaded[:] = ABSENT
    gains[:] = -np.inf
    count = 1
    while load_gains(sample, caches, patient, structures[count - 1], loaded, gains) and count < most:
        best = list_moves(structures[count - 1], gains, 0.0, any_bool(True), moves, move_gains) - 1
        if best < 0:
            break
        make_move(structures[count - 1], moves[best], structures[count])
        scores[count] = scores[count - 1] + move_gains[best]
        count += 1
    return structures[:count], scores[:count]
