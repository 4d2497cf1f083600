"""Searching for the rules' graph: three structures by three searches (Lustgarten 2009)."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from bedside.data import Floats, Ints
from bedside.kernels.graph import Problem, best_moves, best_parents, make_cells, make_move
from bedside.kernels.scores import TIE

Structure: TypeAlias = Literal["graph", "tree", "global"]
Search: TypeAlias = Literal["parallel", "greedy", "beam"]


class Model(NamedTuple):
    # The score above that of a single leaf.
    gain: float
    leaves: Ints
    # See `best_moves`.
    ceilings: Floats
    moves: tuple[Floats, ...]


ONE_LEAF = Model(0.0, np.zeros(1, np.int64), np.zeros(1), ())


def find_graph(problem: Problem, structure: Structure, search: Search, width: int) -> tuple[Ints, float]:
    """The best graph's nodes, and its score above that of a single leaf."""
    if search == "parallel":
        openings = _Space(problem, structure, width).moves(ONE_LEAF)
        best = ONE_LEAF
        for opening in openings:
            space = _Space(problem, structure, 1)
            best = _better(best, space.climb(space.follow([(ONE_LEAF, opening)])))
    else:
        best = _Space(problem, structure, width if search == "beam" else 1).climb([ONE_LEAF])
    # Models share cells during a search, so the winner's own graph is made by repeating its moves.
    cells = make_cells(problem, 3 * problem.max_routes, 0)
    size = 1
    _, leaves, ceilings, _ = ONE_LEAF
    for move in best.moves:
        leaves, ceilings, size = make_move(problem, cells, size, leaves, ceilings, move)
    return cells.nodes[:size].copy(), best.gain


def _better(best: Model, other: Model) -> Model:
    return other if other.gain > best.gain + TIE else best


class _Space:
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

    def moves(self, model: Model) -> Floats:
        if self._structure == "global":
            return best_parents(self._problem, self._cells, model.leaves, self._width)
        return best_moves(
            self._problem, self._cells, model.leaves, model.ceilings, self._structure == "graph", self._width
        )

    def climb(self, beam: list[Model]) -> Model:
        """Expand the whole beam, keep its best successors, and so on. Returns the best finished model."""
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

    def follow(self, steps: list[tuple[Model, Floats]]) -> list[Model]:
        """The best distinct models that these steps lead to."""
        # The same moves in another order reach the same model, so one model is kept for each score.
        by_gain = {round(model.gain + float(move[0]), 8): (model, move) for model, move in reversed(steps)}
        successors = []
        for gain in sorted(by_gain, reverse=True)[: self._width]:
            model, move = by_gain[gain]
            leaves, ceilings, self._size = make_move(
                self._problem, self._cells, self._size, model.leaves, model.ceilings, move
            )
            successors.append(Model(model.gain + float(move[0]), leaves, ceilings, (*model.moves, move)))
        return successors

    def _make_room(self, beam: list[Model]) -> list[Model]:
        """Drop the cells that are no model's leaves, if the next round might not fit."""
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
