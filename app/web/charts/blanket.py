"""A Markov blanket as a graph: the outcome on the left, and a row for each variable, so no label overlaps."""

import textwrap
from collections.abc import Callable, Mapping
from typing import NamedTuple

from bedside.data import Blanket, Schema

WIDTH = 470
_MAX_NODES = 14
_ROW = 54
_BOX = 44
_OUTCOME_WIDTH = 112
_NODES_LEFT = 172
_NODE_WIDTH = 244
_LABEL_LETTERS = 32


class Node(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    lines: list[str]
    title: str
    # None when it was not entered.
    value: str | None = None


class Edge(NamedTuple):
    curve: str
    touches_outcome: bool


class Graph(NamedTuple):
    width: int
    height: int
    outcome: Node
    nodes: list[Node]
    edges: list[Edge]
    left_out: int


def draw_blanket(
    blanket: Blanket, schema: Schema, value_of: Callable[[str], str | None], weights: Mapping[str, float]
) -> Graph | None:
    """The weightiest variables come first. None when nothing is linked to the outcome."""
    target = schema.outcome.name
    arcs = [(parent, child) for child, parents in blanket["parents"].items() for parent in parents]
    neighbours = {end for arc in arcs if target in arc for end in arc}
    names = sorted(
        {end for arc in arcs for end in arc} - {target},
        key=lambda name: (name not in neighbours, -abs(weights.get(name, 0)), schema.columns[name]),
    )
    if not neighbours:
        return None
    rows = {name: row for row, name in enumerate(names[:_MAX_NODES])}
    height = max(len(rows), 2) * _ROW
    top = (height - len(rows) * _ROW + _ROW - _BOX) / 2
    middles = {name: top + row * _ROW + _BOX / 2 for name, row in rows.items()}

    title = schema.outcome.label or target
    lines = textwrap.wrap(title, 13, max_lines=4, placeholder="…")
    box = 26 + 17 * len(lines)
    outcome = Node(1, (height - box) / 2, _OUTCOME_WIDTH, box, lines, title)

    nodes = []
    for name, middle in middles.items():
        label = schema.variables[schema.columns[name]].title
        value = value_of(name)
        shown = [_clip(label), _clip("not known" if value is None else value)]
        nodes.append(Node(_NODES_LEFT, middle - _BOX / 2, _NODE_WIDTH, _BOX, shown, label, value))

    edges = []
    for parent, child in arcs:
        if parent in middles and child in middles:
            edges.append(Edge(_loop(middles[parent], middles[child], height), False))
        elif (other := child if parent == target else parent) in middles and target in (parent, child):
            # Arrows meet the outcome's side in the order of their rows, so that they do not cross.
            port = height / 2 + (middles[other] / height - 0.5) * (box - 14)
            edges.append(Edge(_spoke(port, middles[other], outward=parent == target), True))
    return Graph(WIDTH, height, outcome, nodes, edges, len(names) - len(rows))


def _clip(text: str) -> str:
    return text if len(text) <= _LABEL_LETTERS else text[: _LABEL_LETTERS - 1] + "…"


def _spoke(port: float, row: float, outward: bool) -> str:
    ends = [(_OUTCOME_WIDTH + 2, port), (_NODES_LEFT - 1, row)]
    (x1, y1), (x2, y2) = ends if outward else ends[::-1]
    bend = (x1 + x2) / 2
    tip = x2 - (8 if outward else -8)
    return f"M{x1} {y1:.1f}C{bend} {y1:.1f} {bend - (8 if outward else -8)} {y2:.1f} {tip} {y2:.1f}H{x2}"


def _loop(start: float, end: float, height: int) -> str:
    """An SVG path around the right of the rows. The longer it is, the wider it swings."""
    side = _NODES_LEFT + _NODE_WIDTH + 1
    reach = side + 28 + 40 * abs(end - start) / height
    return f"M{side} {start + 7}C{reach:.1f} {start + 7} {reach:.1f} {end - 7} {side + 7} {end - 7}H{side}"
