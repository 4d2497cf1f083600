"""Discrete cohorts for the tests of Markov blankets. Node 0 is the outcome, and node n is column x(n − 1)."""

import numpy as np

from tests.cohorts import make_cohort

# Visweswaran and Cooper (2010), JMLR 11, figure 7. The columns are A, B, C, D and the outcome.
_ONCE = "TFFFT TFTFT TTFTT TTTFT TTTTT "
_EIGHT_TIMES = "FFFFF FFFTF FFTFF FFTTF FTFFF FTFTF FTTFF FTTTT "
FIGURE_7 = np.array(
    [[int(cell == "T") for cell in row[4] + row[:4]] for row in (_ONCE + 8 * _EIGHT_TIMES).split()]
)


def cohort_of(rows, arities):
    return make_cohort(rows[:, 1:], rows[:, 0], dict(enumerate(arities[1:])), arities[0])


def arcs_of(blanket):
    def node(name):
        return 0 if name == "outcome" else int(name[1:]) + 1

    return frozenset((node(tail), node(head)) for head, tails in blanket["parents"].items() for tail in tails)


def random_rows(count, arities, seed):
    """From a network in which each node has up to two earlier nodes as parents, in a shuffled order."""
    random = np.random.default_rng(seed)
    rows = np.zeros((count, len(arities)), int)
    order = random.permutation(len(arities))
    for place, node in enumerate(order):
        parents = random.permutation(order[:place])[:2]
        table = random.dirichlet(np.ones(arities[node]), [arities[parent] for parent in parents])
        cumulative = table[tuple(rows[:, parents].T)].cumsum(axis=-1)
        rows[:, node] = (random.random((count, 1)) > cumulative[..., :-1]).sum(axis=1)
    return rows
