"""Running the two-phase search on discrete rows, with the caches that make it quick."""

import os
from collections.abc import Callable
from queue import LifoQueue
from typing import NamedTuple, TypeVar

import numpy as np

from bedside.data import Arrays, Floats, Ints, States
from bedside.kernels.bits import one_hot
from bedside.kernels.blanket_moves import OUTCOME
from bedside.kernels.blanket_search import climb, explore
from bedside.kernels.families import Caches, Sample
from bedside.kernels.memo import ABSENT, empty_memo, remember
from bedside.kernels.scores import marginal_table
from bedside.methods.blanket.graphs import Graphs, largest_graph

# With their values, these take up to 9 and 36 MB. Only what is used is ever touched.
_FAMILIES = 2**14
_LOCAL_FAMILIES = 2**16
_VALUES_PER_FAMILY = 64
_FACTORS = 2**10
# The climbs of this many patterns of gaps are kept, each of up to 250 kB.
_CLIMBS = 32
_SEARCHES_AT_ONCE = min(os.cpu_count() or 1, 8)

Result = TypeVar("Result")


class Limits(NamedTuple):
    """When each phase of the search stops."""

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
    # Each log marginal likelihood, minus the empty graph's.
    scores: Floats
    # (structures, classes): the posterior variance of each class's log weight.
    variances: Floats
    predictions: Floats
    # The predictions' mean, weighted by the structures' posterior probabilities.
    average: Floats


class ScoredFamilies(NamedTuple):
    """The entries of a search's cache of families, kept with a model so that none is scored again."""

    keys: Ints
    parents: Ints
    # Where each entry begins in `values`, ascending.
    starts: Ints
    values: Floats

    @classmethod
    def restore(cls, arrays: Arrays) -> "ScoredFamilies | None":
        """The inverse of `arrays`, or None if nothing was stored."""
        if not arrays:
            return None
        return cls(arrays["keys"], arrays["parents"], arrays["starts"], arrays["values"])

    def arrays(self) -> Arrays:
        return {"keys": self.keys, "parents": self.parents, "starts": self.starts, "values": self.values}


def make_sample(
    states: States, arities: Ints, offsets: Floats, is_local: bool = False, falls_back: bool = False
) -> Sample:
    """The training sample, from states of shape (nodes, rows) with no blanks and the outcome first."""
    bits = np.concatenate([one_hot(codes, arity) for codes, arity in zip(states, arities, strict=True)])
    starts = np.concatenate([[0], np.cumsum(arities)])
    log_factorials = marginal_table(1.0, 1, states.shape[1] + int(arities.max()))[0].copy()
    return Sample(
        states.astype(np.uint16, order="C"),
        arities.copy(),
        bits,
        starts,
        log_factorials,
        offsets,
        is_local,
        falls_back,
    )


def empty_caches(sample: Sample, families: int) -> Caches:
    """Caches with room for this many families."""
    classes = sample.arities[OUTCOME]
    factors = empty_memo(_FACTORS, _FACTORS * 3 * classes)
    values = families * _VALUES_PER_FAMILY + max(map(largest_graph, sample.arities.tolist()))
    scratch = (
        np.empty((2, sample.bits.shape[1]), np.uint64),
        np.empty((2, classes)),
        np.empty((3, 3 * classes)),
    )
    return Caches(empty_memo(families, values), factors, np.full(2, ABSENT), *scratch)


class Search:
    """Finds the structures for each patient.

    A cache holds only what the rows determine, so it changes how long an answer takes and nothing else.
    """

    def __init__(
        self, sample: Sample, graphs: Graphs, limits: Limits, scored: ScoredFamilies | None = None
    ) -> None:
        """`scored` is the `families` of an earlier search of the same rows."""
        self._sample = sample
        self._graphs = graphs
        self._limits = limits
        self._scored = scored
        # A search has a set of caches to itself. The one last used goes out first, since it is the fullest.
        self._idle: LifoQueue[Caches | None] = LifoQueue()
        for _ in range(_SEARCHES_AT_ONCE):
            self._idle.put(None)
        self._climbs: dict[bytes, tuple[Ints, Floats]] = {}
        self._climb(np.zeros(len(sample.arities), np.int64))
        factorials = sample.log_factorials
        rows = sample.states.shape[1]
        self.empty_score = float(
            factorials[np.bitwise_count(sample.bits).sum(axis=1)].sum()
            - (factorials[rows + sample.arities - 1] - factorials[sample.arities - 1]).sum()
        )

    def __call__(self, patient: Ints) -> Structures:
        """The structures found for one patient, with their predictions.

        `patient` holds each node's state: 0 for the outcome, and UNKNOWN for a variable to leave out.
        """
        sample = self._sample
        _, steps, epsilon, patience = self._limits
        climbed = self._climb(patient)
        return Structures(
            *self._run(lambda caches: explore(sample, caches, patient, *climbed, steps, epsilon, patience))
        )

    def families(self) -> ScoredFamilies:
        """The families scored so far."""
        slots, values, taken = self._run(lambda caches: caches.families)
        entries = slots[slots[:, 0] > 0]
        keys, parents, starts = entries[np.argsort(entries[:, 2])].T.copy()
        return ScoredFamilies(keys - 1, parents, starts, values[: taken[1]].copy())

    def _climb(self, patient: Ints) -> tuple[Ints, Floats]:
        """Phase 1, which is the same for all patients who have the same gaps."""
        gaps = (patient < 0).tobytes()
        climbed = self._climbs.get(gaps)
        if climbed is None:
            climbed = self._run(lambda caches: climb(self._sample, caches, patient, self._limits.climbed))
            if len(self._climbs) >= _CLIMBS:
                self._climbs.clear()
            self._climbs[gaps] = climbed
        return climbed

    def _run(self, phase: Callable[[Caches], Result]) -> Result:
        """The result of a phase of the search, which is repeated until it lacks no decision graph."""
        caches = self._idle.get()
        try:
            caches = caches or self._new_caches()
            times_emptied = 0
            while True:
                caches.wanted[0] = ABSENT
                result = phase(caches)
                if caches.wanted[0] == ABSENT:
                    return result
                held = caches.families.taken[0]
                self._graphs.supply(caches.families, *caches.wanted.tolist())
                times_emptied += caches.families.taken[0] <= held
                if times_emptied == 2:
                    # This search needs more than fits. An entry has two slots, so this doubles the room.
                    caches = empty_caches(self._sample, len(caches.families.slots))
                    times_emptied = 0
        finally:
            self._idle.put(caches)

    def _new_caches(self) -> Caches:
        caches = empty_caches(self._sample, _LOCAL_FAMILIES if self._sample.is_local else _FAMILIES)
        if scored := self._scored:
            values = scored.values.copy()
            starts = scored.starts.tolist()
            entries = scored.keys.tolist(), scored.parents.tolist(), starts, [*starts[1:], len(values)]
            for key, parents, start, end in zip(*entries, strict=True):
                remember(caches.families, key, parents, values[start:end])
        return caches
