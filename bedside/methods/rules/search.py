"""Searching for the rules' graph: three structures by three searches (Lustgarten 2009)."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from bedside.data import Floats, Ints
from bedside.kernels.graph import Problem, best_moves, best_parents, make_cells, make_move
from bedside.kernels.scores import TIE

Structure: TypeAlias = Literal["graph", "tree", "global"]
Search: TypeAlias = Literal["parallel", "greedy", "beam"]


class Candidate(NamedTuple):
    """A decision graph that the search has reached, and the moves that made it."""

    # The score above that of a single leaf.
    gain: float
    leaves: Ints
    # See `best_moves`.
    merge_bounds: Floats
    moves: tuple[Floats, ...]


ONE_LEAF = Candidate(0.0, np.zeros(1, np.int64), np.zeros(1), ())


def find_graph(problem: Problem, structure: Structure, search: Search, width: int) -> tuple[Ints, float]:
    """The best graph's nodes, and its score above that of a single leaf."""
    if search == "parallel":
        first_moves = _Beam(problem, structure, width).moves(ONE_LEAF)
        best = ONE_LEAF
        for first_move in first_moves:
            greedy = _Beam(problem, structure, 1)
            best = _better(best, greedy.climb(greedy.follow([(ONE_LEAF, first_move)])))
    else:
        best = _Beam(problem, structure, width if search == "beam" else 1).climb([ONE_LEAF])
    # Models share cells during a search, so the winner's own graph is made by repeating its moves.
    cells = make_cells(problem, 3 * problem.max_routes, 0)
    size = 1
    _, leaves, merge_bounds, _ = ONE_LEAF
    for move in best.moves:
        leaves, merge_bounds, size = make_move(problem, cells, size, leaves, merge_bounds, move)
    return cells.nodes[:size].copy(), best.gain


def _better(best: Candidate, other: Candidate) -> Candidate:
    return other if other.gain > best.gain + TIE else best


class _Beam:
    """A beam of `width` models and the cells that they share. Greedy search is a beam of one."""

    def __init__(self, problem: Problem, structure: Structure, width: int) -> None:
        self._problem = problem
        self._structure = structure
        self._width = width
        self._cells = make_cells(problem, 3 * problem.max_routes, 0 if structure == "global" else width)
        self._size = 1
        self._cells_per_move = problem.max_routes
        if structure != "global":
            self._cells_per_move = int(np.diff(problem.starts).max(initial=1))

    def moves(self, model: Candidate) -> Floats:
        """The best moves that raise a model's score, at most `width` of them."""
        if self._structure == "global":
            return best_parents(self._problem, self._cells, model.leaves, self._width)
        return best_moves(
            self._problem,
            self._cells,
            model.leaves,
            model.merge_bounds,
            self._structure == "graph",
            self._width,
        )

    def climb(self, beam: list[Candidate]) -> Candidate:
        """The best model at a local maximum that beam search reaches from these."""
        best = ONE_LEAF
        while beam:
            steps = []
            for model in self._make_room(beam):
                moves = self.moves(model)
                if not len(moves):
                    best = _better(best, model)
                steps += [(model, move) for move in moves]
            beam = self.follow(steps)
        return best

    def follow(self, steps: list[tuple[Candidate, Floats]]) -> list[Candidate]:
        """The best distinct models that these steps lead to."""
        # The same moves in another order reach the same model, so one model is kept for each score.
        by_gain = {round(model.gain + float(move[0]), 8): (model, move) for model, move in reversed(steps)}
        successors = []
        for gain in sorted(by_gain, reverse=True)[: self._width]:
            model, move = by_gain[gain]
            leaves, merge_bounds, self._size = make_move(
                self._problem, self._cells, self._size, model.leaves, model.merge_bounds, move
            )
            successors.append(
                Candidate(model.gain + float(move[0]), leaves, merge_bounds, (*model.moves, move))
            )
        return successors

    def _make_room(self, beam: list[Candidate]) -> list[Candidate]:
        """The same beam, after freeing unused cells if the next round might not fit."""
        needed = self._width * self._cells_per_move
        if self._size + needed <= len(self._cells.nodes):
            return beam
        live = np.unique(np.concatenate([model.leaves for model in beam]))
        cells = make_cells(self._problem, 2 * (len(live) + needed), self._cells.splits.shape[1])
        for new, old in zip(cells, self._cells, strict=True):
            new[: len(live)] = old[live]
        self._cells = cells
        self._size = len(live)
        return [model._replace(leaves=np.searchsorted(live, model.leaves)) for model in beam]
