"""One row's way down a decision graph, read from its table with none of the product's code."""


def find_leaf(nodes, states):
    """A row of `nodes` is a feature (−1 for none), a kind of split, and the first child (0 for none)."""
    cell = 0
    while True:
        feature, kind, child = (int(field) for field in nodes[cell][:3])
        if (feature < 0 and child == 0) or (feature >= 0 and states[feature] < 0):
            return cell
        cell = child if feature < 0 else child + branch(kind, int(states[feature]))


def branch(kind, state):
    """Kind 0 has a branch for each state, s parts state s − 1 from the rest, and −s those below s."""
    if kind == 0:
        return state
    if kind > 0:
        return 0 if state == kind - 1 else 1
    return 0 if state < -kind else 1
