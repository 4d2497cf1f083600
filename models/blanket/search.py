"""Running the two-phase search on discrete rows, with the caches that make it quick."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from queue import LifoQueue
from typing import NamedTuple

import numpy as np

from models.arrays import Arrays, Floats, Ints, States
from models.kernels.bits import one_hot
from models.kernels.blanket_climb import climb
from models.kernels.blanket_explore import explore
from models.kernels.blanket_moves import OUTCOME
from models.kernels.families import Sample
from models.kernels.memo import Memo, empty_memo, remember
from models.kernels.scores import marginal_table

_ENTRIES = 2**14
_FACTORS = 2**10
_SEARCHES_AT_ONCE = min(os.cpu_count() or 1, 8)


class Limits(NamedTuple):
    # The most structures from each phase. The first counts the empty graph.
    climbed: int
    explored: int
    # Phase 2 ends after `patience` steps in a row that each move the prediction by less than `epsilon`.
    epsilon: float
    patience: int


class Structures(NamedTuple):
    """What the search found for one patient, in the order found."""

    # (structures, nodes): each node's parents, as bits.
    parents: Ints
    # Over the empty graph's.
    scores: Floats
    beliefs: Floats
    predictions: Floats
    average: Floats


class Caches(NamedTuple):
    neighbours: Memo
    factors: Memo


def index_rows(states: States, arities: Ints) -> Sample:
    """From (nodes, rows) with no gaps, the outcome first."""
    bits = np.concatenate([one_hot(codes, arity) for codes, arity in zip(states, arities, strict=True)])
    starts = np.concatenate([[0], np.cumsum(arities)])
    log_factorials = marginal_table(1.0, 1, states.shape[1] + int(arities.max()))[0]
    return Sample(states.astype(np.uint16, order="C"), arities.copy(), bits, starts, log_factorials)


def first_climb(sample: Sample, limits: Limits) -> Arrays:
    """Climb with every variable known. Returns the families scored on the way, for `Search` to start from."""
    nodes = len(sample.arities)
    memo = empty_memo(_ENTRIES, _ENTRIES * nodes)
    climb(sample, memo, np.zeros(nodes, np.int64), limits.climbed)
    heads, parents, starts = memo.slots[memo.slots[:, 0] > 0].T
    return {"nodes": heads - 1, "parents": parents, "scores": memo.values[starts[:, None] + np.arange(nodes)]}


class Search:
    """A cache holds only what the rows determine, so it changes how long an answer takes and nothing else."""

    def __init__(self, sample: Sample, limits: Limits, families: Arrays) -> None:
        self.sample, self._limits, self._families = sample, limits, families
        roots = families["parents"] == 0
        self.empty_score = float(families["scores"][roots, families["nodes"][roots]].sum())
        # A search has a set of caches to itself. The one last used goes out first, since it is the fullest.
        self._idle: LifoQueue[Caches | None] = LifoQueue()
        for _ in range(_SEARCHES_AT_ONCE):
            self._idle.put(None)
        with self._caches() as caches:
            everything = np.zeros(len(sample.arities), np.int64)
            self._full_climb = climb(sample, caches.neighbours, everything, limits.climbed)

    def __call__(self, patient: Ints) -> Structures:
        """`patient` holds each node's state: 0 for the outcome, and UNKNOWN for a variable to leave out."""
        most, steps, epsilon, patience = self._limits
        with self._caches() as (neighbours, factors):
            climbed = (
                self._full_climb if patient.min() >= 0 else climb(self.sample, neighbours, patient, most)
            )
            return Structures(
                *explore(self.sample, neighbours, factors, patient, *climbed, steps, epsilon, patience)
            )

    @contextmanager
    def _caches(self) -> Iterator[Caches]:
        caches = self._idle.get()
        try:
            caches = caches or self._new_caches()
            yield caches
        finally:
            self._idle.put(caches)

    def _new_caches(self) -> Caches:
        neighbours = empty_memo(_ENTRIES, _ENTRIES * len(self.sample.arities))
        families = self._families
        for node, parents, scores in zip(
            families["nodes"], families["parents"], families["scores"], strict=True
        ):
            remember(neighbours, node, parents, scores.copy())
        return Caches(neighbours, empty_memo(_FACTORS, _FACTORS * 2 * self.sample.arities[OUTCOME]))
