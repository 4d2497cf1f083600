"""One row's way down a decision graph."""

from bedside.kernels.walk import _next_cell


def find_leaf(nodes, states):
    cell = 0
    while following := _next_cell(nodes, cell, states):
        cell = following
    return cell
