"""Phase 1 of the search for Markov blankets: climb from the empty graph to a local maximum."""

import numpy as np

from models.arrays import Floats, Ints
from models.kernels.blanket_moves import any_bool, list_moves, make_move
from models.kernels.compile import kernel
from models.kernels.families import Sample, neighbour_scores
from models.kernels.memo import ABSENT, Memo, find, remember


@kernel
def load_gains(
    sample: Sample, memo: Memo, patient: Ints, structure: Ints, loaded: Ints, gains: Floats
) -> None:
    """Bring `gains`, which is up to date for the structure `loaded`, up to date for this one."""
    for head in range(len(structure)):
        parents = structure[head]
        if parents == loaded[head] or patient[head] < 0:
            continue
        start = find(memo.slots, head, parents)
        if start == ABSENT:
            start = remember(memo, head, parents, neighbour_scores(sample, head, parents))
        largest = -np.inf
        for tail in range(len(structure)):
            allowed = tail != head and patient[tail] >= 0
            gains[head, tail] = memo.values[start + tail] - memo.values[start + head] if allowed else -np.inf
            largest = max(largest, gains[head, tail])
        gains[head, head], loaded[head] = largest, parents


@kernel
def climb(sample: Sample, neighbours: Memo, patient: Ints, most: int) -> tuple[Ints, Floats]:
    """Up to `most` structures, each the best successor of the last, and their scores over the first's.

    `patient` holds each node's state, with 0 for the outcome. All that matters here is which are known.
    """
    nodes = len(patient)
    structures, scores = np.empty((most, nodes), np.int64), np.empty(most)
    loaded, gains = np.empty(nodes, np.int64), np.empty((nodes, nodes))
    moves, move_gains = np.empty(2 * nodes * nodes, np.int64), np.empty(2 * nodes * nodes)
    structures[0], scores[0], loaded[:], gains[:] = 0, 0.0, -1, -np.inf
    count = 1
    while True:
        load_gains(sample, neighbours, patient, structures[count - 1], loaded, gains)
        best = list_moves(structures[count - 1], gains, 0.0, any_bool(True), moves, move_gains) - 1
        if best < 0 or count == most:
            return structures[:count], scores[:count]
        make_move(structures[count - 1], moves[best], structures[count])
        scores[count] = scores[count - 1] + move_gains[best]
        count += 1
